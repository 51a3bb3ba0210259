//! Reads a packet's arguments, where that cannot crash. The host can read device memory only through a large BAR.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::Runtime;
use hsa_loader::sys::hsa_status_t;

use super::rocr::{Access, Span};

/// Rises whenever the program frees memory of ROCr's.
#[derive(Default)]
pub(crate) struct Frees(AtomicU64);

impl Frees {
    /// Counts before, since another thread may get the address at once, and after, so that nothing that a queue learns
    /// meanwhile outlasts the memory.
    pub(crate) fn count(&self, free: impl FnOnce() -> hsa_status_t) -> hsa_status_t {
        self.0.fetch_add(1, Ordering::AcqRel);
        let status = free();
        self.0.fetch_add(1, Ordering::Release);
        status
    }
}

/// Copies memory that a GPU may be writing, to which there must be no reference.
///
/// # Safety
/// As many bytes as `to` has must be mapped at `from`.
#[inline(always)]
unsafe fn copy_volatile(from: *const u8, to: &mut [u8]) {
    #[repr(C, packed)]
    struct Word(u64);
    let (words, rest) = to.as_chunks_mut();
    // SAFETY: the caller vouches for the bytes, and a packed word needs no alignment.
    unsafe {
        for (index, word) in words.iter_mut().enumerate() {
            *word = from.cast::<Word>().add(index).read_volatile().0.to_ne_bytes();
        }
        for (index, byte) in rest.iter_mut().enumerate() {
            *byte = from.add(size_of_val(words) + index).read_volatile();
        }
    }
}

/// The same from across the bus, where a plain load of each word waits for an answer of its own. The host maps device
/// memory as write-combining, from which a streaming load fetches the whole cache line.
///
/// # Safety
/// The whole pages that the bytes lie in must be mapped.
#[inline(always)]
unsafe fn copy_from_device(from: *const u8, to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if from.addr().is_multiple_of(16) && is_x86_feature_detected!("sse4.1") {
        use std::arch::x86_64::{__m128i, _mm_mfence, _mm_stream_load_si128};

        #[target_feature(enable = "sse4.1")]
        unsafe fn stream(from: *const __m128i, to: &mut [u8]) {
            // Such loads are not ordered after the program's stores without it.
            _mm_mfence();
            // SAFETY: an aligned load stays within its page, and any 16 bytes are an array.
            let load =
                |at| unsafe { std::mem::transmute::<__m128i, [u8; 16]>(_mm_stream_load_si128(from.add(at))) };
            let (whole, rest) = to.as_chunks_mut();
            whole.iter_mut().enumerate().for_each(|(at, to)| *to = load(at));
            if !rest.is_empty() {
                rest.copy_from_slice(&load(whole.len())[..rest.len()]);
            }
        }
        // SAFETY: the processor has the instruction, and the caller vouches for the pages.
        return unsafe { stream(from.cast(), to) };
    }
    // SAFETY: the caller vouches for the bytes.
    unsafe { copy_volatile(from, to) }
}

/// What one queue has learnt about the memory that its arguments lie in, since the last free.
#[derive(Default)]
pub(crate) struct KernargMemory {
    frees: u64,
    last: Span,
    by_start: BTreeMap<u64, Span>,
    copy: Vec<u8>,
}

impl KernargMemory {
    /// Says where the arguments lie, and remembers it for [`read`](Self::read).
    #[inline(always)]
    pub(crate) fn locate(&mut self, runtime: &Runtime, frees: &Frees, arguments: *const c_void) -> Access {
        let (address, frees) = (arguments.addr() as u64, frees.0.load(Ordering::Acquire));
        if frees != self.frees || !self.last.holds(address) {
            self.look_up(runtime, address, frees);
        }
        self.last.access
    }

    /// The arguments up to the end of the last part, or of their allocation. Only the parts are fetched, in rising
    /// order, and the other bytes mean nothing.
    ///
    /// # Safety
    /// [`locate`](Self::locate) must just have found them readable, and the program must not free them meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn read(
        &mut self,
        arguments: *const c_void,
        parts: impl IntoIterator<Item = Range<usize>>,
    ) -> &[u8] {
        let (room, mut end) = ((self.last.end - arguments.addr() as u64) as usize, 0);
        for part in parts {
            end = part.end.min(room);
            if self.copy.len() < end {
                self.copy.resize(end, 0);
            }
            let start = part.start.min(end);
            // SAFETY: ROCr allocated this memory, the host can read it, and nothing has been freed since that was so.
            unsafe { copy_volatile(arguments.cast::<u8>().add(start), &mut self.copy[start..end]) };
        }
        &self.copy[..end]
    }

    /// So many bytes of the arguments, or as many as their allocation has. `None` if the host cannot read them.
    ///
    /// # Safety
    /// The program must not free them during the call.
    #[inline(always)]
    pub(crate) unsafe fn read_first(
        &mut self,
        runtime: &Runtime,
        frees: &Frees,
        arguments: *const c_void,
        bytes: usize,
    ) -> Option<&mut [u8]> {
        if bytes == 0 {
            return Some(&mut []);
        }
        let access = self.locate(runtime, frees, arguments);
        let end = bytes.min((self.last.end - arguments.addr() as u64) as usize);
        if self.copy.len() < end {
            self.copy.resize(end, 0);
        }
        let copy = &mut self.copy[..end];
        // SAFETY: as in `read`.
        unsafe {
            match access {
                Access::Host => copy_volatile(arguments.cast(), copy),
                Access::Device => copy_from_device(arguments.cast(), copy),
                Access::None => return None,
            }
        }
        Some(copy)
    }

    #[inline(never)]
    fn look_up(&mut self, runtime: &Runtime, address: u64, frees: u64) {
        if frees != self.frees {
            self.frees = frees;
            self.by_start.clear();
        }
        let known = self.by_start.range(..=address).next_back().map(|(_, span)| *span);
        self.last = known.filter(|span| span.holds(address)).unwrap_or_else(|| {
            let span = Span::around(runtime, address);
            self.by_start.insert(span.start, span);
            span
        });
    }
}
