//! That each descriptor, and the code that it points to, lie where the GPU needs them.

use crate::code_object::Kernel;
use crate::format::descriptor::{DESCRIPTOR_BYTES, fields};
use crate::format::elf::{Export, Exports};
use crate::rule::sources::{DESCRIPTOR, GUIDE_DEMANDS};
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    DESCRIPTOR_MISPLACED {
        name: "descriptor-misplaced",
        severity: Error,
        attributes: [FailsAtLaunch],
        problem: "A kernel descriptor is not at a 64-byte boundary, or is not what gets loaded at its \
            address. The GPU reads something else. A symbol of another size than 64 is a warning, since \
            nothing reads the size.",
        help: "put `.rodata` and `.p2align 6` before .amdhsa_kernel",
        reference: DESCRIPTOR,
        evidence: GUIDE_DEMANDS,
        example: Assembly [
            ".rodata",
            "scale: .float 0.5",
            ".amdhsa_kernel k  ; with no .p2align 6 before it",
            "  .amdhsa_next_free_vgpr 8",
            "  .amdhsa_next_free_sgpr 16",
            "  .amdhsa_accum_offset 8",
            ".end_amdhsa_kernel",
        ],
        cases: [
            file(32, 64, |size| sample().in_symbol("saxpy.kd", ST_SIZE, size)),
            file(64, 0, |offset| sample().in_segment(0, P_OFFSET, offset)),
            file(7, 8, |before| {
                sample().in_first(".rela.dyn", R_OFFSET, of_symbol("saxpy.kd", ST_VALUE) - before)
            }),
            file(63, 64, |inside| {
                sample().in_first(".rela.dyn", R_OFFSET, of_symbol("reverse.kd", ST_VALUE) + inside)
            }),
        ],
    }

    ENTRY_MISALIGNED {
        name: "entry-misaligned",
        severity: Error,
        attributes: [FailsAtLaunch],
        problem: "A kernel's entry is not at a 256-byte boundary. The GPU drops the low bits and starts \
            elsewhere.",
        help: "put `.p2align 8` before the kernel's label",
        reference: DESCRIPTOR,
        evidence: GUIDE_DEMANDS,
        example: Assembly [
            "helper:",
            "  s_setpc_b64 s[30:31]",
            "k:  ; with no .p2align 8 before it",
            "  s_endpgm",
        ],
        cases: [file(4, 256, entry_moved_from_no_function)],
    }

    ENTRY_OUTSIDE_CODE {
        name: "entry-outside-code",
        severity: Error,
        attributes: [FailsAtLaunch],
        problem: "A descriptor's entry lies in no executable segment. It is a warning where the kernel's \
            function does lie there, since ROCr makes the whole image executable.",
        help: "put the kernel's code in .text, and link the object again",
        reference: DESCRIPTOR,
        evidence: "ROCr and HIP dispatch the kernel unchecked (run), so the GPU would execute data or fault. \
            It was not tried on a GPU.",
        example: Assembly [
            ".rodata  ; and no .text before the kernel",
            ".p2align 8",
            "k:",
            "  s_endpgm",
        ],
        cases: [file(256, 0, |past| entry_moved_from_no_function(section_size(".text") + past))],
    }

    ENTRY_SYMBOL_MISMATCH {
        name: "entry-symbol-mismatch",
        severity: Warning,
        problem: "A descriptor's entry is not where the function of the same name starts. The GPU goes by \
            the descriptor, so other code runs first or instead.",
        help: "link the object again, and check any tool that moves its code",
        reference: DESCRIPTOR,
        example: Shell [
            "# Two functions swap their names, and their descriptors do not.",
            "llvm-objcopy --redefine-sym saxpy=reverse --redefine-sym reverse=saxpy kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [file(256, 0, entry_moved)],
    }
}

const ENTRY_ALIGNMENT: u64 = 256;

/// ROCr reports a descriptor as the file has it, and the GPU reads it as relocations leave it.
pub(super) fn check_descriptors_are_not_relocated(check: &mut Check) {
    let (elf, contents) = (check.tables.elf, check.contents);
    let mut relocations = elf.dynamic_relocations().flat_map(|(_, relocations)| relocations).peekable();
    if relocations.peek().is_none() {
        return;
    }
    let mut kernels: Vec<_> =
        contents.distinct_kernels().filter(|entry| entry.descriptor.is_some()).collect();
    kernels.sort_unstable_by_key(|entry| entry.address);
    for relocation in relocations {
        let start = relocation.entry.r_offset;
        let next = kernels.partition_point(|entry| entry.address.saturating_add(DESCRIPTOR_BYTES) <= start);
        if let Some((entry, width)) = kernels.get(next).zip(relocation.width())
            && entry.address < start.saturating_add(width)
        {
            let kernel = Kernel::new(elf.bytes, contents, entry);
            let message = format!(
                "the relocation at {start:#x} writes into the descriptor of {}",
                kernel.quoted_name()
            );
            let finding = kernel.finding(Rule::DESCRIPTOR_MISPLACED, message).at(relocation.at);
            check.add(finding.with_help("link the object again, and check any tool that rewrites it"));
        }
    }
}

pub(super) fn check_descriptor(check: &mut Check, kernel: &Kernel, exports: &Exports, export: &Export) {
    let elf = check.tables.elf;
    let (address, size) = (export.symbol.entry.st_value, export.symbol.entry.st_size);
    let misplaced = |problem: String| {
        let message = format!("the descriptor of {} {problem}", kernel.quoted_name());
        kernel.finding(Rule::DESCRIPTOR_MISPLACED, message).at(exports.table.offset_of(&export.symbol))
    };
    if size != DESCRIPTOR_BYTES {
        check.add(misplaced(format!("has the size {size}, not {DESCRIPTOR_BYTES}")).into_warning());
    }
    if !address.is_multiple_of(DESCRIPTOR_BYTES) {
        check.add(misplaced(format!("is at {address:#x}, which is not a multiple of {DESCRIPTOR_BYTES}")));
    }
    if elf.image().is_some()
        && elf.file_offset_of(address, DESCRIPTOR_BYTES) != kernel.entry.descriptor.map(u64::from)
    {
        check.add(misplaced(format!("is at {address:#x}, but no segment loads its bytes there")));
    }
}

pub(super) fn check_entry(check: &mut Check, kernel: &Kernel, exports: &Exports, export: &Export) {
    let elf = check.tables.elf;
    let Some(descriptor) = kernel.descriptor().filter(|_| elf.image().is_some()) else { return };
    let entry = export.symbol.entry.st_value.wrapping_add_signed(descriptor.entry_offset());
    let finding = |rule, problem: String| {
        let message = format!("the entry of {} is at {entry:#x}, {problem}", kernel.quoted_name());
        kernel.finding_at_field(rule, fields::ENTRY_OFFSET, message)
    };
    if !entry.is_multiple_of(ENTRY_ALIGNMENT) {
        check.add(finding(Rule::ENTRY_MISALIGNED, format!("which is not a multiple of {ENTRY_ALIGNMENT}")));
    }
    let function = exports.function_of(export, entry).map(|function| function.entry.st_value);
    if elf.code_segment_at(entry).is_none() {
        let is_loaded_code = function == Some(entry) && elf.file_offset_of(entry, 4).is_some();
        let finding = finding(Rule::ENTRY_OUTSIDE_CODE, "where no executable segment has code".into());
        check.add(finding.warning_if(is_loaded_code));
    } else if let Some(function) = function.filter(|function| *function != entry) {
        check.add(finding(Rule::ENTRY_SYMBOL_MISMATCH, format!("but its function starts at {function:#x}")));
    }
}
