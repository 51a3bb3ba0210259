//! Compilation units. Before DWARF 5, only a unit says which directory its line table's paths start from.

use foldhash::HashMap;
use gimli::{
    Abbreviations, AttributeValue, DebugAbbrev, DebugAbbrevOffset, DebugInfo, LittleEndian, UnitHeader,
};

use super::{Bytes, Sections};
use crate::base::limits;

/// Attributes of a unit that are looked at. One may take no bytes, so the unit's size does not bound them.
const ATTRIBUTES: usize = 64;

/// By the offset of each unit's line table.
pub(super) fn compilation_directories<'s>(sections: &'s Sections) -> HashMap<usize, &'s [u8]> {
    let mut directories = HashMap::default();
    for_each_unit(sections, |unit, table| directories.extend(directory(sections, unit, table)));
    directories
}

pub(super) fn for_each_unit<'s>(
    sections: &'s Sections,
    mut visit: impl FnMut(&UnitHeader<Bytes<'s>>, &Abbreviations),
) {
    let info = DebugInfo::new(&sections.info, LittleEndian);
    let (mut units, mut offsets) = (info.units(), Vec::new());
    while let Ok(Some(unit)) = units.next() {
        offsets.extend(unit.debug_info_offset().map(|own| (unit.debug_abbrev_offset().0, own)));
    }
    offsets.sort_unstable();
    // Each table of abbreviations is read only up to the next, so that no byte is read twice.
    let mut rest = &sections.abbreviations[..];
    for sharing in offsets.chunk_by(|one, next| one.0 == next.0).rev() {
        let Some((before, table)) = rest.split_at_checked(sharing[0].0) else { continue };
        rest = before;
        let table = &table[..table.len().min(limits::DEBUG_HEADER_BYTES)];
        if let Ok(table) = DebugAbbrev::new(table, LittleEndian).abbreviations(DebugAbbrevOffset(0)) {
            let units = sharing.iter().filter_map(|(_, own)| info.header_from_offset(*own).ok());
            units.for_each(|unit| visit(&unit, &table));
        }
    }
}

fn directory<'s>(
    sections: &'s Sections,
    unit: &UnitHeader<Bytes<'s>>,
    abbreviations: &Abbreviations,
) -> Option<(usize, &'s [u8])> {
    let mut entries = unit.entries_raw(abbreviations, None).ok()?;
    let (mut table, mut directory) = (None, None);
    for specification in entries.read_abbreviation().ok()??.attributes().iter().take(ATTRIBUTES) {
        let attribute = entries.read_attribute(*specification).ok()?;
        match (attribute.name(), attribute.value()) {
            (gimli::DW_AT_stmt_list, AttributeValue::DebugLineRef(offset)) => table = Some(offset.0),
            (gimli::DW_AT_comp_dir, value) => directory = sections.string(value),
            _ => {}
        }
    }
    table.zip(directory)
}
