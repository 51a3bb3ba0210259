//! The YAML that LLVM's assembler turns back into the same document.
//!
//! LLVM takes any scalar that spells a number or a boolean for one, quoted or not. Only a tag keeps it a string,
//! and a key can have no tag.

use super::Value;
use crate::base::name::Name;
use crate::error::{Error, Result};

impl Value {
    pub(crate) fn to_yaml(&self) -> Result<String> {
        let mut yaml = String::from("---\n");
        write_block(&mut yaml, self, "", "")?;
        Ok(yaml + "...\n")
    }

    fn takes_several_lines(&self) -> bool {
        match self {
            Self::Map(entries) => !entries.is_empty(),
            Self::Array(items) => !items.iter().all(|item| matches!(item, Self::Integer(_))),
            _ => false,
        }
    }
}

/// `lead` stands in for `indent` on the first line.
fn write_block(yaml: &mut String, value: &Value, lead: &str, indent: &str) -> Result<()> {
    let deeper = format!("{indent}  ");
    let starts = std::iter::once(lead).chain(std::iter::repeat(indent));
    match value {
        Value::Map(entries) if value.takes_several_lines() => {
            entries.iter().zip(starts).try_for_each(|((name, value), start)| {
                let gap = if value.takes_several_lines() { format!("\n{deeper}") } else { " ".into() };
                write_block(yaml, value, &format!("{start}{}:{gap}", key(name)?), &deeper)
            })
        }
        Value::Array(items) if value.takes_several_lines() => (items.iter().zip(starts))
            .try_for_each(|(item, start)| write_block(yaml, item, &format!("{start}- "), &deeper)),
        _ => inline(value).map(|text| yaml.extend([lead, &text, "\n"])),
    }
}

fn inline(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Nil => "!nil \"\"".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("!float {number:?}"),
        Value::String(text) if may_read_as_another_type(text) => format!("!str {}", quoted(text)),
        Value::String(text) => string(text),
        Value::Binary(_) => return Err(inexpressible("binary data")),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Result<Vec<_>>>()?.join(", "))
        }
        Value::Map(_) => "{}".into(),
    })
}

fn key(key: &Value) -> Result<String> {
    match key {
        Value::String(text) if may_read_as_another_type(text) => {
            Err(inexpressible(&format!("the string {} as a key", Name::from(text.as_str()).quoted())))
        }
        Value::String(_) | Value::Integer(_) | Value::Bool(_) => inline(key),
        _ => Err(inexpressible("a key that is not a string, an integer or a boolean")),
    }
}

fn inexpressible(what: &str) -> Error {
    Error::invalid_input(format!("LLVM's YAML cannot hold {what}; write the metadata as MessagePack instead"))
}

/// LLVM tries integers with a radix prefix, booleans and `strtod`, which stops at a NUL.
fn may_read_as_another_type(text: &str) -> bool {
    let start = text.split('\0').next().unwrap_or_default().trim_start().to_lowercase();
    let unsigned = start.trim_start_matches(['+', '-']);
    matches!(unsigned, "" | "true" | "false")
        || unsigned.parse::<f64>().is_ok()
        || ["0x", "0b", "0o", "nan("].iter().any(|prefix| unsigned.starts_with(prefix))
}

fn string(text: &str) -> String {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || "._".contains(first))
        && !text.starts_with("..")
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    if is_word { text.into() } else { quoted(text) }
}

/// In ASCII on one line, since the assembler's lexer reads it first.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.into(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(letter)),
        _ => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
