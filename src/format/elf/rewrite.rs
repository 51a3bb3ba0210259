//! Replaces an object's metadata notes. Nothing else that is loaded moves, so no address or relocation changes.
//!
//! Notes that fit stay where they were. Others go to the end of the file, outside every loadable segment: all
//! their readers find them through the headers, in the file.

use std::ops::Range;

use goblin::elf::program_header::{PF_R, PT_GNU_STACK, PT_NOTE, PT_NULL, PT_PHDR, ProgramHeader};
use goblin::elf::section_header::{SHF_ALLOC, SHN_LORESERVE, SHT_NOTE, SectionHeader};

use super::header_fields::{E_PHNUM, E_PHOFF, E_SHNUM, E_SHOFF};
use super::notes::{ALIGNMENT, metadata_record};
use super::{Elf, Notes};

/// A header that points to notes.
#[derive(Clone, Copy)]
enum Header {
    Section(usize),
    Segment(usize),
}

/// Note sections and segments that share bytes, and so must move together.
struct Region {
    bytes: Range<usize>,
    headers: Vec<(Header, Range<usize>)>,
}

struct Rewrite<'e, 'a> {
    elf: &'e Elf<'a>,
    bytes: Vec<u8>,
    sections: Vec<SectionHeader>,
    segments: Vec<ProgramHeader>,
}

impl Elf<'_> {
    /// A copy whose metadata notes have these bodies, in order. Notes for which there is none are removed.
    /// `None` if the headers are too damaged to be changed.
    pub(crate) fn with_metadata(&self, bodies: &[Vec<u8>]) -> Option<Vec<u8>> {
        let (sections, segments) = (self.sections.clone(), self.segments.clone());
        let mut rewrite = Rewrite { elf: self, bytes: self.bytes.to_vec(), sections, segments };
        let notes = Notes::read(self);
        let mut old = notes.records.iter().filter(|note| note.is_metadata()).peekable();
        let mut new = bodies.iter().map(|body| metadata_record(body));
        for region in self.note_regions() {
            let inside =
                std::iter::from_fn(|| old.next_if(|note| region.bytes.contains(&(note.at as usize))));
            let splices: Vec<_> =
                inside.map(|note| (note.extent(), new.next().unwrap_or_default())).collect();
            if !splices.is_empty() {
                rewrite.splice(&region, &splices)?;
            }
        }
        let added = new.collect::<Vec<_>>().concat();
        if !added.is_empty() {
            let start = rewrite.append(&added);
            rewrite.add_segment(start, added.len(), &notes);
            rewrite.add_section(start, added.len())?;
        }
        rewrite.finish()
    }

    fn note_regions(&self) -> Vec<Region> {
        let sections = self.sections.iter().enumerate().filter(|(_, section)| section.sh_type == SHT_NOTE);
        let segments = self.segments.iter().enumerate().filter(|(_, segment)| segment.p_type == PT_NOTE);
        let mut headers: Vec<_> = (sections.map(|(index, it)| (Header::Section(index), self.contents(it))))
            .chain(segments.map(|(index, it)| (Header::Segment(index), self.span(it.p_offset, it.p_filesz))))
            .filter_map(|(header, span)| Some((header, span?.range())))
            .collect();
        headers.sort_by_key(|(_, bytes)| bytes.start);
        let mut regions = Vec::<Region>::new();
        for (header, bytes) in headers {
            match regions.last_mut().filter(|last| bytes.start < last.bytes.end) {
                Some(last) => {
                    last.bytes.end = last.bytes.end.max(bytes.end);
                    last.headers.push((header, bytes));
                }
                None => regions.push(Region { bytes: bytes.clone(), headers: vec![(header, bytes)] }),
            }
        }
        regions
    }
}

