//! What can be passed to a kernel.

use std::any::Any;
use std::sync::Arc;

/// Whatever must live for as long as a kernel may use an address.
pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

/// Makes an array of [`ArgumentValue`]s, borrowing each expression through [`AsArgument`].
///
/// ```
/// use hsa_loader::{DynamicLds, Pointer, arguments};
///
/// let count = 1000_u32;
/// assert_eq!(arguments![2.0_f32, Pointer(0x1000), ("tile", &DynamicLds(256)), ("count", &count)].len(), 4);
/// ```
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => {
        [$($crate::AsArgument::as_argument(&$argument)),*]
    };
}

/// Something that can be passed to a kernel, usually through [`arguments!`].
///
/// | Pass | For |
/// | --- | --- |
/// | A number, an array of numbers, or any [`Plain`](crate::Plain) type | A by-value argument of the same size |
/// | A [`Buffer`](crate::Buffer), a [`Global`](crate::Global) or a [`Pointer`] | A pointer |
/// | [`DynamicLds`] | A pointer to LDS: OpenCL's `local` argument |
/// | `("name", &value)` | The argument of that name. These come after those that go by position |
/// | [`Packed`], alone | All the explicit arguments at once |
pub trait AsArgument {
    /// The argument as the packer takes it.
    fn as_argument(&self) -> ArgumentValue<'_>;
}

/// One argument, ready to be packed.
#[derive(Clone, Copy, Debug)]
pub struct ArgumentValue<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) payload: Payload<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Payload<'a> {
    Bytes(&'a [u8]),
    Pointer(u64, Option<&'a Owner>),
    Lds(u64),
    Packed(&'a [u8]),
}

impl<'a> ArgumentValue<'a> {
    /// A by-value argument with these bytes.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self::of(Payload::Bytes(bytes))
    }

    #[inline]
    pub(crate) fn owned_pointer(address: u64, owner: &'a Owner) -> Self {
        Self::of(Payload::Pointer(address, Some(owner)))
    }

    #[inline]
    fn of(payload: Payload<'a>) -> Self {
        Self { name: None, payload }
    }

    pub(crate) fn owner(&self) -> Option<&'a Owner> {
        if let Payload::Pointer(_, owner) = self.payload { owner } else { None }
    }
}

impl AsArgument for ArgumentValue<'_> {
    fn as_argument(&self) -> ArgumentValue<'_> {
        *self
    }
}

impl<T: AsArgument + ?Sized> AsArgument for (&str, &T) {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue { name: Some(self.0), ..self.1.as_argument() }
    }
}

/// An address that the device can reach, or the handle of an image, sampler, pipe or queue. Nothing keeps what it
/// points to alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer(pub u64);

impl AsArgument for Pointer {
    #[inline]
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::of(Payload::Pointer(self.0, None))
    }
}

/// So many bytes of LDS. The kernel gets their offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicLds(pub u64);

impl AsArgument for DynamicLds {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::of(Payload::Lds(self.0))
    }
}

/// All the explicit arguments, laid out by the caller, as with HIP's `extra`. It is the only way to pass arguments
/// to a kernel that has no metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed<'a>(pub &'a [u8]);

impl AsArgument for Packed<'_> {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::of(Payload::Packed(self.0))
    }
}
