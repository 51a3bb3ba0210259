//! Lists every rule. It comes last among the modules, since the rules lie with their checks.

#[cfg(test)]
pub(crate) mod cases;

use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};
use crate::rule::{Declared, Rule, Topic};

const TOPICS: &[Topic] = &[
    Topic::CONTAINERS,
    Topic::BUNDLE_LABELS,
    Topic::COVERAGE,
    Topic::TENSILE,
    Topic::HOST_LIBRARIES,
    Topic::UNREADABLE_ELF,
    Topic::ELF,
    Topic::METADATA,
    Topic::KERNELS,
    Topic::MACHINE_CODE,
    Topic::LAUNCHES,
    Topic::DRY_RUN,
    Topic::VALIDATION,
    Topic::FAULTS,
    Topic::RELEASES,
    Topic::RUNTIME,
    Topic::MACHINE_LIBRARIES,
    Topic::MACHINE,
    Topic::DOCTOR,
    Topic::BRIG_HEADER,
    Topic::BRIG,
    Topic::BRIG_LOADING,
    Topic::SPIRV,
    Topic::SPIRV_IMAGES,
];

fn declared() -> impl Iterator<Item = &'static Declared> {
    TOPICS.iter().flat_map(|topic| topic.0).copied().flatten()
}

impl Rule {
    /// Every rule, grouped by topic.
    pub fn all() -> impl Iterator<Item = Self> {
        declared().map(|declared| declared.rule)
    }
}

/// Takes any letter case, `_` for `-`, and a name pasted with its surroundings: `error[argument-overlap]:`.
impl FromStr for Rule {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.split(['[', ']']).nth(1).unwrap_or(text);
        look_up("rule", name, &Self::all().map(|rule| (rule.name(), rule)).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Severity;

    #[test]
    fn names_are_unique_and_parse_as_people_paste_them() {
        for rule in Rule::all() {
            let name = rule.name();
            assert!(name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'), "{name}");
            assert_eq!(Rule::all().filter(|other| other.name() == name).count(), 1, "{name}");
            let shouted = format!(" {} \r\n", name.to_uppercase().replace('-', "_"));
            for text in [name.into(), shouted, format!("error[{name}]:")] {
                assert_eq!(text.parse::<Rule>().unwrap(), rule);
            }
        }
        assert!("argument-overlaps".parse::<Rule>().unwrap_err().to_string().contains("`argument-overlap`"));
    }

    #[test]
    fn every_rule_that_can_refuse_gives_its_evidence() {
        let can_refuse = |rule: &Rule| rule.severity() == Severity::Error || rule.is_binding();
        let unproven = Rule::all().filter(can_refuse).filter(|rule| rule.evidence().is_none());
        assert_eq!(unproven.collect::<Vec<_>>(), []);
    }

    #[test]
    fn the_rule_list_in_the_docs_is_current() {
        let mut page = String::from(
            "# Rules\n\n<!-- Generated from the rules' declarations by `UPDATE_DOCS=1 cargo test --lib rule_list`. -->\n\n\
             An error means that the code will not load, or will misbehave. A warning means that it is suspect.\n\
             A binding rule is always an error when an object is about to be loaded, even if you have allowed it.\n\n\
             Each example shows only the lines that cause the finding. An example in assembly is for a gfx90a\n\
             kernel named `k`, unless it names another target. In the evidence, \"(run)\" means that we saw the\n\
             runtime do it, and \"(read)\" that we read it in the runtime's source.\n\n\
             `hsa-loader explain RULE` prints the same text.\n",
        );
        for rule in Rule::all() {
            let severity = match rule.is_on_by_default() {
                true => format!("{}{}", rule.severity(), if rule.is_binding() { ", binding" } else { "" }),
                false => "off, until `--warn` or `--deny` names it".into(),
            };
            page += &format!("\n## {rule}\n\n{}\n\n```text\n{}\n```\n\n", rule.problem(), rule.example());
            page +=
                &format!("- Severity: {severity}\n- To mend: {}\n- See: {}\n", rule.help(), rule.reference());
            page.extend(rule.evidence().map(|evidence| format!("- Evidence: {evidence}\n")));
        }
        test_support::assert_is_current("docs/rules.md", &page);
    }
}
