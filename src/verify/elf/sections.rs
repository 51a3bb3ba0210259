//! Section headers. ROCr reads every name, and follows the links of symbol and relocation tables.

use goblin::elf::section_header::{
    SHF_COMPRESSED, SHT_DYNSYM, SHT_NOBITS, SHT_NOTE, SHT_NULL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB,
    SectionHeader,
};

use super::check_inside;
use crate::format::elf::header_fields::{E_PHOFF, E_SHOFF, E_SHSTRNDX};
use crate::format::elf::{ENTRY_BYTES, Elf};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    SECTION_INVALID {
        name: "section-invalid",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The section table is missing, or a section has a name, type, link or size that ROCr would \
            misread or follow out of bounds.",
        help: "link the object again, and check any tool that strips or rewrites it",
        reference: "System V ABI, \"Sections\"",
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 crash on a bad type, link or size, and refuse an object with \
            no sections (run).",
        example: Shell [
            "llvm-objcopy --strip-sections kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(0, 1, |before| sample().in_section(".comment", SH_NAME, section_size(".shstrtab") - before)),
            file(0, 1, |kind| sample().in_section(".comment", SH_TYPE, kind)),
            file(1, section_index(".dynsym"), |link| sample().in_section(".rela.dyn", SH_LINK, link)),
            file(23, 24, |size| sample().in_section(".rela.dyn", SH_SIZE, size)),
        ],
    }
}

pub(super) fn check(check: &mut Check) {
    let elf = check.tables.elf;
    let table = || "the section header table".into();
    let inside = check_inside(check, table, elf.header.e_shoff, elf.section_table_bytes(), E_SHOFF);
    if elf.sections.is_empty() {
        if inside {
            check.add(
                Finding::new(Rule::SECTION_INVALID, "the object has no section headers, and ROCr needs them")
                    .at(E_SHOFF),
            );
        }
        return check.not_checked("symbols, relocations and descriptors: the section headers cannot be read");
    }
    let names = usize::from(elf.header.e_shstrndx);
    if let Some(problem) = link_problem(elf, names, &[SHT_STRTAB], "a string table") {
        let message = format!("the section names are in {problem}");
        check.add(Finding::new(Rule::SECTION_INVALID, message).at(E_SHSTRNDX));
    }
    if let Some((second, _)) =
        elf.sections.iter().enumerate().filter(|(_, section)| section.sh_type == SHT_SYMTAB).nth(1)
    {
        let message =
            format!("{} is a second symbol table, and there may be only one", describe(elf, second));
        check.add(Finding::new(Rule::SECTION_INVALID, message).at(elf.section_header_offset(second)));
    }
    let seen_end = size_as_rocr_sees_it(elf);
    for (index, section) in elf.sections.iter().enumerate() {
        // ROCr copies each whole name, so each counts against the budget.
        elf.strings(names).map(|strings| elf.whole_name(strings, section.sh_name));
        let at = elf.section_header_offset(index);
        let size = if section.sh_type == SHT_NOBITS { 0 } else { section.sh_size };
        let inside = check_inside(check, || describe(elf, index), section.sh_offset, size, at);
        let hidden = (inside && section.sh_offset + size > seen_end).then(|| {
            format!(
                "ends at byte {}, but ROCr takes the object to end at {seen_end}",
                section.sh_offset + size
            )
        });
        for problem in hidden.into_iter().chain(problems(elf, index, section)) {
            check.add(
                Finding::new(Rule::SECTION_INVALID, format!("{} {problem}", describe(elf, index))).at(at),
            );
        }
    }
    let tables_end = (elf.header.e_shoff + elf.section_table_bytes()).max(
        elf.span(elf.header.e_phoff, elf.segment_table_bytes()).map_or(0, |table| table.range().end as u64),
    );
    if tables_end > seen_end {
        let message = format!(
            "the header tables end at byte {tables_end}, but ROCr takes the object to end at {seen_end}"
        );
        check.add(Finding::new(Rule::SECTION_INVALID, message).at(E_PHOFF));
    }
}

