use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::Device;
use super::agent::Agent;
use super::memory::{Allocation, Region, pointer};
use super::plain::{Plain, bytes_of, bytes_of_mut, zero};
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, AsArgument, Owner};

/// An array that kernels can use, in a device's memory or the host's.
///
/// A [`Queue`](crate::Queue) that is given a buffer keeps its memory until the work is done, so the buffer can be dropped
/// at any time. The buffer's own copies are in no queue's order: wait for the [`Completion`](crate::Completion) first.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let mut buffer = device.buffer::<f32>(4)?;
/// buffer.write(1, &[1.5, 2.5])?;
/// assert_eq!(buffer.to_vec()?, [0.0, 1.5, 2.5, 0.0]);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<T> {
    agent: Arc<Agent>,
    /// An allocation, or the code whose variable it is.
    owner: Owner,
    address: u64,
    length: usize,
    elements: PhantomData<T>,
}

/// Some elements of a [`Buffer`]: one end of a [copy](crate::Queue::copy), or a kernel's pointer argument.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let (queue, data) = (device.queue()?, device.buffer_from(&[1_u8, 2, 3, 4])?);
/// queue.copy(data.slice(2..)?, data.slice(..2)?)?;
/// assert_eq!(queue.read(&data)?.wait(std::time::Duration::from_secs(10))?, [1, 2, 1, 2]);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BufferSlice<'a, T> {
    buffer: &'a Buffer<T>,
    address: u64,
    length: usize,
}

/// The same without the type of its elements.
pub(super) struct Extent<'a> {
    pub(super) agent: &'a Agent,
    pub(super) owner: &'a Owner,
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl Device {
    /// So many zeros in the device's own memory.
    pub fn buffer<T: Plain>(&self, length: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self, Region::Device, length)?.zeroed()
    }

    /// A copy of the values in the device's own memory.
    pub fn buffer_from<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self, Region::Device, values.len())?;
        buffer.write(0, values).map(|()| buffer)
    }

    /// So many zeros in the host's memory, which every GPU reaches over the bus. The host can use its
    /// [`address`](Buffer::address) too.
    pub fn host_buffer<T: Plain>(&self, length: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self, Region::Host, length)?.zeroed()
    }
}

impl<T: Plain> Buffer<T> {
    /// Its contents are whatever was there before.
    pub(super) fn allocate(device: &Device, region: Region, length: usize) -> Result<Self> {
        let size = length.saturating_mul(size_of::<T>());
        let memory = Allocation::new(&device.0, region, size)?;
        let address = memory.address;
        // SAFETY: the allocation has that many elements.
        Ok(unsafe { Self::over(&device.0, Arc::new(memory), address, length) })
    }

    /// # Safety
    /// The owner must keep so many elements alive at the address, in memory that ROCr has for the agent.
    pub(super) unsafe fn over(agent: &Arc<Agent>, owner: Owner, address: u64, length: usize) -> Self {
        Self { agent: agent.clone(), owner, address, length, elements: PhantomData }
    }

    fn zeroed(self) -> Result<Self> {
        let (session, words) = (&self.agent.session, (self.length * size_of::<T>()).div_ceil(4));
        if words > 0 {
            // SAFETY: the allocation has that many words.
            let status = unsafe { session.api.hsa_amd_memory_fill(pointer(self.address()), 0, words) };
            session.check(status, "clear memory")?;
        }
        Ok(self)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Where it starts, as kernels see it.
    pub fn address(&self) -> u64 {
        self.address
    }

    fn address_of(&self, start: usize, count: usize) -> Result<u64> {
        BufferSlice::from(self).address_of(start, count)
    }

    /// A pointer to one of its elements, or to its end, to pass to a kernel.
    pub fn at(&self, index: usize) -> Result<ArgumentValue<'_>> {
        Ok(ArgumentValue::owned_pointer(self.address_of(index, 0)?, &self.owner))
    }

