//! Allocations, and what each GPU sees of them.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use crate::device_file::{DeviceFile, FIRST_ALLOCATION_OFFSET, View};
use crate::kfd::{self, AllocateMemory};
use crate::settings::GpuIndex;
use crate::system::{Errno, fatal};
use crate::topology::{self, MEMORY_BYTES};

const PAGE_BYTES: u64 = 4096;

pub(crate) struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// From a GPU and the start of a mapping to the allocation's handle.
    mappings: BTreeMap<(GpuIndex, u64), u64>,
    next_id: u32,
    next_offset: u64,
    /// The most device memory that one allocation may take.
    pub(crate) largest_in_vram: u64,
}

struct Allocation {
    gpu_address: u64,
    size: u64,
    /// The GPU whose memory it takes, if it is not the host's.
    vram_of: Option<GpuIndex>,
    backing: Backing,
}

enum Backing {
    /// The process's own pages, at this address.
    User(u64),
    Device(View),
}

impl Memory {
    pub(crate) const fn new() -> Self {
        Self {
            allocations: BTreeMap::new(),
            mappings: BTreeMap::new(),
            next_id: 1,
            next_offset: FIRST_ALLOCATION_OFFSET,
            largest_in_vram: MEMORY_BYTES,
        }
    }

    pub(crate) fn allocation_count(&self) -> u64 {
        self.allocations.len() as u64
    }

    pub(crate) fn vram_bytes(&self, gpu: GpuIndex) -> u64 {
        self.allocations.values().filter(|each| each.vram_of == Some(gpu)).map(|each| each.size).sum()
    }

    pub(crate) fn allocate(&mut self, request: &mut AllocateMemory) -> Result<(), Errno> {
        let gpu = topology::gpu_index(request.gpu_id)?;
        let size = request.size;
        let vram_of = (request.flags & kfd::ALLOCATE_VRAM != 0).then_some(gpu);
        let room_in = |gpu| self.largest_in_vram.min(MEMORY_BYTES - self.vram_bytes(gpu));
        if size > vram_of.map_or(MEMORY_BYTES, room_in) {
            return Err(Errno::NO_MEMORY);
        }
        let backing = if request.flags & kfd::ALLOCATE_USER_POINTER != 0 {
            Backing::User(request.mmap_offset)
        } else {
            let view = DeviceFile::get().view(self.next_offset, size)?;
            request.mmap_offset = self.next_offset;
            self.next_offset += size.next_multiple_of(PAGE_BYTES);
            Backing::Device(view)
        };
        request.handle = u64::from(request.gpu_id) << 32 | u64::from(self.next_id);
        self.next_id += 1;
        self.allocations
            .insert(request.handle, Allocation { gpu_address: request.address, size, vram_of, backing });
        Ok(())
    }

    pub(crate) fn free(&mut self, handle: u64) -> Result<(), Errno> {
        self.allocations.remove(&handle).ok_or(Errno::INVALID)?;
        self.mappings.retain(|_, mapped| *mapped != handle);
        Ok(())
    }

    pub(crate) fn map(&mut self, handle: u64, gpu: GpuIndex) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno::INVALID)?;
        self.mappings.insert((gpu, allocation.gpu_address), handle);
        Ok(())
    }

    pub(crate) fn unmap(&mut self, handle: u64, gpu: GpuIndex) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno::INVALID)?;
        self.mappings.remove(&(gpu, allocation.gpu_address));
        Ok(())
    }

    pub(crate) fn seen_by(&self, gpu: GpuIndex) -> AddressSpace<'_> {
        AddressSpace { memory: self, gpu }
    }
}

/// One GPU's addresses. Nothing can be freed while it is borrowed, and a miss is a page fault.
#[derive(Clone, Copy)]
pub(crate) struct AddressSpace<'a> {
    memory: &'a Memory,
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
        self.allocation_at(address).is_some_and(|allocation| allocation.vram_of.is_some())
    }

    pub(crate) fn is_mapped(self, address: u64, size: u64) -> bool {
        self.try_translate(address, size).is_some()
    }

    /// Faults unless the whole range is mapped. `what` names it in the message.
    pub(crate) fn touch(self, what: &str, address: u64, size: u64) {
        self.translate(what, address, size);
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
        let source = self.translate("the source of a copy", source, size);
        let destination = self.translate("the destination of a copy", destination, size);
        // SAFETY: both ranges are mapped.
        unsafe { ptr::copy(source, destination, size as usize) }
    }

    pub(crate) fn fill(self, destination: u64, size: u64, value: u32) {
        let start = self.translate("the destination of a fill", destination, size).cast::<u32>();
        for index in 0..size as usize / size_of::<u32>() {
            // SAFETY: the word lies in the mapped range.
            unsafe { start.add(index).write_unaligned(value) }
        }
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
        let allocation = self.allocation_at(address)?;
        let offset = address - allocation.gpu_address;
        let start = match &allocation.backing {
            Backing::User(start) => *start,
            Backing::Device(view) => view.address,
        };
        (size <= allocation.size - offset).then_some((start + offset) as *mut u8)
    }

    fn allocation_at(self, address: u64) -> Option<&'a Allocation> {
        let (_, handle) = self.memory.mappings.range((self.gpu, 0)..=(self.gpu, address)).next_back()?;
        self.memory.allocations.get(handle).filter(|found| address - found.gpu_address < found.size)
    }
}