/// ROCr ignores the size of the buffer. To it the object ends with whichever section, or the section header
/// table, starts last.
fn size_as_rocr_sees_it(elf: &Elf) -> u64 {
    let table = (elf.header.e_shoff, elf.section_table_bytes());
    let (start, size) = elf.sections.iter().fold(table, |last, section| match section.sh_type {
        _ if section.sh_offset <= last.0 => last,
        SHT_NOBITS => (section.sh_offset, 0),
        _ => (section.sh_offset, section.sh_size),
    });
    start.saturating_add(size)
}

fn describe(elf: &Elf, index: usize) -> String {
    match elf.section_name(&elf.sections[index]).filter(|name| !name.0.is_empty()) {
        Some(name) => format!("section {index} ({})", name.quoted()),
        None => format!("section {index}"),
    }
}

fn link_problem(elf: &Elf, index: usize, types: &[u32], what: &str) -> Option<String> {
    match elf.sections.get(index) {
        None => Some(format!("section {index}, but there are only {}", elf.sections.len())),
        Some(section) if !types.contains(&section.sh_type) => {
            Some(format!("{}, which is not {what}", describe(elf, index)))
        }
        Some(section) if section.sh_type == SHT_STRTAB && elf.contents(section).is_some() => elf
            .strings(index)
            .is_none()
            .then(|| format!("{}, which does not end in a NUL", describe(elf, index))),
        Some(_) => None,
    }
}

/// Each thing that is wrong with one section, as the end of a sentence about it.
fn problems(elf: &Elf, index: usize, section: &SectionHeader) -> Vec<String> {
    let mut problems = Vec::new();
    let kind = section.sh_type;
    if (index == 0) != (kind == SHT_NULL) {
        problems.push(format!("has type {kind}, but the null type belongs to section 0 and no other"));
    }
    if elf.strings(elf.header.e_shstrndx.into()).is_some() && elf.section_name(section).is_none() {
        problems.push(format!("has its name at {}, past the end of the section names", section.sh_name));
    }
    // ROCr 5 goes by these names, and later releases by the type.
    let named_type = [(".note", SHT_NOTE), (".symtab", SHT_SYMTAB), (".strtab", SHT_STRTAB)]
        .into_iter()
        .find(|(name, _)| elf.section_name(section).is_some_and(|own| own == *name));
    if let Some((_, expected)) = named_type.filter(|(_, expected)| kind != *expected) {
        problems.push(format!("has type {kind}, but a section of that name must have type {expected}"));
    }
    if section.sh_addralign >= u32::MAX.into() {
        problems.push(format!("is aligned to {}, which does not fit 32 bits", section.sh_addralign));
    }
    let has_entries = matches!(kind, SHT_SYMTAB | SHT_DYNSYM | SHT_RELA);
    if (has_entries || matches!(kind, SHT_STRTAB | SHT_NOTE))
        && section.sh_flags & u64::from(SHF_COMPRESSED) != 0
    {
        problems.push("is compressed, and ROCr would read it as it stands".into());
    }
    if has_entries && !section.sh_size.is_multiple_of(ENTRY_BYTES) {
        problems.push(format!("has {} bytes, which is not a multiple of {ENTRY_BYTES}", section.sh_size));
    }
    let link = match kind {
        SHT_SYMTAB | SHT_DYNSYM => {
            link_problem(elf, section.sh_link as usize, &[SHT_STRTAB], "a string table")
        }
        SHT_RELA if section.sh_size == 0 && section.sh_link == 0 => None,
        SHT_RELA => link_problem(elf, section.sh_link as usize, &[SHT_SYMTAB, SHT_DYNSYM], "a symbol table"),
        _ => None,
    };
    problems.extend(link.map(|problem| format!("links to {problem}")));
    if kind == SHT_RELA && section.sh_info as usize >= elf.sections.len() {
        problems.push(format!(
            "applies to section {}, but there are only {}",
            section.sh_info,
            elf.sections.len()
        ));
    }
    problems
}
