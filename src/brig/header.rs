//! The module's header, its section index and the sections' headers (manual, 18.2, 18.3.21 and 18.3.32).

use std::ops::Range;

use super::sections::{Extent, SectionId};
use crate::base::bytes::number;
use crate::base::name::Name;
use crate::container::brig::{HEADER_BYTES, MAGIC};
use crate::report::Finding;
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_HEADER_INVALID {
        name: "brig-header-invalid",
        severity: Error,
        problem: "A BRIG module's header, section index or section headers are cut short, misaligned or out \
            of step with its size.",
        help: "assemble the module again, and check any step that copies or pads it",
        reference: "HSA Programmer's Reference Manual, 18.2",
        evidence: HSAILASM,
        example: Shell [
            "HSAILasm scale.hsail -o scale.brig",
            "truncate --size=-16 scale.brig",
            "hsa-loader verify scale.brig",
        ],
        cases: [
            brig::anywhere(16, 8, 4096).says("states 4096 bytes"),
            brig::anywhere(92, 4, 2).says("needs at least 3"),
            brig::anywhere(brig::code() + 16, 1, b'x'.into()).says("named `xsa_code`"),
        ],
    }

    BRIG_VERSION_UNSUPPORTED {
        name: "brig-version-unsupported",
        severity: Error,
        problem: "A BRIG module is of another version than 1.0, the only one that has a reference validator.",
        help: "assemble it for HSAIL 1:0",
        reference: "HSA Programmer's Reference Manual, 14.1 and 18.3.21",
        evidence: HSAILASM,
        example: Hsail ["module &m:1:2:$full:$large:$default;"],
        cases: [
            brig::anywhere(12, 4, 1).says("BRIG 1.1"),
            brig::record("module", 8, 4, 2).says("HSAIL 2.0"),
        ],
    }
}

const SECTION_NAME_AT: u64 = 16;

/// Where the standard sections lie, if they can be read. Every fault goes to `report`.
pub(super) fn read(module: &[u8], report: &mut dyn FnMut(Finding)) -> Option<[Extent; 3]> {
    let mut reader = Reader { module, report };
    let index = reader.header()?;
    let mut parts = vec![0..HEADER_BYTES as u64, index.clone()];
    let mut extents = [None; 3];
    for (position, at) in index.clone().step_by(8).enumerate() {
        let standard = SectionId::ALL.get(position).copied();
        let Some((part, first_entry)) = reader.section(at, standard) else {
            if standard.is_some() {
                continue;
            }
            // The index may well be noise, and be as long as the module.
            return all_of(extents);
        };
        if let (Some(section), Ok(size)) = (standard, (part.end - part.start).try_into()) {
            extents[section as usize] = Some(Extent::new(module, part.start as usize, size, first_entry));
        }
        parts.push(part);
    }
    let extents = all_of(extents)?;
    reader.tiling(parts, index.start);
    Some(extents)
}

fn all_of([data, code, operand]: [Option<Extent>; 3]) -> Option<[Extent; 3]> {
    Some([data?, code?, operand?])
}

struct Reader<'a, 'r> {
    module: &'a [u8],
    report: &'r mut dyn FnMut(Finding),
}

impl Reader<'_, '_> {
    fn size(&self) -> u64 {
        self.module.len() as u64
    }

    fn number<const N: usize>(&self, at: u64) -> u64 {
        number::<N>(self.module, at as usize).unwrap_or_default()
    }

    fn demand(&mut self, holds: bool, at: u64, message: impl FnOnce() -> String) -> Option<()> {
        if !holds {
            (self.report)(Finding::new(Rule::BRIG_HEADER_INVALID, message()).at(at));
        }
        holds.then_some(())
    }

