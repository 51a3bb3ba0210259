//! Where BRIG meets code objects and loading. Its own checks are in `crate::brig`.

use crate::brig;
use crate::container::{self, scan};
use crate::format::elf::Elf;
use crate::report::{Caller, Collector};

/// How a code object's BRIG sections are checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sections {
    WithTheObject,
    AsEntries,
}

/// Checks a code object's BRIG sections as a part of it. A scan yields them after the object itself.
pub(super) fn check_sections(elf: &Elf, collector: &mut Collector) {
    if !container::brig::has_sections(elf) {
        return;
    }
    // ROCr does not read them, so they are no reason to stop another's program.
    if collector.caller() != Caller::Library {
        return collector.not_checked("BRIG sections");
    }
    let object = elf.bytes;
    for found in scan(object).skip(1) {
        match found {
            Ok(entry) => {
                let start = entry.bytes().first().and_then(|first| object.element_offset(first));
                brig::check(entry.bytes(), start.unwrap_or_default(), collector);
            }
            Err(damage) => collector.add(damage.finding().clone()),
        }
    }
}
