//! Reads every code object under a path, without verifying it.

use std::path::{Path, PathBuf};

use hsa_loader::{CodeObject, Entry, ObjectKind, Target, Verifier};
use serde_json::Value;

use crate::failure::Failure;
use crate::outcome::{Checked, Outcome};
use crate::output::json;
use crate::walk::walk;

pub struct Object<T> {
    pub source: PathBuf,
    pub within: Vec<String>,
    pub target: Option<Target>,
    pub contents: T,
}

pub struct Survey<T> {
    pub objects: Vec<Object<T>>,
    /// Entries that are not machine code, and so have no resources to tell.
    pub passed_over: usize,
    /// The findings on what could not be read.
    pub outcome: Outcome,
}

pub fn survey<T: Send>(
    path: &Path,
    read: impl Fn(&CodeObject, Option<Target>) -> T + Sync,
) -> Result<Survey<T>, Failure> {
    let verifier = Verifier::new();
    let visit = |source: &Path, entry: &Entry| {
        (entry.kind() == ObjectKind::CodeObject).then(|| {
            let object = CodeObject::parse(entry.bytes()).map_err(|_| verifier.check_entry(entry))?;
            let target = entry.target().or_else(|| object.target());
            let contents = read(&object, target);
            Ok(Object { source: source.into(), within: entry.within().into(), target, contents })
        })
    };
    let mut survey = Survey { objects: Vec::new(), passed_over: 0, outcome: Outcome::default() };
    for file in walk(&[path.into()], &verifier, visit)? {
        let mut reports = Vec::new();
        for result in file.results {
            match result {
                Ok(Some(Ok(object))) => survey.objects.push(object),
                Ok(None) => survey.passed_over += 1,
                Ok(Some(Err(report))) | Err(report) => reports.push(report),
            }
        }
        survey.outcome.files.push(Checked { source: file.source, reports });
    }
    Ok(survey)
}

/// As `verify` gives them, but with no list of objects to point into.
pub fn findings_json(outcome: &Outcome) -> Value {
    let mut findings = json::outcome(outcome)["findings"].take();
    findings.as_array_mut().into_iter().flatten().for_each(|finding| finding["object"] = Value::Null);
    findings
}
