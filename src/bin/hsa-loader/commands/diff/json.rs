//! `docs/inspecting.md` lists its keys.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Gaps;
use super::compare::{Change, Comparison, Kind, Placed};
use crate::output::json_stream::JsonStream;
use crate::profile::{Parameter, Profile};
use crate::survey::write_gaps;

pub fn write(output: &mut dyn Write, comparison: &Comparison, gaps: &Gaps) -> io::Result<()> {
    let summary = json!({
        "matched": comparison.matched,
        "changes": comparison.changes.len(),
        "regressions": comparison.regressions(),
    });
    let mut document = JsonStream::start(output)?;
    document.member("summary", &summary)?;
    document.list("changes", comparison.changes.iter().map(change))?;
    document.member("passed_over", &gaps.passed_over.into())?;
    write_gaps(&mut document, &gaps.outcome)?;
    document.end()
}

fn change(change: &Change) -> Value {
    let (kind, resource) = match change.kind {
        Kind::TargetLost => ("target-lost", None),
        Kind::TargetAdded => ("target-added", None),
        Kind::KernelLost => ("kernel-lost", None),
        Kind::KernelAdded => ("kernel-added", None),
        Kind::Arguments => ("arguments", None),
        Kind::Resource(resource) => ("resource", Some(resource)),
    };
    let side = |placed: Option<Placed>| match (placed.map(|placed| placed.kernel), resource) {
        (Some(kernel), Some(resource)) => kernel.get(resource).into(),
        (Some(kernel), _) if change.kind == Kind::Arguments => {
            kernel.explicit_arguments().map(Parameter::json).collect()
        }
        _ => Value::Null,
    };
    json!({
        "kind": kind,
        "regression": change.is_regression(),
        "target": change.target.map(|target| target.to_string()),
        "name": change.kernel().map(|kernel| &kernel.name),
        "demangled": change.kernel().map(Profile::demangled),
        "kernels": change.kernels,
        "resource": resource.map(|resource| resource.names().0),
        "old": side(change.old),
        "new": side(change.new),
        "old_file": change.files[0].filter(|name| !name.is_empty()),
        "new_file": change.files[1].filter(|name| !name.is_empty()),
        "within": change.new.or(change.old).map(|placed| placed.within),
        "namesakes": change.namesakes,
    })
}
