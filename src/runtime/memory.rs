//! Memory that ROCr allocates, and copies to and from it.

use std::ffi::c_void;
use std::sync::Arc;

use super::agent::{Agent, Pool};
use super::session::Session;
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Allocation {
    agent: Arc<Agent>,
    pub(super) address: u64,
    pub(super) size: usize,
}

impl Allocation {
    /// Memory of the device's own. Its contents are whatever was there before.
    pub(super) fn on_device(agent: &Arc<Agent>, size: usize) -> Result<Self> {
        let no_memory = || Error::invalid_input(format!("{} has no memory of its own", agent.limits.target));
        Self::new(agent, agent.memory.ok_or_else(no_memory)?, size)
    }

    fn new(agent: &Arc<Agent>, pool: Pool, size: usize) -> Result<Self> {
        // ROCr rounds the size up without checking for overflow.
        if size > pool.size {
            return Err(Error::invalid_input(format!(
                "{size} bytes were asked for, and the memory has {}",
                pool.size
            )));
        }
        // SAFETY: the pool is this session's, and the answer is a pointer. ROCr refuses a size of zero.
        let pointer: *mut c_void = unsafe {
            agent.session.query(&format!("allocate {size} bytes"), |api, answer| {
                api.hsa_amd_memory_pool_allocate(pool.handle, size.max(1), 0, answer)
            })?
        };
        Ok(Self { agent: agent.clone(), address: pointer.expose_provenance() as u64, size })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: ROCr allocated it, and whatever uses it holds this allocation.
        unsafe { self.agent.session.api.hsa_amd_memory_pool_free(pointer(self.address)) };
    }
}

pub(super) fn pointer(address: u64) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

impl Session {
    /// # Safety
    /// ROCr must hold `bytes.len()` bytes at `address`.
    pub(super) unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the source, and the slice is the destination.
        unsafe { self.copy(bytes.as_mut_ptr().cast(), pointer(address), bytes.len()) }
    }

    /// # Safety
    /// ROCr must hold `bytes.len()` bytes at `address`.
    pub(super) unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // ROCr pins the source as writable, which fails for a constant in read-only memory.
        let staged = bytes.to_vec();
        // SAFETY: the caller vouches for the destination, and the vector is the source.
        unsafe { self.copy(pointer(address), staged.as_ptr().cast(), staged.len()) }
    }

    unsafe fn copy(&self, destination: *mut c_void, source: *const c_void, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for both ends.
        self.check(unsafe { self.api.hsa_memory_copy(destination, source, size) }, "copy memory")
    }
}
