//! JSON. `docs/command-line.md` lists its keys.

use std::collections::HashMap;
use std::path::Path;

use hsa_loader::Report;
use hsa_loader::internal::{Cause, Occurrence};
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::outcome::Outcome;
use crate::target_names::built_for;

pub const FORMAT_VERSION: u32 = 1;

/// Prints the members of several objects as one, after the format's version.
pub fn print(parts: impl IntoIterator<Item = Value>) -> Result<(), Failure> {
    let members =
        [json!({"format_version": FORMAT_VERSION})].into_iter().chain(parts).flat_map(|part| match part {
            Value::Object(members) => members,
            _ => Default::default(),
        });
    let document = Value::Object(members.collect());
    super::print(|output| writeln!(output, "{document:#}"))
}

/// The places that a finding lists beside its own.
pub const OTHER_PLACES_LISTED: usize = 20;

/// `summary`, `objects`, `findings` and `not_opened`.
pub fn outcome(outcome: &Outcome) -> Value {
    let objects = outcome.objects().map(|(source, report)| object(&source.to_string_lossy(), report));
    let index_of: HashMap<_, _> =
        outcome.objects().map(|(_, report)| std::ptr::from_ref(report)).zip(0_usize..).collect();
    let place = |Occurrence { source, report, finding }: &Occurrence<&Path>| {
        [
            ("source", json!(source.to_string_lossy())),
            ("within", json!(report.within())),
            ("object", json!(index_of.get(&std::ptr::from_ref(*report)))),
            ("kernel", json!(finding.kernel())),
            ("path", json!(finding.path())),
            ("offset", json!(finding.offset())),
            ("message", json!(finding.message())),
        ]
    };
    let finding = |Cause { first, others, count }: &Cause<&Path>| {
        let kind = [
            ("rule", json!(first.finding.rule().name())),
            ("severity", json!(first.finding.severity().to_string())),
        ];
        let also = others.iter().take(OTHER_PLACES_LISTED).map(|other| Value::from_iter(place(other)));
        let rest = [("help", json!(first.finding.help())), ("count", json!(count)), ("also", also.collect())];
        Value::from_iter(kind.into_iter().chain(place(first)).chain(rest))
    };
    let not_opened = outcome.not_opened().map(|(source, report, reason)| {
        json!({"source": source.to_string_lossy(), "within": report.within(), "reason": reason})
    });
    let (errors, warnings) = outcome.counts();
    let summary = json!({
        "files": outcome.files.len(),
        "objects": index_of.len(),
        "kernels": outcome.total(Report::kernel_count),
        "errors": errors,
        "warnings": warnings,
    });
    Value::from_iter([
        ("summary", summary),
        ("objects", objects.collect()),
        ("findings", outcome.causes().iter().map(finding).collect()),
        ("not_opened", not_opened.collect()),
    ])
}

pub fn object(source: &str, report: &Report) -> Value {
    json!({
        "source": source,
        "within": report.within(),
        "kind": report.kind().map(|kind| kind.to_string()),
        "target": built_for(report),
        "code_object_version": report.code_object_version(),
        "kernels": report.kernel_count(),
        "not_checked": report.not_checked(),
    })
}

/// Binary data becomes a list of bytes, and a key that is not a string becomes its JSON text.
pub fn metadata(value: &hsa_loader::Value) -> Value {
    use hsa_loader::Value::*;
    let key = |key: &hsa_loader::Value| {
        if let String(text) = key { text.clone() } else { metadata(key).to_string() }
    };
    match value {
        Bool(flag) => json!(flag),
        Integer(number) => json!(number),
        Float(number) => json!(number),
        String(text) => json!(text),
        Binary(bytes) => json!(bytes),
        Array(items) => items.iter().map(metadata).collect(),
        Map(entries) => entries.iter().map(|(name, value)| (key(name), metadata(value))).collect(),
        _ => Value::Null,
    }
}
