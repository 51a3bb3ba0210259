//! Note records. ROCr and LLVM find them through sections, and HIP through segments, so both are walked.

use std::ops::Range;

use goblin::elf::section_header::SHT_NOTE;

use super::Elf;
use crate::base::name::Span;

const HEADER_BYTES: u64 = 12;
pub(super) const ALIGNMENT: usize = 4;
const METADATA_OWNER: &[u8] = b"AMDGPU";
const NT_AMDGPU_METADATA: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Note<'a> {
    pub(crate) at: u32,
    pub(crate) owner: &'a [u8],
    pub(crate) kind: u32,
    pub(crate) body: Span,
    /// The bytes from the start of the body to the end of what holds the note.
    pub(crate) room: u32,
}

impl Note<'_> {
    pub(super) fn is_metadata(&self) -> bool {
        self.kind == NT_AMDGPU_METADATA && self.owner == METADATA_OWNER
    }

    /// The whole record, with its padding.
    pub(super) fn extent(&self) -> Range<usize> {
        let start = self.at as usize;
        start..start + (self.body.range().end - start).next_multiple_of(ALIGNMENT)
    }
}

/// The record of a metadata note with this body.
pub(crate) fn metadata_record(body: &[u8]) -> Vec<u8> {
    let header = [METADATA_OWNER.len() as u32 + 1, body.len() as u32, NT_AMDGPU_METADATA];
    let mut record = [&header.map(u32::to_le_bytes).concat(), METADATA_OWNER, b"\0\0", body].concat();
    record.resize(record.len().next_multiple_of(ALIGNMENT), 0);
    record
}

/// A record that does not fit what holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overrun {
    pub(crate) at: u32,
    pub(crate) size: u64,
    pub(crate) room: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Notes<'a> {
    /// In the order of the file.
    pub(crate) records: Vec<Note<'a>>,
    pub(crate) overruns: Vec<Overrun>,
}

impl<'a> Notes<'a> {
    pub(crate) fn read(elf: &Elf<'a>) -> Self {
        let sections = elf.sections.iter().filter(|section| section.sh_type == SHT_NOTE);
        let mut notes = Self::default();
        sections.filter_map(|section| elf.contents(section)).for_each(|region| notes.walk(elf.bytes, region));
        for region in elf.note_segments() {
            let in_sections = notes.overruns.len();
            notes.walk(elf.bytes, region);
            // Removing a note section leaves its segment full of zeros, and ROCr does not read segments' notes.
            let rest = |overrun: &Overrun| &elf.bytes[overrun.at as usize..region.range().end];
            if notes.overruns.get(in_sections).is_some_and(|last| rest(last).iter().all(|byte| *byte == 0)) {
                notes.overruns.pop();
            }
        }
        notes.records.sort_by_key(|note| (note.at, note.room));
        notes.records.dedup_by_key(|note| note.at);
        notes.overruns.sort_by_key(|overrun| overrun.at);
        notes.overruns.dedup_by_key(|overrun| overrun.at);
        notes
    }

    /// Records are aligned to 4 bytes whatever the section says, as ROCr has it.
    fn walk(&mut self, file: &'a [u8], region: Span) {
        let mut at = region.range().start;
        while let Some(rest @ [_, ..]) = file.get(at..region.range().end) {
            let word = |index| rest.as_chunks().0.get(index).map_or(0, |word| u32::from_le_bytes(*word));
            let (owner_size, body_size, kind) = (word(0), word(1), word(2));
            let body_start = HEADER_BYTES + u64::from(owner_size).next_multiple_of(4);
            let (size, room) = (body_start + u64::from(body_size), rest.len() as u64);
            if size > room {
                return self.overruns.push(Overrun { at: at as u32, size, room });
            }
            let owner = &rest[HEADER_BYTES as usize..][..owner_size as usize];
            let owner = owner.strip_suffix(b"\0").unwrap_or(owner);
            let body = Span::new(at + body_start as usize, body_size as usize);
            // Zeros between records read as empty records, which are not worth keeping.
            if !owner.is_empty() {
                self.records.push(Note {
                    at: at as u32,
                    owner,
                    kind,
                    body,
                    room: (room - body_start) as u32,
                });
            }
            at = at.saturating_add(size.next_multiple_of(4) as usize);
        }
    }

    pub(crate) fn of(&self, owner: &[u8], kind: u32) -> impl Iterator<Item = &Note<'a>> {
        self.records.iter().filter(move |note| note.kind == kind && note.owner == owner)
    }

    pub(crate) fn metadata(&self) -> impl Iterator<Item = Span> {
        self.of(METADATA_OWNER, NT_AMDGPU_METADATA).map(|note| note.body)
    }
}
