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

    #[inline(never)]
    fn look_up(&mut self, runtime: &Runtime, address: u64, frees: u64) {
        if frees != self.frees {
            self.frees = frees;
            self.by_start.clear();
        }
        let known = self.by_start.range(..=address).next_back().map(|(_, span)| *span);
        self.last = known.filter(|span| span.holds(address)).unwrap_or_else(|| {
            let span = Span::around(runtime.raw_api(), address);
            self.by_start.insert(span.start, span);
            span
        });
    }
}
