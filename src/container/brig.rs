//! BRIG modules in the sections of an ELF file.

use std::ops::Range;

use goblin::elf::section_header::SHT_NOBITS;

use super::member::{Content, Member};
use super::members::Members;
use crate::base::bytes::number;
use crate::format::elf::Elf;
use crate::report::ContainerKind;

pub(crate) const MAGIC: &[u8] = b"HSA BRIG";
pub(crate) const HEADER_BYTES: usize = 104;

const WHOLE: [&str; 2] = [".brig", "hsa_brig"];

/// The names that toolchains give the data, code and operand sections where they keep them apart.
const SPLIT: [[&str; 3]; 3] = [
    ["hsa_data", "hsa_code", "hsa_operand"],
    [".brig_hsa_data", ".brig_hsa_code", ".brig_hsa_operand"],
    [".brig_strtab", ".brig_code", ".brig_operands"],
];

/// The sections of a file that have to do with BRIG, each with its bytes if those lie inside the file.
#[derive(Default)]
pub(super) struct BrigSections(Vec<(&'static str, Option<Range<usize>>)>);

impl BrigSections {
    /// Tells whether the section is one of them.
    pub(super) fn add_if_brig(&mut self, name: &[u8], bytes: Option<Range<usize>>) -> bool {
        let known = WHOLE.iter().chain(SPLIT.as_flattened()).find(|known| known.as_bytes() == name);
        self.0.extend(known.map(|name| (*name, bytes)));
        known.is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn members(
        &self,
        file: &[u8],
        container_kind: Option<ContainerKind>,
        members: &mut Members,
    ) -> Option<()> {
        for (name, range) in self.0.iter().filter(|(name, _)| WHOLE.contains(name)) {
            let content =
                range.clone().map_or_else(|| Content::cut_short("section", file), Content::BrigModules);
            members.push_unless_noise(Member { container_kind, ..Member::named(*name, content) })?;
        }
        let find = |name| self.0.iter().find(|(known, _)| *known == name).map(|(_, range)| range.clone());
        // Without the code section, the other names may well mean something else.
        for names in SPLIT.into_iter().filter(|names| find(names[1]).is_some()) {
            let parts = names.map(|name| {
                let range =
                    find(name).ok_or_else(|| format!("there is BRIG in {}, but no {name}", names[1]))?;
                let range = range.ok_or_else(|| format!("{name} reaches past the end of the file"))?;
                let (stated, size) = (number::<8>(&file[range.clone()], 0).unwrap_or_default(), range.len());
                (stated == size as u64)
                    .then_some(range)
                    .ok_or(format!("{name} states {stated} bytes, but has {size}"))
            });
            let content = match parts {
                [Ok(data), Ok(code), Ok(operands)] => Content::BrigSections([data, code, operands]),
                _ => Content::damaged(parts.into_iter().find_map(Result::err).unwrap_or_default(), 0),
            };
            members.push(Member { container_kind, ..Member::named(names[1], content) })?;
        }
        Some(())
    }
}

pub(crate) fn has_sections(elf: &Elf) -> bool {
    !in_code_object(elf).is_empty()
}

pub(super) fn in_code_object(elf: &Elf) -> BrigSections {
    let mut sections = BrigSections::default();
    for section in elf.sections.iter().filter(|section| section.sh_type != SHT_NOBITS) {
        let name = elf.section_name(section).unwrap_or_default();
        sections.add_if_brig(name.0, elf.contents(section).map(|span| span.range()));
    }
    sections
}

/// The modules of one section. A linker joins those of several objects, with zeros between where it aligns them.
pub(super) fn joined(section: &[u8], members: &mut Members) -> Option<()> {
    let mut ranges = Vec::new();
    let mut start = 0;
    while let Some(zeros) = section[start..].iter().position(|byte| *byte != 0) {
        start += zeros;
        let rest = &section[start..];
        let size =
            number::<8>(rest, 16).filter(|size| (HEADER_BYTES as u64..=rest.len() as u64).contains(size));
        // What makes no sense is taken whole, for the checks to say why.
        let end =
            size.filter(|_| rest.starts_with(MAGIC)).map_or(section.len(), |size| start + size as usize);
        ranges.push(start..end);
        start = end;
    }
    ranges.extend((ranges.is_empty() && !section.is_empty()).then_some(0..section.len()));
    let is_alone = ranges.len() == 1;
    let member = |(index, range)| Member {
        step: (!is_alone).then(|| format!("module {index}")),
        ..Member::unnamed(Content::Brig(range))
    };
    members.extend(ranges.into_iter().enumerate().map(member))
}

/// Puts a header and a section index before the three sections, which makes a module that any tool reads.
pub(super) fn assembled(file: &[u8], sections: &[Range<usize>; 3]) -> Vec<u8> {
    let mut module = vec![0; HEADER_BYTES + 3 * 8];
    let put =
        |module: &mut Vec<u8>, at: usize, bytes: &[u8]| module[at..at + bytes.len()].copy_from_slice(bytes);
    for (index, section) in sections.iter().enumerate() {
        let start = module.len() as u64;
        put(&mut module, HEADER_BYTES + 8 * index, &start.to_le_bytes());
        module.extend_from_slice(&file[section.clone()]);
        module.resize(module.len().next_multiple_of(16), 0);
    }
    let size = module.len() as u64;
    // The magic, the version 1.0, the size, the number of sections and the place of their index.
    put(&mut module, 0, MAGIC);
    for (at, value) in [(8, 1), (16, size), (88, 3 << 32), (96, HEADER_BYTES as u64)] {
        put(&mut module, at, &u64::to_le_bytes(value));
    }
    module
}
