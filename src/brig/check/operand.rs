//! An instruction's operands against its shape (manual, 4.16 to 4.18).

use std::fmt;

use super::checker::{Checker, either};
use super::instruction::Shape;
use crate::brig::form::OperandKind as Wanted;
use crate::brig::layout::{
    Kind, OPERANDS, address, code_list, code_ref, constant, register, variable, vector,
};
use crate::brig::print;
use crate::brig::property::Property;
use crate::brig::sections::{Raw, SectionId};
use crate::brig::table;
use crate::brig::types::Type;
use crate::brig::vocabulary::{REGISTER, segment};
use crate::rule::sources::HSAILASM;
use crate::rule::{Rule, rules};

rules! {
    BRIG_OPERAND_INVALID {
        name: "brig-operand-invalid",
        severity: Error,
        problem: "An instruction has too few or too many operands, or one of the wrong kind, size, type or \
            segment.",
        help: "give the operand the kind and size that the instruction's types and segment call for",
        reference: "HSA Programmer's Reference Manual, 4.16 to 4.18",
        evidence: HSAILASM,
        example: Hsail ["kernel &k() { add_f32 $d0, $s1, $s2; ret; };  // $d0 has 64 bits"],
        cases: [
            brig::operand("add_up", 0, 4, 2, 2).says("`$d0` as operand 0; a f32 takes a $s"),
            brig::operand("add_up", 2, 4, 2, 3).says("of type u32; expected f32"),
            brig::record("ld_global", 12, 1, 3).says("in the global segment, for a readonly"),
            brig::record("add_up", 4, 2, 9).says("3 operands; expected 4"),
        ],
    }

    BRIG_ACCESS_OUTSIDE_VARIABLE {
        name: "brig-access-outside-variable",
        severity: Error,
        problem: "A load, store or atomic at a fixed offset reaches past the end of the variable that it \
            names.",
        help: "lower the offset, or make the variable larger",
        reference: "HSA Programmer's Reference Manual, 4.18",
        evidence: HSAILASM,
        example: Hsail [
            "global_u32 &table[8];",
            "kernel &k() { ld_global_u32 $s0, [&table][32]; ret; };",
        ],
        cases: [
            brig::operand("ld_global", 1, 12, 8, 29).says("4 bytes at offset 29 of a variable of 32"),
            brig::operand("st_v2", 1, 12, 8, 1).says("4 bytes at offset 1"),
        ],
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy)]
pub(super) struct Position<'p, 'a, 'c> {
    pub(super) checker: &'p Checker<'a, 'c>,
    pub(super) instruction: &'p Raw<'a>,
    pub(super) shape: &'p Shape,
    pub(super) index: usize,
    pub(super) operand: Raw<'a>,
}

