//! The questions about an address, and their answers.

use super::Allocation;

/// A process's memory, as one GPU sees it.
pub trait AddressSpace {
    /// The live allocation that holds the address, if this GPU may use it. This is the fast question, and `None`
    /// proves nothing.
    fn live_at(&self, address: u64) -> Option<Allocation>;

    /// What an access to the address would meet. This is the slow question, to ask before any finding.
    fn explain(&self, address: u64) -> Place;

    /// The allocation that holds the address or is closest to it, live or lately freed, whichever GPUs may use it.
    fn nearest(&self, address: u64) -> Option<Allocation>;
}

/// What an access would meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An allocation that the GPU may use.
    Live(Allocation),
    /// No live allocation, but no fault either: the rest of a page or of a block that ROCr carves buffers from.
    Mapped {
        /// The buffer that was there.
        freed: Option<Allocation>,
    },
    /// A fault, for certain.
    Unmapped(Why),
    /// It may work, as host memory does with XNACK, so it must give no error. If it does fault, this is why.
    Unknown(Why),
}

/// Why a GPU has no page at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Why {
    /// The address is below [`PAGE_BYTES`](super::PAGE_BYTES).
    NullPage,
    /// This buffer was there.
    Freed(Allocation),
    /// This buffer is another GPU's, and access was not granted.
    OtherGpu(Allocation),
    /// This buffer is no other GPU's, but access was not granted.
    NotAllowed(Allocation),
    /// It is the host's address of this locked buffer, which the GPU sees elsewhere.
    HostAddressOf(Allocation),
    /// The address is reserved for the virtual memory API, and nothing is mapped there.
    Reserved,
    /// It is the program's own memory: from `malloc`, a stack or a global variable.
    HostMemory,
    /// Nothing is known to be there.
    Nothing,
}

impl Why {
    /// For a live allocation that the GPU may not use.
    pub(crate) fn denied(allocation: Allocation, gpu: u32) -> Self {
        let is_others = allocation.owner.is_some_and(|owner| owner != gpu);
        if is_others { Self::OtherGpu(allocation) } else { Self::NotAllowed(allocation) }
    }
}
