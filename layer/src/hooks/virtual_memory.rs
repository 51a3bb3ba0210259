//! The virtual memory API, which `hipMemMap`, HIP's graphs and HIP 7's `hipMallocAsync` use.

use std::ffi::c_void;
use std::slice;

use hsa_loader::memory::{Allocation, AllocationKind, GpuSet};
use hsa_loader::sys::*;

use super::memory::{memory_hook, number, on_success};
use super::table::entries::*;
use super::table::{AmdExtTable, Table};
use crate::policy::{Tracker, byte_range};

pub(super) struct VirtualMemory {
    reserve: hsa_amd_vmem_address_reserve_fn,
    /// `None` before ROCm 6.2.
    reserve_aligned: Option<hsa_amd_vmem_address_reserve_align_fn>,
    release: hsa_amd_vmem_address_free_fn,
    map: hsa_amd_vmem_map_fn,
    unmap: hsa_amd_vmem_unmap_fn,
    set_access: hsa_amd_vmem_set_access_fn,
}

impl VirtualMemory {
    pub(super) fn install(table: &Table<AmdExtTable>) -> Option<Self> {
        table.has(HSA_AMD_VMEM_SET_ACCESS).then(|| Self {
            reserve: table.replace(HSA_AMD_VMEM_ADDRESS_RESERVE, hsa_amd_vmem_address_reserve),
            reserve_aligned: table.has(HSA_AMD_VMEM_ADDRESS_RESERVE_ALIGN).then(|| {
                table.replace(HSA_AMD_VMEM_ADDRESS_RESERVE_ALIGN, hsa_amd_vmem_address_reserve_align)
            }),
            release: table.replace(HSA_AMD_VMEM_ADDRESS_FREE, hsa_amd_vmem_address_free),
            map: table.replace(HSA_AMD_VMEM_MAP, hsa_amd_vmem_map),
            unmap: table.replace(HSA_AMD_VMEM_UNMAP, hsa_amd_vmem_unmap),
            set_access: table.replace(HSA_AMD_VMEM_SET_ACCESS, hsa_amd_vmem_set_access),
        })
    }
}

fn virtual_hook(work: impl FnOnce(&Tracker, &VirtualMemory) -> hsa_status_t) -> hsa_status_t {
    memory_hook(|tracker, memory| {
        memory.virtual_memory.as_ref().map_or(HSA_STATUS_ERROR_NOT_INITIALIZED, |next| work(tracker, next))
    })
}

unsafe extern "C" fn hsa_amd_vmem_address_reserve(
    address: *mut *mut c_void,
    bytes: usize,
    wanted: u64,
    flags: u64,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and a successful call has written the address.
    virtual_hook(|tracker, next| unsafe {
        on_success((next.reserve)(address, bytes, wanted, flags), || {
            tracker.memory.update(|map| map.reserve(byte_range(number(*address), bytes)));
        })
    })
}

unsafe extern "C" fn hsa_amd_vmem_address_reserve_align(
    address: *mut *mut c_void,
    bytes: usize,
    wanted: u64,
    alignment: u64,
    flags: u64,
) -> hsa_status_t {
    // SAFETY: as above.
    virtual_hook(|tracker, next| unsafe {
        let Some(reserve) = next.reserve_aligned else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        on_success(reserve(address, bytes, wanted, alignment, flags), || {
            tracker.memory.update(|map| map.reserve(byte_range(number(*address), bytes)));
        })
    })
}

unsafe extern "C" fn hsa_amd_vmem_address_free(address: *mut c_void, bytes: usize) -> hsa_status_t {
    virtual_hook(|tracker, next| {
        let released = tracker.memory.update(|map| map.release(number(address)));
        tracker.pool_buffers.forget(byte_range(number(address), bytes));
        // SAFETY: the arguments are the program's.
        let status = unsafe { (next.release)(address, bytes) };
        if let Some(range) = released.filter(|_| status != HSA_STATUS_SUCCESS) {
            tracker.memory.update(|map| map.reserve(range));
        }
        status
    })
}

unsafe extern "C" fn hsa_amd_vmem_map(
    address: *mut c_void,
    bytes: usize,
    offset: usize,
    handle: hsa_amd_vmem_alloc_handle_t,
    flags: u64,
) -> hsa_status_t {
    virtual_hook(|tracker, next| {
        // SAFETY: the arguments are the program's.
        on_success(unsafe { (next.map)(address, bytes, offset, handle, flags) }, || {
            let mapping = Allocation::new(number(address), bytes as u64, AllocationKind::Virtual);
            tracker.memory.update(|map| map.insert(mapping, GpuSet::NONE));
        })
    })
}

unsafe extern "C" fn hsa_amd_vmem_unmap(address: *mut c_void, bytes: usize) -> hsa_status_t {
    virtual_hook(|tracker, next| {
        let range = byte_range(number(address), bytes);
        // SAFETY: the arguments are the program's.
        tracker.take_back(|map| map.unmap(range), || unsafe { (next.unmap)(address, bytes) })
    })
}

unsafe extern "C" fn hsa_amd_vmem_set_access(
    address: *mut c_void,
    bytes: usize,
    accesses: *const hsa_amd_memory_access_desc_t,
    count: usize,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's. A successful call has read the list, and ROCr refuses a null one.
    virtual_hook(|tracker, next| unsafe {
        on_success((next.set_access)(address, bytes, accesses, count), || {
            for access in slice::from_raw_parts(accesses, count) {
                let (range, gpu) =
                    (byte_range(number(address), bytes), tracker.gpus_among(&[access.agent_handle]));
                tracker.memory.update(|map| match access.permissions {
                    HSA_ACCESS_PERMISSION_NONE => map.deny(range, gpu),
                    _ => map.allow(range, gpu),
                });
            }
        })
    })
}
