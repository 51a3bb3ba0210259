//! Damages code objects by field. It shares no code with the library.

use rmpv::Value;

use super::{fixture, metadata};

/// The offset and the size of a field in its record.
pub type Field = (usize, usize);

pub const EI_OSABI: Field = (7, 1);
pub const EI_ABIVERSION: Field = (8, 1);
pub const E_TYPE: Field = (16, 2);
pub const E_MACHINE: Field = (18, 2);
pub const E_PHOFF: Field = (32, 8);
pub const E_SHOFF: Field = (40, 8);
pub const E_FLAGS: Field = (48, 4);
pub const E_PHNUM: Field = (56, 2);
pub const E_SHENTSIZE: Field = (58, 2);
pub const E_SHNUM: Field = (60, 2);
pub const E_SHSTRNDX: Field = (62, 2);
pub const P_TYPE: Field = (0, 4);
pub const P_FLAGS: Field = (4, 4);
pub const P_OFFSET: Field = (8, 8);
pub const P_VADDR: Field = (16, 8);
pub const P_FILESZ: Field = (32, 8);
pub const P_MEMSZ: Field = (40, 8);
pub const P_ALIGN: Field = (48, 8);
pub const SH_NAME: Field = (0, 4);
pub const SH_TYPE: Field = (4, 4);
pub const SH_FLAGS: Field = (8, 8);
pub const SH_ADDR: Field = (16, 8);
pub const SH_OFFSET: Field = (24, 8);
pub const SH_SIZE: Field = (32, 8);
pub const SH_LINK: Field = (40, 4);
pub const SH_INFO: Field = (44, 4);
pub const SH_ADDRALIGN: Field = (48, 8);
pub const SH_ENTSIZE: Field = (56, 8);
pub const ST_NAME: Field = (0, 4);
pub const ST_INFO: Field = (4, 1);
pub const ST_OTHER: Field = (5, 1);
pub const ST_SHNDX: Field = (6, 2);
pub const ST_VALUE: Field = (8, 8);
pub const ST_SIZE: Field = (16, 8);
pub const R_OFFSET: Field = (0, 8);
pub const R_TYPE: Field = (8, 4);
pub const R_SYM: Field = (12, 4);
pub const R_ADDEND: Field = (16, 8);
pub const N_NAMESZ: Field = (0, 4);
pub const N_DESCSZ: Field = (4, 4);
pub const N_TYPE: Field = (8, 4);
pub const KD_LDS: Field = (0, 4);
pub const KD_SCRATCH: Field = (4, 4);
pub const KD_KERNARG: Field = (8, 4);
pub const KD_ENTRY: Field = (16, 8);
pub const KD_RSRC3: Field = (44, 4);
pub const KD_RSRC1: Field = (48, 4);
pub const KD_RSRC2: Field = (52, 4);
pub const KD_PROPERTIES: Field = (56, 2);
pub const KD_PRELOAD: Field = (58, 2);

#[derive(Clone)]
pub struct Object(pub Vec<u8>);

impl Object {
    /// Gives the last hidden argument of the sample's `saxpy` another kind, of 8 bytes.
    pub fn with_hidden(self, kind: &str, offset: u32) -> Self {
        self.set("0/.args/16/.value_kind", kind)
            .set("0/.args/16/.size", 8)
            .set("0/.args/16/.offset", 32 + offset)
    }

    pub fn fixture(name: &str) -> Self {
        Self(fixture(name))
    }

    /// `sample.hip` for gfx90a. Kernel 0 is `saxpy` and kernel 1 is `reverse`.
    pub fn sample() -> Self {
        Self::fixture("gfx90a.hsaco")
    }

    /// `sample.hip` for gfx1030, as version 4.
    pub fn rdna() -> Self {
        Self::fixture("gfx1030.hsaco")
    }

