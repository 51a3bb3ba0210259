//! An instruction's own fields against its opcode's forms.

use super::checker::{At, Checker, either};
use crate::base::bytes::number;
use crate::brig::form::{Form, Opcode, OperandKind, OperandKinds, Set};
use crate::brig::layout::Kind;
use crate::brig::property::{Property, Values};
use crate::brig::sections::Raw;
use crate::brig::table;
use crate::brig::types::Type;
use crate::brig::vocabulary::{opcode, rounding};
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_INSTRUCTION_INVALID {
        name: "brig-instruction-invalid",
        severity: Error,
        problem: "An instruction has a format, type, segment or modifier that its opcode does not take, or \
            not together.",
        help: "use one of the values that the message lists",
        reference: "HSA Programmer's Reference Manual, 5 to 11 and 18.7",
        evidence: HSAILASM,
        example: Hsail ["kernel &k() { and_f32 $s0, $s1, $s2; ret; };  // `and` takes bit types"],
        cases: [
            brig::record("add_up", 13, 1, 6).says("expected default, near, zero, up or down"),
            brig::record("add_up", 4, 2, 71).says("its opcode takes `mem`"),
        ],
    }
}

const MOST_OPERANDS: usize = 6;

/// What an instruction's fields ask of its operands.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub(super) operands: [(OperandKinds, Type); MOST_OPERANDS],
    /// The kind of register that each operand may be.
    pub(super) registers: [Option<u8>; MOST_OPERANDS],
    pub(super) count: usize,
    pub(super) opcode: u64,
    pub(super) segment: u64,
    pub(super) of: Type,
}

/// The shapes of instructions that were sound. A module has few different ones, over and over.
/// Each may lie in either place of a pair, so that two with the same hash do not drive each other out.
pub(super) struct Shapes(Box<[[(Key, Shape); 2]]>);

/// All of an instruction but the offset of its operands. None is the default, whose size would be 0.
type Key = (u64, u64);

impl Shapes {
    const HASH_BITS: u32 = 9;

    pub(super) fn new() -> Self {
        Self(vec![Default::default(); 1 << Self::HASH_BITS].into())
    }

    /// `None` if the fields are at fault, which has then been reported.
    #[inline(always)]
    pub(super) fn of(&mut self, checker: &Checker, instruction: &Raw) -> Option<&Shape> {
        let tail_bits = 8 * (instruction.size().min(20) - 12);
        let tail = number::<8>(instruction.bytes, 12)? & ((1_u128 << tail_bits) - 1) as u64;
        let key = (number::<8>(instruction.bytes, 0)?, tail);
        let hash =
            (key.0 ^ tail.rotate_left(13)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::HASH_BITS);
        let [first, second] = &mut self.0[hash as usize];
        if first.0 == key {
            return Some(&first.1);
        } else if second.0 != key {
            let errors = checker.error_count();
            *first = std::mem::replace(second, (Key::default(), checker.shape(*instruction)?));
            second.0 = if checker.error_count() == errors { key } else { Key::default() };
        }
        Some(&second.1)
    }
}

impl Checker<'_, '_> {
    #[cold]
    fn shape(&self, instruction: Raw) -> Option<Shape> {
        let mut values = instruction.values();
        let opcode = self.check_fields(&instruction).then(|| table::opcode(values[Property::Opcode]))??;
        let at = |property| At(instruction, instruction.slot_of(property).copied());
        if let Some(extension) = opcode.extension.filter(|name| !self.settings.extensions.contains(name)) {
            self.fault(
                Rule::BRIG_EXTENSION_MISSING,
                at(Property::Opcode),
                format_args!("needs `extension \"{extension}\"`"),
            );
        }
        demand!(
            self,
            opcode.takes(instruction.kind),
            BRIG_INSTRUCTION_INVALID,
            at(Property::Opcode),
            "has the `{}` format, but its opcode takes `{}`",
            instruction.kind.name(),
            opcode.format.name()
        )
        .then_some(())?;
        if instruction.kind == Kind::Basic {
            values[Property::Round] = opcode.usual_rounding(values);
        }
        let form = opcode.form(&values, Some(self.settings.is_large_model)).map_err(|faults| {
            faults
                .into_iter()
                .for_each(|(property, set)| self.refuse(at(property), opcode, property, &values, set));
        });
        let form = form.ok()?;
        if self.settings.is_base_profile {
            self.check_base_profile(instruction, form, &values);
        }
        let mut operands = [Default::default(); MOST_OPERANDS];
        operands
            .iter_mut()
            .zip(&form.operands)
            .for_each(|(shape, rule)| *shape = (rule.kinds, rule.type_in(&values)));
        let registers = operands.map(|(kinds, of): (OperandKinds, Type)| {
            kinds.has(OperandKind::Register).then(|| of.register_kind())
        });
        let (count, of) = (form.operands.len(), Type::of(values[Property::Type]));
        Some(Shape {
            operands,
            registers,
            count,
            opcode: values[Property::Opcode],
            segment: values[Property::Segment],
            of,
        })
    }

    fn refuse(&self, at: At, opcode: &Opcode, property: Property, values: &Values, allowed: Set) {
        let (found, allowed) =
            (property.shown(values[property]), either(allowed.values().map(|value| property.shown(value))));
        let model = match (opcode.form(values, None), self.settings.is_large_model) {
            (Ok(_), true) => " in the large model",
            (Ok(_), false) => " in the small model",
            _ => "",
        };
        let source =
            if opcode.section.is_empty() { String::new() } else { format!(" (manual, {})", opcode.section) };
        let predicate = format_args!("has the {property} {found}; expected {allowed}{model}{source}");
        self.fault(Rule::BRIG_INSTRUCTION_INVALID, at, predicate);
    }

    /// Manual, 16.2.1.
    fn check_base_profile(&self, instruction: Raw, form: &Form, values: &Values) {
        use rounding::{DEFAULT, NONE, SZEROI, SZEROI_SAT, ZEROI, ZEROI_SAT};
        let at = |property| At(instruction, instruction.slot_of(property).copied());
        demand!(
            self,
            values[Property::Ftz] == 1 || !form.allowed(Property::Ftz).contains(1),
            BRIG_OUTSIDE_PROFILE,
            at(Property::Ftz),
            "must have ftz in the base profile"
        );
        demand!(
            self,
            matches!(values[Property::Round], NONE | DEFAULT | ZEROI | ZEROI_SAT | SZEROI | SZEROI_SAT),
            BRIG_OUTSIDE_PROFILE,
            at(Property::Round),
            "has a rounding that the base profile lacks: floats round by default, and integers toward zero"
        );
        demand!(
            self,
            values[Property::Opcode] != opcode::ICALL,
            BRIG_OUTSIDE_PROFILE,
            instruction,
            "is not in the base profile"
        );
    }
}
