//! The ELF header: layout, type, version and target.

use goblin::elf::header::{EI_ABIVERSION, EI_OSABI, EI_VERSION, ET_DYN, et_to_str};

use crate::format::elf::header_fields::{E_FLAGS, E_PHENTSIZE, E_SHENTSIZE, E_TYPE, E_VERSION};
use crate::format::elf::{Identity, NEWEST_VERSION, OS_ABI_HSA, SECTION_HEADER_BYTES, SEGMENT_HEADER_BYTES};
use crate::report::Finding;
use crate::rule::sources::{HEADER, REFUSED};
use crate::rule::{Rule, rules};
use crate::target::Target;
use crate::verify::{Capability, Check};

rules! {
    OS_ABI_NOT_HSA {
        name: "os-abi-not-hsa",
        severity: Error,
        problem: "The object was built for PAL, Mesa or no operating system, and ROCr refuses it.",
        help: "compile with --target=amdgcn-amd-amdhsa",
        reference: HEADER,
        evidence: REFUSED,
        example: Shell [
            "clang --target=amdgcn-mesa-mesa3d -mcpu=gfx90a -c kernel.cl -o kernel.o",
            "hsa-loader verify kernel.o",
        ],
        cases: [file(65, 64, |abi| sample().header(EI_OSABI, abi))],
    }

    OBJECT_NOT_LINKED {
        name: "object-not-linked",
        severity: Error,
        problem: "The object is not a shared object. A compiler's or assembler's output has no segments, and \
            its descriptors do not yet point at their code.",
        help: "link it with `ld.lld -shared`, or check it as it is with the capability `relocatable`",
        reference: HEADER,
        evidence: "HIP 6.3.3 and 7.2.4 refuse every type but DYN (run). ROCr ignores the type, and refuses \
            an object that has no segments (read).",
        example: Shell [
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -c kernel.s -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [file(1, 3, |kind| sample().header(E_TYPE, kind))],
    }

    VERSION_OBSOLETE {
        name: "version-obsolete",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The object is of version 1, or of version 2 without the notes that name its version and \
            processor. One that only lies in a host binary, as three do in every ROCr, is listed as not \
            checked instead.",
        help: "rebuild it as code object version 4 or later",
        reference: HEADER,
        evidence: "HIP 6.3.3 and 7.2.4 refuse version 1. Debian's ROCr 5.2.3 and 7.2.4 abort on it, and \
            6.3.3 loads it (run).",
        example: Shell [
            "# old.hsaco is of version 2, which names its version and its processor in notes.",
            "llvm-objcopy --remove-section=.note old.hsaco",
            "hsa-loader verify old.hsaco",
        ],
        cases: [file(1, 2, |major| Object::fixture("version-2.hsaco").in_first(".note", (16, 4), major))],
    }

    VERSION_UNKNOWN {
        name: "version-unknown",
        severity: Warning,
        problem: "The code object version is newer than 6. Only the ELF structure is checked.",
        help: "update hsa-loader, or build with -mcode-object-version=6",
        reference: HEADER,
        example: Shell [
            "# A compiler for code object version 7 would write 5 into byte 8 of the header.",
            r"printf '\x05' | dd of=kernel.hsaco bs=1 seek=8 conv=notrunc",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [file(5, 4, |abi| generic().header(EI_ABIVERSION, abi))],
    }

    PROCESSOR_MISSING {
        name: "processor-missing",
        severity: Error,
        problem: "The object names no GPU that HSA runs on, and ROCr refuses it.",
        help: "compile or assemble with -mcpu, such as -mcpu=gfx942",
        reference: HEADER,
        evidence: REFUSED,
        example: Shell [
            "clang --target=amdgcn-amd-amdhsa kernel.cl -o kernel.hsaco  # no -mcpu",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [file(0x500, 0x53f, |flags| sample().header(E_FLAGS, flags))],
    }

    PROCESSOR_UNKNOWN {
        name: "processor-unknown",
        severity: Warning,
        problem: "The object is for a processor that hsa-loader does not know: a newer one, or a corrupt \
            number. Only the ELF structure is checked. A runtime that does not know it either refuses the \
            object.",
        help: "update hsa-loader; the capability `unknown-processors` accepts it in silence",
        reference: HEADER,
        example: Shell [
            "# A compiler for a future GPU would write a new number into byte 48 of the header.",
            r"printf '\xf0' | dd of=kernel.hsaco bs=1 seek=48 conv=notrunc",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [file(0x5f0, 0x53f, |flags| sample().header(E_FLAGS, flags))],
    }

    TARGET_FLAGS_INVALID {
        name: "target-flags-invalid",
        severity: Error,
        problem: "`e_flags` names a target that cannot exist: a feature that the processor lacks, or a \
            generic target before version 6 or without its generic version. ROCr refuses it.",
        help: "build the object again with a valid target id",
        reference: HEADER,
        evidence: REFUSED,
        example: Shell [
            "# An object for gfx90a:xnack- is patched to say gfx1030, which has no xnack.",
            "clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a:xnack- kernel.cl -o kernel.hsaco",
            r"printf '\x36' | dd of=kernel.hsaco bs=1 seek=48 conv=notrunc",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            // gfx1030 has no xnack. ROCr ignores "any", and refuses "off".
            file(0x236, 0x136, |flags| Object::rdna().header(E_FLAGS, flags)),
            file(0x54, 0x0100_0054, |flags| generic().header(E_FLAGS, flags)),
            file(3, 4, |abi| generic().header(EI_ABIVERSION, abi)),
        ],
    }
}

/// Lower processor numbers are "none" and the R600 family.
const FIRST_GCN_MACH: u8 = 0x20;

pub(super) fn check(check: &mut Check) {
    check_layout(check);
    let header = &check.tables.elf.header;
    if header.e_type != ET_DYN && !check.has(Capability::Relocatable) {
        let message = format!("the ELF type is {} ({}), not DYN", et_to_str(header.e_type), header.e_type);
        check.add(Finding::new(Rule::OBJECT_NOT_LINKED, message).at(E_TYPE));
    }
    if header.e_ident[EI_OSABI] != OS_ABI_HSA {
        return report_other_os(check, header.e_ident[EI_OSABI]);
    }
    check_version(check);
    match check.contents.identity.target {
        Some(target) => check_target(check, target),
        None => report_processor(check),
    }
}

fn check_layout(check: &mut Check) {
    let header = &check.tables.elf.header;
    let sizes = [
        ("EI_VERSION", EI_VERSION, header.e_ident[EI_VERSION].into(), 1, true),
        ("e_version", E_VERSION, header.e_version.into(), 1, true),
        ("e_phentsize", E_PHENTSIZE, header.e_phentsize.into(), SEGMENT_HEADER_BYTES, header.e_phnum > 0),
        ("e_shentsize", E_SHENTSIZE, header.e_shentsize.into(), SECTION_HEADER_BYTES, header.e_shnum > 0),
    ];
    for (field, at, found, expected, applies) in sizes {
        let found: u64 = found;
        if applies && found != expected {
            let message = format!("the ELF header's {field} is {found}, not {expected}");
            check.add(Finding::new(Rule::ELF_HEADER_INVALID, message).at(at));
        }
    }
}

fn report_other_os(check: &mut Check, os_abi: u8) {
    let name = match os_abi {
        0 => "none",
        65 => "PAL",
        66 => "Mesa",
        _ => "unknown",
    };
    let message = format!("the OS ABI is {os_abi} ({name}), not {OS_ABI_HSA} (HSA)");
    check.add(Finding::new(Rule::OS_ABI_NOT_HSA, message).at(EI_OSABI));
    // ROCr reads such a file's notes as it would an HSA object's, and version 1 takes paths that we do not check.
    if Identity::has_version_note(&check.tables.notes) {
        let message = "the object has the version note of code object version 1 or 2, but is not for HSA";
        check.add(Finding::new(Rule::VERSION_OBSOLETE, message).at(EI_ABIVERSION));
    }
    check.not_checked("metadata, descriptors and arguments: the object is not for HSA");
}

fn check_version(check: &mut Check) {
    match check.contents.identity.version {
        None => {
            let message = "the header says version 2 or older, and no notes name version 2 and a processor";
            check.add(Finding::new(Rule::VERSION_OBSOLETE, message).at(EI_ABIVERSION));
            check.not_checked("metadata, descriptors and arguments: the version is not known");
        }
        Some(2) => check.not_checked("metadata, descriptors and arguments: code object version 2"),
        Some(version) if version > NEWEST_VERSION => {
            let message =
                format!("the code object version is {version}, and the newest known is {NEWEST_VERSION}");
            check.add(Finding::new(Rule::VERSION_UNKNOWN, message).at(EI_ABIVERSION));
            check.not_checked(format!("metadata, descriptors and arguments: code object version {version}"));
        }
        Some(_) => {}
    }
}

fn report_processor(check: &mut Check) {
    let mach = check.tables.elf.header.e_flags as u8;
    let missing = |message: String| Finding::new(Rule::PROCESSOR_MISSING, message).at(E_FLAGS);
    match check.contents.identity.version {
        None => return,
        Some(2) => check.add(missing("the version 2 processor note names no known GPU".into())),
        Some(_) if mach < FIRST_GCN_MACH => {
            check.add(missing(format!(
                "the processor number is {mach:#04x}, and GPUs start at {FIRST_GCN_MACH:#04x}"
            )));
        }
        Some(_) if check.has(Capability::UnknownProcessors) => {}
        Some(_) => {
            let named = check
                .report()
                .target()
                .map(|target| format!(", which the metadata calls {}", target.processor));
            let message = format!(
                "processor {mach:#04x}{} is not one that we know",
                named.map_or_else(String::new, |n| n + ",")
            );
            check.add(Finding::new(Rule::PROCESSOR_UNKNOWN, message).at(E_FLAGS));
        }
    }
    check.not_checked(format!("metadata, descriptors and arguments: unknown processor {mach:#04x}"));
}

fn check_target(check: &mut Check, target: Target) {
    let Some(version @ ..=NEWEST_VERSION) = check.contents.identity.version else { return };
    let generic_version = check.tables.elf.header.e_flags >> 24;
    let processor = target.processor;
    let mut invalid =
        |message: String| check.add(Finding::new(Rule::TARGET_FLAGS_INVALID, message).at(E_FLAGS));
    if let Some(feature) = target.unsupported_feature() {
        invalid(format!("the target is {target}, but {processor} does not have {feature}"));
    }
    if processor.is_generic() && version < 6 {
        invalid(format!("{processor} needs code object version 6, and the object is of version {version}"));
    } else if processor.is_generic() && generic_version == 0 {
        invalid(format!("the generic version of {processor} is 0, and must be at least 1"));
    }
}
