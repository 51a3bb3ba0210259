//! What each queue counts by itself, with no lock.

use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::LaunchVerdict;
use hsa_loader::validation::events::{DryRunCounts, Summary};

/// Why all or part of a dispatch goes unchecked.
#[derive(Clone, Copy)]
pub(crate) enum UncheckedDispatch {
    ForeignKernel,
    VendorPacket,
    HiddenArguments,
}

impl UncheckedDispatch {
    const ALL: [Self; 3] = [Self::ForeignKernel, Self::VendorPacket, Self::HiddenArguments];

    pub(super) fn text(self) -> &'static str {
        match self {
            Self::ForeignKernel => "dispatches of kernels that came from no object that the layer could read",
            Self::VendorPacket => "vendor-specific packets of an unknown format",
            Self::HiddenArguments => {
                "hidden arguments outside ROCr's pools, or in device memory that the host cannot read"
            }
        }
    }
}

/// Why a dispatch that has passed the other checks gets no dry run.
#[derive(Clone, Copy)]
pub(crate) enum NoDryRun {
    TurnedOff,
    NotInterpreted,
    ArgumentsUnreadable,
}

impl NoDryRun {
    const ALL: [Self; 3] = [Self::TurnedOff, Self::NotInterpreted, Self::ArgumentsUnreadable];
    /// The reason for all the others.
    pub(super) const OTHER_ERROR: &str = "another error came first";

    fn text(self) -> &'static str {
        match self {
            Self::TurnedOff => "it is turned off",
            Self::NotInterpreted => {
                "the kernel's code or its grid cannot be interpreted, or all the rules are allowed"
            }
            Self::ArgumentsUnreadable => {
                "the arguments are outside ROCr's pools, or in device memory that the host cannot read"
            }
        }
    }
}

/// Only the thread that holds the queue writes it, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct QueueCounts {
    checked: AtomicU64,
    /// By whether there was a proved access, then a finding. Repeats are included.
    dry_runs: [[AtomicU64; 2]; 2],
    new_dry_runs: AtomicU64,
    no_dry_run: [AtomicU64; NoDryRun::ALL.len()],
    unchecked: [AtomicU64; UncheckedDispatch::ALL.len()],
}

/// Gives the count before. With one writer, it needs no locked instruction.
#[inline(always)]
fn increment(counter: &AtomicU64) -> u64 {
    let before = counter.load(Ordering::Relaxed);
    counter.store(before + 1, Ordering::Relaxed);
    before
}

impl QueueCounts {
    #[inline(always)]
    pub(crate) fn checked(&self) {
        increment(&self.checked);
    }

    #[inline(always)]
    pub(crate) fn dry_run(&self, verdict: LaunchVerdict) {
        increment(&self.dry_runs[usize::from(verdict.has_proved_access)][usize::from(verdict.has_finding)]);
    }

    pub(crate) fn new_dry_run(&self, verdict: LaunchVerdict) {
        self.dry_run(verdict);
        increment(&self.new_dry_runs);
    }

    #[inline(always)]
    pub(crate) fn no_dry_run(&self, why: NoDryRun) {
        increment(&self.no_dry_run[why as usize]);
    }

    fn add_dry_runs_to(&self, sums: &mut DryRunCounts) {
        let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        let [[bare, found], [proved, both]] = self.dry_runs.each_ref().map(|row| row.each_ref().map(count));
        let all = bare + found + proved + both;
        sums.dispatches += all;
        sums.repeats += all.saturating_sub(count(&self.new_dry_runs));
        sums.with_proved_access += proved + both;
        sums.with_finding += found + both;
        for why in NoDryRun::ALL {
            if let skipped @ 1.. = count(&self.no_dry_run[why as usize]) {
                *sums.skipped.entry(why.text()).or_default() += skipped;
            }
        }
    }

    /// Whether it is this queue's first of the kind.
    pub(super) fn unchecked(&self, what: UncheckedDispatch) -> bool {
        increment(&self.unchecked[what as usize]) == 0
    }

    pub(super) fn add_to(&self, summary: &mut Summary) {
        summary.dispatches += self.checked.load(Ordering::Relaxed);
        self.add_dry_runs_to(&mut summary.dry_run);
        for what in UncheckedDispatch::ALL {
            if let Some(sum) = summary.not_checked.get_mut(what.text()) {
                *sum += self.unchecked[what as usize].load(Ordering::Relaxed);
            }
        }
    }
}
