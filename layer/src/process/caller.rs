//! Tells a load by HIP from one by a program that calls ROCr itself. One process may have both.

use std::ffi::{CStr, c_int, c_void};
use std::slice;

use hsa_loader::validation::Caller;

/// The libraries that are built on ROCclr, which reads the metadata. A wheel may add a hash to their names.
const READERS_OF_METADATA: [&str; 2] = ["libamdhip64", "libamdocl"];
/// Enough to get past the layer, ROCr and other tools.
const FRAMES: usize = 32;

// The unwinder that Rust's panics use. The C library's `backtrace` opens it anew, which takes a lock that a thread
// holds while its library's constructors wait for HIP.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// Each callback ends its walk with an answer other than 0.
unsafe extern "C" fn note_frame(frame: *mut c_void, addresses: *mut c_void) -> c_int {
    // SAFETY: the frame is the unwinder's, and the data are those of `caller`.
    let (address, addresses) = unsafe { (_Unwind_GetIP(frame), &mut *addresses.cast::<Vec<usize>>()) };
    addresses.push(address);
    c_int::from(addresses.len() == FRAMES)
}

unsafe extern "C" fn is_calling_hip(
    library: *mut libc::dl_phdr_info,
    _: usize,
    addresses: *mut c_void,
) -> c_int {
    // SAFETY: the dynamic loader describes a library with its name and its segments, and the data are those of `caller`.
    let (base, path, segments, addresses) = unsafe {
        let library = &*library;
        let segments = slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        (library.dlpi_addr, CStr::from_ptr(library.dlpi_name), segments, &*addresses.cast::<Vec<usize>>())
    };
    let name = path.to_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let holds_a_frame = |segment: &libc::Elf64_Phdr| {
        let start = base.wrapping_add(segment.p_vaddr);
        addresses.iter().any(|address| (*address as u64).wrapping_sub(start) < segment.p_memsz)
    };
    let is_hip = READERS_OF_METADATA.iter().any(|known| name.starts_with(known.as_bytes()));
    c_int::from(is_hip && segments.iter().any(holds_a_frame))
}

/// HIP, if it or AMD's OpenCL is among this thread's nearest callers.
pub(crate) fn caller() -> Caller {
    let mut addresses = Vec::<usize>::with_capacity(FRAMES);
    let data = (&raw mut addresses).cast();
    // SAFETY: both callbacks take the data for what they are, and keep nothing.
    let is_hip = unsafe {
        _Unwind_Backtrace(note_frame, data);
        libc::dl_iterate_phdr(Some(is_calling_hip), data) != 0
    };
    if is_hip { Caller::Hip } else { Caller::PlainHsa }
}
