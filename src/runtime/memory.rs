//! Memory that ROCr allocates, and copies to and from it.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use hsa_sys::hsa_agent_t;

use super::Device;
use super::agent::{Agent, Pool};
use super::session::Session;
use crate::error::{Error, Result};
use crate::memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Region {
    Device,
    Host,
    CoarseHost,
    Kernarg,
}

#[derive(Debug)]
pub(super) struct Allocation {
    pub(super) agent: Arc<Agent>,
    pub(super) address: u64,
    pub(super) size: usize,
    region: Region,
    pool: Pool,
    /// The GPUs that have it mapped, once it is shared.
    sharers: OnceLock<Vec<hsa_agent_t>>,
}

impl Allocation {
    /// Memory that this agent can use, and all others too if it is [`Region::Host`]. Its contents are whatever was there before. ROCr gives it whole words, which is
    /// what it fills.
    pub(super) fn new(agent: &Arc<Agent>, region: Region, size: usize) -> Result<Self> {
        let (session, pool) = (
            &agent.session,
            match region {
                Region::Device => agent.memory,
                Region::Host => agent.host_memory,
                Region::CoarseHost => agent.coarse_host_memory.or(agent.host_memory),
                Region::Kernarg => agent.kernarg_memory,
            },
        );
        // ROCr rounds the size up without checking for overflow.
        let pool = pool.filter(|pool| size <= pool.size).ok_or_else(|| {
            Error::invalid_input(format!(
                "{size} bytes were asked for, and the memory has {}",
                pool.map_or(0, |pool| pool.size)
            ))
        })?;
        // SAFETY: the pool and the agent are this session's, and the answer is a pointer. ROCr refuses a size of zero.
        unsafe {
            let pointer: *mut c_void = session.query(&format!("allocate {size} bytes"), |api, answer| {
                api.hsa_amd_memory_pool_allocate(pool.handle, size.max(1).next_multiple_of(4), 0, answer)
            })?;
            let address = pointer.expose_provenance() as u64;
            let allocation =
                Self { agent: agent.clone(), address, size, region, pool, sharers: OnceLock::new() };
            if region != Region::Device && (region != Region::Host || !allocation.share_with(agent)) {
                allocation.map_on(&[agent.handle])?;
            }
            allocation.record();
            Ok(allocation)
        }
    }

    /// Host memory with a copy of these bytes.
    pub(super) fn with_bytes(agent: &Arc<Agent>, bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(agent, Region::Host, bytes.len())?;
        // SAFETY: it is host memory of that size, which nothing else uses yet.
        unsafe { pointer(memory.address).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(memory)
    }

    fn map_on(&self, gpus: &[hsa_agent_t]) -> Result<()> {
        let (session, count) = (&self.agent.session, gpus.len() as u32);
        // SAFETY: the agents are ROCr's, and the address is the start of one of its allocations.
        let status = unsafe {
            session.api.hsa_amd_agents_allow_access(
                count,
                gpus.as_ptr(),
                std::ptr::null(),
                pointer(self.address),
            )
        };
        session.check(status, "map memory for a device")
    }

    /// Maps it on every GPU that can have it, and says whether this is one. A later, shorter list would unmap the others.
    pub(super) fn share_with(&self, gpu: &Agent) -> bool {
        self.sharers.get_or_init(|| {
            let mut gpus = self.agent.gpus.clone();
            gpus.retain(|gpu| self.agent.session.may_map(*gpu, self.pool));
            self.map_on(&gpus).map(|()| gpus).unwrap_or_default()
        });
        self.is_mapped_on(gpu)
    }

    /// Whether it has been shared with this GPU.
    #[inline]
    pub(super) fn is_mapped_on(&self, gpu: &Agent) -> bool {
        self.sharers.get().is_some_and(|gpus| gpus.contains(&gpu.handle))
    }

    #[inline]
    pub(super) fn is_on_host(&self) -> bool {
        self.region != Region::Device
    }

    /// No kernel gets a pointer to the memory of its arguments, so the map can do without that.
    fn record(&self) {
        if self.region == Region::Kernarg {
            return;
        }
        let memory = &self.agent.activity().memory;
        if let Some((found, gpus)) = memory.describe(&Device(self.agent.clone()), self.address) {
            let own = memory::Allocation { address: self.address, bytes: self.size as u64, ..found };
            memory.update(|map| map.insert(own, gpus));
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // First, since another thread may get the address as soon as ROCr has it back.
        if self.region != Region::Kernarg {
            self.agent.activity().memory.update(|map| map.free(self.address));
        }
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
        const STAGED_BYTES: usize = 32 << 20;
        bytes.chunks(STAGED_BYTES).zip((address..).step_by(STAGED_BYTES)).try_for_each(|(part, address)| {
            let staged = part.to_vec();
            // SAFETY: the caller vouches for the destination, and the vector is the source.
            unsafe { self.copy(pointer(address), staged.as_ptr().cast(), staged.len()) }
        })
    }

    /// # Safety
    /// Each end must have `size` bytes, of the host's or of ROCr's, and they must not overlap.
    pub(super) unsafe fn copy(
        &self,
        destination: *mut c_void,
        source: *const c_void,
        size: usize,
    ) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for both ends.
        self.check(unsafe { self.api.hsa_memory_copy(destination, source, size) }, "copy memory")
    }
}
