//! Every field by itself, as `layout` describes it.

use super::checker::Checker;
use crate::brig::layout::Kind;
use crate::brig::sections::{Offsets, Raw, SectionId};
use crate::brig::slot::{Holds, Slot};
use crate::brig::types::Type;
use crate::brig::vocabulary::Vocabulary;
use crate::rule::Rule;

impl Checker<'_, '_> {
    /// Tells whether the later layers can rely on the record.
    #[inline]
    pub(super) fn check_fields(&self, record: Raw) -> bool {
        let layout = record.kind.layout();
        let mut is_sound = true;
        for slot in layout.slots {
            is_sound &= self.check_field(record, slot);
        }
        if layout.has_reserved {
            for (index, (word, reserved)) in
                record.bytes[4..].as_chunks().0.iter().zip(layout.reserved).enumerate()
            {
                let set = u32::from_le_bytes(*word) & reserved;
                let at = 4 + 4 * index + set.trailing_zeros() as usize / 8;
                demand!(
                    self,
                    set == 0,
                    BRIG_FIELD_INVALID,
                    (record, Slot::new("reserved", at, 1, Holds::Number)),
                    "has reserved bits set in its byte {at}"
                );
            }
        }
        if !is_sound {
            self.mark_damaged(record);
        }
        is_sound
    }

    #[inline(always)]
    pub(super) fn check_field(&self, record: Raw, slot: &Slot) -> bool {
        let value = slot.read(record.bytes);
        match slot.holds {
            Holds::Number => true,
            Holds::Word(vocabulary) => {
                let name = slot.name;
                let is_known = demand!(
                    self,
                    vocabulary.has(value),
                    BRIG_FIELD_INVALID,
                    (record, *slot),
                    "has {value} as its {name}, which BRIG 1.0 does not define"
                );
                if is_known && matches!(vocabulary, Vocabulary::Types) {
                    self.check_type_is_available(record, slot, Type::of(value));
                }
                is_known
            }
            Holds::OptionalCode | Holds::OptionalOperand if value == 0 => true,
            Holds::Code if value == self.sections.bytes(SectionId::Code).len() as u64 => true,
            Holds::Code | Holds::OptionalCode => self.check_offset(record, slot, SectionId::Code, value),
            Holds::OptionalOperand => self.check_offset(record, slot, SectionId::Operand, value),
            Holds::Data => self.check_offset(record, slot, SectionId::Data, value),
            Holds::Directives => self.check_list(record, slot, SectionId::Code),
            Holds::Operands => self.check_list(record, slot, SectionId::Operand),
        }
    }

    #[inline(always)]
    fn check_offset(&self, record: Raw, slot: &Slot, section: SectionId, offset: u64) -> bool {
        demand!(
            self,
            self.starts[section as usize].contains(offset),
            BRIG_OFFSET_INVALID,
            (record, *slot),
            "has {offset:#x} in its {}, where no entry of {} starts",
            slot.name,
            section.name()
        )
    }

    #[inline(always)]
    fn check_list(&self, record: Raw, slot: &Slot, section: SectionId) -> bool {
        if !self.check_offset(record, slot, SectionId::Data, slot.read(record.bytes)) {
            return false;
        }
        let (bytes, name) = (self.data(record, *slot), slot.name);
        let size = bytes.len();
        demand!(
            self,
            size.is_multiple_of(4),
            BRIG_OFFSET_INVALID,
            (record, *slot),
            "has {size} bytes of {name}, but a list takes 4 for each"
        ) && Offsets::of(bytes).iter().all(|offset| {
            self.check_offset(record, slot, section, offset)
                && demand!(
                    self,
                    section == SectionId::Operand || self.leads_to(section, offset, Kind::is_directive),
                    BRIG_OFFSET_INVALID,
                    (record, *slot),
                    "has {offset:#x} in its {name}, which is not a directive"
                )
        })
    }

    #[inline]
    fn check_type_is_available(&self, record: Raw, slot: &Slot, of: Type) {
        let settings = &self.settings;
        let (rule, lack) = match of.element() {
            element if element.needs_image_extension() && !settings.has_images => {
                (Rule::BRIG_EXTENSION_MISSING, "needs `extension \"IMAGE\"`")
            }
            element if element.lane() == Type::F64 && settings.is_base_profile => {
                (Rule::BRIG_OUTSIDE_PROFILE, "the base profile lacks")
            }
            Type::SIGNAL_32 if settings.is_large_model => {
                (Rule::BRIG_OUTSIDE_PROFILE, "the large model lacks")
            }
            Type::SIGNAL_64 if !settings.is_large_model => {
                (Rule::BRIG_OUTSIDE_PROFILE, "the small model lacks")
            }
            _ => return,
        };
        // libHSAIL does not look inside array types.
        let rule = if of.is_array() { Rule::BRIG_NONCONFORMING } else { rule };
        self.fault(rule, (record, *slot).into(), format_args!("has the type {of}, which {lack}"));
    }
}
