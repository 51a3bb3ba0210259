//! The layer's handler of ROCr's system events.
//!
//! ROCr 5.0 to 7.2 call every handler in the order of registration, and abort unless one returns success. The layer
//! registers while ROCr starts, so it comes before HIP 7's handler and the program's, and it never returns success.

use std::ffi::c_void;
use std::{env, ptr};

use hsa_loader::fault::run_aside;
use hsa_loader::sys::*;

use super::hook;
use crate::panics::contained;
use crate::policy::Tracker;

pub(super) fn register_handler(tracker: &Tracker) {
    // SAFETY: the handler takes no data, and ROCr forgets it when it shuts down.
    let status =
        unsafe { tracker.api().hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()) };
    let journal = &tracker.policy.journal;
    if status != HSA_STATUS_SUCCESS {
        journal.unchecked("the cause of a memory fault: ROCr takes no handler for it");
    } else if env::var_os("HSA_ENABLE_INTERRUPT").is_some_and(|value| value == "0") {
        journal.unchecked(
            "the cause of a memory fault: with HSA_ENABLE_INTERRUPT=0, ROCr hears of none, and it hangs",
        );
    }
}

unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr passes a whole event, whose type says which member of the union it has.
    let fault = unsafe {
        ((*event).event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT)
            .then(|| (*event).__bindgen_anon_1.memory_fault)
    };
    if let Some(fault) = fault {
        let explain = move || {
            hook(|session| {
                session.tracker.explain_memory_fault(&fault);
                HSA_STATUS_SUCCESS
            });
        };
        contained(|| run_aside(explain));
    }
    HSA_STATUS_ERROR
}
