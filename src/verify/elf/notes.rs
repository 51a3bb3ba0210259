//! Note records, which ROCr walks without looking at their sizes.

use crate::format::elf::Identity;
use crate::report::Finding;
use crate::rule::Rule;
use crate::verify::Check;

pub(super) fn check(check: &mut Check) {
    let (elf, notes) = (check.tables.elf, &check.tables.notes);
    for overrun in &notes.overruns {
        let message =
            format!("a note takes {} bytes, but only {} are left for it", overrun.size, overrun.room);
        check.add(Finding::new(Rule::NOTE_INVALID, message).at(overrun.at));
    }
    if let Some(at) = Identity::overlong_processor_note(elf, notes) {
        check.add(
            Finding::new(Rule::NOTE_INVALID, "the processor note's names are longer than the note").at(at),
        );
    }
}
