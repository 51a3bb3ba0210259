//! The call into HIP that this thread is in. HIP loads code and writes packets inside the program's calls, so what the
//! layer finds at ROCr's level can be laid at that call's door.

use std::cell::Cell;

use hsa_loader::{Report, Rule};

/// More than one launch can break at once.
const NAMED_RULES: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct CallSite {
    pub(crate) name: &'static str,
    pub(crate) return_address: usize,
}

/// It has no destructor, so it works in exit handlers too.
struct State {
    site: Cell<Option<CallSite>>,
    /// Whether the call's status tells the program of a withheld packet.
    takes_withheld: Cell<bool>,
    withheld: Cell<Option<Rule>>,
    has_error: Cell<bool>,
    named_count: Cell<usize>,
    named: [Cell<Option<Rule>>; NAMED_RULES],
}

thread_local!(static STATE: State = const {
    State {
        site: Cell::new(None),
        takes_withheld: Cell::new(false),
        withheld: Cell::new(None),
        has_error: Cell::new(false),
        named_count: Cell::new(0),
        named: [const { Cell::new(None) }; NAMED_RULES],
    }
});

/// Ends the call when it is dropped.
pub(crate) struct InCall(());

impl InCall {
    #[inline(always)]
    pub(crate) fn begin(site: CallSite) -> Self {
        STATE.with(|state| {
            state.site.set(Some(site));
            state.has_error.set(false);
        });
        Self(())
    }

    /// Runs HIP's function, and gives the rule for which a packet of it was withheld.
    #[inline(always)]
    pub(crate) fn dispatching<T>(&self, forward: impl FnOnce() -> T) -> (T, Option<Rule>) {
        STATE.with(|state| {
            state.takes_withheld.set(true);
            (forward(), state.withheld.take())
        })
    }

    /// Whether an error has been reported during the call.
    pub(crate) fn has_error(&self) -> bool {
        STATE.with(|state| state.has_error.get())
    }

    /// Keeps these rules from being reported again in this call.
    pub(crate) fn note_named(&self, report: &Report) {
        STATE.with(|state| {
            for (place, finding) in state.named[state.named_count.get()..].iter().zip(report.findings()) {
                place.set(Some(finding.rule()));
                state.named_count.update(|count| count + 1);
            }
        });
    }
}

impl Drop for InCall {
    #[inline(always)]
    fn drop(&mut self) {
        STATE.with(|state| {
            state.site.set(None);
            state.takes_withheld.set(false);
            state.named_count.set(0);
        });
    }
}

#[inline(always)]
pub(crate) fn current() -> Option<CallSite> {
    STATE.with(|state| state.site.get())
}

pub(crate) fn has_named(rule: Rule) -> bool {
    STATE.with(|state| state.named[..state.named_count.get()].iter().any(|named| named.get() == Some(rule)))
}

pub(crate) fn note_error() {
    STATE.with(|state| state.has_error.set(true));
}

/// Whether this thread is in a launch, whose status will now tell the program of the withheld packet.
pub(crate) fn take_withheld(rule: Rule) -> bool {
    STATE.with(|state| {
        if state.takes_withheld.get() {
            state.withheld.update(|first| first.or(Some(rule)));
        }
        state.takes_withheld.get()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launch_in_progress_takes_a_withheld_packet_and_it_keeps_the_first() {
        let call = InCall::begin(CallSite { name: "hipLaunchKernel", return_address: 0 });
        assert!(!take_withheld(Rule::KERNEL_EMPTY));
        let taken = call.dispatching(|| [Rule::LDS_LIMIT_EXCEEDED, Rule::KERNEL_EMPTY].map(take_withheld));
        assert_eq!(taken, ([true; 2], Some(Rule::LDS_LIMIT_EXCEEDED)));
        drop(call);
        assert!(!take_withheld(Rule::KERNEL_EMPTY) && current().is_none());
    }
}
