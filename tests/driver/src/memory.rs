//! Allocations, and the ways to share them.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::device_file::{DeviceFile, FIRST_ALLOCATION_OFFSET, View, memory_file};
use crate::kfd::{self, AllocateMemory};
use crate::page_table::{AddressSpace, PageTables};
use crate::settings::{GpuIndex, SETTINGS};
use crate::system::Errno;
use crate::topology::{self, MEMORY_BYTES};

const PAGE_BYTES: u64 = 4096;

pub(crate) struct Memory {
    /// By the number in the low half of each handle.
    allocations: BTreeMap<u32, Allocation>,
    pub(crate) tables: PageTables,
    next_id: u32,
    next_offset: u64,
    /// The most device memory that one allocation may take.
    pub(crate) largest_in_vram: u64,
}

struct Allocation {
    gpu_address: u64,
    buffer: Buffer,
    is_imported: bool,
}

/// Pages, which last while an allocation, a mapping or a handle of libdrm's has them.
#[derive(Clone)]
pub(crate) struct Buffer {
    /// That of the allocation that made it.
    pub(crate) id: u32,
    pub(crate) size: u64,
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
    /// The GPU whose memory it takes, if it is not the host's.
    pub(crate) vram_of: Option<GpuIndex>,
    /// Where the host maps it in the device file, or for the process's own pages their address.
    pub(crate) mmap_offset: u64,
    view: Option<Arc<View>>,
}

impl Buffer {
    pub(crate) fn host_address(&self) -> u64 {
        self.view.as_ref().map_or(self.mmap_offset, |view| view.address)
    }
}

impl Allocation {
    fn range(&self) -> Range<u64> {
        self.gpu_address..self.gpu_address + self.buffer.size.next_multiple_of(PAGE_BYTES)
    }
}

impl Memory {
    pub(crate) const fn new() -> Self {
        Self {
            allocations: BTreeMap::new(),
            tables: PageTables::new(),
            next_id: 1,
            next_offset: FIRST_ALLOCATION_OFFSET,
            largest_in_vram: MEMORY_BYTES,
        }
    }

    pub(crate) fn allocation_count(&self) -> u64 {
        self.allocations.len() as u64
    }

    pub(crate) fn vram_bytes(&self, gpu: GpuIndex) -> u64 {
        let own = self.allocations.values().filter(|each| !each.is_imported).map(|each| &each.buffer);
        own.filter(|each| each.vram_of == Some(gpu)).map(|each| each.size).sum()
    }

    pub(crate) fn allocate(&mut self, request: &mut AllocateMemory) -> Result<(), Errno> {
        let AllocateMemory { size, gpu_id, flags, .. } = *request;
        let gpu = topology::gpu_index(gpu_id)?;
        let vram_of = (flags & kfd::ALLOCATE_VRAM != 0).then_some(gpu);
        let room_in = |gpu| self.largest_in_vram.min(MEMORY_BYTES - self.vram_bytes(gpu));
        if size > vram_of.map_or(MEMORY_BYTES, room_in) {
            return Err(Errno::NO_MEMORY);
        }
        let mut view = None;
        if flags & kfd::ALLOCATE_USER_POINTER == 0 {
            view = Some(Arc::new(DeviceFile::get().view(self.next_offset, size)?));
            request.mmap_offset = self.next_offset;
            self.next_offset += size.next_multiple_of(PAGE_BYTES);
        }
        let buffer =
            Buffer { id: self.next_id, size, gpu_id, flags, vram_of, mmap_offset: request.mmap_offset, view };
        request.handle = self.add(buffer, request.address);
        Ok(())
    }

    /// Gives a buffer a handle and an address. An imported buffer has others too.
    pub(crate) fn add(&mut self, buffer: Buffer, gpu_address: u64) -> u64 {
        let (id, gpu_id) = (self.next_id, buffer.gpu_id);
        self.next_id += 1;
        self.allocations.insert(id, Allocation { gpu_address, is_imported: buffer.id != id, buffer });
        u64::from(gpu_id) << 32 | u64::from(id)
    }

    pub(crate) fn buffer(&self, id: u32) -> Result<Buffer, Errno> {
        Ok(self.allocations.get(&id).ok_or(Errno::INVALID)?.buffer.clone())
    }

    /// A dma-buf is a file that holds the allocation's number.
    pub(crate) fn export(&self, handle: u64) -> Result<RawFd, Errno> {
        self.buffer(handle as u32)?;
        let file = memory_file(c"simulated-dmabuf").map_err(|_| Errno(libc::EMFILE))?;
        file.write_all_at(&(handle as u32).to_ne_bytes(), 0).map_err(|_| Errno::NO_MEMORY)?;
        Ok(file.into_raw_fd())
    }

    pub(crate) fn exported(&self, dmabuf: BorrowedFd) -> Result<Buffer, Errno> {
        let mut id = [0; _];
        let read = dmabuf.try_clone_to_owned().and_then(|file| File::from(file).read_exact_at(&mut id, 0));
        read.map_err(|_| Errno::INVALID)?;
        self.buffer(u32::from_ne_bytes(id))
    }

    pub(crate) fn free(&mut self, handle: u64) -> Result<(), Errno> {
        (0..SETTINGS.gpus.len()).try_for_each(|gpu| self.unmap(handle, gpu))?;
        self.allocations.remove(&(handle as u32));
        Ok(())
    }

    pub(crate) fn map(&mut self, handle: u64, gpu: GpuIndex) -> Result<(), Errno> {
        let allocation = self.allocations.get(&(handle as u32)).ok_or(Errno::INVALID)?;
        self.tables.map(gpu, allocation.range(), Some((&allocation.buffer, 0)));
        Ok(())
    }

    pub(crate) fn unmap(&mut self, handle: u64, gpu: GpuIndex) -> Result<(), Errno> {
        let allocation = self.allocations.get(&(handle as u32)).ok_or(Errno::INVALID)?;
        // A handle of the virtual memory API has no address.
        if allocation.gpu_address != 0 {
            self.tables.unmap(gpu, allocation.range());
        }
        Ok(())
    }

    pub(crate) fn seen_by(&self, gpu: GpuIndex) -> AddressSpace<'_> {
        self.tables.seen_by(gpu)
    }
}
