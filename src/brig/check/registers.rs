//! The registers that a kernel or function needs (manual, 4.7 and Appendix A).

use super::checker::Checker;
use crate::brig::layout::register;
use crate::brig::sections::Raw;
use crate::rule::rules;
use crate::rule::sources::HSAILASM;

rules! {
    BRIG_TOO_MANY_REGISTERS {
        name: "brig-too-many-registers",
        severity: Error,
        problem: "A kernel or function numbers its registers past HSAIL's limits. The highest number counts, \
            not how many are used.",
        help: "number the registers without gaps, or move values to the spill segment",
        reference: "HSA Programmer's Reference Manual, Appendix A",
        evidence: HSAILASM,
        example: Hsail ["kernel &k() { mov_b32 $s2048, 0; ret; };"],
        cases: [
            brig::operand("cbr", 0, 6, 2, 128).says("129 $c"),
            brig::operand("sbr", 0, 6, 2, 2048).says("2049 words"),
        ],
    }
}

const CONTROL_REGISTERS: u64 = 128;
const REGISTER_WORDS: u64 = 2048;

/// For `$c`, `$s`, `$d` and `$q`, one more than the highest number.
#[derive(Clone, Copy, Default)]
pub(super) struct Registers([u64; 4]);

impl Registers {
    #[inline(always)]
    pub(super) fn count(&mut self, operand: Raw) {
        let highest = &mut self.0[operand.get(register::KIND) as usize % 4];
        *highest = (*highest).max(operand.get(register::NUMBER) + 1);
    }

    fn words(self) -> u64 {
        self.0[1] + 2 * self.0[2] + 4 * self.0[3]
    }

    pub(super) fn are_within_limits(self) -> bool {
        self.0[0] <= CONTROL_REGISTERS && self.words() <= REGISTER_WORDS
    }

    pub(super) fn check(self, checker: &Checker, owner: Raw) {
        let ([c, s, d, q], words) = (self.0, self.words());
        demand!(
            checker,
            c <= CONTROL_REGISTERS,
            BRIG_TOO_MANY_REGISTERS,
            owner,
            "needs {c} $c registers, and the limit is {CONTROL_REGISTERS}"
        );
        demand!(
            checker,
            words <= REGISTER_WORDS,
            BRIG_TOO_MANY_REGISTERS,
            owner,
            "needs {s} $s, {d} $d and {q} $q registers, or {words} words, and the limit is {REGISTER_WORDS}"
        );
    }
}
