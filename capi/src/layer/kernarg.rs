//! Reads a packet's arguments, where that cannot crash. The host cannot read most device memory, and where it can,
//! a read takes longer than a dispatch.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::sys::*;

const PAGE_BYTES: u64 = 4096;

/// Rises whenever the program frees memory of ROCr's.
static FREES: AtomicU64 = AtomicU64::new(0);

/// Counts before, since another thread may get the address at once, and after, so that nothing that a queue learns
/// meanwhile outlasts the memory.
pub fn freeing(free: impl FnOnce() -> hsa_status_t) -> hsa_status_t {
    FREES.fetch_add(1, Ordering::AcqRel);
    let status = free();
    FREES.fetch_add(1, Ordering::Release);
    status
}

pub fn allocation_at(api: &Api, address: u64) -> Option<hsa_amd_pointer_info_t> {
    let mut info =
        hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
    // SAFETY: the address is only looked up, and the answer has the size that it states.
    let status = unsafe {
        api.hsa_amd_pointer_info(address as *const c_void, &mut info, None, ptr::null_mut(), ptr::null_mut())
    };
    (status == HSA_STATUS_SUCCESS && info.type_ != HSA_EXT_POINTER_TYPE_UNKNOWN).then_some(info)
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u64,
    end: u64,
    is_readable: bool,
}

impl Span {
    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }

    fn around(api: &Api, address: u64) -> Self {
        let allocation = allocation_at(api, address).map(|info| {
            let (start, mut owner) = (info.agentBaseAddress.addr() as u64, HSA_DEVICE_TYPE_GPU);
            // SAFETY: ROCr checks the handle, and the attribute is a device type.
            unsafe {
                api.hsa_agent_get_info(info.agentOwner, HSA_AGENT_INFO_DEVICE, (&raw mut owner).cast())
            };
            let is_readable = info.type_ == HSA_EXT_POINTER_TYPE_HSA
                && owner == HSA_DEVICE_TYPE_CPU
                && info.hostBaseAddress == info.agentBaseAddress;
            // ROCr gives the size that was asked for, and maps whole pages, which a kernel can read too.
            let end = start.saturating_add(info.sizeInBytes as u64);
            Self { start, end: end.checked_next_multiple_of(PAGE_BYTES).unwrap_or(end), is_readable }
        });
        let start = address - address % PAGE_BYTES;
        let page = Self { start, end: start.saturating_add(PAGE_BYTES), is_readable: false };
        allocation.filter(|span| span.holds(address)).unwrap_or(page)
    }
}

pub fn is_host_memory(api: &Api, address: u64) -> bool {
    Span::around(api, address).is_readable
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
pub struct KernargMemory {
    frees: u64,
    last: Span,
    by_start: BTreeMap<u64, Span>,
    copy: Vec<u8>,
}

impl KernargMemory {
    /// The arguments up to the end of `wanted`: fewer at the end of an allocation, and none where the host must not
    /// read. Only the wanted bytes are fetched, and those before them mean nothing.
    ///
    /// # Safety
    /// The program must not free the memory during the call.
    #[inline(always)]
    pub unsafe fn read(&mut self, api: &Api, arguments: *const c_void, wanted: &Range<usize>) -> &[u8] {
        let (address, frees) = (arguments.addr() as u64, FREES.load(Ordering::Acquire));
        if wanted.end == 0 {
            return &[];
        }
        if frees != self.frees || !self.last.holds(address) {
            self.look_up(api, address, frees);
        }
        if !self.last.is_readable {
            return &[];
        }
        let end = wanted.end.min((self.last.end - address) as usize);
        if self.copy.len() < end {
            self.copy.resize(end, 0);
        }
        let start = wanted.start.min(end);
        // SAFETY: ROCr allocated this host memory, and nothing has been freed since it said so.
        unsafe { copy_volatile(arguments.cast::<u8>().add(start), &mut self.copy[start..end]) };
        &self.copy[..end]
    }

    #[inline(never)]
    fn look_up(&mut self, api: &Api, address: u64, frees: u64) {
        if frees != self.frees {
            self.frees = frees;
            self.by_start.clear();
        }
        let known = self.by_start.range(..=address).next_back().map(|(_, span)| *span);
        self.last = known.filter(|span| span.holds(address)).unwrap_or_else(|| {
            let span = Span::around(api, address);
            self.by_start.insert(span.start, span);
            span
        });
    }
}
