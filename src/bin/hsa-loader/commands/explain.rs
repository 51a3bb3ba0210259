use std::io::{self, Write};

use clap::Args;
use hsa_loader::Rule;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::options::{Format, FormatFlag};
use crate::outcome::Verdict;
use crate::output::style::{self, GUIDE};
use crate::output::{self, json};

#[derive(Args)]
pub struct Explain {
    /// The name in a finding's brackets; leave it out to list all rules
    rule: Option<Rule>,
    #[command(flatten)]
    format: FormatFlag,
}

impl Explain {
    pub fn run(self) -> Result<Verdict, Failure> {
        let mut rules = Rule::all().filter(|rule| self.rule.is_none_or(|wanted| wanted == *rule));
        match (self.format.format, self.rule) {
            (Format::Json, _) => json::print([json!({"rules": rules.map(rule_json).collect::<Vec<_>>()})])?,
            (Format::Text, Some(rule)) => output::print(|output| write_rule(output, rule))?,
            (Format::Text, None) => output::print(|output| {
                rules.try_for_each(|rule| {
                    let (colour, gist) =
                        (style::of(rule.severity()), rule.problem().split_inclusive(". ").next());
                    writeln!(
                        output,
                        "{rule:32} {colour}{:7}{colour:#} {}",
                        default_level(rule),
                        gist.unwrap_or_default().trim()
                    )
                })
            })?,
        }
        Ok(Verdict::Passed)
    }
}

fn default_level(rule: Rule) -> String {
    if rule.is_on_by_default() { rule.severity().to_string() } else { "off".into() }
}

fn rule_json(rule: Rule) -> Value {
    json!({
        "rule": rule.name(),
        "severity": rule.severity().to_string(),
        "on_by_default": rule.is_on_by_default(),
        "binding": rule.is_binding(),
        "problem": rule.problem(),
        "example": rule.example(),
        "help": rule.help(),
        "reference": rule.reference(),
        "evidence": rule.evidence(),
    })
}

fn write_rule(output: &mut dyn Write, rule: Rule) -> io::Result<()> {
    let colour = style::of(rule.severity());
    writeln!(output, "{colour}{}[{rule}]{colour:#}\n\n{}\n", rule.severity(), rule.problem())?;
    writeln!(output, "{GUIDE}example:{GUIDE:#}\n    {}\n", rule.example().replace('\n', "\n    "))?;
    writeln!(output, "{GUIDE}help:{GUIDE:#} {}\n{GUIDE}see:{GUIDE:#} {}", rule.help(), rule.reference())?;
    if let Some(evidence) = rule.evidence() {
        writeln!(output, "{GUIDE}evidence:{GUIDE:#} {evidence}")?;
    }
    if !rule.is_on_by_default() {
        writeln!(output, "{GUIDE}note:{GUIDE:#} this rule is off; --warn {rule} turns it on")?;
    }
    if rule.is_binding() {
        writeln!(output, "{GUIDE}note:{GUIDE:#} this rule is an error when loading, whatever --allow says")?;
    }
    Ok(())
}
