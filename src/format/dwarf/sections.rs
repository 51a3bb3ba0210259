//! The debug sections, decompressed and relocated.

use std::borrow::Cow;
use std::io::Read;

use gimli::AttributeValue;
use goblin::elf::section_header::{SHF_COMPRESSED, SectionHeader};

use super::Bytes;
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::format::elf::{Elf, Relocation};

pub(super) struct Sections<'a> {
    pub(super) line: Cow<'a, [u8]>,
    pub(super) info: Cow<'a, [u8]>,
    pub(super) abbreviations: Cow<'a, [u8]>,
    pub(super) string_offsets: Cow<'a, [u8]>,
    strings: Cow<'a, [u8]>,
    line_strings: Cow<'a, [u8]>,
}

impl<'a> Sections<'a> {
    /// One that is missing or damaged is empty.
    pub(super) fn read(elf: &Elf<'a>) -> Self {
        // Those that matter most come first, since they share the room to expand.
        let names = [
            ".debug_line",
            ".debug_line_str",
            ".debug_str",
            ".debug_abbrev",
            ".debug_info",
            ".debug_str_offsets",
        ];
        let mut room = elf.bytes.len() as u64 * limits::OVERLAP_FACTOR as u64;
        let [line, line_strings, strings, abbreviations, info, string_offsets] =
            names.map(|name| section(elf, name, &mut room).unwrap_or_default());
        Self { line, info, abbreviations, string_offsets, strings, line_strings }
    }

    /// `None` if it is too long for a path.
    pub(super) fn string<'s>(&'s self, value: AttributeValue<Bytes<'s>>) -> Option<&'s [u8]> {
        let rest = match value {
            AttributeValue::String(text) => {
                return Some(text.slice()).filter(|text| text.len() < limits::SOURCE_PATH_BYTES);
            }
            AttributeValue::DebugStrRef(offset) => self.strings.get(offset.0..)?,
            AttributeValue::DebugLineStrRef(offset) => self.line_strings.get(offset.0..)?,
            _ => return None,
        };
        Some(&rest[..memchr::memchr(0, &rest[..rest.len().min(limits::SOURCE_PATH_BYTES)])?])
    }
}

fn section<'a>(elf: &Elf<'a>, name: &str, room: &mut u64) -> Option<Cow<'a, [u8]>> {
    let is_named = |section: &SectionHeader| elf.section_name(section).is_some_and(|found| found == name);
    let index = elf.sections.iter().position(is_named)?;
    let stored = &elf.bytes[elf.contents(&elf.sections[index])?.range()];
    let mut bytes = match elf.sections[index].sh_flags & u64::from(SHF_COMPRESSED) {
        0 => Cow::Borrowed(stored),
        _ => expanded(stored, room)?.into(),
    };
    if elf.is_unlinked() {
        relocate(elf, index, bytes.to_mut());
    }
    Some(bytes)
}

/// The System V ABI's "Section Compression", which `-gz` asks for.
fn expanded(stored: &[u8], room: &mut u64) -> Option<Vec<u8>> {
    let (size, payload) = (number::<8>(stored, 8)?, stored.get(24..)?);
    *room = room.checked_sub(size)?;
    let decoder: Box<dyn Read> = match number::<4>(stored, 0)? {
        1 => Box::new(flate2::bufread::ZlibDecoder::new(payload)),
        2 => Box::new(zstd::Decoder::with_buffer(payload).ok()?),
        _ => return None,
    };
    let mut bytes = Vec::new();
    decoder.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Does what a linker would, if it put each section of code at its offset in the file.
fn relocate(elf: &Elf, index: usize, bytes: &mut [u8]) {
    let tables = elf.sections.iter().filter(|table| table.sh_info as usize == index);
    for (symbols, relocations) in tables.filter_map(|table| elf.relocations(table)) {
        let mut apply = |relocation: Relocation| {
            let (entry, symbol) = (relocation.entry, symbols.get(relocation.entry.r_sym)?);
            let base = elf.section_of(&symbol).filter(|it| it.is_executable()).map_or(0, |it| it.sh_offset);
            let value = base.wrapping_add(symbol.entry.st_value).wrapping_add_signed(entry.r_addend?);
            let field = part(bytes, entry.r_offset, relocation.width()?)?;
            bytes[field.clone()].copy_from_slice(&value.to_le_bytes()[..field.len()]);
            Some(())
        };
        relocations.for_each(|relocation| _ = apply(relocation));
    }
}
