//! Passes a whole ring of packets on under ROCr 7, which shows a tool all waiting packets at once.
//!
//! Given so many for an empty ring, ROCr 7.2 fills it behind a barrier of its own, takes that barrier for done, and at
//! the next doorbell puts another into the full ring. Debian's build aborts on an assertion there. In two pieces, of
//! which the first is sure to fit, the barrier comes last.

use std::ffi::c_void;
use std::ptr;

use hsa_loader::sys::*;

use crate::packet::{MARKER_FORMAT, Packet};

/// `amd_aql_intercept_marker_t`. ROCr calls it back in place of passing it on.
#[repr(C)]
struct Marker {
    header: u16,
    format: u8,
    reserved: [u8; 5],
    callback: unsafe extern "C" fn(*const Marker, *mut hsa_queue_t, u64),
    /// Where to put the GPU's own queue and its write index.
    answer: *mut (*mut hsa_queue_t, u64),
    unused: [u64; 5],
}

const _: () = assert!(size_of::<Marker>() == size_of::<Packet>());

unsafe extern "C" fn note_ring(marker: *const Marker, queue: *mut hsa_queue_t, index: u64) {
    // SAFETY: ROCr passes the marker back, within the call that was given it.
    unsafe { *(*marker).answer = (queue, index) };
}

/// Writes as many of the packets as fit beside a barrier, and gives the rest.
///
/// # Safety
/// `write` must lead straight to ROCr, within a call of an interceptor that has written nothing yet.
#[cold]
pub(crate) unsafe fn write_what_fits<'p>(
    api: &Api,
    packets: &'p [Packet],
    write: unsafe extern "C" fn(*const c_void, u64),
) -> &'p [Packet] {
    let mut answer = (ptr::null_mut(), 0);
    let marker = Marker {
        header: HSA_PACKET_TYPE_VENDOR_SPECIFIC.0 as u16,
        format: MARKER_FORMAT,
        reserved: [0; 5],
        callback: note_ring,
        answer: &raw mut answer,
        unused: [0; 5],
    };
    // SAFETY: the caller vouches for the writer, and the GPU's queue lives as long as the intercept queue.
    unsafe {
        write((&raw const marker).cast(), 1);
        let (ring, written) = answer;
        if ring.is_null() {
            return packets;
        }
        let used = written.saturating_sub(api.hsa_queue_load_read_index_scacquire(ring));
        let room = u64::from((*ring).size).saturating_sub(used + 1);
        let (fitting, rest) = packets.split_at(packets.len().min(room as usize));
        write(fitting.as_ptr().cast(), fitting.len() as u64);
        rest
    }
}
