//! `--metadata`: the notes as they are stored.

use std::collections::HashSet;
use std::io::{self, Write};

use hsa_loader::CodeObject;
use serde_json::Value;

use crate::escape::shown;
use crate::output::json;
use crate::profile::Profile;

/// A list of the object's notes, with null for one that cannot be decoded.
pub fn notes(object: &CodeObject, only: Option<&[Profile]>) -> Value {
    let names: Option<HashSet<_>> = only.map(|only| only.iter().map(|kernel| kernel.name.as_str()).collect());
    let narrowed = |note: &hsa_loader::Value| {
        let mut note = json::metadata(note);
        let kernels = note.get_mut("amdhsa.kernels").and_then(Value::as_array_mut);
        if let Some((kernels, names)) = kernels.zip(names.as_ref()) {
            kernels.retain(|kernel| kernel[".name"].as_str().is_some_and(|name| names.contains(name)));
        }
        note
    };
    let notes = object.metadata().into_iter().flat_map(|metadata| metadata.notes());
    notes.map(|note| note.as_ref().map_or(Value::Null, narrowed)).collect()
}

pub fn write_text(output: &mut dyn Write, notes: &str) -> io::Result<()> {
    let notes: Vec<Value> = serde_json::from_str(notes)?;
    if notes.is_empty() {
        writeln!(output, "no MessagePack metadata")?;
    }
    notes.iter().try_for_each(|note| match note {
        Value::Null => writeln!(output, "a note that cannot be decoded; `verify` says why"),
        note => write_yaml(output, note, "", "").and_then(|()| writeln!(output)),
    })
}

/// Laid out as LLVM's tools print it. `lead` stands in for `indent` on the first line.
fn write_yaml(output: &mut dyn Write, value: &Value, lead: &str, indent: &str) -> io::Result<()> {
    let deeper = format!("{indent}  ");
    let start = |index| if index == 0 { lead } else { indent };
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().enumerate().try_for_each(|(index, (key, value))| {
                let key = format!("{}{}:", start(index), shown(key));
                if is_nested(value) {
                    writeln!(output, "{key}")?;
                    write_yaml(output, value, &deeper, &deeper)
                } else {
                    write_yaml(output, value, &format!("{key} "), &deeper)
                }
            })
        }
        Value::Array(items) if is_nested(value) => (items.iter().enumerate())
            .try_for_each(|(index, item)| write_yaml(output, item, &format!("{}- ", start(index)), &deeper)),
        // Quoted, so that a number stored as a string shows as one.
        Value::String(text) => writeln!(output, "{lead}\"{}\"", shown(text)),
        _ => writeln!(output, "{lead}{value}"),
    }
}

fn is_nested(value: &Value) -> bool {
    match value {
        Value::Object(members) => !members.is_empty(),
        Value::Array(items) => !items.iter().all(Value::is_number),
        _ => false,
    }
}
