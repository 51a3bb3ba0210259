//! The little of libdrm that ROCr needs to start.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::ptr;

use super::files::open_render_node;
use crate::device_file::DeviceFile;
use crate::system::CLOCK_HERTZ;

const DRM_VERSION: (u32, u32) = (3, 57);
const FAMILY_VEGA: u32 = 141;

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
struct GpuInfo {
    chip: [u32; 3],
    family: u32,
    flags_and_clocks: [u64; 3],
    engines_and_pipes: [u32; 8],
    counter_kilohertz: u32,
}

#[unsafe(export_name = "drmOpenRender")]
extern "C" fn drm_open_render(minor: c_int) -> c_int {
    open_render_node(minor as usize).unwrap_or_else(|error| -error.0)
}

#[unsafe(export_name = "drmClose")]
unsafe extern "C" fn drm_close(descriptor: c_int) -> c_int {
    // SAFETY: the caller gives up the descriptor.
    unsafe { libc::close(descriptor) }
}

#[unsafe(export_name = "drmCommandWriteRead")]
extern "C" fn drm_command(
    _descriptor: c_int,
    _command: c_ulong,
    _data: *mut c_void,
    _size: c_ulong,
) -> c_int {
    -libc::EINVAL
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    _descriptor: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut *mut c_void,
) -> c_int {
    // SAFETY: the caller passes places for the three results. Only this file is given the handle back.
    unsafe { (*major, *minor, *device) = (DRM_VERSION.0, DRM_VERSION.1, ptr::dangling_mut()) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: *mut c_void) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(_device: *mut c_void) -> c_int {
    DeviceFile::get().open().unwrap_or_else(|error| -error.0)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: *mut c_void) -> *const c_char {
    c"Simulated GPU".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_device: *mut c_void, info: *mut GpuInfo) -> c_int {
    let counter_kilohertz = (CLOCK_HERTZ / 1000) as u32;
    // SAFETY: the caller passes a place for the whole structure.
    unsafe { info.write(GpuInfo { family: FAMILY_VEGA, counter_kilohertz, ..GpuInfo::default() }) };
    0
}
