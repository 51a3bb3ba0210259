//! `--dump`: each object's metadata and descriptors as JSON, before and after coercion.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use hsa_loader::{CodeObject, Object, Value};
use indexmap::IndexMap;
use serde::Serialize;

use crate::failure::Failure;
use crate::output::file::{Spool, Staged};

static SPOOL: Spool = Spool::new();

/// The dumps of one object, waiting for its number.
#[derive(Default)]
pub struct Dumps(Vec<(String, Staged<'static>)>);

impl Dumps {
    pub fn stage(folder: &Path, found: &Object, coerce: bool) -> Result<Self, Failure> {
        let Some(object) = found.code_object() else { return Ok(Self::default()) };
        // A processor's name is one of ours or has been checked against a pattern, so it is safe in a path.
        let processor = object.target().map_or("unknown".into(), |target| target.processor().to_string());
        let stage = |when: &str, object: &CodeObject| {
            let mut text = serde_json::to_vec_pretty(&Dump::of(found, object))
                .map_err(|error| Failure::writing(folder, error))?;
            text.push(b'\n');
            let staged = SPOOL.stage(folder, &text)?;
            Ok::<_, Failure>((format!("{processor}.{when}.json"), staged))
        };
        let mut dumps = vec![stage("before", object)?];
        if coerce {
            dumps.push(match object.coerced() {
                Some(coerced) => stage("after", &CodeObject::parse(&coerced)?)?,
                None => stage("after", object)?,
            });
        }
        Ok(Self(dumps))
    }

    /// `index` is the object's in the JSON report.
    pub fn keep(self, folder: &Path, index: usize) -> Result<(), Failure> {
        let path = |name| -> PathBuf { folder.join(format!("{index:04}-{name}")) };
        self.0.into_iter().try_for_each(|(name, staged)| staged.keep_as(&path(name)))
    }
}

#[derive(Serialize)]
struct Dump<'a> {
    source: Cow<'a, str>,
    within: &'a [String],
    target: Option<String>,
    code_object_version: Option<u32>,
    /// `None` for a note that cannot be decoded.
    metadata: Vec<Option<Value>>,
    descriptors: IndexMap<Cow<'a, str>, IndexMap<&'static str, i64>>,
}

impl<'a> Dump<'a> {
    fn of(found: &'a Object, object: &'a CodeObject) -> Self {
        let descriptors = object.kernels().filter_map(|kernel| {
            Some((kernel.symbol().to_string_lossy(), kernel.descriptor()?.fields().collect()))
        });
        Self {
            source: found.source().to_string_lossy(),
            within: found.within(),
            target: object.target().map(|target| target.to_string()),
            code_object_version: object.version(),
            metadata: object.metadata().into_iter().flat_map(|metadata| metadata.notes()).collect(),
            descriptors: descriptors.collect(),
        }
    }
}
