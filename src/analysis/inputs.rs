//! Does the kernel read an SGPR that nothing has set, or load from past its kernarg segment?
//!
//! Compiled code has paths that are never taken. So an input counts as misused only where every path to the
//! instruction leaves its register as the kernel got it.

use amdgpu_isa::Class;
use amdgpu_isa::flow::{Analysis, Step};

use super::Code;
use super::walk::{Effect, Event};
use crate::rule::Rule;

/// Which of the first 16 SGPRs some path has written.
struct Written<'w, 'c>(&'w Code<'c>);

fn effect(code: &Code, step: &Step) -> Effect {
    let mut effect = Effect::default();
    code.decoder().decode(code.words(step.at), |registers| effect.add(registers));
    effect
}

impl Analysis for Written<'_, '_> {
    type State = u16;
    const NEEDS_EVERY_EDGE: bool = true;

    fn entry(&self) -> u16 {
        0
    }

    fn join(&self, written: &mut u16, other: &u16) -> bool {
        let is_more = other & !*written != 0;
        *written |= other;
        is_more
    }

    fn transfer(&self, written: &mut u16, step: &Step) {
        *written |= effect(self.0, step).written_by(step.instruction);
    }
}

pub(super) fn check(code: &Code) {
    // What holds on every path holds on the one that the walk took, so a sound kernel seldom needs its graph.
    if !code.summary.has(Event::MayMisuseInputs) {
        return;
    }
    let entry = code.entry_state();
    code.solve("unset SGPRs and kernarg offsets", &Written(code), |step, &written| {
        let unset = entry.unset_reads(&effect(code, step), written);
        if unset != 0 {
            let (user, system) = (code.descriptor.enabled_user_sgprs(), code.descriptor.system_sgprs());
            let problem = format_args!(
                "reads s{}, which nothing has set: the descriptor enables {user} user and {system} system SGPRs",
                unset.trailing_zeros()
            );
            code.report(Rule::SGPR_NOT_ENABLED, step.at, problem);
        }
        let load = (step.instruction.class() == Class::ScalarLoad)
            .then(|| code.decoder().scalar_load(step.instruction, code.words(step.at)));
        if let Some(offset) = entry.offset_past_kernargs(load.flatten(), written)
            && let Some(size) = code.kernel.kernarg_bytes()
        {
            let problem = format_args!("loads from byte {offset} of a kernarg segment that has {size}");
            code.report(Rule::LOAD_OUTSIDE_KERNARGS, step.at, problem);
        }
    });
}
