//! What is known inside one kernel or function, and what is checked at its end (manual, 4.3.5, 4.9).

use super::checker::Checker;
use super::registers::Registers;
use crate::brig::layout::executable;
use crate::brig::sections::Raw;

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
    pub(super) registers: Registers,
}

pub(super) struct Block<'a> {
    pub(super) start: Raw<'a>,
    pub(super) stage: Stage,
    pub(super) calls: usize,
    pub(super) has_damaged_call: bool,
}

/// The labels of the current function and the branches to them, each with its argument block, or 0.
#[derive(Default)]
pub(super) struct Labels<'a> {
    pub(super) defined: Vec<(u32, u32)>,
    pub(super) used: Vec<(Raw<'a>, Raw<'a>, u32)>,
}

impl<'a> Function<'a> {
    pub(super) fn new(owner: Raw<'a>) -> Self {
        Self {
            owner,
            stage: Stage::Start,
            locals_end: owner.offset,
            block: None,
            registers: Registers::default(),
        }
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
        self.registers.check(checker, self.owner);
    }
}
