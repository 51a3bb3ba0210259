//! Tells a load by HIP from one by a program that calls ROCr itself. One process may have both.

use std::ffi::{c_int, c_void};

use hsa_loader::validation::Caller;

use super::libraries::find_segment;
use crate::call::this_thread;

/// The libraries that are built on ROCclr, which reads the metadata. A wheel may add a hash to their names.
const READERS_OF_METADATA: [&str; 2] = ["libamdhip64", "libamdocl"];
/// Enough to get past the layer, ROCr and other tools.
const FRAMES: usize = 48;

// The unwinder that Rust's panics use. The C library's `backtrace` opens it anew, which takes a lock that a thread
// holds while its library's constructors wait for HIP.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// It ends the walk with an answer other than 0.
unsafe extern "C" fn note_frame(frame: *mut c_void, addresses: *mut c_void) -> c_int {
    // SAFETY: the frame is the unwinder's, and the data are those of `return_addresses`.
    let (address, addresses) = unsafe { (_Unwind_GetIP(frame), &mut *addresses.cast::<Vec<usize>>()) };
    addresses.push(address);
    c_int::from(addresses.len() == FRAMES)
}

/// HIP, if it or AMD's OpenCL is among this thread's nearest callers.
pub(crate) fn caller() -> Caller {
    if this_thread().call().is_some() {
        return Caller::Hip;
    }
    let addresses = return_addresses();
    let is_hip = find_segment(|path, segment| {
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        READERS_OF_METADATA.iter().any(|known| name.starts_with(known.as_bytes()))
            && addresses.iter().any(|address| segment.range.contains(address))
    });
    if is_hip.is_some() { Caller::Hip } else { Caller::PlainHsa }
}

/// Of this thread's nearest frames, innermost first.
pub(super) fn return_addresses() -> Vec<usize> {
    let mut addresses = Vec::<usize>::with_capacity(FRAMES);
    // SAFETY: the callback takes the data for what they are, and keeps nothing.
    unsafe { _Unwind_Backtrace(note_frame, (&raw mut addresses).cast()) };
    addresses
}
