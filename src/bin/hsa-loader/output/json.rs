//! JSON. Its keys are permanent; `docs/command-line.md` lists them.

use hsa_loader::{Finding, Report};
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

/// `summary`, `objects` and `findings`.
pub fn outcome(outcome: &Outcome) -> Value {
    let (mut objects, mut findings) = (Vec::new(), Vec::new());
    for (source, report) in outcome.reports() {
        let source = source.to_string_lossy();
        let index = report.kind().map(|_| objects.len());
        objects.extend(index.map(|_| object(&source, report)));
        findings.extend(report.findings().iter().map(|found| finding(&source, index, report, found)));
    }
    let summary = json!({
        "files": outcome.files.len(),
        "objects": objects.len(),
        "kernels": outcome.total(Report::kernel_count),
        "errors": outcome.total(Report::error_count),
        "warnings": outcome.total(Report::warning_count),
    });
    Value::from_iter([("summary", summary), ("objects", objects.into()), ("findings", findings.into())])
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

fn finding(source: &str, object: Option<usize>, report: &Report, finding: &Finding) -> Value {
    json!({
        "rule": finding.rule().name(),
        "severity": finding.severity().to_string(),
        "source": source,
        "within": report.within(),
        "object": object,
        "kernel": finding.kernel(),
        "path": finding.path(),
        "offset": finding.offset(),
        "message": finding.message(),
        "help": finding.help(),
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
