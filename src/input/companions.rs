//! Reduces each file that a verdict needs to a few facts, while it is in memory.

use std::path::Path;

use crate::container::{CompanionFile, CompanionKind, processor_in, why_unmappable};
use crate::coverage::{Companion, Facts, HostFacts};
use crate::format::host_elf::HostElf;
use crate::format::record::recorded_paths;
use crate::format::tensile::{Library, Unread};
use crate::verify::Verifier;

/// `None` if nothing of it is worth keeping.
pub(super) fn read(file: &CompanionFile, input: &Path, verifier: &Verifier) -> Option<Companion> {
    let subject = file.subject();
    let path = subject.within.last().map_or(input, Path::new);
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let facts = match file.kind {
        _ if !verifier.reads_companions => return None,
        CompanionKind::Host => Facts::Host(host_facts(file.bytes())),
        CompanionKind::TensileLibrary if processor_in(&name).is_some_and(|it| verifier.never_judges(it)) => {
            Facts::TensileLibrary(Err(Unread::Unsupported))
        }
        CompanionKind::TensileLibrary => Facts::TensileLibrary(Library::read(&name, file.bytes())),
        CompanionKind::Record => Facts::Record(recorded_paths(file.bytes())),
        CompanionKind::Link => Facts::Link(String::from_utf8_lossy(file.bytes()).into()),
    };
    Some(Companion { subject, name, facts })
}

fn host_facts(file: &[u8]) -> Option<HostFacts> {
    Some(HostFacts { elf: HostElf::read(file)?, unmappable: why_unmappable(file) })
}