impl Rewrite<'_, '_> {
    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(bytes);
        start
    }

    /// Puts new records in the place of old ones, and makes the region's headers follow.
    fn splice(&mut self, region: &Region, splices: &[(Range<usize>, Vec<u8>)]) -> Option<()> {
        let old = region.bytes.clone();
        let (mut contents, mut copied) = (Vec::new(), old.start);
        // Places in the old file, each with the place in `contents` from which the bytes are the same again.
        let mut landmarks = vec![(copied, 0)];
        for (extent, record) in splices {
            contents.extend_from_slice(self.elf.bytes.get(copied..extent.start)?);
            contents.extend_from_slice(record);
            copied = extent.end.min(old.end);
            landmarks.push((copied, contents.len()));
        }
        contents.extend_from_slice(&self.elf.bytes[copied..old.end]);

        self.bytes.get_mut(old.clone())?.fill(0);
        let is_loaded = |segment: &ProgramHeader| segment.file_range().contains(&old.start);
        if old.end == self.bytes.len() && !self.elf.loadable_segments().any(is_loaded) {
            self.bytes.resize(old.start + contents.len(), 0);
        } else if contents.len() > old.len() {
            let start = self.append(&contents);
            return self.follow(region, &landmarks, start);
        }
        self.bytes[old.start..][..contents.len()].copy_from_slice(&contents);
        self.follow(region, &landmarks, old.start)
    }

    /// Points a region's headers to its new contents, which lie at `start`.
    fn follow(&mut self, region: &Region, landmarks: &[(usize, usize)], start: usize) -> Option<()> {
        let new_place = |old: usize| {
            let (from, to) = landmarks[landmarks.partition_point(|(from, _)| *from <= old) - 1];
            (start + to + (old - from)) as u64
        };
        let has_moved = start != region.bytes.start;
        for (header, old) in &region.headers {
            let offset = new_place(old.start);
            let size = new_place(old.end).checked_sub(offset)?;
            let address = |address: u64| match address {
                _ if has_moved || address == 0 => 0,
                _ => address.wrapping_add(offset).wrapping_sub(old.start as u64),
            };
            match *header {
                Header::Section(index) => {
                    let section = &mut self.sections[index];
                    (section.sh_offset, section.sh_size) = (offset, size);
                    section.sh_addr = address(section.sh_addr);
                    if has_moved && !self.elf.is_unlinked() {
                        section.sh_flags &= !u64::from(SHF_ALLOC);
                    }
                }
                Header::Segment(index) => {
                    let segment = &mut self.segments[index];
                    (segment.p_offset, segment.p_filesz) = (offset, size);
                    (segment.p_vaddr, segment.p_paddr) = (address(segment.p_vaddr), address(segment.p_paddr));
                    segment.p_memsz = if has_moved || segment.p_memsz == 0 { 0 } else { size };
                }
            }
        }
        // To HIP and ROCr an object ends with its last section.
        if has_moved && !region.headers.iter().any(|(header, _)| matches!(header, Header::Section(_))) {
            return self.add_section(start, self.bytes.len() - start);
        }
        Some(())
    }

    /// Takes over a header that means nothing to a GPU if there is one, since the table has no room to grow.
    fn add_segment(&mut self, start: usize, size: usize, notes: &Notes) {
        if self.elf.is_unlinked() {
            return;
        }
        let note = ProgramHeader {
            p_type: PT_NOTE,
            p_flags: PF_R,
            p_offset: start as u64,
            p_vaddr: 0,
            p_paddr: 0,
            p_filesz: size as u64,
            p_memsz: 0,
            p_align: ALIGNMENT as u64,
        };
        // `objcopy --remove-section` leaves a note segment with no record in it.
        let is_spare = |segment: &ProgramHeader| {
            segment.p_type != PT_NOTE
                || !notes.records.iter().any(|note| segment.file_range().contains(&(note.at as usize)))
        };
        let spare = [PT_NOTE, PT_NULL, PT_GNU_STACK, PT_PHDR]
            .into_iter()
            .find_map(|kind| self.segments.iter().position(|it| it.p_type == kind && is_spare(it)));
        match spare {
            Some(index) => self.segments[index] = note,
            None => self.segments.push(note),
        }
    }

    fn add_section(&mut self, start: usize, size: usize) -> Option<()> {
        let names_index = usize::from(self.elf.header.e_shstrndx);
        let old_names = self.elf.contents(self.elf.sections.get(names_index)?)?;
        let names = [&self.elf.bytes[old_names.range()], b".note\0"].concat();
        self.sections[names_index].sh_offset = self.append(&names) as u64;
        self.sections[names_index].sh_size = names.len() as u64;
        self.sections.push(SectionHeader {
            sh_name: old_names.length as usize,
            sh_type: SHT_NOTE,
            // A linker makes a segment only for a note that is allocated.
            sh_flags: if self.elf.is_unlinked() { SHF_ALLOC.into() } else { 0 },
            sh_offset: start as u64,
            sh_size: size as u64,
            sh_addralign: ALIGNMENT as u64,
            ..SectionHeader::default()
        });
        (self.sections.len() < SHN_LORESERVE as usize).then_some(())
    }

    /// The section headers come last, so that the object ends with them if they have moved.
    fn finish(mut self) -> Option<Vec<u8>> {
        let header = self.elf.header;
        if self.elf.segments.len() != usize::from(header.e_phnum) || self.elf.sections.is_empty() {
            return None;
        }
        let segments = self.segments.iter().map(segment_bytes).collect();
        self.write_table(segments, (E_PHOFF, header.e_phoff), (E_PHNUM, header.e_phnum))?;
        let sections = self.sections.iter().map(section_bytes).collect();
        self.write_table(sections, (E_SHOFF, header.e_shoff), (E_SHNUM, header.e_shnum))?;
        Some(self.bytes)
    }

    /// `offset` and `count` are fields of the ELF header: where each lies, and what it held.
    fn write_table(&mut self, rows: Vec<Vec<u8>>, offset: (usize, u64), count: (usize, u16)) -> Option<()> {
        if rows.len() == usize::from(count.1) {
            return self.put(offset.1 as usize, &rows.concat());
        }
        let start = self.append(&rows.concat()) as u64;
        self.put(offset.0, &start.to_le_bytes())?;
        self.put(count.0, &(rows.len() as u16).to_le_bytes())
    }

    fn put(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        self.bytes.get_mut(at..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

fn segment_bytes(it: &ProgramHeader) -> Vec<u8> {
    let words = [
        pair(it.p_type, it.p_flags),
        it.p_offset,
        it.p_vaddr,
        it.p_paddr,
        it.p_filesz,
        it.p_memsz,
        it.p_align,
    ];
    words.map(u64::to_le_bytes).concat()
}

fn section_bytes(it: &SectionHeader) -> Vec<u8> {
    let (name_and_type, links) = (pair(it.sh_name as u32, it.sh_type), pair(it.sh_link, it.sh_info));
    let words = [
        name_and_type,
        it.sh_flags,
        it.sh_addr,
        it.sh_offset,
        it.sh_size,
        links,
        it.sh_addralign,
        it.sh_entsize,
    ];
    words.map(u64::to_le_bytes).concat()
}
