//! Host memory that a running kernel may write at any moment.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::error::Result;
use crate::runtime::agent::Agent;
use crate::runtime::memory::{Allocation, Region, pointer};

#[derive(Debug)]
pub(super) struct SharedMemory(Allocation);

impl SharedMemory {
    pub(super) fn new(agent: &Arc<Agent>, region: Region, words: usize) -> Result<Self> {
        Allocation::new(agent, region, words * size_of::<u64>()).map(Self)
    }

    pub(super) fn address(&self) -> u64 {
        self.0.address
    }

    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: it is mapped host memory that starts a page, any bits are a number, and the host has it only so.
        unsafe { std::slice::from_raw_parts(pointer(self.0.address).cast(), self.0.size / size_of::<u64>()) }
    }
}
