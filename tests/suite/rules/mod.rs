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

use crate::support::{findings, rules};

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
