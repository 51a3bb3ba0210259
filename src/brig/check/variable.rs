//! A variable's or fbarrier's qualifiers, by themselves and for the place where it stands (manual, 4.3.8 to 4.3.10).

use super::checker::{Checker, either};
use crate::brig::layout::{Kind, executable, fbarrier, named, variable};
use crate::brig::sections::{Raw, alignment_bytes};
use crate::brig::slot::{Holds, Slot};
use crate::brig::types::Type;
use crate::brig::vocabulary::{allocation, linkage, segment};
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_DECLARATION_INVALID {
        name: "brig-declaration-invalid",
        severity: Error,
        problem: "A variable, fbarrier, kernel, function or signature has a segment, linkage, size or \
            alignment that it cannot have where it stands.",
        help: "change the qualifier that the message names, or move the declaration",
        reference: "HSA Programmer's Reference Manual, 4.3 and 4.12",
        evidence: HSAILASM,
        example: Hsail ["align(2) global_u32 &counter;"],
        cases: [
            brig::record("variable &tile", 15, 1, 2).says("aligned to 2, and a u8x4 needs 4"),
            brig::record("fbarrier %local", 9, 1, 1).says("expected function in a code block"),
            brig::record("variable &tile", 24, 1, 0).says("this module must define it"),
        ],
    }
}

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Module,
    /// Among the formal arguments of a kernel, function or signature.
    Formal {
        owner: Raw<'a>,
        may_be_unsized: bool,
    },
    Body,
    ArgumentBlock,
}

impl Place<'_> {
    fn description(self) -> &'static str {
        match self {
            Self::Module => "at module scope",
            Self::Formal { .. } => "for a formal argument here",
            Self::Body => "in a code block",
            Self::ArgumentBlock => "in an argument block",
        }
    }
}

/// Where a variable, fbarrier, kernel, function or signature says whether it is a definition, and its linkage.
pub(super) fn definition_and_linkage(symbol: Raw) -> (Slot, Slot) {
    match symbol.kind {
        Kind::Variable => (variable::DEFINITION, variable::LINKAGE),
        Kind::Fbarrier => (fbarrier::DEFINITION, fbarrier::LINKAGE),
        _ => (executable::DEFINITION, executable::LINKAGE),
    }
}

impl Checker<'_, '_> {
    /// `why` ends the message.
    #[inline]
    pub(super) fn demand_one_of(&self, symbol: Raw, slot: Slot, allowed: &[u64], why: &str) -> bool {
        let word = |value: &u64| match slot.holds {
            Holds::Word(vocabulary) => vocabulary.word(*value).unwrap_or_default(),
            _ => "",
        };
        let found = symbol.get(slot);
        demand!(
            self,
            allowed.contains(&found),
            BRIG_DECLARATION_INVALID,
            (symbol, slot),
            "has the {} {}; expected {} {why}",
            slot.name,
            word(&found),
            either(allowed.iter().map(word))
        )
    }

    pub(super) fn check_variable_or_fbarrier(&self, symbol: Raw, place: Place) {
        let ((definition, linkage), here) = (definition_and_linkage(symbol), place.description());
        let linkages: &[u64] = match place {
            Place::Module => &[linkage::PROGRAM, linkage::MODULE],
            Place::Formal { owner, .. }
                if owner.kind == Kind::Signature || !owner.is(executable::DEFINITION) =>
            {
                &[linkage::NONE]
            }
            Place::Formal { .. } | Place::Body => &[linkage::FUNCTION],
            Place::ArgumentBlock => &[linkage::ARG],
        };
        self.demand_one_of(symbol, linkage, linkages, here);
        let is_global = matches!(place, Place::Module);
        demand!(
            self,
            is_global || symbol.is(definition),
            BRIG_DECLARATION_INVALID,
            (symbol, definition),
            "is only declared, which is not possible {here}"
        );
        let needs_no_name = matches!(place, Place::Formal { owner, .. } if owner.kind == Kind::Signature);
        let is_named = !self.sections.name(symbol).0.is_empty();
        demand!(self, is_named || needs_no_name, BRIG_NAME_INVALID, (symbol, named::NAME), "has no name");
        self.check_name(symbol, if is_global { b'&' } else { b'%' });
        if symbol.kind == Kind::Variable {
            self.check_segment(symbol, place);
            self.check_storage(symbol, place);
        } else {
            demand!(
                self,
                !matches!(place, Place::ArgumentBlock),
                BRIG_MISPLACED,
                symbol,
                "cannot stand {here}"
            );
        }
    }

