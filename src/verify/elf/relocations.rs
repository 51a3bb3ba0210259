//! Dynamic relocations, which ROCr applies without looking at their bounds.

use std::ops::Range;

use goblin::elf::section_header::{SHT_REL, SHT_RELA};
use goblin::elf::sym::{STT_FUNC, STT_NOTYPE, STT_OBJECT, type_to_str};

use crate::code_object::Undefined;
use crate::format::elf::{Relocation, STT_AMDGPU_HSA_KERNEL, SymbolTable};
use crate::report::Finding;
use crate::rule::sources::REFUSED;
use crate::rule::{Rule, rules};
use crate::verify::{Capability, Check};

const RELOCATIONS: &str = "LLVM AMDGPU guide, \"ELF Code Object: Relocation Records\"";

rules! {
    SYMBOL_UNDEFINED {
        name: "symbol-undefined",
        severity: Error,
        problem: "A relocation uses, or the object declares, a symbol that nothing defines. ROCr refuses the \
            object without naming the symbol, or writes a wrong address.",
        help: "link in what defines it; if the application defines it, use the capability `external-symbols`",
        reference: RELOCATIONS,
        evidence: REFUSED,
        example: Assembly [
            "s_getpc_b64 s[2:3]",
            "s_add_u32 s2, s2, scale@gotpcrel32@lo+4  ; nothing defines scale",
            "s_endpgm",
        ],
        cases: [file(48, 0, |size| Object::fixture("external.hsaco").in_section(".rela.dyn", SH_SIZE, size))],
    }

    RELOCATION_INVALID {
        name: "relocation-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A relocation writes outside the loaded image, or refers to a symbol that is not there. \
            ROCr applies it unchecked.",
        help: "link the object again, and check any tool that rewrites it",
        reference: RELOCATIONS,
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 write or read out of bounds, and crash if that is far (run).",
        example: Shell [
            "# table.o holds the address of one of its own variables.",
            "ld.lld -shared --image-base=0x10000 kernel.o table.o -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(7, 8, |room| sample().in_first(".rela.dyn", R_OFFSET, sample().image_end() - room)),
            file(0, 1, |before| sample().in_first(".rela.dyn", R_SYM, section_size(".dynsym") / 24 - before)),
        ],
    }

    RELOCATION_UNSUPPORTED {
        name: "relocation-unsupported",
        severity: Error,
        problem: "A dynamic relocation is of a kind that ROCr refuses or skips.",
        help: "compile as position-independent code, and link with plain `ld.lld -shared`",
        reference: RELOCATIONS,
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 refuse an unknown type (run). They skip other kinds of \
            section, which leaves the addresses wrong (read).",
        example: Shell [
            "# table.o holds the address of one of its own variables.",
            "ld.lld -shared --pack-dyn-relocs=relr kernel.o table.o -o kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(4, 3, |kind| sample().in_first(".rela.dyn", R_TYPE, kind)),
            file(section_index(".data"), 0, |target| sample().in_section(".rela.dyn", SH_INFO, target)),
        ],
    }
}

const SHT_RELR: u32 = 19;
const SHT_ANDROID_RELA: u32 = 0x6000_0002;

pub(super) fn check(check: &mut Check) {
    let elf = check.tables.elf;
    for (index, section) in elf.sections.iter().enumerate() {
        let problem = match section.sh_type {
            _ if !section.is_alloc() || section.sh_size == 0 => continue,
            SHT_REL | SHT_RELR | SHT_ANDROID_RELA => {
                "holds packed or REL relocations, and ROCr applies only RELA ones"
            }
            SHT_RELA if section.sh_info != 0 => {
                "names a section to apply to, so ROCr takes it for the linker's"
            }
            _ => continue,
        };
        let finding = Finding::new(Rule::RELOCATION_UNSUPPORTED, format!("section {index} {problem}"));
        check.add(finding.at(elf.section_header_offset(index)));
    }
    let Some(image) = elf.image() else { return };
    for (table, relocations) in elf.dynamic_relocations() {
        for relocation in relocations {
            if let Some((rule, problem)) = problem(&table, &image, &relocation) {
                let message = format!("the relocation at {:#x} {problem}", relocation.entry.r_offset);
                check.add(Finding::new(rule, message).at(relocation.at));
            }
        }
    }
    if !check.has(Capability::ExternalSymbols) {
        check
            .contents
            .undefined
            .iter()
            .for_each(|undefined| check.add(undefined_symbol(undefined, elf.bytes, None)));
    }
}

