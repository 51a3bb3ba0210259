//! The calls that allocate, lock, import and free memory. Each keeps the map of allocations up to date.
//!
//! Memory is recorded after ROCr has given it, and forgotten before ROCr takes it back, since another thread may get
//! its address at once.

use std::ffi::{c_int, c_void};
use std::slice;

use hsa_loader::memory::{AllocationKind, GpuSet};
use hsa_loader::sys::*;

use super::hook;
use super::table::entries::*;
use super::table::{AmdExtTable, CoreApiTable, Table};
use super::virtual_memory::VirtualMemory;
use crate::policy::Tracker;

pub(super) struct Memory {
    allocate: hsa_memory_allocate_fn,
    free: hsa_memory_free_fn,
    copy: hsa_memory_copy_fn,
    allocate_in_pool: hsa_amd_memory_pool_allocate_fn,
    free_in_pool: hsa_amd_memory_pool_free_fn,
    allow_access: hsa_amd_agents_allow_access_fn,
    lock: hsa_amd_memory_lock_fn,
    lock_to_pool: hsa_amd_memory_lock_to_pool_fn,
    unlock: hsa_amd_memory_unlock_fn,
    attach: hsa_amd_ipc_memory_attach_fn,
    detach: hsa_amd_ipc_memory_detach_fn,
    map_interop: hsa_amd_interop_map_buffer_fn,
    unmap_interop: hsa_amd_interop_unmap_buffer_fn,
    set_svm_attributes: hsa_amd_svm_attributes_set_fn,
    prefetch: hsa_amd_svm_prefetch_async_fn,
    /// `None` before ROCm 6.0.
    pub(super) virtual_memory: Option<VirtualMemory>,
}

impl Memory {
    pub(super) fn install(core: &Table<CoreApiTable>, extension: &Table<AmdExtTable>) -> Self {
        Self {
            allocate: core.replace(HSA_MEMORY_ALLOCATE, hsa_memory_allocate),
            free: core.replace(HSA_MEMORY_FREE, hsa_memory_free),
            copy: core.replace(HSA_MEMORY_COPY, hsa_memory_copy),
            allocate_in_pool: extension.replace(HSA_AMD_MEMORY_POOL_ALLOCATE, hsa_amd_memory_pool_allocate),
            free_in_pool: extension.replace(HSA_AMD_MEMORY_POOL_FREE, hsa_amd_memory_pool_free),
            allow_access: extension.replace(HSA_AMD_AGENTS_ALLOW_ACCESS, hsa_amd_agents_allow_access),
            lock: extension.replace(HSA_AMD_MEMORY_LOCK, hsa_amd_memory_lock),
            lock_to_pool: extension.replace(HSA_AMD_MEMORY_LOCK_TO_POOL, hsa_amd_memory_lock_to_pool),
            unlock: extension.replace(HSA_AMD_MEMORY_UNLOCK, hsa_amd_memory_unlock),
            attach: extension.replace(HSA_AMD_IPC_MEMORY_ATTACH, hsa_amd_ipc_memory_attach),
            detach: extension.replace(HSA_AMD_IPC_MEMORY_DETACH, hsa_amd_ipc_memory_detach),
            map_interop: extension.replace(HSA_AMD_INTEROP_MAP_BUFFER, hsa_amd_interop_map_buffer),
            unmap_interop: extension.replace(HSA_AMD_INTEROP_UNMAP_BUFFER, hsa_amd_interop_unmap_buffer),
            set_svm_attributes: extension.replace(HSA_AMD_SVM_ATTRIBUTES_SET, hsa_amd_svm_attributes_set),
            prefetch: extension.replace(HSA_AMD_SVM_PREFETCH_ASYNC, hsa_amd_svm_prefetch_async),
            virtual_memory: VirtualMemory::install(extension),
        }
    }
}

pub(super) fn memory_hook(work: impl FnOnce(&Tracker, &Memory) -> hsa_status_t) -> hsa_status_t {
    hook(|session| match &session.dispatches {
        Some((_, memory)) => work(&session.tracker, memory),
        None => HSA_STATUS_ERROR_NOT_INITIALIZED,
    })
}

/// Passes the status on, and records what a successful call has done.
pub(super) fn on_success(status: hsa_status_t, record: impl FnOnce()) -> hsa_status_t {
    if status == HSA_STATUS_SUCCESS {
        record();
    }
    status
}

pub(super) fn number(address: *const c_void) -> u64 {
    address.addr() as u64
}

/// The GPUs in a list. An empty list stands for all.
///
/// # Safety
/// The list must be null, or have `count` agents.
unsafe fn listed(tracker: &Tracker, agents: *const hsa_agent_t, count: u32) -> GpuSet {
    if agents.is_null() || count == 0 {
        return GpuSet::ALL;
    }
    // SAFETY: the caller vouches for the list.
    tracker.gpus_among(unsafe { slice::from_raw_parts(agents, count as usize) })
}

unsafe extern "C" fn hsa_memory_allocate(
    region: hsa_region_t,
    bytes: usize,
    address: *mut *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and a successful call has written the address.
    memory_hook(|tracker, next| unsafe {
        on_success((next.allocate)(region, bytes, address), || tracker.allocated(number(*address), bytes))
    })
}

unsafe extern "C" fn hsa_amd_memory_pool_allocate(
    pool: hsa_amd_memory_pool_t,
    bytes: usize,
    flags: u32,
    address: *mut *mut c_void,
) -> hsa_status_t {
    // SAFETY: as above.
    memory_hook(|tracker, next| unsafe {
        let status = (next.allocate_in_pool)(pool, bytes, flags, address);
        on_success(status, || tracker.allocated(number(*address), bytes))
    })
}

