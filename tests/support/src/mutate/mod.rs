//! Seeded damage to an object: mostly to what a loader follows, with values at the edges, and some of it blind.

mod records;

use fastrand::Rng;
use records::{Kind, Meaning};

use super::object::*;

/// The object may be a mutant itself.
pub fn mutant(object: &Object, seed: u64) -> Vec<u8> {
    let mut mutator = Mutator { object: object.clone(), rng: Rng::with_seed(seed) };
    let mut left = mutator.rng.choice([1, 1, 1, 2, 2, 3, 5]).unwrap();
    while left > 0 {
        // A step fails if the object has nothing of its kind.
        left -= u32::from(mutator.step().is_some());
    }
    mutator.object.0
}

struct Mutator {
    object: Object,
    rng: Rng,
}

impl Mutator {
    fn step(&mut self) -> Option<()> {
        match self.rng.u8(..20) {
            0..10 => self.change_field(),
            10 => self.change_symbol_everywhere(),
            11 => self.copy_record(),
            12 => self.move_section(),
            13 => self.add_header(),
            14 => self.add_note(),
            15 => self.change_name(),
            16 => self.change_metadata(),
            17 => self.change_length(),
            _ => self.change_bytes(0..self.object.0.len()),
        }
    }

    fn set(&mut self, record: usize, field: Field, value: u64) {
        self.object = Object(std::mem::take(&mut self.object.0)).put(record, field, value);
    }

    fn any(&mut self, kind: Kind) -> Option<usize> {
        self.rng.choice(self.object.records(kind))
    }

    fn any_kind(&mut self) -> Kind {
        use Kind::*;
        let weights = [
            (Header, 2),
            (Segment, 3),
            (SectionHeader, 7),
            (Symbol, 6),
            (Relocation, 4),
            (Note, 2),
            (Dynamic, 1),
            (Descriptor, 1),
        ];
        let kinds: Vec<_> = weights.into_iter().flat_map(|(kind, weight)| vec![kind; weight]).collect();
        self.rng.choice(kinds).unwrap()
    }

    /// The start or the end of some record's stretch.
    fn edge(&mut self, kind: Kind, start: Field, size: Field) -> Option<u64> {
        let record = self.any(kind)?;
        let size = if self.rng.bool() { self.object.get(record, size) } else { 0 };
        Some(self.object.get(record, start).wrapping_add(size))
    }

    fn value(&mut self, kind: Kind, record: usize, (field, meaning): (Field, Meaning)) -> Option<u64> {
        let (old, length, bits) = (self.object.get(record, field), self.object.0.len() as u64, 8 * field.1);
        let near = match (self.rng.u8(..12), meaning) {
            (0, _) => return Some(0),
            (1, _) => return Some(self.rng.u64(..)),
            (2, _) | (_, Meaning::Flags) => return Some(old ^ 1 << self.rng.usize(..bits)),
            (3, _) => self.rng.choice([0, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 40, 1 << 63])?,
            (4, _) => old,
            (5, _) => return self.any(kind).map(|other| self.object.get(other, field)),
            (_, Meaning::OneOf(values)) => return self.rng.choice(values).copied(),
            (6, Meaning::Section) => return self.rng.choice([0xff00, 0xfff1, 0xfff2, 0xffff]),
            (_, Meaning::Section) => return Some(self.rng.u64(..=self.object.get(0, E_SHNUM))),
            (_, Meaning::Index) => return Some(self.rng.u64(..=old.min(200) + 24)),
            (6 | 7, Meaning::FileOffset) => length,
            (_, Meaning::FileOffset) => self.edge(Kind::SectionHeader, SH_OFFSET, SH_SIZE)?,
            (6 | 7, Meaning::Address) => self.edge(Kind::SectionHeader, SH_ADDR, SH_SIZE)?,
            (_, Meaning::Address) => self.edge(Kind::Segment, P_VADDR, P_MEMSZ)?,
            (6 | 7, Meaning::Size) => {
                length.wrapping_sub(self.edge(Kind::SectionHeader, SH_OFFSET, SH_SIZE)?)
            }
            (8, Meaning::Size) => return Some(1 << self.rng.usize(..bits)),
            (_, Meaning::Size) => old,
        };
        let distance = self.rng.choice([0, 0, 1, 1, 4, 8, 24, 64, 256])?;
        Some(if self.rng.bool() { near.wrapping_add(distance) } else { near.wrapping_sub(distance) })
    }

    fn change_field(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let record = self.any(kind)?;
        self.change_field_of(kind, record)
    }

    fn change_field_of(&mut self, kind: Kind, record: usize) -> Option<()> {
        let field = *self.rng.choice(kind.fields())?;
        let value = self.value(kind, record, field)?;
        self.set(record, field.0, value);
        Some(())
    }

    /// So that the two symbol tables still agree.
    fn change_symbol_everywhere(&mut self) -> Option<()> {
        let symbol = self.any(Kind::Symbol)?;
        let rest = |at: usize| at + 4..at + 24;
        let mut twins = self.object.records(Kind::Symbol);
        twins.retain(|other| self.object.0[rest(*other)] == self.object.0[rest(symbol)]);
        for _ in 0..self.rng.u8(1..=3) {
            self.change_field_of(Kind::Symbol, symbol);
        }
        twins.into_iter().for_each(|twin| self.object.0.copy_within(rest(symbol), rest(twin).start));
        Some(())
    }

