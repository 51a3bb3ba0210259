//! Reads every piece of device code under a path, without verifying it.

use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{CodeObject, Entry, ObjectKind, Report, Target, Verifier};
use serde_json::Value;

use crate::failure::Failure;
use crate::outcome::{Checked, Outcome};
use crate::output::json;
use crate::target_names::{built_for, target_name};
use crate::walk::walk;

pub struct Object<T> {
    pub source: PathBuf,
    /// Where it lies, and its kind.
    pub outline: Report,
    pub target: Option<Target>,
    pub contents: T,
}

impl<T> Object<T> {
    /// Its target, or the form of code that is for no processor in particular.
    pub fn target_name(&self) -> String {
        match (self.target, self.outline.kind()) {
            (None, Some(kind)) if kind != ObjectKind::CodeObject => {
                built_for(&self.outline).unwrap_or(kind.to_string())
            }
            (target, _) => target_name(target),
        }
    }
}

/// What there is to read of one entry.
pub enum Code<'a> {
    Machine(&'a CodeObject<'a>),
    /// A module that is yet to be compiled for a device.
    Intermediate {
        bytes: &'a [u8],
        is_portable: bool,
        kernel_names: Option<Vec<String>>,
    },
}

pub struct Survey<T> {
    pub objects: Vec<Object<T>>,
    /// Entries that are not machine code, and of which the reader made nothing.
    pub passed_over: usize,
    /// The findings on what could not be read.
    pub outcome: Outcome,
}

pub fn survey<T: Send>(
    path: &Path,
    read: impl Fn(Code, Option<Target>) -> Option<T> + Sync,
) -> Result<Survey<T>, Failure> {
    let verifier = Verifier::new();
    let visit = |source: &Path, entry: &Entry| {
        let (outline, unreadable) = (entry.outline(), || Box::new(verifier.check_entry(entry)));
        let (target, contents) = if entry.kind() == ObjectKind::CodeObject {
            let object = CodeObject::parse(entry.bytes()).map_err(|_| unreadable())?;
            let target = outline.target().or_else(|| object.target());
            (target, read(Code::Machine(&object), target))
        } else {
            let kernel_names = entry.kernel_names();
            if kernel_names.is_none() && entry.kind() != ObjectKind::Bitcode {
                return Err(unreadable());
            }
            let code =
                Code::Intermediate { bytes: entry.bytes(), is_portable: outline.is_portable(), kernel_names };
            (outline.target(), read(code, outline.target()))
        };
        Ok(contents.map(|contents| Object { source: source.into(), outline, target, contents }))
    };
    let mut survey = Survey { objects: Vec::new(), passed_over: 0, outcome: Outcome::default() };
    for file in walk(&[path.into()], &verifier, visit)? {
        let mut reports = Vec::new();
        for result in file.results {
            match result.unwrap_or_else(|report| Err(Box::new(report))) {
                Ok(Some(object)) => survey.objects.push(object),
                Ok(None) => survey.passed_over += 1,
                Err(report) => reports.push(*report),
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
