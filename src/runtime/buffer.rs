use std::marker::PhantomData;
use std::sync::Arc;

use super::Device;
use super::memory::{Allocation, Region, pointer};
use super::plain::{Plain, bytes_of, bytes_of_mut, zero};
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, AsArgument, Owner};

/// An array that kernels can use, in a device's memory or the host's.
///
/// A dispatch that is given a buffer keeps its memory until the kernel is done, so the buffer can be dropped at any
/// time. Copies do not wait for kernels: wait for the [`Completion`](crate::Completion) first.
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
    memory: Arc<Allocation>,
    /// The same allocation, as a dispatch holds it.
    owner: Owner,
    length: usize,
    elements: PhantomData<T>,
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

    /// So many zeros in the host's memory, which this device reaches over the bus. The host can use its
    /// [`address`](Buffer::address) too.
    pub fn host_buffer<T: Plain>(&self, length: usize) -> Result<Buffer<T>> {
        Buffer::allocate(self, Region::Host, length)?.zeroed()
    }
}

impl<T: Plain> Buffer<T> {
    fn allocate(device: &Device, region: Region, length: usize) -> Result<Self> {
        let size = length.saturating_mul(size_of::<T>());
        let memory = Arc::new(Allocation::new(&device.0, region, size)?);
        Ok(Self { owner: memory.clone(), memory, length, elements: PhantomData })
    }

    fn zeroed(self) -> Result<Self> {
        let (session, words) = (&self.memory.agent.session, self.memory.size.div_ceil(4));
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
        self.memory.address
    }

    /// The address of `count` elements from `start` on, if the buffer has them.
    fn address_of(&self, start: usize, count: usize) -> Result<u64> {
        match start.checked_add(count) {
            Some(end) if end <= self.length => Ok(self.address() + (start * size_of::<T>()) as u64),
            _ => Err(Error::invalid_input(format!(
                "{count} elements from {start} on do not fit a buffer of {}",
                self.length
            ))),
        }
    }

    /// A pointer to one of its elements, or to its end, to pass to a kernel.
    pub fn at(&self, index: usize) -> Result<ArgumentValue<'_>> {
        Ok(ArgumentValue::owned_pointer(self.address_of(index, 0)?, &self.owner))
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
        unsafe { self.memory.agent.session.read(address, bytes_of_mut(values)) }
    }

    /// Copies `values` over the elements from `start` on.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let address = self.address_of(start, values.len())?;
        // SAFETY: the elements lie inside the allocation.
        unsafe { self.memory.agent.session.write(address, bytes_of(values)) }
    }

    /// Copies all of another buffer over the elements from `start` on. One of another device goes through the host.
    pub fn copy_from(&mut self, start: usize, source: &Self) -> Result<()> {
        let (session, address) = (&self.memory.agent.session, self.address_of(start, source.length)?);
        // ROCr copies on one GPU, which faults on a host buffer that is mapped only for the other.
        let (from, to) = (&source.memory.agent, &self.memory.agent);
        if from.handle != to.handle || from.session.library != session.library {
            return self.write(start, &source.to_vec()?);
        }
        // SAFETY: both ends lie inside allocations of this runtime, which are two since one is borrowed mutably.
        unsafe { session.copy(pointer(address), pointer(source.address()), source.length * size_of::<T>()) }
    }
}

impl<T> AsArgument for Buffer<T> {
    #[inline]
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::owned_pointer(self.memory.address, &self.owner)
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
