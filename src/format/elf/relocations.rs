//! The relocations that ROCr applies, and those that are left to the linker.

use goblin::elf::reloc::{Reloc, RelocSection};
use goblin::elf::section_header::{SHT_RELA, SectionHeader};

use super::{ENTRY_BYTES, Elf, LAYOUT, SymbolTable};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    /// Where the entry lies in the file.
    pub(crate) at: u64,
    pub(crate) entry: Reloc,
}

/// A relocation of an object that is not linked. Offsets in the file stand in for the addresses that it lacks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reference {
    /// Where it is applied.
    pub(crate) place: u64,
    pub(crate) kind: u32,
    /// The symbol plus the addend, if the symbol is in this object's code.
    pub(crate) target: Option<u64>,
}

impl Reference {
    pub(crate) const NONE: u32 = 0;
    pub(crate) const REL32: u32 = 4;
    pub(crate) const REL64: u32 = 5;
    pub(crate) const REL32_LO: u32 = 10;
    pub(crate) const REL32_HI: u32 = 11;
    pub(crate) const REL16: u32 = 14;
}

impl Relocation {
    pub(crate) const RELATIVE64: u32 = 13;

    /// The bytes that it writes, if it is of a type that ROCr applies.
    pub(crate) fn width(&self) -> Option<u64> {
        const ABS32_LO: u32 = 1;
        const ABS32_HI: u32 = 2;
        const ABS64: u32 = 3;
        const ABS32: u32 = 6;
        match self.entry.r_type {
            ABS32_LO | ABS32_HI | ABS32 => Some(4),
            ABS64 | Self::RELATIVE64 => Some(8),
            _ => None,
        }
    }
}

impl<'a> Elf<'a> {
    /// Each readable table of dynamic relocations, with its symbols.
    pub(crate) fn dynamic_relocations(
        &self,
    ) -> impl Iterator<Item = (SymbolTable<'_, 'a>, impl Iterator<Item = Relocation> + use<'a>)> {
        self.sections
            .iter()
            .filter(|section| section.sh_info == 0)
            .filter_map(|section| self.relocations(section))
    }

    /// Whether a dynamic relocation applies among the executable segments.
    pub(crate) fn relocates_code(&self) -> bool {
        let code = self.loadable_segments().filter(|segment| segment.is_executable());
        let code = code.map(|segment| segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_memsz));
        let code =
            code.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default();
        self.dynamic_relocations()
            .flat_map(|(_, all)| all)
            .any(|relocation| code.contains(&relocation.entry.r_offset))
    }

    /// Whether a table that names a loaded section to apply to, and so is the linker's, would harm a ROCr before
    /// ROCm 6.2. That applies it as one of code object version 1: it looks up the symbol of each relocation, and
    /// for the first five types writes out of bounds or refuses the object.
    pub(crate) fn keeps_linker_relocations(&self) -> bool {
        let is_loaded = |index| index != 0 && self.sections.get(index).is_some_and(SectionHeader::is_alloc);
        let tables = self.sections.iter().filter(move |section| is_loaded(section.sh_info as usize));
        tables.filter_map(|section| self.relocations(section)).any(|(table, mut relocations)| {
            relocations
                .any(|Relocation { entry, .. }| (1..=5).contains(&entry.r_type) || entry.r_sym >= table.len())
        })
    }

    /// What the linker has yet to fill in, in the sections that get loaded.
    pub(crate) fn references(&self) -> impl Iterator<Item = Reference> {
        let of_table = move |section: &SectionHeader| {
            let subject = self.sections.get(section.sh_info as usize).filter(|subject| subject.is_alloc())?;
            let (subject, (table, relocations)) = (self.contents(subject)?, self.relocations(section)?);
            let inside = relocations.filter(move |it| it.entry.r_offset < subject.length.into());
            Some(inside.map(move |Relocation { entry, .. }| {
                let symbol = table.get(entry.r_sym).and_then(|symbol| self.code_offset_of(&symbol));
                Reference {
                    place: u64::from(subject.start) + entry.r_offset,
                    kind: entry.r_type,
                    target: symbol.map(|symbol| symbol.wrapping_add_signed(entry.r_addend.unwrap_or(0))),
                }
            }))
        };
        self.sections.iter().filter_map(of_table).flatten()
    }

    pub(crate) fn relocations(
        &self,
        section: &SectionHeader,
    ) -> Option<(SymbolTable<'_, 'a>, impl Iterator<Item = Relocation> + use<'a>)> {
        let span = self.contents(section).filter(|_| section.sh_type == SHT_RELA)?;
        let entries =
            RelocSection::parse(&self.bytes[span.range()], 0, span.length as usize, true, LAYOUT).ok()?;
        let relocations = (0..entries.len()).filter_map(move |index| {
            Some(Relocation {
                at: u64::from(span.start) + index as u64 * ENTRY_BYTES,
                entry: entries.get(index)?,
            })
        });
        Some((self.symbol_table(section.sh_link as usize)?, relocations))
    }
}