    /// Gives the section index.
    fn header(&mut self) -> Option<Range<u64>> {
        let size = self.size();
        let start = self.module[..self.module.len().min(MAGIC.len())].escape_ascii();
        self.demand(self.module.starts_with(MAGIC), 0, || {
            format!("the module starts with `{start}`, not `HSA BRIG`")
        })?;
        self.demand(size > HEADER_BYTES as u64, 0, || {
            format!("the module has {size} bytes, and its header alone takes {HEADER_BYTES}")
        })?;
        let version @ (major, minor) = (self.number::<4>(8), self.number::<4>(12));
        if version != (1, 0) {
            let message = format!("the module is BRIG {major}.{minor}, and only 1.0 is known");
            (self.report)(Finding::new(Rule::BRIG_VERSION_UNSUPPORTED, message).at(8));
            return None;
        }
        let (stated, reserved) = (self.number::<8>(16), self.number::<4>(88));
        let (count, index) = (self.number::<4>(92), self.number::<8>(96));
        self.demand(stated == size, 16, || {
            format!("the header states {stated} bytes, but the module has {size}")
        });
        self.demand(stated != size || size.is_multiple_of(16), 16, || {
            format!("the module's size, {size}, is not a multiple of 16")
        });
        self.demand(reserved == 0, 88, || format!("the header's reserved field is {reserved:#x}, not 0"));
        self.demand(count >= 3, 92, || format!("the module has {count} sections, and needs at least 3"))?;
        let end = index.saturating_add(count * 8);
        self.demand(index.is_multiple_of(8) && end <= size, 96, || {
            format!(
                "the index of {count} sections at byte {index} must be aligned to 8 and end by byte {size}"
            )
        })?;
        Some(index..end)
    }

    /// Gives the section's bytes and the offset of its first entry. `entry` is where the index names it.
    fn section(&mut self, entry: u64, standard: Option<SectionId>) -> Option<(Range<u64>, u32)> {
        let (start, what) = (self.number::<8>(entry), standard.map_or("an extra section", SectionId::name));
        let room = self.size().saturating_sub(start);
        self.demand(start.is_multiple_of(16) && room >= SECTION_NAME_AT, entry, || {
            format!("{what} starts at byte {start}, which must be a multiple of 16 with room for its header")
        })?;
        let (size, header, name_size) =
            (self.number::<8>(start), self.number::<4>(start + 8), self.number::<4>(start + 12));
        let most = if standard.is_some() { room.min(u32::MAX.into()) } else { room };
        self.demand(size.is_multiple_of(4) && size <= most, start, || {
            format!("{what} has {size} bytes, which must be a multiple of 4 and at most {most}")
        })?;
        let least = SECTION_NAME_AT + name_size;
        self.demand(header.is_multiple_of(4) && (least..=size).contains(&header), start + 8, || {
            format!("the header of {what} has {header} bytes, which must be a multiple of 4 from {least} to {size}")
        })?;
        let name = Name(&self.module[(start + SECTION_NAME_AT) as usize..][..name_size as usize]);
        self.demand(standard.is_none() || name == what, start + SECTION_NAME_AT, || {
            format!("the section that must be {what} is named {}", name.quoted())
        })?;
        Some((start..start + size, header as u32))
    }

    /// The parts must fill the module, but for zeros that align the next one.
    fn tiling(&mut self, mut parts: Vec<Range<u64>>, index_start: u64) -> Option<()> {
        parts.sort_by_key(|part| part.start);
        parts.push(self.size()..self.size());
        parts.windows(2).try_for_each(|pair| {
            let (end, next) = (pair[0].end, pair[1].start);
            self.demand(end <= next, next, || {
                format!("the module's parts overlap from byte {next} to {end}")
            })?;
            // GCC pads even a section that is aligned already.
            let most = if next == index_start { 7 } else { 16 };
            self.demand(next - end <= most, end, || format!("bytes {end} to {next} belong to no section"))?;
            let is_zero = self.module[end as usize..next as usize].iter().all(|byte| *byte == 0);
            self.demand(is_zero, end, || format!("the padding from byte {end} to {next} is not zero"))
        })
    }
}