    /// Puts one record over another, or swaps them.
    fn copy_record(&mut self) -> Option<()> {
        let kind = self.any_kind();
        let (from, to, size) = (self.any(kind)?, self.any(kind)?, kind.bytes());
        let replaced = self.object.0[to..][..size].to_vec();
        self.object.0.copy_within(from..from + size, to);
        if self.rng.bool() {
            self.object.0[from..][..size].copy_from_slice(&replaced);
        }
        Some(())
    }

    /// At the end of the file, where reading too far leaves the buffer, and with any alignment.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let file = &mut self.object.0;
        let start = file.len().next_multiple_of(8) + self.rng.choice([0, 0, 0, 1, 2, 4]).unwrap();
        file.resize(start, 0);
        file.extend(bytes);
        start as u64
    }

    fn replace_contents(&mut self, section: usize, contents: &[u8]) {
        let start = self.append(contents);
        self.set(section, SH_OFFSET, start);
        self.set(section, SH_SIZE, contents.len() as u64);
    }

    fn move_section(&mut self) -> Option<()> {
        let section = self.any(Kind::SectionHeader)?;
        let contents = self.object.0[self.object.stretch_of(section)].to_vec();
        let cut = self.rng.choice([0, 0, 0, 1, 2, 24])?;
        self.replace_contents(section, &contents[..contents.len().saturating_sub(cut)]);
        Some(())
    }

    /// Moves a header table, and ends it with a changed copy of one of its records.
    fn add_header(&mut self) -> Option<()> {
        let (kind, offset, count) =
            self.rng.choice([(Kind::SectionHeader, E_SHOFF, E_SHNUM), (Kind::Segment, E_PHOFF, E_PHNUM)])?;
        let mut records = self.object.records(kind);
        records.push(self.any(kind)?);
        let table: Vec<_> = records.iter().map(|at| &self.object.0[*at..][..kind.bytes()]).collect();
        let start = self.append(&table.concat());
        self.set(0, offset, start);
        self.set(0, count, records.len() as u64);
        self.change_field_of(kind, self.object.0.len() - kind.bytes());
        Some(())
    }

    /// One of the notes that ROCr reads: a version, a profile or a processor.
    fn add_note(&mut self) -> Option<()> {
        let mut sections = self.object.records(Kind::SectionHeader);
        sections.retain(|section| self.object.get(*section, SH_TYPE) == 7);
        let section = self.rng.choice(sections)?;
        let small = self.rng.u32(..3);
        let (kind, words, text): (u32, _, &[u8]) = match self.rng.u8(..3) {
            0 => (1, vec![small, self.rng.u32(..2)], b""),
            1 => (2, vec![1, 0, small], b""),
            _ => (3, vec![self.rng.u32(..6) | self.rng.u32(5..10) << 16, 9, 0, 0], b"AMD\0AMDGPU\0"),
        };
        let mut body: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).chain(text.to_vec()).collect();
        body.truncate(body.len() - self.rng.choice([0, 0, 1, 2, 3, 8])?);
        let note =
            [&[4, body.len() as u32, kind].map(u32::to_le_bytes).concat()[..], b"AMD\0", &body].concat();
        let mut parts = [note, self.object.0[self.object.stretch_of(section)].to_vec()];
        self.rng.shuffle(&mut parts);
        parts[0].resize(parts[0].len().next_multiple_of(4), 0);
        self.replace_contents(section, &parts.concat());
        Some(())
    }

    /// Writes something that ROCr looks for into a string table.
    fn change_name(&mut self) -> Option<()> {
        let table = self.rng.choice(self.object.stretches_of_type(&[3]))?;
        let text = self.rng.choice([
            "\0",
            "x",
            ":",
            "::",
            ".kd\0",
            ".note\0",
            ".symtab\0",
            ".strtab\0",
            "scale\0",
        ])?;
        let at = self.rng.choice(table.start..table.end.saturating_sub(text.len() - 1))?;
        self.object.0[at..][..text.len()].copy_from_slice(text.as_bytes());
        Some(())
    }

    fn change_metadata(&mut self) -> Option<()> {
        let notes = self.rng.choice(self.object.stretches_of_type(&[7]))?;
        self.change_bytes(notes)
    }

    /// The ELF header stays whole, so that the result can be mutated again.
    fn change_length(&mut self) -> Option<()> {
        let length = self.object.0.len().saturating_add_signed(self.rng.isize(-16..48));
        self.object.0.resize(length.max(64), self.rng.u8(..));
        Some(())
    }

    fn change_bytes(&mut self, region: std::ops::Range<usize>) -> Option<()> {
        let (at, from) = (self.rng.choice(region.clone())?, self.rng.choice(region.clone())?);
        let size = self.rng.choice([1, 1, 2, 4, 8, 32])?.min(region.end - at.max(from));
        match self.rng.u8(..4) {
            0 => self.object.0[at] ^= 1 << self.rng.u8(..8),
            1 => self.object.0[at..][..size].fill(self.rng.choice([0, 0xff])?),
            2 => self.object.0.copy_within(from..from + size, at),
            _ => self.rng.fill(&mut self.object.0[at..][..size]),
        }
        Some(())
    }
}
