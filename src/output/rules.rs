//! What `explain` prints: one rule in full, or a list of rules.

use std::io::{self, Write};

use serde::Serialize;

use super::{Document, Options, write_json};
use crate::base::text::as_text;
use crate::rule::{Rule, Severity};

#[derive(Serialize)]
struct RuleList {
    rules: Vec<RuleRecord>,
}

#[derive(Serialize)]
struct RuleRecord {
    rule: &'static str,
    #[serde(serialize_with = "as_text")]
    severity: Severity,
    on_by_default: bool,
    binding: bool,
    problem: &'static str,
    help: &'static str,
    reference: &'static str,
    evidence: Option<&'static str>,
    example: &'static str,
}

impl RuleRecord {
    fn of(rule: Rule) -> Self {
        Self {
            rule: rule.name(),
            severity: rule.severity(),
            on_by_default: rule.is_on_by_default(),
            binding: rule.is_binding(),
            problem: rule.problem(),
            help: rule.help(),
            reference: rule.reference(),
            evidence: rule.evidence(),
            example: rule.example(),
        }
    }
}

/// As text, a line for each rule.
impl Document for Vec<Rule> {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        for rule in self {
            let color = options.palette().of(rule.severity());
            let level = if rule.is_on_by_default() { rule.severity().to_string() } else { "off".into() };
            let first_sentence = rule.problem().split_inclusive(". ").next().unwrap_or_default().trim();
            writeln!(output, "{rule:32} {color}{level:7}{color:#} {first_sentence}")?;
        }
        Ok(())
    }

    fn write_json(&self, output: &mut dyn Write, _: Options) -> io::Result<()> {
        write_json(output, &RuleList { rules: self.iter().copied().map(RuleRecord::of).collect() })
    }
}

/// As JSON, a list of one rule.
impl Document for Rule {
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        let (color, guide) = (options.palette().of(self.severity()), options.palette().guide);
        writeln!(output, "{color}{}[{self}]{color:#}\n\n{}\n", self.severity(), self.problem())?;
        writeln!(output, "{guide}example:{guide:#}\n    {}\n", self.example().replace('\n', "\n    "))?;
        writeln!(output, "{guide}help:{guide:#} {}\n{guide}see:{guide:#} {}", self.help(), self.reference())?;
        if let Some(evidence) = self.evidence() {
            writeln!(output, "{guide}evidence:{guide:#} {evidence}")?;
        }
        if !self.is_on_by_default() {
            writeln!(output, "{guide}note:{guide:#} this rule is off; --warn {self} turns it on")?;
        }
        if self.is_binding() {
            writeln!(
                output,
                "{guide}note:{guide:#} this rule is an error when loading, whatever --allow says"
            )?;
        }
        Ok(())
    }

    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()> {
        vec![*self].write_json(output, options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_show_the_example() {
        let (rule, mut text, mut json) = (Rule::OBJECT_STRIPPED, Vec::new(), Vec::new());
        rule.write_text(&mut text, Options::new()).unwrap();
        rule.write_json(&mut json, Options::new()).unwrap();
        let indented =
            "\nexample:\n    llvm-strip kernel.hsaco\n    hsa-loader verify kernel.hsaco\n\nhelp: ";
        test_support::assert_mentions(str::from_utf8(&text).unwrap(), &[indented]);
        let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json["rules"][0]["example"], "llvm-strip kernel.hsaco\nhsa-loader verify kernel.hsaco");
    }
}
