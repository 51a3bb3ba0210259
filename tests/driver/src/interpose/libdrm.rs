//! The little of libdrm that ROCr needs to start, and to map memory for its virtual memory API.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use super::files::{open_render_node, render_nodes};
use crate::driver::Driver;
use crate::memory::Buffer;
use crate::settings::{GpuIndex, SETTINGS};
use crate::sharing::buffer_behind;
use crate::system::{CLOCK_HERTZ, Errno};
use crate::topology::FIRST_RENDER_MINOR;

const DRM_VERSION: (u32, u32) = (3, 57);
const FAMILY_VEGA: u32 = 141;
const FLAG_APU: u64 = 1;
const COMMAND_MMAP: c_ulong = 1;
const EXPORT_AS_NUMBER: c_int = 1;
const OPERATION_MAP: u32 = 1;
const OPERATION_UNMAP: u32 = 2;

struct Device {
    gpu: GpuIndex,
    descriptor: OnceLock<c_int>,
}

/// A buffer, as one GPU has imported it.
struct BufferObject {
    gpu: GpuIndex,
    buffer: Buffer,
}

/// `amdgpu_bo_import_result`.
#[repr(C)]
struct Imported {
    object: Box<BufferObject>,
    size: u64,
}

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
struct GpuInfo {
    chip: [u32; 3],
    family: u32,
    flags: u64,
    clocks: [u64; 2],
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

/// The one command is to ask where the host maps a buffer. It takes the buffer's number, and answers in its place.
#[unsafe(export_name = "drmCommandWriteRead")]
unsafe extern "C" fn drm_command(
    _descriptor: c_int,
    command: c_ulong,
    data: *mut u64,
    _size: c_ulong,
) -> c_int {
    if command != COMMAND_MMAP {
        return -libc::EINVAL;
    }
    // SAFETY: this command's data is one word.
    let data = unsafe { &mut *data };
    status(Driver::lock().memory.buffer(*data as u32).map(|buffer| *data = buffer.mmap_offset))
}

fn status(result: Result<(), Errno>) -> c_int {
    result.map_or_else(|error| -error.0, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut MaybeUninit<u32>,
    minor: &mut MaybeUninit<u32>,
    device: &mut MaybeUninit<Box<Device>>,
) -> c_int {
    let Some(gpu) = render_nodes().get(&descriptor).copied() else { return -libc::EBADF };
    major.write(DRM_VERSION.0);
    minor.write(DRM_VERSION.1);
    device.write(Box::new(Device { gpu, descriptor: OnceLock::new() }));
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: Option<Box<Device>>) -> c_int {
    0
}

/// Some releases of the thunk close this descriptor, so it is not closed here.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: &Device) -> c_int {
    *device.descriptor.get_or_init(|| drm_open_render((FIRST_RENDER_MINOR + device.gpu) as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: *mut c_void) -> *const c_char {
    c"Simulated GPU".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(device: &Device, info: &mut MaybeUninit<GpuInfo>) -> c_int {
    let counter_kilohertz = (CLOCK_HERTZ / 1000) as u32;
    let flags = if SETTINGS.gpus[device.gpu].is_apu { FLAG_APU } else { 0 };
    info.write(GpuInfo { family: FAMILY_VEGA, flags, counter_kilohertz, ..GpuInfo::default() });
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    device: &Device,
    _kind: c_int,
    dmabuf: c_int,
    result: &mut MaybeUninit<Imported>,
) -> c_int {
    status(buffer_behind(dmabuf).map(|buffer| {
        result.write(Imported {
            size: buffer.size,
            object: Box::new(BufferObject { gpu: device.gpu, buffer }),
        });
    }))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(object: &BufferObject, kind: c_int, number: &mut MaybeUninit<u32>) -> c_int {
    number.write(object.buffer.id);
    if kind == EXPORT_AS_NUMBER { 0 } else { -libc::EINVAL }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(_object: Option<Box<BufferObject>>) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    object: &BufferObject,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    let (tables, range) = (&mut Driver::lock().memory.tables, address..address + size);
    match operation {
        _ if offset + size > object.buffer.size => return -libc::EINVAL,
        OPERATION_MAP => tables.map(object.gpu, range, Some((&object.buffer, offset))),
        OPERATION_UNMAP => tables.unmap(object.gpu, range),
        _ => return -libc::EINVAL,
    }
    0
}
