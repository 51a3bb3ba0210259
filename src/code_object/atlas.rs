//! The addresses, symbols and source lines of an object's code, for people. No check needs them, so they are read only
//! for the first finding. Places are counted in words of the file.

use std::ops::Range;
use std::sync::Arc;

use amdgpu_isa::{Decoder, InstructionSet};
use goblin::elf::section_header::{SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::sym::{STT_FUNC, STT_SECTION};

use super::{Contents, Kernel};
use crate::base::name::Span;
use crate::format::dwarf::LineTable;
use crate::format::elf::{Elf, Symbol, SymbolTable};
use crate::report::{Finding, Position};

/// Instructions that a finding shows before its own, and after.
const BEFORE: usize = 3;
const AFTER: usize = 1;

/// Code cannot be decoded backwards, but decoding from any word soon falls into step.
const RUN_UP_WORDS: usize = 48;

#[derive(Debug, Default)]
pub(crate) struct Atlas {
    /// In order, and apart.
    pub(crate) sections: Vec<CodeSection>,
    /// In order.
    pub(crate) symbols: Vec<CodeSymbol>,
    /// Those of them that are functions and have a size.
    functions: Vec<CodeSymbol>,
    lines: LineTable,
    is_unlinked: bool,
}

#[derive(Debug)]
pub(crate) struct CodeSection {
    pub(crate) words: Range<usize>,
    /// In an object that is not linked, each starts at 0.
    address: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CodeSymbol {
    pub(crate) at: usize,
    pub(crate) name: Span,
    /// The words of a function, if it is one.
    pub(crate) function: Option<usize>,
}

impl CodeSection {
    pub(crate) fn address_of(&self, at: usize) -> u64 {
        self.address.wrapping_add(4 * (at - self.words.start) as u64)
    }
}

impl Atlas {
    /// Read on first use, and kept with the contents.
    pub(crate) fn of<'c>(object: &[u8], contents: &'c Contents) -> &'c Self {
        let read = || Elf::read(object).map(|elf| Self::read(&elf)).unwrap_or_default();
        contents.atlas.get_or_init(|| Arc::new(read()))
    }

    fn read(elf: &Elf) -> Self {
        let code = elf.sections.iter().filter(|section| section.is_executable()).filter_map(|section| {
            let bytes = elf.contents(section)?.range();
            let words = bytes.start / 4..bytes.end / 4;
            (bytes.start % 4 == 0 && !words.is_empty())
                .then_some(CodeSection { words, address: section.sh_addr })
        });
        let mut sections: Vec<_> = code.collect();
        sections.sort_by_key(|section| section.words.start);
        sections.dedup_by(|next, kept| next.words.start < kept.words.end);

        let table =
            [SHT_SYMTAB, SHT_DYNSYM].iter().find_map(|kind| elf.symbol_table(elf.last_section(*kind)?));
        let in_code = |table: &SymbolTable, symbol: Symbol| {
            let kind = symbol.entry.st_type();
            elf.section_of(&symbol).filter(|section| section.is_executable() && kind != STT_SECTION)?;
            Some(CodeSymbol {
                at: elf.bytes_at(&symbol, 0).filter(|span| span.start % 4 == 0)?.start as usize / 4,
                name: table.name(&symbol).filter(|name| name.length > 0)?,
                function: (kind == STT_FUNC).then_some((symbol.entry.st_size / 4) as usize),
            })
        };
        let mut symbols: Vec<_> =
            table.iter().flat_map(|table| table.iter().filter_map(|symbol| in_code(table, symbol))).collect();
        symbols.sort_by_key(|symbol| symbol.at);
        let functions = symbols.iter().copied().filter(|symbol| symbol.function > Some(0)).collect();
        let lines = LineTable::read(elf, sections.iter().map(|section| section.words.len()).sum());
        Self { sections, symbols, functions, lines, is_unlinked: elf.is_unlinked() }
    }

    pub(crate) fn section_of(&self, at: usize) -> Option<&CodeSection> {
        let index = self.sections.partition_point(|section| section.words.end <= at);
        self.sections.get(index).filter(|section| section.words.contains(&at))
    }

    pub(crate) fn symbols_in(&self, words: Range<usize>) -> &[CodeSymbol] {
        let [first, end] = [words.start, words.end].map(|at| self.symbols.partition_point(|it| it.at < at));
        &self.symbols[first..end]
    }

    pub(crate) fn function_around(&self, at: usize) -> Option<&CodeSymbol> {
        let last = self.functions[..self.functions.partition_point(|function| function.at <= at)].last();
        last.filter(|function| Some(at - function.at) < function.function)
    }

    pub(crate) fn position(&self, section: &CodeSection, at: usize) -> Option<Position> {
        self.lines.position(if self.is_unlinked { 4 * at as u64 } else { section.address_of(at) })
    }

    /// Where the last few instructions before `at` start. None lies before a symbol.
    fn lead_up(&self, decoder: &'static Decoder, words: &[[u8; 4]], from: usize, at: usize) -> Vec<usize> {
        let from = from.max(at.saturating_sub(RUN_UP_WORDS));
        let from = self.symbols_in(from..at + 1).last().map_or(from, |symbol| symbol.at);
        let next = |at: &usize| Some(at + decoder.decode(&words[*at..]).map_or(1, |it| it.length()));
        let run_from = |start| {
            let run = std::iter::successors(Some(start), |it| if *it < at { next(it) } else { None });
            let mut run = Vec::from_iter(run);
            (run.pop() == Some(at)).then(|| run.split_off(run.len().saturating_sub(BEFORE)))
        };
        (from..at).take(3).find_map(run_from).unwrap_or_default()
    }
}

impl Contents {
    pub(crate) fn instruction_set(&self) -> Option<&'static InstructionSet> {
        InstructionSet::of(self.facts()?.name)
    }
}

impl Kernel<'_> {
    /// Adds the address, the instruction and the source line to each place that a finding on its code points at.
    pub(crate) fn with_sites(&self, mut finding: Finding) -> Finding {
        let Some((set, descriptor)) = self.contents.instruction_set().zip(self.descriptor()) else {
            return finding;
        };
        let (atlas, decoder) =
            (Atlas::of(self.object, self.contents), set.decoder(descriptor.wavefront_size()));
        if finding.offset().and_then(|offset| atlas.section_of(offset as usize / 4)).is_none() {
            return finding;
        }
        for (index, site) in finding.sites_mut().iter_mut().enumerate() {
            let at = site.offset.unwrap_or_default() as usize / 4;
            let Some(section) = atlas.section_of(at) else { continue };
            let words = &self.object.as_chunks().0[..section.words.end];
            let decoded =
                |at: usize| decoder.decode(&words[at..]).filter(|it| at + it.length() <= words.len());
            let next = |at: &usize| Some(at + decoded(*at)?.length()).filter(|next| *next < words.len());
            let (before, after) = match index {
                0 => (atlas.lead_up(decoder, words, section.words.start, at), AFTER),
                _ => (Vec::new(), 0),
            };
            let line = |at| match decoded(at) {
                Some(instruction) => (section.address_of(at), instruction.to_string()),
                None => (section.address_of(at), format!(".long {:#010x}", u32::from_le_bytes(words[at]))),
            };
            let shown = before.into_iter().chain(std::iter::successors(Some(at), next).take(1 + after));
            site.listing = shown.map(line).collect();
            (site.address, site.position) = (Some(section.address_of(at)), atlas.position(section, at));
        }
        finding
    }
}
