//! Files that a verdict needs for something other than device code.

use std::io::Read;

use super::blob::Blob;
use super::place::Place;
use crate::base::limits;
use crate::report::{Finding, Subject};
use crate::rule::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompanionKind {
    /// An ELF, PE or COFF file of its own, with or without device code. It may be damaged.
    Host,
    /// By its name, a library file of Tensile or hipBLASLt. One that ends in `.zlib` comes decompressed.
    TensileLibrary,
    /// The list of a Python distribution's files.
    Record,
    /// A link. The bytes are its target, as `readlink` gives it.
    Link,
}

/// Such a file, while it is in memory.
#[derive(Clone)]
pub(crate) struct CompanionFile<'a> {
    pub(crate) kind: CompanionKind,
    pub(super) bytes: Blob<'a>,
    pub(super) place: Place,
}

impl CompanionFile<'_> {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn subject(&self) -> Subject {
        self.place.subject()
    }
}

impl CompanionKind {
    /// The kind that a file's path gives it.
    pub(super) fn named(path: &str) -> Option<Self> {
        let mut names = path.rsplit(['/', std::path::MAIN_SEPARATOR]);
        let name = names.next()?;
        if name == "RECORD" {
            return names.next()?.ends_with(".dist-info").then_some(Self::Record);
        }
        let (stem, ending) = name.strip_suffix(".zlib").unwrap_or(name).rsplit_once('.')?;
        let is_tensiles = ["TensileLibrary", "TensileLiteLibrary"].iter().any(|it| stem.starts_with(it));
        match ending {
            "dat" if is_tensiles || stem.starts_with("hipblaslt") => Some(Self::TensileLibrary),
            "yaml" if is_tensiles => Some(Self::TensileLibrary),
            _ => None,
        }
    }
}

/// hipBLASLt's `.dat.zlib` is one zlib stream.
pub(super) fn inflated(file: &[u8], place: &Place) -> Result<Vec<u8>, Finding> {
    let (limit, mut bytes) = (place.available().min(limits::COMPANION_BYTES), Vec::new());
    let outcome = flate2::bufread::ZlibDecoder::new(file).take(limit + 1).read_to_end(&mut bytes);
    place.draw(bytes.len() as u64)?;
    match outcome {
        Err(error) => {
            Err(Finding::new(Rule::CONTAINER_DAMAGED, format!("the data does not expand: {error}")))
        }
        Ok(size) if size as u64 > limit => Err(Finding::new(
            Rule::LIMIT_EXCEEDED,
            format!("the data expands past the limit of {limit} bytes"),
        )),
        Ok(_) => Ok(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_companion_is_known_by_its_whole_name() {
        for name in
            ["a/TensileLibrary.yaml", "TensileLibrary_lazy_gfx90a.dat.zlib", "hipblasltExtOpLibrary.dat"]
        {
            assert_eq!(CompanionKind::named(name), Some(CompanionKind::TensileLibrary), "{name}");
        }
        assert_eq!(CompanionKind::named("lib/a-1.dist-info/RECORD"), Some(CompanionKind::Record));
        for name in ["RECORD", "a/RECORD", "TensileLibrary_gfx90a.co", "TensileLibrary.dat/a", "a.dat"] {
            assert_eq!(CompanionKind::named(name), None, "{name}");
        }
    }
}
