//! What the map of allocations learns from each of the program's calls for memory.

use std::ops::Range;

use hsa_loader::memory::{Allocation, AllocationKind, GpuSet, MemoryMap};
use hsa_loader::sys::*;

use super::Tracker;

pub(crate) fn byte_range(address: u64, bytes: usize) -> Range<u64> {
    address..address.saturating_add(bytes as u64)
}

impl Tracker {
    pub(crate) fn gpus_among(&self, agents: &[hsa_agent_t]) -> GpuSet {
        let devices = agents.iter().filter_map(|agent| self.runtime.device_of(*agent));
        devices.map(|device| self.memory.number_of(device)).collect()
    }

    /// ROCr works the owner and the grain out from the pool and the flags. A buffer in a block that other GPUs have
    /// mapped is theirs to use from the start.
    fn describe(&self, address: u64) -> Option<(Allocation, GpuSet)> {
        self.memory.describe(self.runtime.devices().first()?, address)
    }

    pub(crate) fn allocated(&self, address: u64, bytes: usize) {
        if let Some((mut allocation, gpus)) = self.describe(address) {
            // ROCr 5 gives the size in whole pages.
            (allocation.address, allocation.bytes) = (address, bytes as u64);
            self.memory.update(|map| map.insert(allocation, gpus));
        }
    }

    pub(crate) fn imported(&self, address: u64, bytes: usize, kind: AllocationKind, gpus: GpuSet) {
        let owner = self.describe(address).and_then(|(found, _)| found.owner);
        let allocation = Allocation::new(address, bytes as u64, kind).owned_by(owner);
        self.memory.update(|map| map.insert(allocation, gpus));
    }

    /// The call also takes access from the GPUs that it does not list, unless other buffers share the block.
    pub(crate) fn allowed(&self, address: u64, listed: GpuSet) {
        let mapped = self.describe(address).map(|(_, gpus)| gpus);
        self.memory.update(|map| {
            let Some((allocation, before)) = map.holding(address) else { return };
            let (range, after) = (address..allocation.end(), mapped.unwrap_or(before) | listed);
            if before | after != after {
                map.deny(range.clone(), before);
            }
            map.allow(range, after);
        });
    }

    /// Without a pool, ROCr takes the fine-grained one.
    pub(crate) fn locked(
        &self,
        host_address: u64,
        address: u64,
        bytes: usize,
        pool: Option<hsa_amd_memory_pool_t>,
        gpus: GpuSet,
    ) {
        let mut flags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED.0;
        if let Some(pool) = pool {
            // SAFETY: ROCr has just accepted the pool, and the attribute is 32 bits of flags.
            unsafe {
                let flags = (&raw mut flags).cast();
                self.api().hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, flags)
            };
        }
        let allocation = Allocation::new(address, bytes as u64, AllocationKind::Locked { host_address })
            .fine_grained(flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0 == 0);
        self.memory.update(|map| map.insert(allocation, gpus));
    }

    pub(crate) fn shared(&self, host_address: u64, bytes: usize) {
        self.memory.update(|map| map.share_host_memory(byte_range(host_address, bytes)));
    }

    pub(crate) fn copied(&self, address: u64, bytes: usize) {
        let is_recorded = self.memory.update(|map| map.holding(address).is_some());
        if !is_recorded && self.describe(address).is_none() {
            self.shared(address, bytes);
        }
    }

    /// Records a loaded object by the addresses of its kernels.
    pub(crate) fn loaded(&self, kernel_objects: &[u64]) {
        if let Some((mut allocation, gpus)) =
            kernel_objects.first().and_then(|address| self.describe(*address))
        {
            allocation.kind = AllocationKind::Runtime;
            self.memory.update(|map| map.insert(allocation, gpus));
        }
    }

    /// For an executable that is about to be destroyed. The epoch rises even if it has only variables.
    pub(crate) fn unloading(map: &mut MemoryMap, kernel_objects: &[u64]) -> Vec<(Allocation, GpuSet)> {
        map.expire_verdicts();
        let mut unload = |address| map.free(map.holding(address)?.0.address);
        kernel_objects.iter().filter_map(|address| unload(*address)).collect()
    }

    pub(crate) fn free(&self, address: u64, call: impl FnOnce() -> hsa_status_t) -> hsa_status_t {
        let free =
            |map: &mut MemoryMap| map.free(address).inspect(|(it, _)| self.pool_buffers.forget(it.pages()));
        self.take_back(free, call)
    }

    /// Takes memory out of the map, has ROCr take it back, and restores it if ROCr refuses.
    pub(crate) fn take_back<Taken: IntoIterator<Item = (Allocation, GpuSet)>>(
        &self,
        take: impl FnOnce(&mut MemoryMap) -> Taken,
        call: impl FnOnce() -> hsa_status_t,
    ) -> hsa_status_t {
        let taken = self.memory.update(take);
        let status = self.frees.count(call);
        self.memory.update(|map| {
            // ROCr still knew the memory meanwhile, and a verdict may rest on that.
            map.expire_verdicts();
            if status != HSA_STATUS_SUCCESS {
                taken.into_iter().for_each(|(allocation, gpus)| map.insert(allocation, gpus));
            }
        });
        status
    }
}
