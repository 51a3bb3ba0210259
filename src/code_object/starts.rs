//! Reads the map of the code from the symbols and the descriptors.

use std::sync::Arc;

use foldhash::HashMap;
use goblin::elf::sym::STT_FUNC;

use super::code_map::{CodeMap, FILLERS, Start};
use super::unlinked::References;
use super::{Contents, Kernel, Tables};
use crate::format::elf::{Elf, Symbol};

/// The word of the file that is loaded at an address in the code.
fn word_at(elf: &Elf, address: u64) -> Option<usize> {
    let segment = elf.code_segment_at(address)?;
    let offset = u64::from(elf.span(segment.p_offset, segment.p_filesz)?.start) + (address - segment.p_vaddr);
    (address | offset).is_multiple_of(4).then_some(offset as usize / 4)
}

/// The word of the file at which a function starts.
fn word_of(elf: &Elf, function: &Symbol) -> Option<usize> {
    match elf.is_unlinked() {
        true => elf.code_offset_of(function).filter(|at| at.is_multiple_of(4)).map(|at| at as usize / 4),
        false => word_at(elf, function.entry.st_value),
    }
}

impl Kernel<'_> {
    /// Whether it has no code, or `None` where that cannot be told.
    pub(crate) fn is_empty(&self) -> Option<bool> {
        match CodeMap::of(self.object, self.contents).starts.get(self.index())? {
            Start::At(_) => Some(false),
            Start::Empty => Some(true),
            Start::Missing | Start::Shared => None,
        }
    }
}

impl CodeMap {
    /// Read on first use, and kept with the contents.
    pub(crate) fn of<'c>(object: &[u8], contents: &'c Contents) -> &'c Self {
        let read = |elf| Self::read(&Tables::read(&elf), contents);
        contents.code_map.get_or_init(|| Arc::new(Elf::read(object).map(read).unwrap_or_default()))
    }

    /// As [`of`](Self::of), where the tables are at hand.
    pub(crate) fn of_tables<'c>(tables: &Tables, contents: &'c Contents) -> &'c Self {
        contents.code_map.get_or_init(|| Arc::new(Self::read(tables, contents)))
    }

    fn read(tables: &Tables, contents: &Contents) -> Self {
        let (elf, Some(exports)) = (tables.elf, tables.exports()) else { return Self::default() };
        let kernels = || contents.kernels.iter().map(|entry| Kernel::new(elf.bytes, contents, entry));
        let mut map = Self::of_segments(elf.code_spans());
        let unlinked = elf.is_unlinked().then(|| References::read(elf));
        let entry = |kernel: Kernel| {
            let distance = kernel.descriptor().filter(|_| !kernel.entry.repeated)?.entry_offset();
            match &unlinked {
                Some(references) => references.entry(kernel.entry.descriptor?, distance, elf.bytes, &map),
                None => word_at(elf, kernel.entry.address.wrapping_add_signed(distance)),
            }
        };
        let entries: Vec<_> = kernels().map(entry).collect();
        let extent = |function: Symbol| {
            let start = word_of(elf, &function)?;
            Some((start, start.saturating_add(function.entry.st_size.div_ceil(4) as usize)))
        };
        let is_sized_function =
            |symbol: &Symbol| symbol.entry.st_type() == STT_FUNC && symbol.entry.st_size > 0;
        let mut extents: Vec<_> = exports.table.iter().filter(is_sized_function).filter_map(extent).collect();
        extents.extend(entries.iter().flatten().map(|entry| (*entry, *entry)));
        extents.sort_unstable();
        map.functions = outermost_starts(&extents);
        if let Some(references) = unlinked {
            references.apply(elf.bytes, &mut map);
        }

        let mut unsized_starts = HashMap::default();
        let start = |(kernel, entry): (Kernel, Option<usize>)| {
            let Some((entry, export)) = entry.zip(kernel.entry.export) else { return Start::Missing };
            let distance = kernel.descriptor().map_or(0, |descriptor| descriptor.entry_offset());
            match exports.function_of(
                &exports.list[export as usize],
                kernel.entry.address.wrapping_add_signed(distance),
            ) {
                Some(function) if word_of(elf, &function) != Some(entry) => Start::Missing,
                Some(function) if function.entry.st_size > 0 => Start::At(entry),
                // Stripping hides the function that follows an empty kernel.
                _ if tables.symtab.is_none() && kernel.vgprs() == Some(0) => Start::Shared,
                function => *(unsized_starts.entry((entry, function.is_some())))
                    .or_insert_with(|| map.unsized_start(elf.bytes, &extents, entry, function.is_some())),
            }
        };
        map.starts = kernels().zip(entries).map(start).collect();
        map
    }

    /// Tells an empty kernel from a hand-written one that only lacks a `.size`.
    fn unsized_start(
        &self,
        object: &[u8],
        extents: &[(usize, usize)],
        entry: usize,
        has_symbol: bool,
    ) -> Start {
        let [first, next] =
            [entry, entry + 1].map(|start| extents.partition_point(|extent| extent.0 < start));
        let (kernels, has_sized) =
            (extents[first..next].partition_point(|extent| extent.1 == entry), extents[next - 1].1 > entry);
        let end = extents.get(next).map_or(usize::MAX, |extent| extent.0).min(self.segment_of(entry).end);
        let is_filler = |word: &[u8; 4]| FILLERS.contains(&u32::from_le_bytes(*word));
        if (has_sized && has_symbol) || object.as_chunks().0[entry..end].iter().all(is_filler) {
            Start::Empty
        } else if kernels > 1 {
            Start::Shared
        } else {
            Start::At(entry)
        }
    }
}

fn outermost_starts(extents: &[(usize, usize)]) -> Vec<usize> {
    let (mut starts, mut covered) = (Vec::new(), 0);
    for (start, end) in extents {
        if *start >= covered && starts.last() != Some(start) {
            starts.push(*start);
        }
        covered = covered.max(*end);
    }
    starts
}
