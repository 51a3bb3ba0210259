//! A variable against its initializer (manual, 4.10).

use super::checker::Checker;
use crate::brig::layout::{Kind, align, constant, constant_list, variable};
use crate::brig::sections::{Raw, alignment_bytes};
use crate::brig::types::Type;
use crate::brig::vocabulary::allocation;
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_INITIALIZER_INVALID {
        name: "brig-initializer-invalid",
        severity: Error,
        problem: "A variable's initializer is of another type or size, is missing, or is not allowed.",
        help: "initialize definitions only, with a constant of the variable's own type and size",
        reference: "HSA Programmer's Reference Manual, 4.10",
        evidence: HSAILASM,
        example: Hsail ["const global_u32 &limit;  // a constant with no value"],
        cases: [
            brig::record("variable &mixed", 16, 8, 5).says("takes 20 bytes, and its initializer has 16"),
            brig::record("variable &ratio", 8, 4, 0).says("has no initializer"),
        ],
    }
}

const HANDLE_BYTES: u64 = 8;

impl Checker<'_, '_> {
    pub(super) fn check_initializer(&self, symbol: Raw) {
        let (at, of) = ((symbol, variable::INIT), symbol.type_in(variable::TYPE));
        let (is_defined, is_initialized) = (symbol.is(variable::DEFINITION), symbol.is(variable::INIT));
        demand!(
            self,
            is_defined || !is_initialized,
            BRIG_INITIALIZER_INVALID,
            at,
            "is only declared, but initialized"
        );
        demand!(
            self,
            is_initialized || !is_defined || !symbol.is(variable::CONST),
            BRIG_INITIALIZER_INVALID,
            at,
            "is const, and has no initializer"
        );
        let Some(initializer) = self.operand(symbol.get(variable::INIT)) else { return };
        let element = of.element();
        if element.needs_image_extension() {
            self.demand_one_of(
                symbol,
                variable::ALLOCATION,
                &[allocation::AGENT],
                "for an initialized handle",
            );
        }
        let (kind, wanted) = match element {
            _ if of.is_array() && element.is_bits() => (Kind::ConstantList, Type::NONE),
            _ if of.is_array() && element.needs_image_extension() => (Kind::ConstantList, of),
            _ if element.is_image() => (Kind::ConstantImage, of),
            Type::SAMPLER => (Kind::ConstantSampler, of),
            _ => (Kind::Constant, of.of_constant()),
        };
        let describe =
            |of: Type| if of == Type::NONE { "an aggregate".into() } else { format!("a {of} constant") };
        let is_constant = [Kind::Constant, Kind::ConstantList, Kind::ConstantImage, Kind::ConstantSampler];
        let found = is_constant.contains(&initializer.kind).then(|| initializer.type_in(constant::TYPE));
        if !demand!(
            self,
            initializer.kind == kind && found == Some(wanted),
            BRIG_INITIALIZER_INVALID,
            at,
            "is initialized with {}; expected {}",
            found.map_or_else(|| self.subject(initializer), describe),
            describe(wanted)
        ) {
            return;
        }
        if let Some((size, given)) = symbol.variable_bytes().zip(self.constant_bytes(initializer)) {
            demand!(
                self,
                size == given,
                BRIG_INITIALIZER_INVALID,
                at,
                "takes {size} bytes, and its initializer has {given}"
            );
        }
        demand!(
            self,
            !element.is_signal() || self.data(initializer, constant::BYTES).iter().all(|byte| *byte == 0),
            BRIG_INITIALIZER_INVALID,
            at,
            "is a signal, which can be initialized only with 0"
        );
    }

    /// `None` if an element is damaged.
    fn constant_bytes(&self, operand: Raw) -> Option<u64> {
        let after = |size: u64, part: Raw| match part.kind {
            Kind::Constant => size.checked_add(self.sections.data(part.get(constant::BYTES)).len() as u64),
            Kind::AlignRequest => size.checked_next_multiple_of(alignment_bytes(part.get(align::ALIGN))),
            _ => size.checked_add(HANDLE_BYTES),
        };
        if operand.kind != Kind::ConstantList {
            return after(0, operand);
        }
        self.list(operand, constant_list::ELEMENTS)
            .iter()
            .try_fold(0, |size, offset| after(size, self.operand(offset)?))
    }
}
