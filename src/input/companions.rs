//! Reduces each file that a verdict needs to a few facts, while it is in memory.

use std::path::Path;

use crate::container::{CompanionFile, CompanionKind};
use crate::coverage::{Companion, Facts};
use crate::format::tensile::Library;
use crate::verify::Verifier;

/// `None` if nothing of it is worth keeping.
pub(super) fn read(file: &CompanionFile, input: &Path, verifier: &Verifier) -> Option<Companion> {
    let subject = file.subject();
    let path = subject.within.last().map_or(input, Path::new);
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let facts = match file.kind {
        CompanionKind::Host => Facts::Host,
        CompanionKind::TensileLibrary if !verifier.follows_indexes => return None,
        CompanionKind::TensileLibrary => Facts::TensileLibrary(Library::read(&name, file.bytes())),
        CompanionKind::Record => Facts::Record,
        CompanionKind::Link => Facts::Link(String::from_utf8_lossy(file.bytes()).into()),
    };
    Some(Companion { subject, name, facts })
}
