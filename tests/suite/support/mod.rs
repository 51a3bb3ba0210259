pub(crate) mod archive;
pub(crate) mod assembly;
pub(crate) mod bundle;
pub(crate) mod command;
pub(crate) mod corpus;
pub(crate) mod gpu;
pub(crate) mod hip;
pub(crate) mod launch;
pub(crate) mod metadata;
pub(crate) mod mutate;
pub(crate) mod object;
pub(crate) mod programs;
pub(crate) mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hsa_loader::{Finding, Report, Rule};

/// Ends a wait that would otherwise never end. What it guards takes seconds, so no machine is slow enough to meet it.
pub(crate) const HANG_GUARD: Duration = Duration::from_secs(600);

pub(crate) fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Where `cargo build` leaves the command, the libraries and the examples.
pub(crate) fn build_folder() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_hsa-loader")).parent().unwrap()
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

/// Holds a generated file against what it should say, or with `UPDATE_DOCS=1` rewrites it.
#[track_caller]
pub(crate) fn assert_is_current(path: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(project_file(path), text).unwrap();
    }
    let stored = std::fs::read_to_string(project_file(path)).unwrap();
    let lost: Vec<_> = stored.lines().filter(|old| !text.lines().any(|new| new == *old)).collect();
    assert!(stored == text, "{path} is out of date, and would lose {lost:#?}; UPDATE_DOCS=1 rewrites it");
}
