//! Kernel files that a library opens by name.

use serde_json::{Value, json};

use crate::command::Folder;
use crate::object::Object;

/// Paths and their contents.
pub type Files = Vec<(String, Vec<u8>)>;

pub fn borrowed(files: &[(String, Vec<u8>)]) -> Vec<(&str, &[u8])> {
    files.iter().map(|(path, bytes)| (&**path, &**bytes)).collect()
}

pub fn folder(files: &[(String, Vec<u8>)]) -> Folder {
    Folder::with(&borrowed(files))
}

/// A sound code object for gfx90a or gfx1030, whose two kernels have these names.
pub fn kernels(processor: &str, [first, second]: [&str; 2]) -> Vec<u8> {
    let object = match processor {
        "gfx90a" => Object::sample(),
        "gfx1030" => Object::rdna(),
        _ => Object::fixture(&format!("{processor}.hsaco")),
    };
    object.set("0/.name", first).set("1/.name", second).0
}

pub fn inside(folder: &str, files: Files) -> Files {
    files.into_iter().map(|(name, bytes)| (format!("{folder}{name}"), bytes)).collect()
}

/// Takes out the files whose names have this ending, of which there must be one.
pub fn without(mut files: Files, ending: &str) -> Files {
    let before = files.len();
    files.retain(|(name, _)| !name.ends_with(ending));
    assert!(files.len() < before, "no file ends in {ending}");
    files
}

/// As MessagePack.
pub fn packed(document: &Value) -> Vec<u8> {
    fn converted(value: &Value) -> rmpv::Value {
        match value {
            Value::Null => rmpv::Value::Nil,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.as_u64().unwrap().into(),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(converted).collect(),
            Value::Object(map) => rmpv::Value::Map(
                map.iter().map(|(key, value)| (key.as_str().into(), converted(value))).collect(),
            ),
        }
    }
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &converted(document)).unwrap();
    bytes
}

/// Tensile's predicate for a processor, or with none for all.
pub fn predicate(processor: Option<&str>) -> Value {
    let own = |name| json!({"type": "AMDGPU", "value": {"type": "Processor", "value": name}});
    processor.map_or(json!({"type": "TruePred"}), own)
}

/// Two solutions: `tuned_0` and `tuned_1`, assembled for a processor, or with none the compiled `source_0` and `source_1`.
pub fn solutions(processor: Option<&str>) -> [Value; 2] {
    [0, 1].map(|index| {
        json!({
            "name": format!("{}_{index}", if processor.is_some() { "tuned" } else { "source" }),
            "index": index,
            "hardwarePredicate": predicate(processor),
            "sizeMapping": {"sourceKernel": processor.is_none()},
        })
    })
}

/// An index with a placeholder for each stem, under a row for its processor.
pub fn index(stems: &[(Option<&str>, &str)]) -> Vec<u8> {
    let row = |(processor, stem): &(Option<&str>, &str)| json!({"predicate": predicate(*processor), "library": {"type": "Placeholder", "value": stem}});
    let rows: Vec<_> = stems.iter().map(row).collect();
    packed(&json!({"solutions": [], "library": {"type": "Hardware", "rows": rows}}))
}

/// rocBLAS's folder in small: for each processor an index, helper kernels, a tuned part and the shared fallback part.
pub fn tensile(processors: &[&str]) -> Files {
    let part = |processor| {
        packed(&json!({"solutions": solutions(processor), "library": {"type": "Single", "index": 0}}))
    };
    let fallback = "TensileLibrary_Type_SS_fallback";
    let mut files = vec![(format!("{fallback}.dat"), part(None))];
    for processor in processors {
        let tuned = format!("TensileLibrary_Type_SS_{processor}");
        files.extend([
            (
                format!("TensileLibrary_lazy_{processor}.dat"),
                index(&[(Some(processor), &tuned), (None, fallback)]),
            ),
            (format!("Kernels.so-000-{processor}.hsaco"), kernels(processor, ["scale", "convert"])),
            (format!("{tuned}.dat"), part(Some(processor))),
            (format!("{tuned}.co"), kernels(processor, ["tuned_0", "tuned_1"])),
            (format!("{fallback}_{processor}.hsaco"), kernels(processor, ["source_0", "source_1"])),
        ]);
    }
    files
}