unsafe extern "C" fn hsa_memory_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    memory_hook(|tracker, next| tracker.free(number(address), || unsafe { (next.free)(address) }))
}

unsafe extern "C" fn hsa_amd_memory_pool_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    memory_hook(|tracker, next| tracker.free(number(address), || unsafe { (next.free_in_pool)(address) }))
}

unsafe extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: *const hsa_agent_t,
    flags: *const u32,
    address: *const c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and a successful call has read the list.
    memory_hook(|tracker, next| unsafe {
        let status = (next.allow_access)(count, agents, flags, address);
        on_success(status, || tracker.allowed(number(address), listed(tracker, agents, count)))
    })
}

/// ROCr locks an end of the copy that is not its own memory.
unsafe extern "C" fn hsa_memory_copy(to: *mut c_void, from: *const c_void, bytes: usize) -> hsa_status_t {
    memory_hook(|tracker, next| {
        // SAFETY: the arguments are the program's.
        on_success(unsafe { (next.copy)(to, from, bytes) }, || {
            [to.cast_const(), from].into_iter().for_each(|end| tracker.copied(number(end), bytes));
        })
    })
}

unsafe extern "C" fn hsa_amd_memory_lock(
    host: *mut c_void,
    bytes: usize,
    agents: *mut hsa_agent_t,
    count: c_int,
    address: *mut *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and a successful call has read the list and written the address.
    memory_hook(|tracker, next| unsafe {
        on_success((next.lock)(host, bytes, agents, count, address), || {
            tracker.locked(
                number(host),
                number(*address),
                bytes,
                None,
                listed(tracker, agents, count as u32),
            );
        })
    })
}

unsafe extern "C" fn hsa_amd_memory_lock_to_pool(
    host: *mut c_void,
    bytes: usize,
    agents: *mut hsa_agent_t,
    count: c_int,
    pool: hsa_amd_memory_pool_t,
    flags: u32,
    address: *mut *mut c_void,
) -> hsa_status_t {
    // SAFETY: as above.
    memory_hook(|tracker, next| unsafe {
        on_success((next.lock_to_pool)(host, bytes, agents, count, pool, flags, address), || {
            let gpus = listed(tracker, agents, count as u32);
            tracker.locked(number(host), number(*address), bytes, Some(pool), gpus);
        })
    })
}

unsafe extern "C" fn hsa_amd_memory_unlock(host: *mut c_void) -> hsa_status_t {
    memory_hook(|tracker, next| {
        // SAFETY: the argument is the program's.
        tracker.take_back(|map| map.unlock(number(host)), || unsafe { (next.unlock)(host) })
    })
}

unsafe extern "C" fn hsa_amd_ipc_memory_attach(
    handle: *const hsa_amd_ipc_memory_t,
    bytes: usize,
    count: u32,
    agents: *const hsa_agent_t,
    address: *mut *mut c_void,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's, and a successful call has read the list and written the address.
    memory_hook(|tracker, next| unsafe {
        on_success((next.attach)(handle, bytes, count, agents, address), || {
            tracker.imported(number(*address), bytes, AllocationKind::Ipc, listed(tracker, agents, count));
        })
    })
}

unsafe extern "C" fn hsa_amd_ipc_memory_detach(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    memory_hook(|tracker, next| tracker.free(number(address), || unsafe { (next.detach)(address) }))
}

unsafe extern "C" fn hsa_amd_interop_map_buffer(
    count: u32,
    agents: *mut hsa_agent_t,
    handle: c_int,
    flags: u32,
    bytes: *mut usize,
    address: *mut *mut c_void,
    metadata_bytes: *mut usize,
    metadata: *mut *const c_void,
) -> hsa_status_t {
    // SAFETY: as above, and it has written the size too.
    memory_hook(|tracker, next| unsafe {
        let status =
            (next.map_interop)(count, agents, handle, flags, bytes, address, metadata_bytes, metadata);
        on_success(status, || {
            tracker.imported(
                number(*address),
                *bytes,
                AllocationKind::Interop,
                listed(tracker, agents, count),
            );
        })
    })
}

unsafe extern "C" fn hsa_amd_interop_unmap_buffer(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    memory_hook(|tracker, next| tracker.free(number(address), || unsafe { (next.unmap_interop)(address) }))
}

unsafe extern "C" fn hsa_amd_svm_attributes_set(
    host: *mut c_void,
    bytes: usize,
    attributes: *mut hsa_amd_svm_attribute_pair_t,
    count: usize,
) -> hsa_status_t {
    memory_hook(|tracker, next| {
        // SAFETY: the arguments are the program's.
        let status = unsafe { (next.set_svm_attributes)(host, bytes, attributes, count) };
        on_success(status, || tracker.shared(number(host), bytes))
    })
}

unsafe extern "C" fn hsa_amd_svm_prefetch_async(
    host: *mut c_void,
    bytes: usize,
    agent: hsa_agent_t,
    count: u32,
    awaited: *const hsa_signal_t,
    completion: hsa_signal_t,
) -> hsa_status_t {
    memory_hook(|tracker, next| {
        // SAFETY: the arguments are the program's.
        let status = unsafe { (next.prefetch)(host, bytes, agent, count, awaited, completion) };
        on_success(status, || tracker.shared(number(host), bytes))
    })
}
