//! `--dump`: each object's metadata and descriptors as JSON, before and after coercion.

use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{CodeObject, Entry};
use serde_json::{Map, json};

use crate::failure::Failure;
use crate::output::file::{Spool, Staged};
use crate::output::json;

static SPOOL: Spool = Spool::new();

/// The dumps of one object, waiting for its number.
#[derive(Default)]
pub struct Dumps(Vec<(String, Staged<'static>)>);

impl Dumps {
    pub fn stage(folder: &Path, source: &Path, entry: &Entry, coerce: bool) -> Result<Self, Failure> {
        let Ok(object) = CodeObject::parse(entry.bytes()) else { return Ok(Self::default()) };
        // A processor's name is one of ours or has been held against a pattern, so it is safe in a path.
        let processor = object.target().map_or("unknown".into(), |target| target.processor().to_string());
        let stage = |when: &str, object: &CodeObject| {
            let staged =
                SPOOL.stage(folder, format!("{:#}\n", describe(source, entry, object)).as_bytes())?;
            Ok::<_, Failure>((format!("{processor}.{when}.json"), staged))
        };
        let mut dumps = vec![stage("before", &object)?];
        if coerce {
            let coerced = object.coerced();
            dumps.push(stage("after", &CodeObject::parse(coerced.as_deref().unwrap_or(entry.bytes()))?)?);
        }
        Ok(Self(dumps))
    }

    /// `index` is the object's in the JSON report.
    pub fn keep(self, folder: &Path, index: usize) -> Result<(), Failure> {
        let path = |name| -> PathBuf { folder.join(format!("{index:04}-{name}")) };
        self.0.into_iter().try_for_each(|(name, staged)| staged.keep_as(&path(name)))
    }
}

fn describe(source: &Path, entry: &Entry, object: &CodeObject) -> serde_json::Value {
    let notes = object.metadata().into_iter().flat_map(|metadata| metadata.notes());
    let descriptors = object.kernels().filter_map(|kernel| {
        let fields: Map<_, _> =
            kernel.descriptor()?.fields().map(|(name, value)| (name.into(), value.into())).collect();
        Some((kernel.symbol().to_string_lossy().into(), fields.into()))
    });
    json!({
        "source": source.to_string_lossy(),
        "within": entry.within(),
        "target": object.target().map(|target| target.to_string()),
        "code_object_version": object.version(),
        "metadata": notes.map(|note| note.as_ref().map(json::metadata)).collect::<Vec<_>>(),
        "descriptors": descriptors.collect::<Map<_, _>>(),
    })
}
