//! Reads the program's memory where an address may be wrong or a size unknown.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::{io, ptr, slice};

use hsa_loader::validation::image_in_memory;

use super::libraries::{Segment, segment_at};

/// As much of this as is mapped. The kernel reads it, so memory that is freed meanwhile cannot crash the process.
pub(crate) fn read_memory(start: u64, size: u64) -> Option<Vec<u8>> {
    Some(read_at_most(&File::open("/proc/self/mem").ok()?, start, size))
}

/// Stops at the end of the mapped memory, so that a false size reserves nothing.
fn read_at_most(memory: &File, start: u64, size: u64) -> Vec<u8> {
    const STEP: u64 = 1 << 20;
    let mut bytes = Vec::new();
    loop {
        let have = bytes.len();
        bytes.resize(have + (size - have as u64).min(STEP) as usize, 0);
        let read = memory.read_at(&mut bytes[have..], start.saturating_add(have as u64)).unwrap_or(0);
        bytes.truncate(have + read);
        if read == 0 {
            return bytes;
        }
    }
}

/// A code object or a bundle whose size nobody has stated: as much as its headers describe, and can be read.
///
/// # Safety
/// What is mapped there must stay so, and unchanged, for as long as the result is used.
pub(crate) unsafe fn image_at<'a>(address: usize) -> Cow<'a, [u8]> {
    let (segment, wanted) = (segment_at(address), Cell::new(0));
    let image = image_in_memory(|size| {
        wanted.set(size);
        // SAFETY: the caller vouches for the memory.
        unsafe { readable(address, size, segment.as_ref()) }
    });
    // Headers that reach past all memory take in whatever else lies there, which may be freed at any time.
    let is_others = segment.is_none() && image.len() < wanted.get();
    is_others
        .then(|| read_memory(address as u64, image.len() as u64))
        .flatten()
        .map_or(image.into(), Cow::Owned)
}

/// At most `size` bytes, and fewer where the memory that can be read ends.
///
/// # Safety
/// As for [`image_at`].
pub(crate) unsafe fn bytes_at<'a>(address: usize, size: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the memory.
    unsafe { readable(address, size, segment_at(address).as_ref()) }
}

/// A library's fat binaries are large, and no page of them is touched before it is wanted.
unsafe fn readable<'a>(address: usize, size: usize, segment: Option<&Segment>) -> &'a [u8] {
    let size = segment.map_or_else(|| readable_bytes(address, size), |it| size.min(it.range.end - address));
    if size == 0 {
        return &[];
    }
    // SAFETY: these bytes can be read, and the caller vouches that they stay so.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), size) }
}

/// Has the kernel read one byte of each page.
fn readable_bytes(address: usize, size: usize) -> usize {
    const PAGE_BYTES: usize = 4096;
    const PAGES_AT_ONCE: usize = libc::UIO_MAXIOV as usize;
    let (mut page, end) = (address - address % PAGE_BYTES, address.saturating_add(size));
    while page < end {
        let first_byte = |page| libc::iovec { iov_base: ptr::without_provenance_mut(page), iov_len: 1 };
        let from: Vec<_> = (page..end).step_by(PAGE_BYTES).take(PAGES_AT_ONCE).map(first_byte).collect();
        let mut bytes = [0_u8; PAGES_AT_ONCE];
        let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: from.len() };
        // SAFETY: the kernel checks the addresses that it reads, and writes no more than `bytes` holds. A sanitizer
        // would stand in front of the C library's function, and object to the bytes before `address`.
        let read = unsafe {
            libc::syscall(
                libc::SYS_process_vm_readv,
                libc::c_long::from(libc::getpid()),
                &raw const to,
                1_usize,
                from.as_ptr(),
                from.len(),
                0_usize,
            )
        };
        let read = match usize::try_from(read) {
            Ok(read) => read,
            Err(_) if io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT) => 0,
            // A sandbox forbids the call.
            Err(_) => return read_memory(address as u64, size as u64).map_or(size, |bytes| bytes.len()),
        };
        page += read * PAGE_BYTES;
        if read < from.len() {
            break;
        }
    }
    page.min(end).saturating_sub(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_of_no_stated_size_is_read_to_its_end_and_no_further() {
        let object = include_bytes!("../../../tests/fixtures/gfx90a.hsaco");
        let followed = [&object[..], &[0xee; 4096]].concat();
        // SAFETY: both outlive the slices.
        let found = [&followed[..], object].map(|it| unsafe { image_at(it.as_ptr().expose_provenance()) });
        assert_eq!(found, [&object[..]; 2]);
    }

    #[test]
    fn an_object_that_is_cut_short_is_read_up_to_the_closed_page_behind_it() {
        let object = include_bytes!("../../../tests/fixtures/gfx90a.hsaco");
        let mut pages = memmap2::MmapMut::map_anon(8 * 4096).unwrap();
        pages[3096..4096].copy_from_slice(&object[..1000]);
        // SAFETY: the second page is ours, and is not used again.
        unsafe {
            assert_eq!(libc::mprotect(pages.as_mut_ptr().add(4096).cast(), 4096, libc::PROT_NONE), 0);
            assert_eq!(image_at(pages.as_ptr().expose_provenance() + 3096), &object[..1000]);
            assert_eq!(image_at(pages.as_ptr().expose_provenance() + 4100), &b""[..]);
        }
    }

    #[test]
    fn an_object_whose_tables_lie_past_all_memory_is_copied() {
        let mut pages = memmap2::MmapMut::map_anon(2 * 4096).unwrap();
        pages[..4].copy_from_slice(b"\x7fELF");
        pages[40..48].copy_from_slice(&u64::to_le_bytes(1 << 39));
        // SAFETY: the second page is ours, and is not used again.
        unsafe {
            assert_eq!(libc::mprotect(pages.as_mut_ptr().add(4096).cast(), 4096, libc::PROT_NONE), 0);
            assert!(
                matches!(image_at(pages.as_ptr().expose_provenance()), Cow::Owned(it) if it == pages[..4096])
            );
        }
    }

    #[test]
    fn memory_that_is_not_mapped_gives_no_bytes() {
        assert_eq!(read_memory(8, u64::MAX), Some(Vec::new()));
    }
}
