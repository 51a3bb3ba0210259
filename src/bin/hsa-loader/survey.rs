//! Reads every piece of device code under a path, without verifying it.

use std::io;
use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{CodeObject, Entry, ObjectKind, Report, Target, Verifier};
use serde_json::Value;

use crate::failure::Failure;
use crate::outcome::{Checked, Outcome};
use crate::output::json;
use crate::output::json_stream::JsonStream;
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
        let outline = entry.outline();
        let (target, contents, is_whole) = if entry.kind() != ObjectKind::CodeObject {
            let kernel_names = entry.kernel_names();
            let is_whole = kernel_names.is_some() || entry.kind() == ObjectKind::Bitcode;
            let code =
                Code::Intermediate { bytes: entry.bytes(), is_portable: outline.is_portable(), kernel_names };
            (outline.target(), is_whole.then(|| read(code, outline.target())).flatten(), is_whole)
        } else if let Ok(object) = CodeObject::parse(entry.bytes()) {
            let target = outline.target().or_else(|| object.target());
            (target, read(Code::Machine(&object), target), !object.may_hide_kernels())
        } else {
            (None, None, false)
        };
        let damage = (!is_whole).then(|| verifier.check_entry(entry));
        (contents.map(|contents| Object { source: source.into(), outline, target, contents }), damage)
    };
    let mut survey = Survey { objects: Vec::new(), passed_over: 0, outcome: Outcome::default() };
    for file in walk(&[path.into()], &verifier, visit)? {
        let mut reports = Vec::new();
        for result in file.results {
            let (object, damage) = result.unwrap_or_else(|report| (None, Some(report)));
            survey.passed_over += usize::from(object.is_none() && damage.is_none());
            survey.objects.extend(object);
            reports.extend(damage);
        }
        survey.outcome.files.push(Checked { source: file.source, reports });
    }
    Ok(survey)
}

/// `findings` and `not_opened` as `verify` gives them, but with no list of objects to point into.
pub fn write_gaps(document: &mut JsonStream, outcome: &Outcome) -> io::Result<()> {
    let mut gaps = json::outcome(outcome);
    for finding in gaps["findings"].as_array_mut().into_iter().flatten() {
        finding["object"] = Value::Null;
        finding["also"].as_array_mut().into_iter().flatten().for_each(|place| place["object"] = Value::Null);
    }
    ["findings", "not_opened"].into_iter().try_for_each(|key| document.member(key, &gaps[key]))
}
