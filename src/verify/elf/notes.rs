//! Note records, which ROCr walks without looking at their sizes.

use crate::format::elf::Identity;
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    NOTE_INVALID {
        name: "note-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A note record does not fit the section or segment that holds it. ROCr walks the notes \
            unchecked.",
        help: "link the object again, and check any tool that rewrites its notes",
        reference: "System V ABI, \"Note Section\"",
        evidence: "HIP 6.3.3 and 7.2.4 refuse the object. ROCr reads only the notes of version 2, and \
            crashes on those (run).",
        example: Shell [
            "# A script shortens the metadata, and keeps the size in the note's header.",
            "llvm-objcopy --dump-section .note=note.bin kernel.hsaco",
            "truncate --size=-16 note.bin",
            "llvm-objcopy --update-section .note=note.bin kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(19, 20, |header| sample().in_first(".note", N_DESCSZ, section_size(".note") - header)),
            file(3, 4, |vendor_bytes| with_processor_note(vendor_bytes, b"AMD\0AMDGPU\0\0")),
            // Eight more bytes in the note segment alone: the start of `.dynsym`, which is zeros.
            file(1, 0, |byte| {
                let (segment, end) = (sample().segments(4)[0], sample().contents(".note").end);
                sample().put(segment, P_FILESZ, sample().get(segment, P_FILESZ) + 8).put(end, (0, 1), byte)
            }),
        ],
    }
}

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
