//! Edits metadata documents with rmpv.

use rmpv::Value;

pub fn encode(document: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, document).unwrap();
    bytes
}

pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::Array(items.into_iter().map(Into::into).collect())
}

/// The value at a path such as `0/.args/2/.size`, made if need be. A leading number stands for that kernel.
pub fn at<'a>(document: &'a mut Value, path: &str) -> &'a mut Value {
    let kernels = path.starts_with(|first: char| first.is_ascii_digit()).then_some("amdhsa.kernels");
    let steps = kernels.into_iter().chain(path.split('/').filter(|step| !step.is_empty()));
    steps.fold(document, |value, step| match value {
        Value::Array(items) => &mut items[step.parse::<usize>().unwrap()],
        Value::Map(entries) => {
            let index =
                entries.iter().position(|(key, _)| key.as_str() == Some(step)).unwrap_or(entries.len());
            entries.extend((index == entries.len()).then(|| (step.into(), Value::Nil)));
            &mut entries[index].1
        }
        other => panic!("{other} has no {step}"),
    })
}

pub fn remove(document: &mut Value, path: &str) {
    let (parent, last) = path.rsplit_once('/').unwrap_or(("", path));
    match at(document, parent) {
        Value::Array(items) => drop(items.remove(last.parse().unwrap())),
        Value::Map(entries) => {
            drop(entries.remove(entries.iter().position(|(key, _)| key.as_str() == Some(last)).unwrap()))
        }
        other => panic!("{other} has no {last}"),
    }
}

/// Adds an entry to a map, even if it has the key already.
pub fn append(document: &mut Value, path: &str, key: impl Into<Value>, value: impl Into<Value>) {
    let Value::Map(entries) = at(document, path) else { panic!("{path} is not a map") };
    entries.push((key.into(), value.into()));
}

pub fn list_at<'a>(document: &'a mut Value, path: &str) -> &'a mut Vec<Value> {
    let Value::Array(items) = at(document, path) else { panic!("{path} is no list") };
    items
}
