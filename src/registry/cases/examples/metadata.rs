//! Puts an example's keys into the sample's metadata.

use rmpv::Value;
use test_support::metadata::{append, list};
use test_support::object::Object;

fn from_json(value: serde_json::Value) -> Value {
    match value {
        serde_json::Value::Array(items) => list(items.into_iter().map(from_json)),
        serde_json::Value::Object(entries) => {
            Value::Map(entries.into_iter().map(|(key, value)| (key.into(), from_json(value))).collect())
        }
        serde_json::Value::String(text) => text.into(),
        number => number.as_i64().unwrap().into(),
    }
}

pub(super) fn sample_with(example: &str) -> Vec<u8> {
    let (mut object, mut seen, joined) = (Object::sample(), Vec::new(), example.replace("\n ", ""));
    for line in joined.lines().filter(|line| !line.starts_with('#')) {
        let (key, value) = line.split_once(": ").unwrap();
        let value = from_json(serde_json::from_str(value).unwrap());
        let map = if key.starts_with('.') { "0" } else { "" };
        object = match seen.contains(&key) {
            true => object.edit(|root| append(root, map, key, value)),
            false => object.set(&format!("{map}/{key}"), value),
        };
        seen.push(key);
    }
    object.0
}
