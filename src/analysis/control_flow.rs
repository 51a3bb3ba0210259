//! Does every branch lead to an instruction, and does every path end?

use amdgpu_isa::target_of;

use super::Code;
use super::walk::{Event, Summary};
use crate::rule::Rule;

pub(super) fn check(code: &Code) {
    let summary = code.summary;
    for &(event, at) in &summary.events {
        let add = |rule, problem: &str| code.add(code.finding(rule, at, problem));
        match event {
            Event::BranchOutside => {
                let target = code.offset(target_of(code.words(0), at));
                add(Rule::BRANCH_OUTSIDE_CODE, &format!("leads to {target}, outside the code"));
            }
            Event::BranchInside => {
                add(Rule::BRANCH_INTO_INSTRUCTION, "leads into the middle of an instruction")
            }
            Event::BranchInsideUnreached => {
                add(Rule::CONTROL_FLOW_SUSPECT, "leads into the middle of what reads as an instruction")
            }
            Event::RunsOffAfterCall if may_end_in_call(summary) || summary.has(Event::RunsOff) => {}
            Event::RunsOff | Event::RunsOffAfterCall => {
                if let Some(rule) = rule_for_running_off(code) {
                    add(rule, "is the last instruction of a path that runs off the end");
                }
            }
            _ => {}
        }
    }
}

/// Compilers emit nothing for what the source calls unreachable, and only the source knows whether it is.
fn rule_for_running_off(code: &Code) -> Option<Rule> {
    let summary = code.summary;
    let may_end = summary.has(Event::Ends) || !summary.has_all_paths() || may_end_in_call(summary);
    let is_unoptimised = code.descriptor.scratch_bytes() > 0;
    match (code.kernel.looks_compiled(), may_end) {
        // An empty kernel that has kept its prologue.
        (true, false) if code.kernel.vgprs() == Some(0) => None,
        (true, _) if may_end || is_unoptimised => Some(Rule::CONTROL_FLOW_SUSPECT),
        _ => Some(Rule::CODE_RUNS_OFF_END),
    }
}

fn may_end_in_call(summary: &Summary) -> bool {
    summary.has(Event::RunsOffAfterCall) && (summary.has(Event::MayNotReturn) || !summary.has_all_paths())
}
