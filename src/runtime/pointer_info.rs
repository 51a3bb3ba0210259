//! What ROCr says of an address.

use std::ffi::c_void;
use std::{ptr, slice};

use hsa_sys::*;

use super::Runtime;
use super::agent::Agent;
use super::memory::pointer;
use crate::memory::{Allocation, AllocationKind, GpuSet};

/// ROCr's GPUs, and how much this release tells.
#[derive(Debug)]
pub(super) struct PointerQueries {
    gpus: Vec<hsa_agent_t>,
    /// Whether an address in no buffer shows the driver's allocation around it. ROCr's source means to hide that.
    pub(super) shows_blocks: bool,
    /// ROCr 5 describes that allocation as if it were a buffer.
    pub(super) calls_blocks_buffers: bool,
}

pub(super) enum PointerInfo {
    /// A buffer, and the GPUs that have it mapped.
    Buffer(Allocation, GpuSet),
    /// No buffer, but this allocation of the driver's: a block that ROCr carves buffers from, a buffer's last page,
    /// or a page of doorbells or registers.
    Block(Allocation, GpuSet),
    /// Reserved or virtual memory, or something newer than this code.
    Other,
    Nothing,
}

unsafe extern "C" {
    fn malloc(bytes: usize) -> *mut c_void;
    fn free(memory: *mut c_void);
}

fn has_virtual_mapping_at(api: &Api, gpu: hsa_agent_t, address: u64) -> bool {
    let mut access = HSA_ACCESS_PERMISSION_NONE;
    // ROCr counts the address just past a mapping as its own, and that one is even.
    // SAFETY: the address is only looked up.
    unsafe { api.hsa_amd_vmem_get_access(pointer(address | 1), &mut access, gpu) == HSA_STATUS_SUCCESS }
}

impl Runtime {
    /// Whether `hsa_amd_vmem_map` has mapped memory at this address. Ask that before `hsa_amd_pointer_info`, which in some
    /// releases after 7.2 crashes on a mapping of another process's memory.
    pub fn has_virtual_mapping_at(&self, address: u64) -> bool {
        self.devices()
            .first()
            .is_some_and(|gpu| has_virtual_mapping_at(self.raw_api(), gpu.raw_agent(), address))
    }
}

impl PointerQueries {
    pub(super) fn new(agent: &Agent) -> Self {
        let gpus = agent.session.agents(HSA_DEVICE_TYPE_GPU).unwrap_or_default();
        let mut queries = Self { gpus, shows_blocks: false, calls_blocks_buffers: false };
        let (api, mut byte) = (&agent.session.api, ptr::null_mut());
        // SAFETY: the pool is this session's, and the allocation is only looked up and freed.
        unsafe {
            if let Some(pool) = agent.host_memory
                && api.hsa_amd_memory_pool_allocate(pool.handle, 1, 0, &raw mut byte) == HSA_STATUS_SUCCESS
            {
                let beside = queries.ask(api, byte.addr() as u64 + 1);
                queries.calls_blocks_buffers = matches!(beside, PointerInfo::Buffer(..));
                queries.shows_blocks = matches!(beside, PointerInfo::Block(..) | PointerInfo::Buffer(..));
                api.hsa_amd_memory_pool_free(byte);
            }
        }
        queries
    }

    #[inline]
    pub(super) fn number_of(&self, agent: hsa_agent_t) -> Option<u32> {
        self.gpus.iter().position(|gpu| *gpu == agent).map(|number| number as u32)
    }

    pub(super) fn ask(&self, api: &Api, address: u64) -> PointerInfo {
        if self.gpus.first().is_some_and(|gpu| has_virtual_mapping_at(api, *gpu, address)) {
            return PointerInfo::Other;
        }
        let mut info =
            hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
        let (mut count, mut agents) = (0, ptr::null_mut());
        // SAFETY: the address is only looked up, and the answer has the size that it states. The list, if there is one,
        // is from `malloc` and has `count` agents.
        let (status, gpus) = unsafe {
            let status =
                api.hsa_amd_pointer_info(pointer(address), &mut info, Some(malloc), &mut count, &mut agents);
            let listed = if agents.is_null() { &[] } else { slice::from_raw_parts(agents, count as usize) };
            let gpus = listed.iter().filter_map(|agent| self.number_of(*agent)).collect();
            free(agents.cast());
            (status, gpus)
        };
        let owner = self.number_of(info.agentOwner);
        let kind = match info.type_ {
            _ if status != HSA_STATUS_SUCCESS => return PointerInfo::Other,
            HSA_EXT_POINTER_TYPE_UNKNOWN if info.sizeInBytes == 0 => return PointerInfo::Nothing,
            HSA_EXT_POINTER_TYPE_UNKNOWN | HSA_EXT_POINTER_TYPE_HSA => {
                owner.map_or(AllocationKind::Host, |_| AllocationKind::Device)
            }
            HSA_EXT_POINTER_TYPE_LOCKED => {
                AllocationKind::Locked { host_address: info.hostBaseAddress.addr() as u64 }
            }
            HSA_EXT_POINTER_TYPE_GRAPHICS => AllocationKind::Interop,
            HSA_EXT_POINTER_TYPE_IPC => AllocationKind::Ipc,
            _ => return PointerInfo::Other,
        };
        // The flags of imported memory are not the exporter's.
        let is_fine_grained = info.global_flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED.0 != 0
            && !matches!(kind, AllocationKind::Interop | AllocationKind::Ipc);
        let found = Allocation::new(info.agentBaseAddress.addr() as u64, info.sizeInBytes as u64, kind)
            .owned_by(owner)
            .fine_grained(is_fine_grained);
        match info.type_ {
            HSA_EXT_POINTER_TYPE_UNKNOWN => PointerInfo::Block(found, gpus),
            _ => PointerInfo::Buffer(found, gpus),
        }
    }
}
