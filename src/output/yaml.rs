//! Metadata notes as they are stored, laid out as LLVM's tools print them.

use std::io::{self, Write};

use serde_json::Value;

use crate::base::text::escaped;

/// `notes` is a JSON list, with null for a note that cannot be decoded.
pub(super) fn write_notes(output: &mut dyn Write, notes: &str) -> io::Result<()> {
    let notes: Vec<Value> = serde_json::from_str(notes)?;
    if notes.is_empty() {
        writeln!(output, "no MessagePack metadata")?;
    }
    notes.iter().try_for_each(|note| match note {
        Value::Null => writeln!(output, "a note that cannot be decoded; `verify` says why"),
        note => write_yaml(output, note, "", "").and_then(|()| writeln!(output)),
    })
}

/// `lead` stands in for `indent` on the first line.
fn write_yaml(output: &mut dyn Write, value: &Value, lead: &str, indent: &str) -> io::Result<()> {
    let deeper = format!("{indent}  ");
    let start = |index| if index == 0 { lead } else { indent };
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().enumerate().try_for_each(|(index, (key, value))| {
                let key = format!("{}{}:", start(index), escaped(key));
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
        Value::String(text) => writeln!(output, "{lead}\"{}\"", escaped(text)),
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