    fn check_segment(&self, symbol: Raw, place: Place) {
        use segment::{ARG, FLAT, GLOBAL, GROUP, KERNARG, NONE, PRIVATE, READONLY, SPILL};
        let segments: &[u64] = match place {
            Place::Module => &[GLOBAL, READONLY, GROUP, PRIVATE],
            Place::Body => &[GLOBAL, READONLY, GROUP, PRIVATE, SPILL],
            Place::Formal { owner: Raw { kind: Kind::Kernel, .. }, .. } => &[KERNARG],
            Place::Formal { .. } | Place::ArgumentBlock => &[ARG],
        };
        let found = symbol.get(variable::SEGMENT);
        if segments.len() > 1 && matches!(found, NONE | FLAT) {
            demand!(
                self,
                false,
                BRIG_NONCONFORMING,
                (symbol, variable::SEGMENT),
                "is in no segment that can hold one"
            );
        } else if self.demand_one_of(symbol, variable::SEGMENT, segments, place.description()) {
            let allocations: &[u64] = match found {
                GLOBAL => &[allocation::PROGRAM, allocation::AGENT],
                READONLY => &[allocation::AGENT],
                _ => &[allocation::AUTOMATIC],
            };
            self.demand_one_of(symbol, variable::ALLOCATION, allocations, "in its segment");
        }
        if symbol.type_in(variable::TYPE).element().needs_image_extension() {
            self.demand_one_of(
                symbol,
                variable::SEGMENT,
                &[GLOBAL, READONLY, KERNARG, ARG],
                "for an image or sampler",
            );
        }
        if symbol.is(variable::CONST) || symbol.is(variable::INIT) {
            self.demand_one_of(
                symbol,
                variable::SEGMENT,
                &[GLOBAL, READONLY],
                "for what is const or initialized",
            );
        }
    }

    fn check_storage(&self, symbol: Raw, place: Place) {
        let (of, count) = (symbol.type_in(variable::TYPE), symbol.get(variable::DIM));
        let (is_defined, dim) = (symbol.is(variable::DEFINITION), (symbol, variable::DIM));
        if !demand!(
            self,
            !matches!(of, Type::NONE | Type::B1),
            BRIG_DECLARATION_INVALID,
            (symbol, variable::TYPE),
            "has the type {of}, which no variable can have"
        ) {
            return;
        }
        let may_be_unsized = match place {
            Place::Formal { may_be_unsized, .. } => may_be_unsized,
            _ => !is_defined,
        };
        demand!(
            self,
            of.is_array() || count == 0,
            BRIG_DECLARATION_INVALID,
            dim,
            "is no array, but has {count} elements"
        );
        demand!(
            self,
            !of.is_array() || count > 0 || may_be_unsized,
            BRIG_DECLARATION_INVALID,
            dim,
            "is an array of no size, as only a declaration or a function's last input can be"
        );
        demand!(
            self,
            symbol.variable_bytes().is_some(),
            BRIG_DECLARATION_INVALID,
            dim,
            "takes 2^64 bytes or more"
        );
        let alignment = alignment_bytes(symbol.get(variable::ALIGN));
        demand!(
            self,
            alignment >= of.bytes(),
            BRIG_DECLARATION_INVALID,
            (symbol, variable::ALIGN),
            "is aligned to {alignment}, and a {} needs {}",
            of.element(),
            of.bytes()
        );
        self.check_initializer(symbol);
    }
}
