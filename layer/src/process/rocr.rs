//! Questions to ROCr about addresses.

use std::ffi::{CString, c_void};
use std::os::fd::AsRawFd;
use std::{io, ptr};

use hsa_loader::sys::*;
use hsa_loader::{Name, Runtime};

const PAGE_BYTES: u64 = 4096;

/// The address of a kernel's descriptor in a frozen executable.
pub(crate) fn kernel_object(
    api: &Api,
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    symbol: Name,
) -> Option<u64> {
    let name = CString::new(symbol.as_bytes()).ok()?;
    let (mut symbol, mut address) = (hsa_executable_symbol_t::default(), 0_u64);
    // SAFETY: ROCr checks the handles, the name ends in a NUL, and the attribute is a 64-bit address.
    unsafe {
        if api.hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &agent, &mut symbol)
            == HSA_STATUS_SUCCESS
        {
            api.hsa_executable_symbol_get_info(
                symbol,
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                (&raw mut address).cast(),
            );
        }
    }
    Some(address).filter(|address| *address != 0)
}

/// Of virtual memory it gives only the type.
pub(crate) fn allocation_at(runtime: &Runtime, address: u64) -> Option<hsa_amd_pointer_info_t> {
    if runtime.has_virtual_mapping_at(address) {
        return Some(hsa_amd_pointer_info_t { type_: HSA_EXT_POINTER_TYPE_HSA_VMEM, ..Default::default() });
    }
    let api = runtime.raw_api();
    let mut info =
        hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
    // SAFETY: the address is only looked up, and the answer has the size that it states.
    let status = unsafe {
        api.hsa_amd_pointer_info(address as *const c_void, &mut info, None, ptr::null_mut(), ptr::null_mut())
    };
    (status == HSA_STATUS_SUCCESS && info.type_ != HSA_EXT_POINTER_TYPE_UNKNOWN).then_some(info)
}

/// Whether the host can read some memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Access {
    #[default]
    None,
    Host,
    /// It can, slowly.
    Device,
}

/// ROCr gives a host address even for device memory that has none. So the kernel is asked to copy a byte, and fails
/// where this thread would fault.
fn is_mapped_for_reading(address: u64) -> bool {
    // SAFETY: the kernel checks the address, and an empty pipe has room.
    io::pipe()
        .is_ok_and(|(_open, pipe)| unsafe { libc::write(pipe.as_raw_fd(), address as *const c_void, 1) } == 1)
}

/// An allocation, or else the page around an address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) access: Access,
}

impl Span {
    #[inline(always)]
    pub(crate) fn holds(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub(crate) fn around(runtime: &Runtime, address: u64) -> Self {
        let api = runtime.raw_api();
        let allocation = allocation_at(runtime, address).map(|info| {
            let (start, mut owner) = (info.agentBaseAddress.addr() as u64, HSA_DEVICE_TYPE_GPU);
            // SAFETY: ROCr checks the handle, and the attribute is a device type.
            unsafe {
                api.hsa_agent_get_info(info.agentOwner, HSA_AGENT_INFO_DEVICE, (&raw mut owner).cast())
            };
            let access = match owner {
                _ if info.type_ != HSA_EXT_POINTER_TYPE_HSA => Access::None,
                HSA_DEVICE_TYPE_CPU if info.hostBaseAddress == info.agentBaseAddress => Access::Host,
                HSA_DEVICE_TYPE_GPU if is_mapped_for_reading(address) => Access::Device,
                _ => Access::None,
            };
            // ROCr gives the size that was asked for, and maps whole pages, which a kernel can read too.
            let end = start.saturating_add(info.sizeInBytes as u64);
            Self { start, end: end.checked_next_multiple_of(PAGE_BYTES).unwrap_or(end), access }
        });
        let start = address - address % PAGE_BYTES;
        let page = Self { start, end: start.saturating_add(PAGE_BYTES), access: Access::None };
        allocation.filter(|span| span.holds(address)).unwrap_or(page)
    }
}
