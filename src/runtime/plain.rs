use crate::launch::{ArgumentValue, AsArgument};

/// A type that is nothing but its bytes, so that it can be passed to a kernel or kept in a [`Buffer`](crate::Buffer).
///
/// ```
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Complex(f32, f32);
///
/// // SAFETY: two floats, with no padding.
/// unsafe impl hsa_loader::Plain for Complex {}
/// ```
///
/// # Safety
/// The type must have no padding, and every pattern of bits must be a valid value of it.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! plain {
    ($($number:ty)*) => {$(
        // SAFETY: a number has no padding and no invalid value.
        unsafe impl Plain for $number {}
    )*};
}

plain!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

pub(super) fn bytes_of<T: Plain>(values: &[T]) -> &[u8] {
    // SAFETY: a plain type has no padding, so every byte is initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

pub(super) fn bytes_of_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: as above, and whatever is written leaves valid values.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

pub(super) fn zero<T: Plain>() -> T {
    // SAFETY: every pattern of bits is valid.
    unsafe { std::mem::zeroed() }
}

impl<T: Plain> AsArgument for T {
    #[inline]
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::from_bytes(bytes_of(std::slice::from_ref(self)))
    }
}

impl AsArgument for bool {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::from_bytes(if *self { &[1] } else { &[0] })
    }
}
