//! The ELF header: layout, type, version and target.

use goblin::elf::header::{EI_ABIVERSION, EI_OSABI, EI_VERSION, ET_DYN, et_to_str};

use crate::format::elf::header_fields::{E_FLAGS, E_PHENTSIZE, E_SHENTSIZE, E_TYPE, E_VERSION};
use crate::format::elf::{Identity, NEWEST_VERSION, OS_ABI_HSA, SECTION_HEADER_BYTES, SEGMENT_HEADER_BYTES};
use crate::report::Finding;
use crate::rule::Rule;
use crate::target::Target;
use crate::verify::{Capability, Check};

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
                .target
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
