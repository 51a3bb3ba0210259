//! The calls through which a program learns of a launch that failed earlier.

use super::hooks;
use super::types::Word;
use crate::hip::Status;

hooks! {
    "hipGetLastError" =>
    fn take_last_error() -> Status = |call, forward| call.last_error(forward(), true);

    // In HIP 7 the second clears a status of its own, and leaves that of `hipGetLastError`.
    "hipPeekAtLastError" | "hipExtGetLastError" =>
    fn peek_at_last_error() -> Status = |call, forward| call.last_error(forward(), false);

    "hipDeviceSynchronize" =>
    fn wait_for_device() -> Status = |call, forward| call.after_wait(forward());

    "hipStreamSynchronize" | "hipStreamSynchronize_spt" | "hipStreamQuery" | "hipStreamQuery_spt"
    | "hipEventSynchronize" | "hipEventQuery" =>
    fn wait_for(handle: Word) -> Status = |call, forward| call.after_wait(forward());

    "hipMemcpyDtoH" =>
    fn copy_to_host(to: Word, from: Word, size: Word) -> Status = |call, forward| call.after_wait(forward());

    "hipMemcpy" | "hipMemcpy_spt" =>
    fn copy(to: Word, from: Word, size: Word, kind: Word) -> Status = |call, forward| call.after_wait(forward());

    "hipMemcpyWithStream" =>
    fn copy_in_stream(to: Word, from: Word, size: Word, kind: Word, stream: Word) -> Status
    = |call, forward| call.after_wait(forward());
}
