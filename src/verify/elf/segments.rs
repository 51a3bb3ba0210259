//! Program headers. ROCr allocates up to the end of the last loadable segment, and copies each one in.

use goblin::elf::program_header::{PT_LOAD, PT_NOTE};

use super::check_inside;
use crate::base::limits;
use crate::format::elf::header_fields::E_PHOFF;
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    SEGMENT_INVALID {
        name: "segment-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "Loadable segments are missing, out of order, overlapping, far too large, or larger in the \
            file than in memory. ROCr sizes the image by the last segment and copies every segment into it \
            unchecked.",
        help: "link the object again, and check any linker script or tool that rewrites it",
        reference: "System V ABI, \"Program Header\"",
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 write past the image, and crash if that is far (run). Where \
            segments overlap, one overwrites the other, so what runs is not what was checked (read).",
        example: Shell [
            "ld.lld -shared --section-start=.text=0x400000000000 kernel.o -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(1, 0, |extra| sample().in_segment(3, P_FILESZ, of_segment(3, P_MEMSZ) + extra)),
            file(1, 0, |extra| {
                sample().in_segment(2, P_MEMSZ, of_segment(3, P_VADDR) - of_segment(2, P_VADDR) + extra)
            }),
        ],
    }

    IMAGE_BASE_NOT_ZERO {
        name: "image-base-not-zero",
        severity: Warning,
        attributes: [AlwaysStopsLoading],
        problem: "The first loadable segment is not at address 0. A ROCr that was built with assertions, as \
            Debian's is, aborts on it.",
        help: "link at address 0: drop --image-base and -N, and start a linker script with `. = \
            SIZEOF_HEADERS`",
        reference: "ROCr, loader/executable.cpp",
        evidence: "Debian's ROCr 5.2.3 aborts, and conda-forge's 6.3.3 loads the object (run).",
        example: Shell [
            "ld.lld -shared --image-base=0x10000 kernel.o -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(16, 0, |start| {
                let object = sample().in_section(".rela.dyn", SH_SIZE, 0).in_segment(0, P_VADDR, start);
                object.in_segment(0, P_OFFSET, start)
            }),
        ],
    }
}

pub(super) fn check(check: &mut Check) {
    let elf = check.tables.elf;
    let table = || "the program header table".into();
    let (table_start, field) = (elf.header.e_phoff, E_PHOFF as u64);
    if elf.is_unlinked() || !check_inside(check, table, table_start, elf.segment_table_bytes(), field) {
        return;
    }
    let invalid = |message: String, at| Finding::new(Rule::SEGMENT_INVALID, message).at(at);
    if table_start == 0 && elf.header.e_phnum > 0 {
        return check
            .add(invalid("the program header table is at byte 0, where the ELF header is".into(), field));
    }
    if elf.loadable_segments().all(|segment| segment.p_memsz == 0) {
        check.add(invalid("the object has no loadable segment with any size".into(), field));
    }
    if let Some(image) = elf.image().filter(|image| image.start != 0) {
        let message = format!("the image starts at {:#x}, not at 0", image.start);
        check.add(Finding::new(Rule::IMAGE_BASE_NOT_ZERO, message).at(table_start));
    }
    let mut previous_end = 0;
    for (index, segment) in elf.segments.iter().enumerate() {
        let at = elf.segment_header_offset(index);
        if matches!(segment.p_type, PT_LOAD | PT_NOTE) && segment.p_filesz > 0 {
            check_inside(check, || format!("segment {index}"), segment.p_offset, segment.p_filesz, at);
        }
        if segment.p_type != PT_LOAD {
            continue;
        }
        let (start, in_file, in_memory) = (segment.p_vaddr, segment.p_filesz, segment.p_memsz);
        if in_file > in_memory {
            check.add(invalid(
                format!("segment {index} has {in_file} bytes in the file, but {in_memory} in memory"),
                at,
            ));
        }
        if start < previous_end {
            let message = format!(
                "segment {index} starts at {start:#x}, before an earlier one ends at {previous_end:#x}"
            );
            check.add(invalid(message, at));
        }
        match start.checked_add(in_memory).filter(|end| *end <= limits::IMAGE_BYTES) {
            Some(end) => previous_end = previous_end.max(end),
            None => {
                let limit = limits::IMAGE_BYTES;
                let message = format!(
                    "segment {index} has {in_memory:#x} bytes at {start:#x}, and must end by {limit:#x}"
                );
                check.add(invalid(message, at));
            }
        }
    }
}
