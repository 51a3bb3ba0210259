//! Every rule in the registry has a case that breaks it, and one close by that breaks nothing.

mod against_hip;
pub(crate) mod files;
pub(crate) mod followed;
mod launches;
mod layer;
mod loading;
mod sound_but_unread;
mod trees;

use std::fmt::Write;

use hsa_loader::{Rule, Verifier};

use crate::support::{assert_is_current, findings, rules};

#[test]
fn each_case_fails_by_its_rule_and_its_neighbour_passes() {
    let mut wrong = String::new();
    for (index, case) in files::cases().into_iter().enumerate() {
        let verifier = Verifier::new().strict(case.rule != Rule::METADATA_COERCED);
        let verifier = if case.rule.is_on_by_default() { verifier } else { verifier.warn(case.rule) };
        let [failing, passing] =
            [&case.failing, &case.passing].map(|file| findings(&verifier.check_all(file)));
        if !rules(&failing).contains(&case.rule) || !passing.is_empty() {
            writeln!(wrong, "case {index} of {}:\n  failing: {failing:?}\n  passing: {passing:?}", case.rule)
                .unwrap();
        }
        assert!(failing.iter().all(|finding| !finding.message().is_empty() && !finding.help().is_empty()));
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn the_rule_list_in_the_docs_is_current() {
    let mut page = String::from(
        "# Rules\n\n<!-- Generated from src/rule/ by `UPDATE_DOCS=1 cargo test rule_list`. -->\n\n\
         An error means that the code will not load, or will misbehave. A warning means that it is suspect.\n\
         A binding rule is an error on the way to the runtime, whatever the settings.\n\
         `hsa-loader explain RULE` prints the same text.\n",
    );
    for rule in Rule::all() {
        let weight = match rule.is_on_by_default() {
            true => format!("{}{}", rule.severity(), if rule.is_binding() { ", binding" } else { "" }),
            false => "off, until `--warn` or `--deny` names it".into(),
        };
        let (problem, help, reference) = (rule.problem(), rule.help(), rule.reference());
        write!(
            page,
            "\n## {rule}\n\n{problem}\n\n- Severity: {weight}\n- To mend: {help}\n- See: {reference}\n"
        )
        .unwrap();
        page.extend(rule.evidence().map(|evidence| format!("- Evidence: {evidence}\n")));
    }
    assert_is_current("docs/rules.md", &page);
}
