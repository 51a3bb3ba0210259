//! Reads a packet's arguments, where that cannot crash. The host cannot read most device memory, and where it can,
//! a read takes longer than a dispatch.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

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
            Self { start, end: start.saturating_add(info.sizeInBytes as u64), is_readable }
        });
        let start = address - address % PAGE_BYTES;
        let page = Self { start, end: start.saturating_add(PAGE_BYTES), is_readable: false };
        allocation.filter(|span| span.holds(address)).unwrap_or(page)
    }
}

/// What one queue has learnt about the memory that its arguments lie in, since the last free.
#[derive(Default)]
pub struct KernargMemory {
    frees: u64,
    last: Span,
    by_start: BTreeMap<u64, Span>,
}

impl KernargMemory {
    /// Up to `size` bytes: fewer at the end of an allocation, and none where the host must not read.
    ///
    /// # Safety
    /// The program must not free the memory while the result is in use.
    #[inline(always)]
    pub unsafe fn read(&mut self, api: &Api, arguments: *const c_void, size: usize) -> &[u8] {
        let (address, frees) = (arguments.addr() as u64, FREES.load(Ordering::Acquire));
        if size == 0 {
            return &[];
        }
        if frees != self.frees || !self.last.holds(address) {
            self.look_up(api, address, frees);
        }
        if !self.last.is_readable {
            return &[];
        }
        // SAFETY: ROCr allocated this host memory, and nothing has been freed since it said so.
        unsafe { slice::from_raw_parts(arguments.cast(), size.min((self.last.end - address) as usize)) }
    }

    #[inline(never)]
    fn look_up(&mut self, api: &Api, address: u64, frees: u64) {
        if frees != self.frees {
            *self = Self { frees, ..Self::default() };
        }
        let known = self.by_start.range(..=address).next_back().map(|(_, span)| *span);
        self.last = known.filter(|span| span.holds(address)).unwrap_or_else(|| {
            let span = Span::around(api, address);
            self.by_start.insert(span.start, span);
            span
        });
    }
}
