//! Every field by itself, as `layout` describes it.

use super::checker::Checker;
use crate::brig::layout::Kind;
use crate::brig::sections::{Offsets, Raw, SectionId};
use crate::brig::slot::{Holds, Layout, Slot};
use crate::brig::types::Type;
use crate::brig::vocabulary::Vocabulary;
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_OFFSET_INVALID {
        name: "brig-offset-invalid",
        severity: Error,
        problem: "An offset or list in a BRIG record does not lead to the start of the entry that it must.",
        help: "count offsets from the start of the section, its header included, and update them when \
            entries move",
        reference: "HSA Programmer's Reference Manual, 18.3.1",
        evidence: HSAILASM,
        example: Text [
            "// A BRIG writer in C points at the letters of a name, not at the length before them.",
            "label.name = offset_of_name + 4;",
        ],
        cases: [
            brig::record("add_up", 8, 4, 2).says("no entry of hsa_data"),
            brig::record("kernel &first", 16, 4, brig::offset("loc")).says("first_code_block_entry"),
        ],
    }

    BRIG_FIELD_INVALID {
        name: "brig-field-invalid",
        severity: Error,
        problem: "A field of a BRIG record has a value that its enumeration lacks, or reserved bits are set.",
        help: "clear each record before filling it in, and use the values of BRIG 1.0",
        reference: "HSA Programmer's Reference Manual, 18.3",
        evidence: HSAILASM,
        example: Text [
            "// A BRIG writer in C leaves whatever was on the stack in the reserved bytes.",
            "BrigInstMod add;",
            "add.round = BRIG_ROUND_FLOAT_PLUS_INFINITY;",
            "add.reserved = 0xcc;",
        ],
        cases: [
            brig::record("add_up", 13, 1, 22).says("22 as its round"),
            brig::record("add_up", 12, 1, 2).says("reserved bits set in its byte 12"),
            brig::record("variable &tile", 14, 1, 128).says("128 as its segment"),
        ],
    }

    BRIG_EXTENSION_MISSING {
        name: "brig-extension-missing",
        severity: Error,
        problem: "A BRIG module uses an opcode or type of an extension that it does not declare.",
        help: "add the extension directive after the module directive",
        reference: "HSA Programmer's Reference Manual, 13.1",
        evidence: HSAILASM,
        example: Hsail [
            r#"// With no `extension "IMAGE";` before it:"#,
            "global_roimg &picture;",
        ],
        cases: [
            brig::letter("extension", 0, b'i').says("needs `extension \"IMAGE\"`"),
            brig::record("add_up", 4, 2, 0x801d).says("needs `extension \"amd:gcn\"`"),
        ],
    }

    BRIG_OUTSIDE_PROFILE {
        name: "brig-outside-profile",
        severity: Error,
        problem: "A BRIG module uses what its profile or machine model lacks.",
        help: "declare the module $full or with the other machine model, or do without",
        reference: "HSA Programmer's Reference Manual, 2.9 and 16.2",
        evidence: HSAILASM,
        example: Hsail [
            "module &m:1:0:$base:$large:$default;",
            "kernel &k() { add_f32 $s0, $s1, $s2; ret; };  // $base needs add_ftz_f32",
        ],
        cases: [
            brig::record("module", 16, 1, 0).says("must have ftz"),
            brig::record("module", 17, 1, 0).says("sig64, which the small model lacks"),
        ],
    }

    BRIG_NONCONFORMING {
        name: "brig-nonconforming",
        severity: Warning,
        problem: "A BRIG module breaks the manual in a way that the reference validator lets pass.",
        help: "mend what the message names; a finalizer may not cope with it",
        reference: "hsa-loader, docs/brig.md",
        example: Text [
            "// A BRIG writer in C puts a variable into the flat segment.",
            "variable.segment = BRIG_SEGMENT_FLAT;",
        ],
        cases: [brig::record("variable &tile", 14, 1, 1).says("no segment")],
    }
}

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
