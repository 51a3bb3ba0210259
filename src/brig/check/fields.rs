//! Every field by itself, as `layout` describes it.

use super::checker::Checker;
use crate::brig::layout::Kind;
use crate::brig::sections::{Offsets, Raw, SectionId};
use crate::brig::slot::{Holds, Layout, Slot};
use crate::brig::types::Type;
use crate::brig::vocabulary::Vocabulary;
use crate::rule::Rule;

impl<'a> Checker<'a, '_> {
    /// Tells whether the later layers can rely on the record.
    pub(super) fn check_fields(&self, record: &Raw) -> bool {
        // With the kind a constant, `check_layout` compiles to that kind's own checks.
        macro_rules! frequent {
            ($($kind:ident)*) => {
                match record.kind {
                    $(Kind::$kind => self.check_layout(record, Kind::$kind.layout()),)*
                    _ => self.check_any_layout(record),
                }
            };
        }
        let is_sound =
            frequent!(CodeRef CodeList Vector Variable Label Control Comment Loc Kernel BlockStart BlockEnd);
        if !is_sound {
            self.mark_damaged(*record);
        }
        is_sound
    }

    #[inline(never)]
    fn check_any_layout(&self, record: &Raw) -> bool {
        let layout = record.kind.layout();
        self.check_reserved(record, layout);
        layout.slots.iter().fold(true, |all, slot| all & self.check_field(record, slot))
    }

    #[inline(always)]
    pub(super) fn check_layout(&self, record: &Raw, layout: &Layout) -> bool {
        macro_rules! unrolled {
            ($($index:literal)*) => {
                $((layout.slots.len() <= $index || self.check_field(record, &layout.slots[$index])))&*
            };
        }
        assert!(layout.slots.len() <= 10);
        self.check_reserved(record, layout);
        unrolled!(0 1 2 3 4 5 6 7 8 9)
    }

    #[inline(always)]
    fn check_reserved(&self, record: &Raw, layout: &Layout) {
        if layout.has_reserved {
            for (index, (word, reserved)) in
                record.bytes[4..layout.size].as_chunks().0.iter().zip(layout.reserved).enumerate()
            {
                let set = u32::from_le_bytes(*word) & reserved;
                let at = 4 + 4 * index + set.trailing_zeros() as usize / 8;
                demand!(
                    self,
                    set == 0,
                    BRIG_FIELD_INVALID,
                    (*record, Slot::new("reserved", at, 1, Holds::Number)),
                    "has reserved bits set in its byte {at}"
                );
            }
        }
    }

    #[inline(always)]
    fn check_field(&self, record: &Raw, slot: &Slot) -> bool {
        let value = slot.read(record.bytes);
        match slot.holds {
            Holds::Number => true,
            Holds::Word(vocabulary) => {
                let name = slot.name;
                let is_known = demand!(
                    self,
                    vocabulary.has(value),
                    BRIG_FIELD_INVALID,
                    (*record, *slot),
                    "has {value} as its {name}, which BRIG 1.0 does not define"
                );
                if is_known && matches!(vocabulary, Vocabulary::Types) && !Type::of(value).is_integer() {
                    self.check_type_is_available(record, slot, Type::of(value));
                }
                is_known
            }
            Holds::OptionalCode | Holds::OptionalOperand if value == 0 => true,
            Holds::Code if value == self.sections.bytes(SectionId::Code).len() as u64 => true,
            Holds::Code | Holds::OptionalCode => self.check_offset(record, slot, SectionId::Code, value),
            Holds::OptionalOperand => self.check_offset(record, slot, SectionId::Operand, value),
            Holds::Data => self.check_offset(record, slot, SectionId::Data, value),
            Holds::Directives => self.check_elements(record, slot, SectionId::Code),
            Holds::Operands => self.check_elements(record, slot, SectionId::Operand),
        }
    }

    #[inline(always)]
    pub(super) fn check_offset(&self, record: &Raw, slot: &Slot, section: SectionId, offset: u64) -> bool {
        demand!(
            self,
            self.index[section as usize].starts_at(offset),
            BRIG_OFFSET_INVALID,
            (*record, *slot),
            "has {offset:#x} in its {}, where no entry of {} starts",
            slot.name,
            section.name()
        )
    }

    /// The list's elements are left to the caller.
    #[inline(always)]
    pub(super) fn check_list(&self, record: &Raw, slot: &Slot) -> Option<Offsets<'a>> {
        self.check_offset(record, slot, SectionId::Data, slot.read(record.bytes)).then_some(())?;
        let bytes = self.charged(self.sections.data(record.get(*slot)));
        demand!(
            self,
            bytes.len().is_multiple_of(4),
            BRIG_OFFSET_INVALID,
            (*record, *slot),
            "has {} bytes of {}, but a list takes 4 for each",
            bytes.len(),
            slot.name
        )
        .then(|| Offsets::of(bytes))
    }

    fn check_elements(&self, record: &Raw, slot: &Slot, section: SectionId) -> bool {
        let is_sound = |offset| {
            self.check_offset(record, slot, section, offset)
                && demand!(
                    self,
                    section == SectionId::Operand || self.leads_to(section, offset, Kind::is_directive),
                    BRIG_OFFSET_INVALID,
                    (*record, *slot),
                    "has {offset:#x} in its {}, which is not a directive",
                    slot.name
                )
        };
        self.check_list(record, slot).is_some_and(|list| list.iter().all(is_sound))
    }

    fn check_type_is_available(&self, record: &Raw, slot: &Slot, of: Type) {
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
        self.fault(rule, (*record, *slot).into(), format_args!("has the type {of}, which {lack}"));
    }
}
