//! Symbol tables and their string tables.

use goblin::elf::section_header::{
    SHN_LORESERVE, SHN_UNDEF, SHT_DYNSYM, SHT_STRTAB, SHT_SYMTAB, SectionHeader,
};
use goblin::elf::sym::{STB_LOCAL, STT_COMMON, STT_OBJECT, Sym};

use super::{ENTRY_BYTES, Elf};
use crate::base::bytes::read_ahead;
use crate::base::limits;
use crate::base::name::{Name, Span};

/// A kernel of code object version 2.
pub(crate) const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// A string table that ends in a NUL, so that every name in it ends too.
#[derive(Clone, Copy)]
pub(crate) struct Strings<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Strings<'a> {
    /// The name, cut to the length that a finding keeps.
    pub(crate) fn start_of_name(self, offset: usize) -> Option<Name<'a>> {
        let start =
            Name(self.bytes.get(offset..).filter(|rest| !rest.is_empty())?).prefix(limits::NAME_BYTES);
        Some(start.prefix(memchr::memchr(0, start.0).unwrap_or(usize::MAX)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub(crate) index: usize,
    pub(crate) entry: Sym,
}

impl Symbol {
    pub(crate) fn is_undefined(&self) -> bool {
        self.entry.st_shndx == SHN_UNDEF as usize || self.entry.st_type() == STT_COMMON
    }

    /// Whether ROCr enters the symbol in the executable, as a variable or a kernel.
    pub(crate) fn is_exported(&self) -> bool {
        match self.entry.st_type() {
            STT_OBJECT => self.entry.st_bind() != STB_LOCAL,
            kind => kind == STT_AMDGPU_HSA_KERNEL,
        }
    }

    /// Whether ROCr expects the application to have defined the symbol, used or not.
    pub(crate) fn is_declaration(&self) -> bool {
        self.entry.st_type() == STT_COMMON && self.entry.st_bind() != STB_LOCAL
    }
}

pub(crate) struct SymbolTable<'e, 'a> {
    elf: &'e Elf<'a>,
    pub(crate) section: &'e SectionHeader,
    symbols: &'a [[u8; ENTRY_BYTES as usize]],
    strings: Strings<'a>,
}

impl<'a> Elf<'a> {
    pub(crate) fn strings(&self, index: usize) -> Option<Strings<'a>> {
        let span =
            self.contents(self.sections.get(index).filter(|section| section.sh_type == SHT_STRTAB)?)?;
        let bytes = &self.bytes[span.range()];
        bytes.ends_with(b"\0").then_some(Strings { bytes, at: span.start as usize })
    }

    /// Reading a whole name draws on the file's budget for names.
    #[inline]
    pub(crate) fn whole_name(&self, strings: Strings, offset: usize) -> Option<Span> {
        let budget = self.name_budget.get()?;
        let length = memchr::memchr(0, strings.bytes.get(offset..)?)?;
        self.name_budget.set(budget.checked_sub(length));
        Some(Span::new(strings.at + offset, length))
    }

    /// The section as a symbol table, if it is one and it and its names can be read.
    pub(crate) fn symbol_table(&self, index: usize) -> Option<SymbolTable<'_, 'a>> {
        let section =
            self.sections.get(index).filter(|section| matches!(section.sh_type, SHT_SYMTAB | SHT_DYNSYM))?;
        let symbols = self.bytes[self.contents(section)?.range()].as_chunks().0;
        Some(SymbolTable { elf: self, section, symbols, strings: self.strings(section.sh_link as usize)? })
    }

    /// Of several sections of one type, ROCr takes the last.
    pub(crate) fn last_section(&self, section_type: u32) -> Option<usize> {
        self.sections.iter().rposition(|section| section.sh_type == section_type)
    }

    /// The section that a symbol is defined in.
    pub(crate) fn section_of(&self, symbol: &Symbol) -> Option<&SectionHeader> {
        let index = symbol.entry.st_shndx;
        self.sections.get(index).filter(|_| (1..SHN_LORESERVE as usize).contains(&index))
    }

    /// The first `size` bytes at a symbol, if its section has them in the file.
    pub(crate) fn bytes_at(&self, symbol: &Symbol, size: u64) -> Option<Span> {
        let section = self.section_of(symbol)?;
        let inside = symbol.entry.st_value.checked_sub(section.sh_addr)?;
        let start = u64::from(self.contents(section)?.start).checked_add(inside)?;
        self.span(start, size).filter(|_| inside + size <= section.sh_size)
    }
}

impl<'a> SymbolTable<'_, 'a> {
    pub(crate) fn label(&self) -> &'static str {
        if self.section.sh_type == SHT_SYMTAB { ".symtab" } else { ".dynsym" }
    }

    pub(crate) fn len(&self) -> usize {
        self.symbols.len()
    }

    /// Unlike goblin's reader, this costs nothing for the fields that a caller does not use.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Symbol> {
        let words = self.symbols.get(index)?.as_chunks().0;
        let [first, st_value, st_size] = [0, 1, 2].map(|word| u64::from_le_bytes(words[word]));
        let (st_name, st_shndx) = (first as u32 as usize, (first >> 48) as usize);
        let (st_info, st_other) = ((first >> 32) as u8, (first >> 40) as u8);
        Some(Symbol { index, entry: Sym { st_name, st_info, st_other, st_shndx, st_value, st_size } })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Symbol> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// Where the symbol's entry lies in the file.
    pub(crate) fn offset_of(&self, symbol: &Symbol) -> u64 {
        self.section.sh_offset + symbol.index as u64 * ENTRY_BYTES
    }

    pub(super) fn read_names_ahead(&self) {
        read_ahead(self.strings.bytes);
    }

    pub(crate) fn names_size(&self) -> usize {
        self.strings.bytes.len()
    }

    #[inline]
    pub(crate) fn name(&self, symbol: &Symbol) -> Option<Span> {
        self.elf.whole_name(self.strings, symbol.entry.st_name)
    }

    pub(crate) fn is_named(&self, symbol: &Symbol, name: &[u8]) -> bool {
        let rest = self.strings.bytes.get(symbol.entry.st_name..).and_then(|rest| rest.strip_prefix(name));
        rest.is_some_and(|rest| rest.first() == Some(&0))
    }

    /// The symbol in words, for a message.
    pub(crate) fn describe(&self, symbol: &Symbol) -> String {
        match self.strings.start_of_name(symbol.entry.st_name).filter(|name| !name.0.is_empty()) {
            Some(name) => format!("{} in {}", name.quoted(), self.label()),
            None => format!("symbol {} of {}", symbol.index, self.label()),
        }
    }
}
