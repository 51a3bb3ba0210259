//! Opening the device files and the topology's files, and `ioctl`.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};
use std::fs::File;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{FILE, mode_t, sem_t};

use super::as_str;
use crate::device_file::{DeviceFile, memory_file};
use crate::settings::{Access, GpuIndex, SETTINGS};
use crate::system::Errno;
use crate::{kfd, pci, stand_ins, topology};

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;
type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;
type Statx = unsafe extern "C" fn(c_int, *const c_char, c_int, c_uint, *mut c_void) -> c_int;
type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;
type SemOpen = unsafe extern "C" fn(*const c_char, c_int, ...) -> *mut sem_t;

/// `None` if the path is not the driver's.
fn open_simulated(path: &str) -> Option<Result<RawFd, Errno>> {
    if path == "/dev/kfd" {
        Some(open_device())
    } else if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        Some(open_render_node(minor.parse().ok()?))
    } else if path == "/dev/dxg" && SETTINGS.access == Access::Wsl {
        Some(with_text(Some(String::new())))
    } else if let Some(file) = stand_ins::of(path) {
        Some(
            File::open(file)
                .map(File::into_raw_fd)
                .map_err(|it| Errno(it.raw_os_error().unwrap_or(libc::EIO))),
        )
    } else if let Some(below) = path.strip_prefix(pci::DEVICES) {
        Some(with_text(pci::file(below)))
    } else {
        let below = path.strip_prefix(topology::ROOT)?;
        Some(if topology::is_withheld(below) {
            Err(Errno(libc::EPERM))
        } else {
            with_text(topology::file(below))
        })
    }
}

fn hang() -> ! {
    loop {
        std::thread::park();
    }
}

fn open_device() -> Result<RawFd, Errno> {
    match SETTINGS.access {
        Access::Granted | Access::Aborts | Access::Hangs => DeviceFile::get().open(),
        Access::Wedged => hang(),
        Access::Forbidden => Err(Errno(libc::EACCES)),
        Access::Absent | Access::NotPassed | Access::Wsl => Err(Errno::NOT_FOUND),
    }
}

pub(super) fn open_render_node(minor: usize) -> Result<RawFd, Errno> {
    let gpu = minor.wrapping_sub(topology::FIRST_RENDER_MINOR);
    SETTINGS.gpus.get(gpu).ok_or(Errno::NOT_FOUND)?.refusal.map_or(Ok(()), |it| Err(Errno(it)))?;
    open_device().inspect(|descriptor| _ = render_nodes().insert(*descriptor, gpu))
}

/// The GPU that each descriptor was last opened for. They are all of one file.
pub(super) fn render_nodes() -> MutexGuard<'static, BTreeMap<RawFd, GpuIndex>> {
    static NODES: Mutex<BTreeMap<RawFd, GpuIndex>> = Mutex::new(BTreeMap::new());
    NODES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_text(text: Option<String>) -> Result<RawFd, Errno> {
    let text = text.ok_or(Errno::NOT_FOUND)?;
    let file = memory_file(c"simulated-sysfs").map_err(|_| Errno(libc::EMFILE))?;
    file.write_all_at(text.as_bytes(), 0).map_err(|_| Errno::NO_MEMORY)?;
    Ok(file.into_raw_fd())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    // SAFETY: the caller keeps the contract of `open`.
    unsafe {
        match as_str(path).and_then(open_simulated) {
            Some(opened) => opened.unwrap_or_else(|error| error.report(-1)),
            None => next!(open: Open)(path, flags, mode),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    // SAFETY: on a 64-bit system the two are one function.
    unsafe { open(path, flags, mode) }
}

/// `cookie_io_functions_t`.
#[repr(C)]
struct Stream {
    read: extern "C" fn(*mut c_void, *mut c_char, usize) -> isize,
    others: [usize; 3],
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, functions: Stream) -> *mut FILE;
}

/// The thunk passes over a withheld GPU only if it is the read that fails, as it is in Linux.
extern "C" fn not_permitted(_: *mut c_void, _: *mut c_char, _: usize) -> isize {
    Errno(libc::EPERM).report(-1)
}

/// Rust's `metadata` and `exists`.
#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    at: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    to: *mut c_void,
) -> c_int {
    // SAFETY: the caller keeps the contract of `statx`, and the other path outlives the call.
    unsafe {
        let other = as_str(path).and_then(|path| match path {
            "/dev/dxg" if SETTINGS.access == Access::Wsl => Some(c"/dev/null".into()),
            _ => stand_ins::for_c(path),
        });
        next!(statx: Statx)(at, other.as_ref().map_or(path, |it| it.as_ptr()), flags, mask, to)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the caller keeps the contract of `fopen`, and the stream takes over a new descriptor.
    unsafe {
        match as_str(path).and_then(open_simulated) {
            Some(Ok(descriptor)) => libc::fdopen(descriptor, mode),
            Some(Err(Errno(libc::EPERM))) => {
                fopencookie(ptr::null_mut(), mode, Stream { read: not_permitted, others: [0; 3] })
            }
            Some(Err(error)) => error.report(ptr::null_mut()),
            None => next!(fopen: Fopen)(path, mode),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let [number, kind, ..] = request.to_le_bytes();
    // SAFETY: the caller passes the argument that the request calls for.
    unsafe {
        if kind == kfd::IOCTL_TYPE && DeviceFile::is_behind(descriptor) {
            match SETTINGS.access {
                Access::Aborts => std::process::abort(),
                Access::Hangs => hang(),
                _ => {}
            }
            super::clock::in_real_time(|| crate::ioctl::answer(number, argument))
                .map_or_else(|error| error.report(-1), |()| 0)
        } else {
            next!(ioctl: Ioctl)(descriptor, request, argument)
        }
    }
}

/// Keeps the thunk of ROCm 5.2.3 from leaving files for its performance counters in the real `/dev/shm`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sem_open(name: *const c_char, flags: c_int, mode: mode_t, value: c_uint) -> *mut sem_t {
    // SAFETY: the caller keeps the contract of `sem_open`.
    unsafe {
        if as_str(name).is_some_and(|name| name.contains("hsakmt")) {
            Errno(libc::EACCES).report(libc::SEM_FAILED)
        } else {
            next!(sem_open: SemOpen)(name, flags, mode, value)
        }
    }
}
