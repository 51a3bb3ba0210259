//! All that is known when a GPU fails.

use super::history::{DispatchHistory, RecentDispatch};
use crate::code_object::Kernel;
use crate::memory::AddressSpace;

/// The latest dispatches of one queue, as they were at one moment.
#[derive(Clone, Debug)]
pub struct RecentQueue {
    pub(super) id: u64,
    /// The latest is first.
    pub(super) dispatches: Vec<RecentDispatch>,
    /// So many of the queue's dispatches are known to have finished.
    pub(super) finished: u64,
}

impl RecentQueue {
    /// `id` is ROCr's, from the `hsa_queue_t`.
    pub fn new(id: u64, history: &DispatchHistory) -> Self {
        Self { id, dispatches: history.latest(), finished: 0 }
    }

    /// Says that the queue's first `count` dispatches are known to have finished.
    #[must_use]
    pub fn with_finished(self, count: u64) -> Self {
        Self { finished: count, ..self }
    }

    /// The `kernel_object` of each dispatch.
    pub fn kernel_objects(&self) -> impl Iterator<Item = u64> {
        self.dispatches.iter().map(|dispatch| dispatch.packet.kernel_object)
    }
}

/// One GPU's memory, queues and kernels, just after it has failed.
#[derive(Clone, Copy)]
pub struct FaultScene<'a> {
    pub(super) memory: &'a dyn AddressSpace,
    pub(super) queues: &'a [RecentQueue],
    pub(super) kernel_at: &'a dyn Fn(u64) -> Option<Kernel<'a>>,
    pub(super) is_under_hip: bool,
}

impl<'a> FaultScene<'a> {
    /// `queues` has all of the GPU's for a memory fault, and the one that stopped for a queue error. `kernel_at` gives
    /// the kernel of a `kernel_object`, if it is known and still loaded.
    pub fn new(
        memory: &'a dyn AddressSpace,
        queues: &'a [RecentQueue],
        kernel_at: &'a dyn Fn(u64) -> Option<Kernel<'a>>,
    ) -> Self {
        Self { memory, queues, kernel_at, is_under_hip: false }
    }

    /// Says whether HIP launches the kernels, so that the advice can name its settings.
    #[must_use]
    pub fn under_hip(self, is_under_hip: bool) -> Self {
        Self { is_under_hip, ..self }
    }
}
