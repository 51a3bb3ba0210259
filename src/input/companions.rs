//! Reduces each file that a verdict needs to a few facts, while it is in memory.

use crate::container::{CompanionFile, CompanionKind};
use crate::coverage::{Companion, Facts};

/// `None` if nothing of it is worth keeping.
pub(super) fn read(file: &CompanionFile) -> Option<Companion> {
    let facts = match file.kind {
        CompanionKind::Host => Facts::Host,
        CompanionKind::TensileLibrary => Facts::TensileLibrary,
        CompanionKind::Record => Facts::Record,
        CompanionKind::Link => Facts::Link(String::from_utf8_lossy(file.bytes()).into()),
    };
    Some(Companion { subject: file.subject(), facts })
}