    /// The elements in a range, such as `100..200`.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<BufferSlice<'_, T>> {
        BufferSlice::from(self).slice(range)
    }

    /// The elements of a [host buffer](Device::host_buffer) themselves, to read or write with no copy. It fails while a
    /// queue has the buffer, which is until a wait on that queue has seen the work finish.
    pub fn host_slice(&mut self) -> Result<&mut [T]> {
        let why = match Arc::get_mut(&mut self.owner)
            .map(|owner| owner.downcast_ref().is_some_and(Allocation::is_on_host))
        {
            Some(true) if self.address.is_multiple_of(align_of::<T>() as u64) => {
                // SAFETY: the elements are aligned and initialised host memory, of which any bits are valid. No queue
                // has it, and none can get it while it is borrowed.
                return Ok(unsafe {
                    std::slice::from_raw_parts_mut(pointer(self.address).cast(), self.length)
                });
            }
            Some(true) => "the elements need more alignment than a page has",
            None if BufferSlice::from(&*self).extent().is_on_host() => {
                "a queue still has the buffer; wait on it first"
            }
            _ => "the buffer is in a GPU's memory; use `read` and `write`, or a host buffer",
        };
        Err(Error::invalid_input(why.into()))
    }

    /// Copies all of it out.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![zero(); self.length];
        self.read(0, &mut values).map(|()| values)
    }

    /// Fills `values` with the elements from `start` on.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<()> {
        let address = self.address_of(start, values.len())?;
        // SAFETY: the elements lie inside the allocation.
        unsafe { self.agent.session.read(address, bytes_of_mut(values)) }
    }

    /// Copies `values` over the elements from `start` on.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let address = self.address_of(start, values.len())?;
        let (session, bytes) = (&self.agent.session, bytes_of(values));
        // SAFETY: the elements lie inside the allocation. Into the host's memory, ROCr copies without pinning the source.
        unsafe {
            match BufferSlice::from(&*self).extent().is_on_host() {
                true => session.copy(pointer(address), bytes.as_ptr().cast(), bytes.len()),
                false => session.write(address, bytes),
            }
        }
    }

    /// Copies all of another buffer over the elements from `start` on. One of another device goes through the host.
    pub fn copy_from(&mut self, start: usize, source: &Self) -> Result<()> {
        let address = self.address_of(start, source.length)?;
        if source.agent.handle != self.agent.handle {
            return self.write(start, &source.to_vec()?);
        }
        let from = BufferSlice::from(source).extent();
        Extent { address, ..from }.check_apart_from(&from)?;
        // SAFETY: both ends lie inside memory of this runtime, and apart.
        unsafe { self.agent.session.copy(pointer(address), pointer(from.address), from.bytes) }
    }
}

impl<'a, T> From<&'a Buffer<T>> for BufferSlice<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self { buffer, address: buffer.address, length: buffer.length }
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for BufferSlice<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::from(&*buffer)
    }
}

impl<'a, T> BufferSlice<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Some of its elements, counted from its own first.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.length.max(start),
        };
        let backwards = || Error::invalid_input(format!("the range {start}..{end} ends before it starts"));
        let length = end.checked_sub(start).ok_or_else(backwards)?;
        Ok(Self { buffer: self.buffer, address: self.address_of(start, length)?, length })
    }

    /// The address of `count` elements from `start` on, if it has them.
    fn address_of(&self, start: usize, count: usize) -> Result<u64> {
        match start.checked_add(count) {
            Some(end) if end <= self.length => Ok(self.address + (start * size_of::<T>()) as u64),
            _ => Err(Error::invalid_input(format!(
                "{count} elements from {start} on do not fit a buffer of {}",
                self.length
            ))),
        }
    }

    pub(super) fn extent(&self) -> Extent<'a> {
        let Buffer { agent, owner, .. } = self.buffer;
        Extent { agent, owner, address: self.address, bytes: self.length * size_of::<T>() }
    }
}

impl Extent<'_> {
    pub(super) fn is_on_host(&self) -> bool {
        self.owner.downcast_ref().is_some_and(Allocation::is_on_host)
    }

    /// Lets a GPU reach it if that can be done, which for another GPU's variable it cannot.
    pub(super) fn share_with(&self, gpu: &Agent) -> bool {
        gpu.handle == self.agent.handle
            || self.owner.downcast_ref::<Allocation>().is_some_and(|memory| memory.share_with(gpu))
    }

    /// A copy engine moves the bytes in no fixed order.
    pub(super) fn check_apart_from(&self, source: &Self) -> Result<()> {
        match (self.bytes as u64).saturating_sub(self.address.abs_diff(source.address)) {
            0 => Ok(()),
            shared => Err(Error::invalid_input(format!(
                "the source and the destination share {shared} bytes; copy through another buffer"
            ))),
        }
    }
}

impl<T> AsArgument for BufferSlice<'_, T> {
    #[inline]
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::owned_pointer(self.address, &self.buffer.owner)
    }
}

impl<T> AsArgument for Buffer<T> {
    #[inline]
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::owned_pointer(self.address, &self.owner)
    }
}

impl<T> AsArgument for &Buffer<T> {
    fn as_argument(&self) -> ArgumentValue<'_> {
        Buffer::as_argument(self)
    }
}

impl<T> AsArgument for &mut Buffer<T> {
    fn as_argument(&self) -> ArgumentValue<'_> {
        Buffer::as_argument(self)
    }
}
