//! The calls that free memory. A queue remembers where it may read arguments, but only until the next of these.

use std::ffi::c_void;

use hsa_loader::sys::*;

use super::hook;
use super::table::entries::*;
use super::table::{AmdExtTable, CoreApiTable, Table};

pub(super) struct Memory {
    free: hsa_memory_free_fn,
    free_in_pool: hsa_amd_memory_pool_free_fn,
}

impl Memory {
    pub(super) fn install(core: &Table<CoreApiTable>, extension: &Table<AmdExtTable>) -> Self {
        Self {
            free: core.replace(HSA_MEMORY_FREE, hsa_memory_free),
            free_in_pool: extension.replace(HSA_AMD_MEMORY_POOL_FREE, hsa_amd_memory_pool_free),
        }
    }
}

fn free_hook(free: impl FnOnce(&Memory) -> hsa_status_t) -> hsa_status_t {
    hook(|session| match &session.dispatches {
        Some((_, memory)) => session.tracker.frees.count(|| free(memory)),
        None => HSA_STATUS_ERROR_NOT_INITIALIZED,
    })
}

unsafe extern "C" fn hsa_memory_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    free_hook(|memory| unsafe { (memory.free)(address) })
}

unsafe extern "C" fn hsa_amd_memory_pool_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    free_hook(|memory| unsafe { (memory.free_in_pool)(address) })
}
