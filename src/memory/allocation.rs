//! One range of memory that a program got from ROCr.

use std::ops::{BitOr, Range};
use std::time::Instant;

use super::PAGE_BYTES;

/// A buffer, live or freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allocation {
    /// Where a GPU sees its first byte.
    pub address: u64,
    /// The size that was asked for.
    pub bytes: u64,
    /// Where it came from.
    pub kind: AllocationKind,
    /// Whether it is known to be fine-grained, that is, coherent while a kernel runs.
    pub is_fine_grained: bool,
    /// The GPU whose memory it is, counted from 0 in ROCr's order.
    pub owner: Option<u32>,
    /// When it was freed, if it was.
    pub freed: Option<Freed>,
}

/// Where an [`Allocation`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AllocationKind {
    /// A GPU's pool, as with `hipMalloc`.
    Device,
    /// A pool of the host's memory, as with `hipHostMalloc`.
    Host,
    /// The program's own memory, as with `hipHostRegister`.
    Locked {
        /// Where the host sees its first byte.
        host_address: u64,
    },
    /// Adjacent mappings of the virtual memory API, as with `hipMemMap`. One buffer may span several.
    Virtual,
    /// Another process's buffer, as with `hipIpcOpenMemHandle`.
    Ipc,
    /// A buffer of a graphics API.
    Interop,
    /// What ROCr allocated without a call for memory: a loaded code object with its variables, a queue or a signal.
    Runtime,
}

/// When an [`Allocation`] was freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Freed {
    /// The time.
    pub at: Instant,
    /// The map's [epoch](super::MemoryMap::epoch) just after the free. What saw a lower one came before it.
    pub epoch: u64,
}

impl Allocation {
    /// A live, coarse-grained allocation with no owner.
    pub fn new(address: u64, bytes: u64, kind: AllocationKind) -> Self {
        Self { address, bytes, kind, is_fine_grained: false, owner: None, freed: None }
    }

    /// Sets [`owner`](Self::owner).
    #[must_use]
    pub fn owned_by(self, owner: Option<u32>) -> Self {
        Self { owner, ..self }
    }

    /// Sets [`is_fine_grained`](Self::is_fine_grained).
    #[must_use]
    pub fn fine_grained(self, is_fine_grained: bool) -> Self {
        Self { is_fine_grained, ..self }
    }

    /// The address after its last byte.
    #[inline]
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes)
    }

    /// Whether the byte at `address` is one of its own.
    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|offset| offset < self.bytes)
    }

    /// How far `address` is from its nearest byte: 0 inside it, and 1 just before or just past it.
    pub fn distance(&self, address: u64) -> u64 {
        self.address.saturating_sub(address).max(address.saturating_sub(self.end().saturating_sub(1)))
    }

    /// The pages that it touches.
    pub fn pages(&self) -> Range<u64> {
        whole_pages(self.address..self.end())
    }
}

pub(super) fn whole_pages(bytes: Range<u64>) -> Range<u64> {
    bytes.start - bytes.start % PAGE_BYTES..bytes.end.checked_next_multiple_of(PAGE_BYTES).unwrap_or(u64::MAX)
}

/// Some of a process's GPUs. Those from number 128 on are in every set, so that none is denied what it may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuSet(u128);

impl GpuSet {
    /// No GPU.
    pub const NONE: Self = Self(0);
    /// Every GPU.
    pub const ALL: Self = Self(u128::MAX);

    /// One GPU.
    #[inline]
    pub fn of(gpu: u32) -> Self {
        Self(1_u128.checked_shl(gpu).unwrap_or(0))
    }

    /// Whether the GPU is in the set.
    #[inline]
    pub fn contains(self, gpu: u32) -> bool {
        self | Self::of(gpu) == self
    }

    pub(super) fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

impl BitOr for GpuSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<u32> for GpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(gpus: I) -> Self {
        gpus.into_iter().map(Self::of).fold(Self::NONE, BitOr::bitor)
    }
}
