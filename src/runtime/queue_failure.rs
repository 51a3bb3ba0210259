//! What a queue's error status really means. ROCr reuses codes whose own texts are about something else.

use hsa_sys::*;

use super::session::{Session, status_text};
use crate::base::name::Name;
use crate::error::Error;

fn meaning(status: hsa_status_t) -> &'static str {
    match status {
        HSA_STATUS_ERROR_INVALID_ISA | HSA_STATUS_ERROR_OUT_OF_REGISTERS => {
            "the workgroup needs more registers than the GPU has"
        }
        HSA_STATUS_ERROR_INVALID_ALLOCATION => "the workgroup needs more LDS than the GPU has",
        HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS => "the grid's dimensions are not valid",
        HSA_STATUS_ERROR_INVALID_ARGUMENT => "the workgroup is too large",
        HSA_STATUS_ERROR_INVALID_CODE_OBJECT => "the packet points to no kernel",
        HSA_STATUS_ERROR_INVALID_PACKET_FORMAT => "the packet's type or header is not valid",
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => "there is not enough memory for the kernel's scratch",
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION => "the kernel used an address beyond any memory",
        HSA_STATUS_ERROR_MEMORY_FAULT => "the kernel used memory that is not mapped for it",
        HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION => "the kernel ran an instruction that this GPU does not have",
        HSA_STATUS_ERROR_EXCEPTION => "the kernel trapped, as a failed assert or an abort does",
        _ => "the GPU gave no cause",
    }
}

/// `kernel` is the first that did not finish.
pub(super) fn queue_failure(session: &Session, status: hsa_status_t, kernel: Option<Name>) -> Error {
    let place = kernel.map(|name| format!(" at {}", name.quoted())).unwrap_or_default();
    let message = format!(
        "the queue stopped{place}: {} (ROCr says {})",
        meaning(status),
        status_text(&session.api, status)
    );
    Error::Runtime { status: status.0, message }
}
