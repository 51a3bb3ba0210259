//! What each GPU has mapped, and the GPU's reads and writes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use std::{iter, ptr};

use crate::memory::Buffer;
use crate::settings::GpuIndex;
use crate::system::fatal;

/// From a GPU and the start of a mapping. No two of a GPU overlap.
pub(crate) struct PageTables(BTreeMap<(GpuIndex, u64), Mapping>);

#[derive(Clone)]
struct Mapping {
    end: u64,
    /// Added to the GPU's address, it gives the one at which this process has the bytes.
    to_host: u64,
    /// `None` for SVM, which maps the process's pages at their own addresses.
    buffer: Option<Buffer>,
}

impl PageTables {
    pub(crate) const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Maps a buffer from this offset on, or else the process's own pages, in place of whatever was there.
    pub(crate) fn map(&mut self, gpu: GpuIndex, range: Range<u64>, from: Option<(&Buffer, u64)>) {
        self.unmap(gpu, range.clone());
        let to_host =
            from.map_or(0, |(buffer, offset)| (buffer.host_address() + offset).wrapping_sub(range.start));
        let buffer = from.map(|(buffer, _)| buffer.clone());
        self.0.insert((gpu, range.start), Mapping { end: range.end, to_host, buffer });
    }

    pub(crate) fn unmap(&mut self, gpu: GpuIndex, range: Range<u64>) {
        while let Some((&(_, start), mapping)) =
            self.0.range((gpu, 0)..(gpu, range.end)).next_back().filter(|(_, it)| it.end > range.start)
        {
            let mapping = mapping.clone();
            self.0.remove(&(gpu, start));
            if mapping.end > range.end {
                self.0.insert((gpu, range.end), mapping.clone());
            }
            if start < range.start {
                self.0.insert((gpu, start), Mapping { end: range.start, ..mapping });
            }
        }
    }

    pub(crate) fn seen_by(&self, gpu: GpuIndex) -> AddressSpace<'_> {
        AddressSpace { tables: self, gpu }
    }
}

/// One GPU's addresses. Nothing can be freed while it is borrowed, and a miss is a page fault.
#[derive(Clone, Copy)]
pub(crate) struct AddressSpace<'a> {
    tables: &'a PageTables,
    pub(crate) gpu: GpuIndex,
}

/// A type that GPU memory can be read as.
///
/// # Safety
///
/// Every bit pattern must be a value of it.
pub(crate) unsafe trait Plain {}

/// A [`Plain`] type that the host may write while the GPU holds a reference.
///
/// # Safety
///
/// All of it must be atomic.
pub(crate) unsafe trait Shared: Plain {}

macro_rules! implement {
    ($marker:ident for $($type:ty),*) => {
        // SAFETY: each is an integer, and an atomic one where the marker is `Shared`.
        $(unsafe impl $marker for $type {})*
    };
}
implement!(Plain for u8, u32, u64, AtomicU16, AtomicU32, AtomicU64);
implement!(Shared for AtomicU16, AtomicU32, AtomicU64);

// SAFETY: an array has only its elements' bits.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

impl<'a> AddressSpace<'a> {
    pub(crate) fn is_vram(self, address: u64) -> bool {
        self.mapping_at(address).and_then(|it| it.buffer.as_ref()).is_some_and(|it| it.vram_of.is_some())
    }

    pub(crate) fn is_mapped(self, address: u64, size: u64) -> bool {
        self.try_translate(address, size).is_some()
    }

    /// Faults unless the whole range is mapped. `what` names it in the message.
    pub(crate) fn touch(self, what: &str, address: u64, size: u64) {
        self.pieces(what, address, size).for_each(drop);
    }

    pub(crate) fn read<T: Plain>(self, what: &str, address: u64) -> T {
        // SAFETY: the range is mapped, and any bits are a `T`.
        unsafe { self.translate(what, address, size_of::<T>() as u64).cast::<T>().read_unaligned() }
    }

    pub(crate) fn bytes(self, what: &str, address: u64, size: u64) -> Vec<u8> {
        let start = self.translate(what, address, size);
        // SAFETY: the range is mapped, and the pointer is not null even when it is empty.
        unsafe { std::slice::from_raw_parts(start, size as usize) }.to_vec()
    }

    pub(crate) fn shared<T: Shared>(self, what: &str, address: u64) -> &'a T {
        let start = self.translate(what, address, size_of::<T>() as u64).cast::<T>();
        if !start.is_aligned() {
            fatal(format!("GPU {}: {what} at {address:#x} is misaligned", self.gpu));
        }
        // SAFETY: it is aligned, stays mapped while the memory is borrowed, and is atomic.
        unsafe { &*start }
    }

    pub(crate) fn copy(self, destination: u64, source: u64, size: u64) {
        for (done, from, bytes) in self.pieces("the source of a copy", source, size) {
            for (offset, to, bytes) in self.pieces("the destination of a copy", destination + done, bytes) {
                // SAFETY: both ranges are mapped.
                unsafe { ptr::copy(from.add(offset as usize), to, bytes as usize) }
            }
        }
    }

    pub(crate) fn fill(self, destination: u64, size: u64, value: u32) {
        for (_, start, bytes) in self.pieces("the destination of a fill", destination, size) {
            for index in 0..bytes as usize / size_of::<u32>() {
                // SAFETY: the word lies in the mapped range.
                unsafe { start.cast::<u32>().add(index).write_unaligned(value) }
            }
        }
    }

    /// The part of a range in each mapping: its offset, where the process has it, and its size.
    fn pieces(self, what: &str, address: u64, size: u64) -> impl Iterator<Item = (u64, *mut u8, u64)> {
        let mut done = 0;
        iter::from_fn(move || {
            let (offset, at) = (done, address + done);
            let bytes = self.mapping_at(at).map_or(size, |it| it.end - at).min(size - done);
            done += bytes;
            (bytes > 0).then(|| (offset, self.translate(what, at, bytes), bytes))
        })
    }

    fn translate(self, what: &str, address: u64, size: u64) -> *mut u8 {
        self.try_translate(address, size).unwrap_or_else(|| {
            fatal(format!(
                "GPU page fault: {what}, {size} bytes at {address:#x}, is not mapped on GPU {}",
                self.gpu
            ))
        })
    }

    fn try_translate(self, address: u64, size: u64) -> Option<*mut u8> {
        if size == 0 {
            return Some(ptr::dangling_mut());
        }
        let mapping = self.mapping_at(address)?;
        (size <= mapping.end - address).then_some(address.wrapping_add(mapping.to_host) as *mut u8)
    }

    fn mapping_at(self, address: u64) -> Option<&'a Mapping> {
        let (_, mapping) = self.tables.0.range((self.gpu, 0)..=(self.gpu, address)).next_back()?;
        (address < mapping.end).then_some(mapping)
    }
}
