//! The names that a function's parameters have in its source.

use gimli::{Abbreviations, AttributeValue, DebugStrOffsets, DebugStrOffsetsBase, LittleEndian, UnitHeader};

use super::units::for_each_unit;
use super::{Bytes, Sections};
use crate::base::limits;
use crate::format::elf::Elf;

/// In order, for the function of this symbol name. Empty if the debug information does not have it.
pub(crate) fn parameter_names(elf: &Elf, function: &[u8]) -> Names {
    let sections = Sections::read(elf);
    let work_left = limits::OVERLAP_FACTOR * sections.info.len();
    let (mut search, mut names) = (Search { sections: &sections, function, work_left }, None);
    for_each_unit(&sections, |unit, table| names = names.take().or_else(|| search.in_unit(unit, table)));
    names.unwrap_or_default()
}

/// Any number of parameters may share one long name.
const LONGEST_NAME: usize = 64;
const MOST_NAMES: usize = 4096;

type Names = Vec<Option<Box<[u8]>>>;

struct Search<'s> {
    sections: &'s Sections<'s>,
    function: &'s [u8],
    /// In attributes. One may take no bytes, so the section's size does not bound them.
    work_left: usize,
}

impl<'s> Search<'s> {
    fn spend(&mut self, work: usize) -> Option<()> {
        self.work_left = self.work_left.saturating_sub(work);
        (self.work_left > 0).then_some(())
    }

    fn in_unit(&mut self, unit: &UnitHeader<Bytes<'s>>, abbreviations: &Abbreviations) -> Option<Names> {
        let mut entries = unit.entries_raw(abbreviations, None).ok()?;
        let (mut offsets_base, mut found) = (DebugStrOffsetsBase(0), None::<(isize, Names)>);
        while !entries.is_empty() {
            let depth = entries.next_depth();
            if found.as_ref().is_some_and(|(own, _)| depth <= *own) {
                break;
            }
            let Some(entry) = entries.read_abbreviation().ok()? else { continue };
            self.spend(entry.attributes().len())?;
            let (mut name, mut linkage_name, mut has_code) = (None, None, false);
            for specification in entry.attributes() {
                let attribute = entries.read_attribute(*specification).ok()?;
                match (attribute.name(), attribute.value()) {
                    (gimli::DW_AT_name, value) => name = Some(value),
                    (gimli::DW_AT_linkage_name, value) => linkage_name = Some(value),
                    (gimli::DW_AT_low_pc, _) => has_code = true,
                    (_, AttributeValue::DebugStrOffsetsBase(base)) => offsets_base = base,
                    _ => {}
                }
            }
            let text = |value: Option<_>| self.string(unit, offsets_base, value?);
            match (entry.tag(), &mut found) {
                (gimli::DW_TAG_subprogram, None)
                    if has_code && text(linkage_name.or(name)) == Some(self.function) =>
                {
                    found = Some((depth, Vec::new()));
                }
                (gimli::DW_TAG_formal_parameter, Some((own, names)))
                    if depth == *own + 1 && names.len() < MOST_NAMES =>
                {
                    names.push(text(name).map(|name| name[..name.len().min(LONGEST_NAME)].into()));
                }
                _ => {}
            }
        }
        Some(found?.1)
    }

    fn string(
        &self,
        unit: &UnitHeader<Bytes<'s>>,
        base: DebugStrOffsetsBase,
        value: AttributeValue<Bytes<'s>>,
    ) -> Option<&'s [u8]> {
        let AttributeValue::DebugStrOffsetsIndex(index) = value else { return self.sections.string(value) };
        let offsets = DebugStrOffsets::from(Bytes::new(&self.sections.string_offsets, LittleEndian));
        let offset = offsets.get_str_offset(unit.format(), base, index).ok()?;
        self.sections.string(AttributeValue::DebugStrRef(offset))
    }
}
