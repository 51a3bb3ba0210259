pub(crate) mod archive;
pub(crate) mod assembly;
pub(crate) mod bundle;
pub(crate) mod command;
pub(crate) mod corpus;
pub(crate) mod gpu;
pub(crate) mod launch;
pub(crate) mod metadata;
pub(crate) mod mutate;
pub(crate) mod object;
pub(crate) mod programs;
pub(crate) mod tools;

use std::path::{Path, PathBuf};

use hsa_loader::{Finding, Report, Rule};

pub(crate) fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub(crate) fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(project_file("tests/fixtures").join(name)).unwrap()
}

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

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
