//! A variable of loaded code.

use std::sync::Arc;

use super::agent::Agent;
use super::buffer::Buffer;
use super::module::Code;
use super::plain::{Plain, bytes_of, bytes_of_mut, zero};
use crate::base::name::Name;
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, AsArgument, Owner};

/// A global variable on a device. It keeps its module's code loaded.
///
/// Its copies wait neither for kernels nor for each other, so two at once may leave a mix of both values. To copy in a
/// queue's order, take it [as a buffer](Self::as_buffer).
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let counter = device.load_file("tests/fixtures/gfx90a.hsaco")?.global("counter")?;
/// counter.set(7_u32)?;
/// assert_eq!(counter.get::<u32>()?, 7);
/// assert!(counter.get::<f64>().is_err());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Global {
    name: String,
    agent: Arc<Agent>,
    owner: Owner,
    address: u64,
    size: usize,
}

impl AsArgument for Global {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::owned_pointer(self.address, &self.owner)
    }
}

impl AsArgument for &Global {
    fn as_argument(&self) -> ArgumentValue<'_> {
        Global::as_argument(self)
    }
}

impl Global {
    /// # Safety
    /// All of the variable must lie in memory that the code keeps alive.
    pub(super) unsafe fn new(code: &Arc<Code>, name: &str, address: u64, size: usize) -> Self {
        Self { name: name.into(), agent: code.executable.agent.clone(), owner: code.clone(), address, size }
    }

    /// Its address on the device, which the host may be unable to read.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Copies its value from the device, as a type of the same size.
    pub fn get<T: Plain>(&self) -> Result<T> {
        let mut value = [zero()];
        self.read_into(bytes_of_mut(&mut value)).map(|()| value[0])
    }

    /// Copies a value of the same size to the device.
    pub fn set<T: Plain>(&self, value: T) -> Result<()> {
        self.write(bytes_of(&[value]))
    }

    /// The same memory as an array, for copies of a part and for copies in a queue. Its size must be a whole number of
    /// elements.
    pub fn as_buffer<T: Plain>(&self) -> Result<Buffer<T>> {
        let Some(length) =
            self.size.checked_div(size_of::<T>()).filter(|it| it * size_of::<T>() == self.size)
        else {
            let (name, element) = (Name::from(&*self.name).quoted(), size_of::<T>());
            return Err(Error::invalid_input(format!(
                "{name} has {} bytes, which is no whole number of elements of {element}",
                self.size
            )));
        };
        // SAFETY: the elements are the variable, which the owner keeps alive.
        Ok(unsafe { Buffer::over(&self.agent, self.owner.clone(), self.address, length) })
    }

    /// Copies its bytes from the device.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut value = vec![0; self.size];
        self.read_into(&mut value).map(|()| value)
    }

    fn read_into(&self, value: &mut [u8]) -> Result<()> {
        self.check_size(value)?;
        // SAFETY: the variable has that size, and the owner keeps it alive.
        unsafe { self.agent.session.read(self.address, value) }
    }

    /// Copies as many bytes as it has to the device.
    pub fn write(&self, value: &[u8]) -> Result<()> {
        self.check_size(value)?;
        // SAFETY: the variable has that size, and the owner keeps it alive.
        unsafe { self.agent.session.write(self.address, value) }
    }

    fn check_size(&self, value: &[u8]) -> Result<()> {
        let (name, given, size) = (Name::from(&*self.name), value.len(), self.size);
        if given == size {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "the value has {given} bytes, but the variable {} has {size}",
            name.quoted()
        )))
    }
}
