//! A queue's failure as the driver tells it to a runtime that has enabled the debugger's interface.

use super::signal::Signal;
use crate::page_table::AddressSpace;

/// Of `err_payload_addr` in `kfd_context_save_area_header`. It points to the value of a signal.
const PAYLOAD_OFFSET: u64 = 24;
const SIGNAL_VALUE_OFFSET: u64 = 8;

/// The command processor's error codes, each with its `kfd_dbg_trap_exception_code`.
const EXCEPTIONS: [(u64, u32); 10] = [
    (2, 16),
    (4, 17),
    (8, 18),
    (32, 20),
    (64, 21),
    (128, 22),
    (256, 23),
    (1 << 29, 6),
    (1 << 30, 4),
    (1 << 31, 2),
];

/// Says whether the code is an exception. A request for scratch memory is none.
pub(super) fn raise(memory: AddressSpace, context_save_area: u64, code: u64) -> bool {
    let Some((_, exception)) = EXCEPTIONS.into_iter().find(|&(known, _)| known == code) else { return false };
    let payload: u64 = memory.read("a context save area", context_save_area + PAYLOAD_OFFSET);
    let handle = payload.saturating_sub(SIGNAL_VALUE_OFFSET);
    if let Some(signal) = Signal::at(memory, "a queue's exception signal", handle) {
        signal.raise(1 << (exception - 1));
    }
    true
}