/// The worst thing about one relocation, as the end of a sentence about it.
fn problem(table: &SymbolTable, image: &Range<u64>, relocation: &Relocation) -> Option<(Rule, String)> {
    let invalid = |problem| Some((Rule::RELOCATION_INVALID, problem));
    let unsupported = |problem| Some((Rule::RELOCATION_UNSUPPORTED, problem));
    let outside = || format!("outside the image from {:#x} to {:#x}", image.start, image.end);
    let entry = &relocation.entry;
    let Some(symbol) = table.get(entry.r_sym) else {
        return invalid(format!(
            "uses symbol {}, but {} has only {}",
            entry.r_sym,
            table.label(),
            table.len()
        ));
    };
    let (kind, address) = (symbol.entry.st_type(), symbol.entry.st_value);
    let by_address = matches!(kind, STT_OBJECT | STT_FUNC | STT_AMDGPU_HSA_KERNEL);
    if by_address && !image.contains(&address) {
        return invalid(format!("uses {} at {address:#x}, {}", table.describe(&symbol), outside()));
    }
    let Some(width) = relocation.width() else {
        return unsupported(format!("has type {}, and ROCr applies only 1, 2, 3, 6 and 13", entry.r_type));
    };
    if !image.contains(&entry.r_offset) || width > image.end - entry.r_offset {
        return invalid(format!("writes {width} bytes {}", outside()));
    }
    if entry.r_type == Relocation::RELATIVE64 && image.start != 0 {
        return invalid(format!(
            "is relative to an image at {:#x}, and ROCr gets that right only at 0",
            image.start
        ));
    }
    // ROCr looks a symbol without a type up by its name, among those that the application defined.
    if kind == STT_NOTYPE {
        // It copies the name each time, so each use counts against the budget.
        table.name(&symbol);
    }
    let resolves = match kind {
        STT_NOTYPE if entry.r_sym == 0 => entry.r_type == Relocation::RELATIVE64 || entry.r_addend != Some(0),
        STT_NOTYPE => symbol.is_undefined(),
        _ => by_address && !symbol.is_undefined(),
    };
    let state = if symbol.is_undefined() { "undefined" } else { "defined" };
    (!resolves).then(|| {
        let (name, kind) = (table.describe(&symbol), type_to_str(kind));
        let problem =
            format!("uses {name}, which is {state} with the type {kind}, and ROCr cannot resolve that");
        (Rule::RELOCATION_UNSUPPORTED, problem)
    })
}

/// `help` replaces the rule's advice, unless the name itself tells the cause.
pub(crate) fn undefined_symbol(undefined: &Undefined, object: &[u8], help: Option<&'static str>) -> Finding {
    let name = undefined.name.name(object);
    let message = format!("the object uses {}, which nothing defines", name.quoted());
    let finding = Finding::new(Rule::SYMBOL_UNDEFINED, message).at(undefined.used_at);
    if ["__ocml_", "__ockl_", "__oclc_"].iter().any(|prefix| name.0.starts_with(prefix.as_bytes())) {
        finding.with_help(
            "it is part of ROCm's device libraries: drop -nogpulib, or give --rocm-device-lib-path",
        )
    } else {
        finding.with_help(help.unwrap_or(Rule::SYMBOL_UNDEFINED.help()))
    }
}