    pub fn get(&self, record: usize, (offset, size): Field) -> u64 {
        self.0[record + offset..][..size].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    pub fn put(mut self, record: usize, (offset, size): Field, value: u64) -> Self {
        self.0[record + offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        self
    }

    fn name_at(&self, strings: usize, offset: u64) -> &[u8] {
        let start = (self.get(strings, SH_OFFSET) + offset) as usize;
        self.0[start..].split(|byte| *byte == 0).next().unwrap()
    }

    pub fn section_at(&self, index: u64) -> usize {
        (self.get(0, E_SHOFF) + 64 * index) as usize
    }

    pub fn section_index(&self, name: &str) -> Option<u64> {
        let names = self.section_at(self.get(0, E_SHSTRNDX));
        (0..self.get(0, E_SHNUM))
            .find(|index| self.name_at(names, self.get(self.section_at(*index), SH_NAME)) == name.as_bytes())
    }

    pub fn section(&self, name: &str) -> usize {
        self.section_at(self.section_index(name).unwrap())
    }

    pub fn contents(&self, section: &str) -> std::ops::Range<usize> {
        let (offset, size) =
            (self.get(self.section(section), SH_OFFSET), self.get(self.section(section), SH_SIZE));
        offset as usize..(offset + size) as usize
    }

    pub fn segments(&self, kind: u64) -> Vec<usize> {
        let all = (0..self.get(0, E_PHNUM)).map(|index| (self.get(0, E_PHOFF) + 56 * index) as usize);
        all.filter(|segment| self.get(*segment, P_TYPE) == kind).collect()
    }

    pub fn image_end(&self) -> u64 {
        let last = *self.segments(1).last().unwrap();
        self.get(last, P_VADDR) + self.get(last, P_MEMSZ)
    }

    pub fn symbol(&self, table: &str, name: &str) -> usize {
        let strings = self.section_at(self.get(self.section(table), SH_LINK));
        let mut symbols = self.contents(table).step_by(24);
        symbols.find(|symbol| self.name_at(strings, self.get(*symbol, ST_NAME)) == name.as_bytes()).unwrap()
    }

    /// Where the bytes at a symbol lie in the file.
    pub fn bytes_of(&self, name: &str) -> usize {
        let symbol = self.symbol(".symtab", name);
        let section = self.section_at(self.get(symbol, ST_SHNDX));
        (self.get(section, SH_OFFSET) + self.get(symbol, ST_VALUE) - self.get(section, SH_ADDR)) as usize
    }

    pub fn header(self, field: Field, value: u64) -> Self {
        self.put(0, field, value)
    }

    pub fn in_section(self, name: &str, field: Field, value: u64) -> Self {
        let record = self.section(name);
        self.put(record, field, value)
    }

    /// In the loadable segment with this index among the loadable ones.
    pub fn in_segment(self, index: usize, field: Field, value: u64) -> Self {
        let record = self.segments(1)[index];
        self.put(record, field, value)
    }

    /// In the first record of a section.
    pub fn in_first(self, section: &str, field: Field, value: u64) -> Self {
        let record = self.contents(section).start;
        self.put(record, field, value)
    }

    pub fn in_table(self, table: &str, name: &str, field: Field, value: u64) -> Self {
        let record = self.symbol(table, name);
        self.put(record, field, value)
    }

    /// In both symbol tables.
    pub fn in_symbol(self, name: &str, field: Field, value: u64) -> Self {
        self.in_table(".symtab", name, field, value).in_table(".dynsym", name, field, value)
    }

    pub fn in_descriptor(self, kernel: &str, field: Field, value: u64) -> Self {
        self.change_descriptor(kernel, field, |_| value)
    }

    pub fn change_descriptor(self, kernel: &str, field: Field, change: impl FnOnce(u64) -> u64) -> Self {
        let record = self.bytes_of(&format!("{kernel}.kd"));
        let value = change(self.get(record, field));
        self.put(record, field, value)
    }

    /// Sets `width` bits of a descriptor's word, from bit `first` on.
    pub fn descriptor_bits(self, kernel: &str, field: Field, first: u32, width: u32, value: u64) -> Self {
        self.change_descriptor(kernel, field, |word| word & !(((1 << width) - 1) << first) | value << first)
    }

    pub fn cut(mut self, length: usize) -> Self {
        self.0.truncate(length);
        self
    }

    /// The body of the first note.
    pub fn note(&self) -> &[u8] {
        let note = self.contents(".note").start;
        &self.0[note + 20..][..self.get(note, N_DESCSZ) as usize]
    }

    pub fn metadata(&self) -> Value {
        rmpv::decode::read_value(&mut self.note()).unwrap()
    }

    /// Appends the bytes, and makes them a section's contents.
    pub fn with_contents(mut self, section: &str, contents: &[u8]) -> Self {
        let start = self.0.len().next_multiple_of(8);
        self.0.resize(start, 0);
        self.0.extend(contents);
        self.in_section(section, SH_OFFSET, start as u64).in_section(section, SH_SIZE, contents.len() as u64)
    }

    /// Appends these section headers, and makes them the only ones.
    pub fn with_section_table(mut self, table: &[u8]) -> Self {
        let start = self.0.len().next_multiple_of(8);
        self.0.resize(start, 0);
        self.0.extend(table);
        self.header(E_SHOFF, start as u64).header(E_SHNUM, table.len() as u64 / 64)
    }

    /// Has a section's header stand this many times.
    pub fn repeat_section(self, name: &str, count: usize) -> Self {
        let old = &self.0[self.section_at(0)..self.section_at(self.get(0, E_SHNUM))];
        let table = [old, &self.0[self.section(name)..][..64].repeat(count - 1)].concat();
        self.with_section_table(&table)
    }

    /// Replaces all notes by metadata notes with these bodies.
    pub fn with_notes(self, bodies: &[&[u8]]) -> Self {
        let mut notes = Vec::new();
        for body in bodies {
            notes.extend([7, body.len() as u32, 32].map(u32::to_le_bytes).concat());
            notes.extend([b"AMDGPU\0\0", *body].concat());
            notes.resize(notes.len().next_multiple_of(4), 0);
        }
        let object = self.with_contents(".note", &notes);
        let (segment, start) = (object.segments(4)[0], object.contents(".note").start as u64);
        object.put(segment, P_OFFSET, start).put(segment, P_FILESZ, notes.len() as u64)
    }

    pub fn edit(self, change: impl FnOnce(&mut Value)) -> Self {
        let mut document = self.metadata();
        change(&mut document);
        self.with_notes(&[&metadata::encode(&document)])
    }

    /// `path` is as [`metadata::at`] takes it.
    pub fn set(self, path: &str, value: impl Into<Value>) -> Self {
        self.edit(|document| *metadata::at(document, path) = value.into())
    }

    pub fn remove(self, path: &str) -> Self {
        self.edit(|document| metadata::remove(document, path))
    }
}

// The words are those that LLVM assembles for gfx90a.
pub const S_NOP: u32 = 0xbf80_0000;
pub const S_ENDPGM: u32 = 0xbf81_0000;

pub fn clear_vgpr(number: u32) -> u32 {
    0x7e00_0280 | number << 17
}

/// The sample with these words as `saxpy`. That has 8 VGPRs, the pointer to 288 kernarg bytes in s[4:5], and its
/// workgroup's number in s6.
pub fn saxpy_of(words: &[u32]) -> Object {
    let (mut object, padded) = (Object::sample(), words.iter().chain(std::iter::repeat(&S_NOP)));
    let code = object.bytes_of("saxpy")..object.bytes_of("reverse");
    for (place, word) in object.0[code].as_chunks_mut().0.iter_mut().zip(padded) {
        *place = word.to_le_bytes();
    }
    object
}

/// So many more sections over one misaligned mebibyte, each of which libelf would copy.
pub fn overlapping_sections(count: usize) -> Object {
    const SHT_HASH: u64 = 5;
    let mut object = Object::sample().with_contents(".comment", &vec![0; (1 << 20) + 1]);
    let (sections, start) = (object.get(0, E_SHNUM), object.contents(".comment").start as u64);
    let header =
        Object(vec![0; 64]).put(0, SH_TYPE, SHT_HASH).put(0, SH_OFFSET, start + 1).put(0, SH_SIZE, 1 << 20);
    let table = object.0.len().next_multiple_of(8);
    object.0.resize(table, 0);
    object.0.extend_from_within(object.section_at(0)..object.section_at(sections));
    object.0.extend(header.0.repeat(count));
    object.header(E_SHOFF, table as u64).header(E_SHNUM, sections + count as u64)
}

/// A version 2 object that ends with its processor note, whose two name lengths add up to the bytes of `names`.
pub fn with_processor_note(vendor_bytes: u32, names: &[u8]) -> Object {
    let (owner, size) = (u32::from_le_bytes(*b"AMD\0"), names.len() as u32);
    let version = [4, 8, 1, owner, 2, 1];
    let processor = [4, 16 + size, 3, owner, vendor_bytes | (size - vendor_bytes) << 16, 9, 0, 0];
    let words = version.into_iter().chain(processor).flat_map(u32::to_le_bytes);
    let object = Object::fixture("version-2.hsaco");
    let segment = object.segments(4)[0];
    object.put(segment, P_FILESZ, 0).with_contents(".note", &words.chain(names.to_vec()).collect::<Vec<_>>())
}
