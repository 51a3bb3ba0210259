//! What `test-support` has, and the helpers that need the library's types.

pub(crate) mod assembly;
pub(crate) mod gpu;
pub(crate) mod hip_api;
pub(crate) mod launch;

use hsa_loader::{Finding, Report, Rule};
pub(crate) use test_support::*;

pub(crate) fn findings(reports: &[Report]) -> Vec<Finding> {
    reports.iter().flat_map(Report::findings).cloned().collect()
}

/// The rules that findings break, each once.
pub(crate) fn rules<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Rule> {
    let mut rules: Vec<_> = findings.into_iter().map(Finding::rule).collect();
    rules.sort_by_key(|rule| rule.name());
    rules.dedup();
    rules
}
