//! What is known inside one kernel or function, and what is checked at its end (manual, 4.3.5, 4.9, Appendix A).

use super::checker::Checker;
use crate::brig::layout::{executable, register};
use crate::brig::sections::Raw;

const CONTROL_REGISTERS: u64 = 128;
const REGISTER_WORDS: u64 = 2048;

/// How far a module, a code block or an argument block has got. Each kind of statement ends the earlier stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Before the module directive, or among the control directives.
    Start,
    Extensions,
    Definitions,
    Statements,
}

pub(super) struct Function<'a> {
    pub(super) owner: Raw<'a>,
    pub(super) stage: Stage,
    /// The end of its own variables, so far.
    pub(super) locals_end: u32,
    pub(super) block: Option<Block<'a>>,
    /// For each kind of register, one more than the highest number.
    registers: [u64; 4],
}

pub(super) struct Block<'a> {
    pub(super) start: Raw<'a>,
    pub(super) stage: Stage,
    pub(super) calls: usize,
}

/// The labels of the current function and the branches to them, each with its argument block, or 0.
#[derive(Default)]
pub(super) struct Labels<'a> {
    pub(super) defined: Vec<(u32, u32)>,
    pub(super) used: Vec<(Raw<'a>, Raw<'a>, u32)>,
}

impl<'a> Function<'a> {
    pub(super) fn new(owner: Raw<'a>) -> Self {
        Self { owner, stage: Stage::Start, locals_end: owner.offset, block: None, registers: [0; 4] }
    }

    pub(super) fn end(&self) -> u64 {
        self.owner.get(executable::END)
    }

    pub(super) fn block_offset(&self) -> u32 {
        self.block.as_ref().map_or(0, |block| block.start.offset)
    }

    pub(super) fn innermost_stage(&mut self) -> &mut Stage {
        self.block.as_mut().map_or(&mut self.stage, |block| &mut block.stage)
    }

    #[inline]
    pub(super) fn count_register(&mut self, operand: Raw) {
        let highest = &mut self.registers[operand.get(register::KIND) as usize % 4];
        *highest = (*highest).max(operand.get(register::NUMBER) + 1);
    }

    pub(super) fn finish(self, checker: &Checker, labels: &mut Labels) {
        if let Some(block) = &self.block {
            demand!(checker, false, BRIG_MISPLACED, block.start, "opens a block that is never closed");
        }
        for (branch, label, block) in labels.used.drain(..) {
            demand!(
                checker,
                labels.defined.binary_search(&(label.offset, block)).is_ok(),
                BRIG_SYMBOL_NOT_VISIBLE,
                branch,
                "goes to {}, into or out of a code block or argument block",
                checker.subject(label)
            );
        }
        labels.defined.clear();
        let [c, s, d, q] = self.registers;
        let words = s + 2 * d + 4 * q;
        demand!(
            checker,
            c <= CONTROL_REGISTERS,
            BRIG_TOO_MANY_REGISTERS,
            self.owner,
            "needs {c} $c registers, and the limit is {CONTROL_REGISTERS}"
        );
        demand!(
            checker,
            words <= REGISTER_WORDS,
            BRIG_TOO_MANY_REGISTERS,
            self.owner,
            "needs {s} $s, {d} $d and {q} $q registers, or {words} words, and the limit is {REGISTER_WORDS}"
        );
    }
}
