//! Checks a module in layers. A record that fails one layer is left out of the later ones.

/// Reports a fault unless the condition holds, and gives the condition. The message goes on from the record's name.
macro_rules! demand {
    ($checker:expr, $holds:expr, $rule:ident, $at:expr, $($message:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            let (checker, at): (&super::Checker, _) = (&$checker, $at);
            super::out_of_line(move || checker.fault(crate::rule::Rule::$rule, at.into(), format_args!($($message)+)));
        }
        holds
    }};
}

mod call;
mod checker;
mod constant;
mod directive;
mod executable;
mod fields;
mod framing;
mod index;
mod initializer;
mod instruction;
mod operand;
mod preamble;
mod registers;
mod scope;
mod symbols;
mod uses;
mod variable;
mod walk;

use self::checker::Checker;
use super::header;
use super::layout::{Kind, executable::DEFINITION};
use super::sections::Sections;
use crate::report::Collector;
use crate::rule::Topic;

impl Topic {
    pub(crate) const BRIG: Self = Self(&[
        framing::RULES,
        fields::RULES,
        instruction::RULES,
        operand::RULES,
        constant::RULES,
        directive::RULES,
        variable::RULES,
        initializer::RULES,
        walk::RULES,
        symbols::RULES,
        uses::RULES,
        call::RULES,
        registers::RULES,
    ]);
}

/// A `move` closure copies what a message needs only once there is a fault, which keeps it in registers until then.
#[cold]
#[inline(never)]
fn out_of_line(report: impl FnOnce()) {
    report();
}

/// Gives the number of kernels. `start` is where the module lies in the object that the report is on.
pub(crate) fn check(module: &[u8], start: usize, collector: &mut Collector) -> usize {
    let extents = header::read(module, &mut |finding| collector.add(finding.moved_by(start)));
    let Some(extents) = extents else {
        collector.not_checked("the BRIG module's contents: its sections cannot be found");
        return 0;
    };
    let mut checker = Checker::new(Sections::new(module, &extents), module.len(), start, collector);
    if let Some(operands) = checker.frame().filter(|_| checker.read_preamble()) {
        for directive in checker.each(&checker.directives) {
            checker.check_fields(&directive);
        }
        checker.check_operands(&operands);
        walk::walk(&checker);
    }
    let executables = checker.each(&checker.executables);
    let kernels = executables.filter(|found| found.kind == Kind::Kernel && found.is(DEFINITION)).count();
    checker.finish();
    kernels
}
