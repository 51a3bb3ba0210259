//! The terms in which `layout` describes a record.

use super::property::Property;
use super::vocabulary::{FLAG, Vocabulary};
use crate::base::bytes::number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Number,
    Word(Vocabulary),
    /// The offset of an entry of `hsa_data`.
    Data,
    /// The offset of a record of `hsa_code`, or of that section's end.
    Code,
    /// The offset of a record of `hsa_code`, or 0.
    OptionalCode,
    OptionalOperand,
    /// The offset of a list of offsets in `hsa_data`.
    Directives,
    Operands,
}

/// One field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub(super) name: &'static str,
    pub(super) at: usize,
    pub(super) bytes: usize,
    /// Which of those bytes' bits it takes.
    pub(super) mask: u64,
    pub(super) holds: Holds,
    pub(super) property: Option<Property>,
}

impl Slot {
    pub(super) const fn new(name: &'static str, at: usize, bytes: usize, holds: Holds) -> Self {
        Self { name, at, bytes, mask: u64::MAX >> (64 - 8 * bytes), holds, property: None }
    }

    pub(super) const fn flag(name: &'static str, at: usize, bit: u32) -> Self {
        Self { mask: 1 << bit, ..Self::new(name, at, 1, Holds::Word(FLAG)) }
    }

    pub(super) const fn of(property: Property, at: usize) -> Self {
        let name = property.name();
        let slot = match (property, property.vocabulary()) {
            (Property::Ftz | Property::Const | Property::Nonull, _) => Self::flag(name, at, 0),
            (Property::Opcode, Some(words)) | (_, Some(words @ Vocabulary::Types)) => {
                Self::new(name, at, 2, Holds::Word(words))
            }
            (_, Some(words)) => Self::new(name, at, 1, Holds::Word(words)),
            (_, None) => Self::new(name, at, 1, Holds::Number),
        };
        Self { property: Some(property), ..slot }
    }

    /// 0 if the record is cut short.
    #[inline(always)]
    pub(super) fn read(&self, record: &[u8]) -> u64 {
        let stored = match self.bytes {
            1 => number::<1>(record, self.at).map(|byte| (byte & self.mask) >> self.mask.trailing_zeros()),
            2 => number::<2>(record, self.at),
            4 => number::<4>(record, self.at),
            _ => number::<8>(record, self.at),
        };
        stored.unwrap_or_default()
    }

    pub(super) fn write(&self, record: &mut [u8], value: u64) {
        let bits = (value << self.mask.trailing_zeros()).to_le_bytes();
        for ((byte, bits), mask) in record[self.at..].iter_mut().zip(bits).zip(self.mask.to_le_bytes()) {
            *byte = *byte & !mask | bits & mask;
        }
    }
}

/// The fields of one kind of record, after the size and kind that all start with.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) name: &'static str,
    pub(super) slots: &'static [Slot],
    /// A record may be longer, which leaves room for later versions (18.2).
    pub(super) size: usize,
    /// For each word after the first, the bits that no field takes. They must be 0.
    pub(super) reserved: [u32; 10],
    pub(super) has_reserved: bool,
}

impl Layout {
    pub(super) const fn new(name: &'static str, slots: &'static [Slot]) -> Self {
        let (mut taken, mut size, mut index) = ([0_u32; 11], 4, 0);
        while index < slots.len() {
            let Slot { at, bytes, mask, .. } = slots[index];
            taken[at / 4] |= (mask as u32) << (at % 4 * 8);
            taken[(at + bytes - 1) / 4] |= (mask >> 32) as u32;
            if at + bytes > size {
                size = (at + bytes).next_multiple_of(4);
            }
            index += 1;
        }
        let (mut reserved, mut has_reserved, mut word) = ([0; 10], false, 1);
        while word < size / 4 {
            reserved[word - 1] = !taken[word];
            has_reserved |= taken[word] != u32::MAX;
            word += 1;
        }
        Self { name, slots, size, reserved, has_reserved }
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (Property, &'static Slot)> + use<> {
        self.slots.iter().filter_map(|slot| Some((slot.property?, slot)))
    }
}
