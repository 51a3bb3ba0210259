//! `docs/inspecting.md` lists its keys.

use std::io::{self, Write};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Row, Selected};
use crate::output::json_stream::JsonStream;
use crate::profile::{Parameter, Resource};
use crate::survey::{Object, Survey, write_gaps};
use crate::target_names::built_for;

const ROWS_PER_BATCH: usize = 1024;

pub fn write(
    output: &mut dyn Write,
    survey: &Survey<Selected>,
    rows: &[Row],
    metadata: bool,
) -> io::Result<()> {
    let mut document = JsonStream::start(output)?;
    let render = |batch: &[Row]| batch.par_iter().map(|row| kernel(row).to_string()).collect::<Vec<_>>();
    document.list("kernels", rows.chunks(ROWS_PER_BATCH).flat_map(render))?;
    if metadata {
        document.list("metadata", survey.objects.iter().filter_map(notes))?;
    }
    document.member("passed_over", &survey.passed_over.into())?;
    write_gaps(&mut document, &survey.outcome)?;
    document.end()
}

fn place(object: &Object<Selected>) -> Value {
    json!({
        "source": object.source.to_string_lossy(),
        "within": object.outline.within(),
        "kind": object.outline.kind().map(|kind| kind.to_string()),
        "target": object.target.map(|target| target.to_string()).or_else(|| built_for(&object.outline)),
    })
}

fn kernel((object, kernel): &Row) -> Value {
    let mut row = place(object);
    row["name"] = kernel.name.as_str().into();
    row["demangled"] = kernel.demangled().into();
    row["wavefront_size"] = kernel.wavefront_size.into();
    for resource in Resource::ALL {
        row[resource.names().0] = kernel.get(resource).into();
    }
    for (file, used, allocated) in kernel.registers() {
        row[format!("{}_used", file.names().0)] = used.into();
        row[format!("{}_allocated", file.names().0)] = allocated.into();
    }
    row["used_is_complete"] = kernel.used.map(|used| used.is_complete()).into();
    row["occupancy_limiter"] = kernel.limiter.map(|limiter| limiter.to_string()).into();
    row["arguments"] =
        kernel.arguments.as_ref().map_or(Value::Null, |all| all.iter().map(Parameter::json).collect());
    if let Some(instructions) = &kernel.instructions {
        row["instructions"] = instructions.as_slice().into();
    }
    row
}

fn notes(object: &Object<Selected>) -> Option<Value> {
    let mut row = place(object);
    row["notes"] = serde_json::from_str(object.contents.metadata.as_ref()?).ok()?;
    Some(row)
}
