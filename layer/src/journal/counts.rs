//! What each queue counts by itself, with no lock.

use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::validation::events::Summary;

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

/// Only the thread that holds the queue writes it, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct QueueCounts {
    checked: AtomicU64,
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

    /// Whether it is this queue's first of the kind.
    pub(super) fn unchecked(&self, what: UncheckedDispatch) -> bool {
        increment(&self.unchecked[what as usize]) == 0
    }

    pub(super) fn add_to(&self, summary: &mut Summary) {
        summary.dispatches += self.checked.load(Ordering::Relaxed);
        for what in UncheckedDispatch::ALL {
            if let Some(sum) = summary.not_checked.get_mut(what.text()) {
                *sum += self.unchecked[what as usize].load(Ordering::Relaxed);
            }
        }
    }
}