impl Position<'_, '_, '_> {
    #[cold]
    fn fault(&self, rule: Rule, problem: fmt::Arguments) {
        let (index, shown) = (self.index, print::operand(self.checker.sections, self.operand));
        let predicate = format_args!("has `{shown}` as operand {index}{problem}");
        self.checker.fault(rule, (*self.instruction, OPERANDS).into(), predicate);
    }

    fn invalid(&self, problem: fmt::Arguments) {
        self.fault(Rule::BRIG_OPERAND_INVALID, problem);
    }

    #[inline]
    pub(super) fn check(&self) {
        let Some(&(kinds, of)) = self.shape.operands[..self.shape.count].get(self.index) else { return };
        let (checker, operand) = (self.checker, self.operand);
        let refers_to =
            |offset, is_kind: fn(Kind) -> bool| checker.leads_to(SectionId::Code, offset, is_kind);
        let is_wanted = match operand.kind {
            Kind::Register => kinds.has(Wanted::Register),
            Kind::Wavesize => kinds.has(Wanted::Wavesize),
            Kind::Address => kinds.has(Wanted::Address),
            Kind::Constant => {
                kinds.has(Wanted::Constant)
                    || (kinds.has(Wanted::UpToTwo) && checker.sections.number(operand) <= 2)
                    || (kinds.has(Wanted::UpToThree) && checker.sections.number(operand) <= 3)
            }
            Kind::Vector => match checker.sections.list(operand, vector::ELEMENTS).len() {
                2 => {
                    kinds.has(Wanted::Sources2) || (kinds.has(Wanted::Destinations2) && self.is_destination())
                }
                3 => {
                    kinds.has(Wanted::Sources3) || (kinds.has(Wanted::Destinations3) && self.is_destination())
                }
                4 => {
                    kinds.has(Wanted::Sources4) || (kinds.has(Wanted::Destinations4) && self.is_destination())
                }
                _ => false,
            },
            Kind::CodeRef => match checker.record(SectionId::Code, operand.get(code_ref::TARGET)) {
                Some(Raw { kind: Kind::Label, .. }) => kinds.has(Wanted::Label),
                Some(Raw { kind: Kind::Fbarrier, .. }) => kinds.has(Wanted::Fbarrier),
                Some(Raw { kind: Kind::Signature, .. }) => kinds.has(Wanted::Signature),
                other => kinds.has(Wanted::Function) && other.is_some_and(|target| target.kind.is_function()),
            },
            Kind::CodeList => {
                let list = checker.list(operand, code_list::ELEMENTS);
                let all = |is_kind| list.iter().all(|offset| refers_to(offset, is_kind));
                (kinds.has(Wanted::Arguments) && all(|kind| kind == Kind::Variable))
                    || (kinds.has(Wanted::Labels) && list.len() > 0 && all(|kind| kind == Kind::Label))
                    || (kinds.has(Wanted::Functions) && list.len() > 0 && all(Kind::is_function))
            }
            _ => false,
        };
        match operand.kind {
            _ if !is_wanted => self.invalid(format_args!("; expected {}", either(kinds.descriptions()))),
            Kind::Address => self.check_address(),
            Kind::Vector => {
                self.elements().all(|element| self.check_value(element, of));
            }
            _ => {
                self.check_value(operand, of);
            }
        }
    }

    fn elements(&self) -> impl Iterator<Item = Raw<'_>> + Clone {
        let list = self.checker.sections.list(self.operand, vector::ELEMENTS);
        list.iter().filter_map(|offset| self.checker.operand(offset))
    }

    fn is_destination(&self) -> bool {
        let number = |element: Raw| element.get(register::NUMBER);
        self.elements().enumerate().all(|(index, element)| {
            element.kind == Kind::Register
                && self.elements().take(index).all(|other| number(other) != number(element))
        })
    }

    #[inline(always)]
    fn check_value(&self, value: Raw, of: Type) -> bool {
        match value.kind {
            Kind::Register if value.get(register::KIND) != u64::from(of.register_kind()) => {
                let letter = REGISTER.word(of.register_kind().into()).unwrap_or_default();
                self.invalid(format_args!("; a {of} takes a ${letter} register"));
            }
            Kind::Constant if value.type_in(constant::TYPE) != of.of_constant() => {
                let found = value.type_in(constant::TYPE);
                self.invalid(format_args!(
                    ", with a constant of type {found}; expected {}",
                    of.of_constant()
                ));
            }
            Kind::Constant if of == Type::B1 && self.checker.sections.number(value) > 1 => {
                self.invalid(format_args!("; a b1 is 0 or 1"));
            }
            Kind::Wavesize if !of.is_integer() || of == Type::B128 => {
                self.invalid(format_args!("; WAVESIZE is an integer, and cannot be a {of}"));
            }
            _ => return true,
        }
        false
    }

    fn check_address(&self) {
        let (checker, operand, wanted) = (self.checker, self.operand, self.shape.segment);
        let (bits, shown) = (checker.address_bits(wanted), |segment| Property::Segment.shown(segment));
        let register = checker.operand(operand.get(address::REGISTER));
        if register.is_some_and(|register| register.register_bits() != bits) {
            self.invalid(format_args!("; an address in the {} segment has {bits} bits", shown(wanted)));
        } else if bits == 32 && operand.get(address::OFFSET) > u32::MAX.into() {
            self.invalid(format_args!(", whose offset does not fit a 32-bit address"));
        }
        if operand.get(address::SYMBOL) == 0 && matches!(wanted, segment::ARG | segment::SPILL) {
            self.invalid(format_args!("; an address in the {} segment must name a variable", shown(wanted)));
        }
        let Some(symbol) = checker.code(operand.get(address::SYMBOL)) else { return };
        let (found, held) = (symbol.get(variable::SEGMENT), symbol.type_in(variable::TYPE).element());
        let is_transfer = self.instruction.kind == Kind::Mem;
        if found != wanted || wanted == segment::FLAT {
            self.invalid(format_args!(
                ", a variable in the {} segment, for a {} address",
                shown(found),
                shown(wanted)
            ));
        } else if is_transfer && held != self.shape.of && (held.is_opaque() || self.shape.of.is_opaque()) {
            self.invalid(format_args!(", a {held}; a handle can be moved only as its own type"));
        } else if (is_transfer || self.instruction.kind == Kind::Atomic)
            && operand.get(address::REGISTER) == 0
        {
            self.check_bounds(symbol);
        }
    }

    /// Kernel arguments may be reached from the address of an earlier one (4.21).
    fn check_bounds(&self, symbol: Raw) {
        let sections = self.checker.sections;
        let size = symbol.variable_bytes().filter(|size| *size > 0 && self.shape.segment != segment::KERNARG);
        let first =
            sections.list(*self.instruction, OPERANDS).iter().next().and_then(|at| self.checker.operand(at));
        let list = first.filter(|first| first.kind == Kind::Vector);
        let moved =
            self.shape.of.bytes() * list.map_or(1, |list| sections.list(list, vector::ELEMENTS).len() as u64);
        let start = self.operand.get(address::OFFSET);
        if let Some(size) = size.filter(|size| start.checked_add(moved).is_none_or(|end| end > *size)) {
            // libHSAIL does not demand this of the extensions.
            let is_extension =
                table::opcode(self.shape.opcode).is_some_and(|opcode| opcode.extension.is_some());
            let rule =
                if is_extension { Rule::BRIG_NONCONFORMING } else { Rule::BRIG_ACCESS_OUTSIDE_VARIABLE };
            self.fault(
                rule,
                format_args!(", and so moves {moved} bytes at offset {start} of a variable of {size}"),
            );
        }
    }
}
