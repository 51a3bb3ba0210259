//! One sparse file in memory stands behind `/dev/kfd` and every render node, so that the runtime's own
//! `mmap` calls on them work.

use std::ffi::CStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::{io, ptr};

use crate::system::{Errno, fatal};

pub(crate) const EVENT_PAGE_OFFSET: u64 = 1 << 20;
/// ROCr 5.2.3 takes the low 32 bits of a doorbell's offset as its place in the page.
pub(crate) const DOORBELL_PAGE_OFFSET: u64 = 1 << 32;
pub(crate) const FIRST_ALLOCATION_OFFSET: u64 = 2 << 32;
pub(crate) const DOORBELL_COUNT: usize = 1024;
/// So large that offsets need never be reused.
const FILE_BYTES: u64 = 1 << 62;

static DEVICE_FILE: OnceLock<DeviceFile> = OnceLock::new();

pub(crate) struct DeviceFile {
    file: File,
    identity: (u64, u64),
    /// Shared by all GPUs, and indexed by queue id.
    pub(crate) doorbells: &'static [AtomicU64; DOORBELL_COUNT],
}

impl DeviceFile {
    pub(crate) fn get() -> &'static Self {
        DEVICE_FILE.get_or_init(|| {
            Self::create().unwrap_or_else(|error| fatal(format!("cannot create device memory: {error}")))
        })
    }

    fn create() -> io::Result<Self> {
        let file = memory_file(c"simulated-kfd")?;
        file.set_len(FILE_BYTES)?;
        let metadata = file.metadata()?;
        let page = map(&file, DOORBELL_PAGE_OFFSET, size_of::<[AtomicU64; DOORBELL_COUNT]>() as u64)?;
        // SAFETY: the mapping has this size, is aligned to a page and is never unmapped.
        let doorbells = unsafe { &*page.cast() };
        Ok(Self { file, identity: (metadata.dev(), metadata.ino()), doorbells })
    }

    pub(crate) fn is_behind(descriptor: RawFd) -> bool {
        let Some(device) = DEVICE_FILE.get() else { return false };
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` takes any number, and has filled `status` when it succeeds.
        let status =
            unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
        status.is_some_and(|status| (status.st_dev, status.st_ino) == device.identity)
    }

    /// A new descriptor, which the caller closes.
    pub(crate) fn open(&self) -> Result<RawFd, Errno> {
        self.file.try_clone().map(File::into_raw_fd).map_err(|_| Errno(libc::EMFILE))
    }

    /// The GPU's own view of a range, which it has whether or not the host may see it.
    pub(crate) fn view(&self, offset: u64, size: u64) -> Result<View, Errno> {
        let start = map(&self.file, offset, size).map_err(|_| Errno::NO_MEMORY)?;
        Ok(View { address: start as u64, offset, size })
    }
}

/// A mapped range of the device file, whose pages are released on drop.
pub(crate) struct View {
    pub(crate) address: u64,
    offset: u64,
    size: u64,
}

impl Drop for View {
    fn drop(&mut self) {
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: this view owns both the mapping and the range of the file.
        unsafe {
            libc::munmap(self.address as *mut _, self.size as usize);
            libc::fallocate(DeviceFile::get().file.as_raw_fd(), punch, self.offset as i64, self.size as i64);
        }
    }
}

pub(crate) fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn map(file: &File, offset: u64, size: u64) -> io::Result<*mut u8> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel picks the address, so no existing mapping changes.
    let start = unsafe {
        libc::mmap(ptr::null_mut(), size as usize, access, libc::MAP_SHARED, file.as_raw_fd(), offset as i64)
    };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}
