//! `PATH=JSON`, as it comes through a shell.

use std::str::FromStr;

use hsa_loader::{Value, read_file};
use serde_json::Value as Json;

#[derive(Clone)]
pub struct Assignment {
    pub path: String,
    pub value: Value,
}

impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A key in brackets may have `=` in it.
        let is_outside_brackets = |at: &usize| text[..*at].rfind('[') <= text[..*at].rfind(']');
        let at = text.match_indices('=').map(|(at, _)| at).find(is_outside_brackets);
        let at = at.ok_or("it must be PATH=JSON, such as 'amdhsa.kernels[0].vgpr_count=32'")?;
        Ok(Self { path: text[..at].into(), value: value(text[at + 1..].trim())? })
    }
}

/// Beyond JSON: `@FILE`, a number with `0x` or `_`, and a word whose quotes the shell took.
fn value(text: &str) -> Result<Value, String> {
    if let Some(path) = text.strip_prefix('@') {
        let bytes = read_file(path).map_err(|error| error.to_string())?;
        return serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            .map(from_json)
            .map_err(|error| format!("the file is not JSON: {error}"));
    }
    let plain = text.to_lowercase();
    let is_word = text.starts_with(|first: char| first.is_alphabetic() || "._".contains(first));
    match serde_json::from_str(text) {
        Ok(json) => Ok(from_json(json)),
        Err(_) if is_word => Ok(plain.parse().map_or_else(|_| text.into(), Value::Bool)),
        Err(error) => {
            let digits = plain.replace('_', "");
            let number = match digits.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                // LLVM would read a leading zero as octal.
                None => digits.parse().ok().filter(|_| !digits.starts_with('0')),
            };
            number.map(Value::from).ok_or_else(|| {
                format!(
                    "the value is not JSON: {error}. Keep a string's quotes from the shell: 'PATH=\"1 a\"'"
                )
            })
        }
    }
}

fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => {
            number.as_i128().map_or(number.as_f64().unwrap_or_default().into(), Value::Integer)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect(),
        Json::Object(members) => Value::map(members.into_iter().map(|(key, value)| (key, from_json(value)))),
    }
}
