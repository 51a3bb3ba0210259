//! A call against its argument block and against what it calls (manual, 4.3.6 and 10.2).

use super::checker::Checker;
use super::uses::Scopes;
use crate::brig::layout::{Kind, OPERANDS, code_list, code_ref, executable, variable};
use crate::brig::sections::{Offsets, Raw};
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_CALL_INVALID {
        name: "brig-call-invalid",
        severity: Error,
        problem: "A call does not match its argument block or the function that it calls, or a function \
            misuses an argument.",
        help: "give each call a block of its own, with one arg variable for each formal argument, of its \
            type and alignment",
        reference: "HSA Programmer's Reference Manual, 4.3.6 and 10.2",
        evidence: HSAILASM,
        example: Hsail [
            "function &f()(arg_u32 %x) { ret; };",
            "kernel &k() { { call &f()(); } ret; };",
        ],
        cases: [
            brig::operand("call", 1, 4, 4, brig::offset("indirect_function")).says("has 0 and 0"),
            brig::anywhere(brig::code() + brig::definition("variable %index") as usize + 15, 1, 4)
                .says("differs in align"),
        ],
    }
}

impl<'a> Scopes<'_, 'a, '_> {
    pub(super) fn call(&mut self, call: Raw<'a>) {
        let checker = self.checker;
        let Some(function) = &mut self.function else { return };
        let Some(block) = &mut function.block else {
            demand!(checker, false, BRIG_CALL_INVALID, call, "stands outside an argument block");
            return;
        };
        block.calls += 1;
        let operand = |index| {
            checker.sections.list(call, OPERANDS).iter().nth(index).and_then(|at| checker.operand(at))
        };
        let list = |index| {
            let list = operand(index).filter(|found| found.kind == Kind::CodeList);
            list.map(|list| (list, checker.list(list, code_list::ELEMENTS)))
        };
        let Some(((output, outputs), (input, inputs))) = list(0).zip(list(2)) else {
            // That has had its finding, and tells nothing of what is passed.
            block.has_damaged_call = true;
            return;
        };
        for offset in outputs.iter().chain(inputs.iter()) {
            let index = self.block_variables.binary_search_by_key(&offset, |found| found.0.offset.into());
            let is_new =
                index.is_ok_and(|index| !std::mem::replace(&mut self.block_variables[index].1, true));
            if let Some(actual) = checker.code(offset) {
                let problem = if index.is_ok() { " twice" } else { ", which is not of its argument block" };
                demand!(
                    checker,
                    is_new,
                    BRIG_CALL_INVALID,
                    call,
                    "passes {}{problem}",
                    checker.subject(actual)
                );
            }
        }
        let named = [1, 3].into_iter().filter_map(operand).filter(|found| found.kind == Kind::CodeRef);
        let listed = list(3).into_iter().flat_map(|(_, callees)| callees.iter());
        let callees =
            named.map(|found| found.get(code_ref::TARGET)).chain(listed).filter_map(|at| checker.code(at));
        for callee in callees.filter(|callee| callee.kind.is_executable()) {
            // Read anew, so that each callee is charged for.
            let [outputs, inputs] = [output, input].map(|list| checker.list(list, code_list::ELEMENTS));
            checker.check_arguments(call, callee, outputs, inputs);
        }
    }

    pub(super) fn leave_block(&mut self) {
        let Some(block) = self.function.as_mut().and_then(|function| function.block.take()) else { return };
        let (checker, calls) = (self.checker, block.calls);
        let has_one = demand!(
            checker,
            calls == 1,
            BRIG_CALL_INVALID,
            block.start,
            "opens a block with {calls} calls, not 1"
        );
        for (variable, is_passed) in self.block_variables.drain(..) {
            demand!(
                checker,
                is_passed || !has_one || block.has_damaged_call,
                BRIG_CALL_INVALID,
                variable,
                "is not passed to the block's call"
            );
        }
    }
}

impl Checker<'_, '_> {
    fn check_arguments(&self, call: Raw, callee: Raw, outputs: Offsets, inputs: Offsets) {
        let given = (outputs.len() as u64, inputs.len() as u64);
        let wanted = (callee.get(executable::OUTPUTS), callee.get(executable::INPUTS));
        if !demand!(
            self,
            given == wanted,
            BRIG_CALL_INVALID,
            call,
            "passes {} outputs and {} inputs, and {} has {} and {}",
            given.0,
            given.1,
            self.subject(callee),
            wanted.0,
            wanted.1
        ) {
            return;
        }
        for (formal, offset) in self.formals(callee).zip(outputs.iter().chain(inputs.iter())) {
            let is_usable = |actual: &Raw| actual.kind == Kind::Variable && self.is_sound(&formal);
            let Some(actual) = self.code(offset).filter(is_usable) else { continue };
            // A formal array of no size takes any.
            let slots = [variable::TYPE, variable::ALIGN]
                .into_iter()
                .chain(formal.is(variable::DIM).then_some(variable::DIM));
            for slot in slots {
                demand!(
                    self,
                    formal.get(slot) == actual.get(slot),
                    BRIG_CALL_INVALID,
                    call,
                    "passes {}, which differs in {} from {} of {}",
                    self.subject(actual),
                    slot.name,
                    self.subject(formal),
                    self.subject(callee)
                );
            }
        }
    }
}
