//! Finds the records of an object that may be damaged already, and says what each of their fields means.

use std::ops::Range;

use Meaning::*;

use crate::object::*;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    FileOffset,
    Address,
    Size,
    Section,
    /// An index or an offset in a table that is small.
    Index,
    Flags,
    OneOf(&'static [u64]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Header,
    Segment,
    SectionHeader,
    Symbol,
    Relocation,
    Note,
    Dynamic,
    Descriptor,
}

/// Those of System V, and of GNU and Android, since libelf gives each its own entry size and alignment.
const SECTION_TYPES: &[u64] =
    &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 14, 17, 18, 19, 0x6000_0002, 0x6fff_fff6, 0x6fff_fffd, 0x6fff_ffff];
const SEGMENT_TYPES: &[u64] = &[0, 1, 1, 1, 2, 4, 6, 7, 0x6000_0000, 0x6000_0003];
/// Local, global and weak, with each type that ROCr tells apart.
const SYMBOL_KINDS: &[u64] =
    &[0x00, 0x01, 0x02, 0x03, 0x05, 0x0a, 0x0b, 0x0c, 0x10, 0x11, 0x12, 0x15, 0x1a, 0x20, 0x21, 0x25];
const SMALL: &[u64] = &[0, 1, 2, 3, 4, 5];

impl Kind {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Header | Self::SectionHeader | Self::Descriptor => 64,
            Self::Segment => 56,
            Self::Symbol | Self::Relocation => 24,
            Self::Note => 20,
            Self::Dynamic => 16,
        }
    }

    #[rustfmt::skip]
    pub(super) fn fields(self) -> &'static [(Field, Meaning)] {
        match self {
            Self::Header => &[
                (EI_OSABI, OneOf(&[0, 64, 65])), (EI_ABIVERSION, OneOf(SMALL)), (E_TYPE, OneOf(SMALL)),
                (E_PHOFF, FileOffset), (E_SHOFF, FileOffset), (E_FLAGS, Flags), (E_PHNUM, Section),
                (E_SHNUM, Section), (E_SHSTRNDX, Section),
            ],
            Self::Segment => &[
                (P_TYPE, OneOf(SEGMENT_TYPES)), (P_FLAGS, Flags), (P_OFFSET, FileOffset), (P_VADDR, Address),
                (P_FILESZ, Size), (P_MEMSZ, Size), (P_ALIGN, Size),
            ],
            Self::SectionHeader => &[
                (SH_NAME, Index), (SH_TYPE, OneOf(SECTION_TYPES)), (SH_FLAGS, Flags), (SH_ADDR, Address),
                (SH_OFFSET, FileOffset), (SH_SIZE, Size), (SH_LINK, Section), (SH_INFO, Section),
                (SH_ADDRALIGN, Size), (SH_ENTSIZE, Size),
            ],
            Self::Symbol => &[
                (ST_NAME, Index), (ST_INFO, OneOf(SYMBOL_KINDS)), (ST_OTHER, Flags), (ST_SHNDX, Section),
                (ST_VALUE, Address), (ST_SIZE, Size),
            ],
            Self::Relocation => &[
                (R_OFFSET, Address), (R_TYPE, OneOf(&[0, 1, 2, 3, 4, 5, 6, 10, 13])), (R_SYM, Section),
                (R_ADDEND, Address),
            ],
            // The last two are the first word of a version 2 note's body, as two lengths.
            Self::Note => &[
                (N_NAMESZ, Index), (N_DESCSZ, Size), (N_TYPE, OneOf(&[1, 2, 3, 4, 10, 11, 32])),
                ((16, 2), Index), ((18, 2), Index),
            ],
            Self::Dynamic => &[((0, 8), Index), ((8, 8), Address)],
            Self::Descriptor => &[
                (KD_LDS, Size), (KD_SCRATCH, Size), (KD_KERNARG, Size), (KD_ENTRY, Address), (KD_RSRC3, Flags),
                (KD_RSRC1, Flags), (KD_RSRC2, Flags), (KD_PROPERTIES, Flags), (KD_PRELOAD, Flags),
            ],
        }
    }
}

impl Object {
    /// As much of a stretch as lies in the file.
    fn stretch(&self, offset: u64, size: u64) -> Range<usize> {
        let inside = |position: u64| position.min(self.0.len() as u64) as usize;
        inside(offset)..inside(offset.saturating_add(size))
    }

    pub(super) fn stretch_of(&self, section: usize) -> Range<usize> {
        self.stretch(self.get(section, SH_OFFSET), self.get(section, SH_SIZE))
    }

    pub(super) fn stretches_of_type(&self, types: &[u64]) -> Vec<Range<usize>> {
        let sections = self.records(Kind::SectionHeader).into_iter();
        sections.filter(|at| types.contains(&self.get(*at, SH_TYPE))).map(|at| self.stretch_of(at)).collect()
    }

    /// Where each whole record of a kind starts.
    pub(super) fn records(&self, kind: Kind) -> Vec<usize> {
        let size = kind.bytes();
        let table = |offset, count| vec![self.stretch(self.get(0, offset), size as u64 * self.get(0, count))];
        let tables = match kind {
            Kind::Header => return vec![0],
            Kind::Segment => table(E_PHOFF, E_PHNUM),
            Kind::SectionHeader => table(E_SHOFF, E_SHNUM),
            Kind::Symbol => self.stretches_of_type(&[2, 11]),
            Kind::Relocation => self.stretches_of_type(&[4]),
            Kind::Dynamic => self.stretches_of_type(&[6]),
            Kind::Note => return self.notes(),
            Kind::Descriptor => self.descriptors(),
        };
        let starts =
            |table: Range<usize>| (0..table.len() / size).map(move |index| table.start + index * size);
        tables.into_iter().flat_map(starts).collect()
    }

    fn notes(&self) -> Vec<usize> {
        let mut notes = Vec::new();
        for Range { mut start, end } in self.stretches_of_type(&[7]) {
            while start + Kind::Note.bytes() <= end {
                notes.push(start);
                let padded = |field| self.get(start, field).next_multiple_of(4) as usize;
                start += 12 + padded(N_NAMESZ) + padded(N_DESCSZ);
            }
        }
        notes
    }

    /// Every symbol of 64 bytes is taken for one.
    fn descriptors(&self) -> Vec<Range<usize>> {
        let sections = self.records(Kind::SectionHeader);
        let bytes_of = |symbol: usize| {
            let section = *sections.get(self.get(symbol, ST_SHNDX) as usize)?;
            let inside = self.get(symbol, ST_VALUE).wrapping_sub(self.get(section, SH_ADDR));
            Some(self.stretch(self.get(section, SH_OFFSET).wrapping_add(inside), 64))
        };
        let symbols = self.records(Kind::Symbol).into_iter();
        symbols.filter(|symbol| self.get(*symbol, ST_SIZE) == 64).filter_map(bytes_of).collect()
    }
}
