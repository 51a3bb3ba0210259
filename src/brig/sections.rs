//! The three standard sections, and the records in them. Any offset may be asked for: nothing here trusts one.

use super::layout::{Kind, constant, named, register, variable};
use super::property::{Property, Values};
use super::slot::Slot;
use super::types::Type;
use crate::base::name::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SectionId {
    Data,
    Code,
    Operand,
}

impl SectionId {
    pub(super) const ALL: [Self; 3] = [Self::Data, Self::Code, Self::Operand];

    pub(super) fn name(self) -> &'static str {
        ["hsa_data", "hsa_code", "hsa_operand"][self as usize]
    }

    pub(super) fn holds(self, kind: Kind) -> bool {
        kind.is_operand() == (self == Self::Operand)
    }
}

/// The size of the largest record. With that many bytes at hand, no field of one needs a check of its own.
const WINDOW: usize = 44;

/// Where a section lies in its module.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub(super) start: usize,
    pub(super) size: u32,
    pub(super) first_entry: u32,
    /// Its last bytes and then zeros, for the windows that reach past its end.
    tail: [u8; 2 * WINDOW],
}

impl Extent {
    /// The section must lie inside the module.
    pub(super) fn new(module: &[u8], start: usize, size: u32, first_entry: u32) -> Self {
        let (mut tail, last) = ([0; 2 * WINDOW], WINDOW.min(size as usize));
        tail[WINDOW - last..WINDOW].copy_from_slice(&module[start + size as usize - last..][..last]);
        Self { start, size, first_entry, tail }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sections<'a> {
    bytes: [&'a [u8]; 3],
    pub(super) extents: &'a [Extent; 3],
}

/// A directive, instruction or operand.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    pub(super) kind: Kind,
    pub(super) offset: u32,

    pub(super) bytes: &'a [u8; WINDOW],
}

/// The size and the kind that start every record.
#[inline]
pub(super) fn record_head(bytes: &[u8]) -> Option<(u16, u16)> {
    let [a, b, c, d] = *bytes.first_chunk()?;
    Some((u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d])))
}

impl<'a> Sections<'a> {
    /// The extents must lie inside the module.
    pub(super) fn new(module: &'a [u8], extents: &'a [Extent; 3]) -> Self {
        Self { bytes: extents.map(|extent| &module[extent.start..][..extent.size as usize]), extents }
    }

    pub(super) fn bytes(&self, section: SectionId) -> &'a [u8] {
        self.bytes[section as usize]
    }

    /// Takes the record to be of this kind.
    #[inline(always)]
    pub(super) fn raw(&self, section: SectionId, offset: u64, kind: Kind) -> Option<Raw<'a>> {
        let rest = self.bytes(section).get(usize::try_from(offset).ok()?..)?;
        let bytes = match rest.first_chunk() {
            Some(window) => window,
            None => self.extents[section as usize].tail[WINDOW - rest.len()..].first_chunk()?,
        };
        Some(Raw { kind, offset: offset as u32, bytes })
    }

    pub(super) fn record(&self, section: SectionId, offset: u64) -> Option<Raw<'a>> {
        let rest = self.bytes(section).get(usize::try_from(offset).ok()?..).filter(|_| offset != 0)?;
        self.raw(section, offset, Kind::of(record_head(rest)?.1).filter(|kind| section.holds(*kind))?)
    }

    /// The records from `offset` on. It steps over those of unknown kinds, and ends where the next cannot be found.
    pub(super) fn records_from(self, section: SectionId, mut offset: u64) -> impl Iterator<Item = Raw<'a>> {
        std::iter::from_fn(move || {
            loop {
                let rest = self.bytes(section).get(usize::try_from(offset).ok()?..)?;
                let size = record_head(rest)?.0;
                if size < 4 || usize::from(size) > rest.len() {
                    return None;
                }
                let record = self.record(section, offset);
                offset += u64::from(size);
                if record.is_some() {
                    return record;
                }
            }
        })
    }

    pub(super) fn records(self, section: SectionId) -> impl Iterator<Item = Raw<'a>> {
        self.records_from(section, self.extents[section as usize].first_entry.into())
    }

    /// An entry of `hsa_data`, or nothing if it does not fit.
    #[inline(always)]
    pub(super) fn data(&self, offset: u64) -> &'a [u8] {
        let entry = || {
            let (size, rest) = self.bytes[0].get(usize::try_from(offset).ok()?..)?.split_first_chunk()?;
            rest.get(..u32::from_le_bytes(*size) as usize)
        };
        entry().unwrap_or_default()
    }

    #[inline]
    pub(super) fn list(&self, record: Raw, slot: Slot) -> Offsets<'a> {
        Offsets::of(self.data(record.get(slot)))
    }

    /// Empty for a record that has none.
    #[inline]
    pub(super) fn name(&self, record: Raw) -> Name<'a> {
        Name(if record.kind.has_name() { self.data(record.get(named::NAME)) } else { &[] })
    }

    /// The first 8 bytes of a constant.
    #[inline]
    pub(super) fn number(&self, operand: Raw) -> u64 {
        let digits = self.data(operand.get(constant::BYTES)).iter().take(8);
        digits.rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Offsets<'a>(&'a [[u8; 4]]);

impl<'a> Offsets<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Self {
        Self(bytes.as_chunks().0)
    }

    pub(super) fn len(self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(self) -> impl Iterator<Item = u64> + Clone + use<'a> {
        self.0.iter().map(|offset| u32::from_le_bytes(*offset).into())
    }
}

impl Raw<'_> {
    #[inline(always)]
    pub(super) fn get(&self, slot: Slot) -> u64 {
        slot.read(self.bytes)
    }

    pub(super) fn is(&self, flag: Slot) -> bool {
        self.get(flag) != 0
    }

    pub(super) fn type_in(&self, slot: Slot) -> Type {
        Type::of(self.get(slot))
    }

    pub(super) fn section(&self) -> SectionId {
        if self.kind.is_operand() { SectionId::Operand } else { SectionId::Code }
    }

    pub(super) fn size(&self) -> usize {
        record_head(self.bytes).map_or(0, |(size, _)| size.into())
    }

    pub(super) fn end(&self) -> u64 {
        u64::from(self.offset) + self.size() as u64
    }

    /// Of an instruction.
    pub(super) fn values(&self) -> Values {
        let mut values = Values::default();
        self.kind.layout().properties().for_each(|(property, slot)| values[property] = self.get(*slot));
        values
    }

    pub(super) fn slot_of(&self, property: Property) -> Option<&'static Slot> {
        self.kind.layout().properties().find(|(known, _)| *known == property).map(|(_, slot)| slot)
    }

    pub(super) fn register_bits(&self) -> u64 {
        [1, 32, 64, 128][self.get(register::KIND) as usize % 4]
    }

    /// Of a variable: 0 for an array of no stated size, and `None` past 64 bits.
    pub(super) fn variable_bytes(&self) -> Option<u64> {
        let of = self.type_in(variable::TYPE);
        of.bytes().checked_mul(if of.is_array() { self.get(variable::DIM) } else { 1 })
    }
}

/// The bytes that a `BrigAlignment` stands for.
pub(super) fn alignment_bytes(alignment: u64) -> u64 {
    1 << alignment.saturating_sub(1).min(8)
}
