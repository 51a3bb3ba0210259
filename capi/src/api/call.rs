//! What all calls share: statuses, the last error, and the way from C's arguments to Rust's.

use std::alloc::Layout;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::str::FromStr;
use std::{ptr, slice};

use hsa_loader::{Error, ParseError};
use hsa_loader_layer::panics::contained;

/// How a call went. Later releases may add values; take any but `HSA_LOADER_OK` for a failure.
#[repr(i32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum hsa_loader_status_t {
    /// There may still be warnings.
    HSA_LOADER_OK = 0,
    /// The object, the launch or the packet has an error finding.
    HSA_LOADER_REJECTED = 1,
    /// An argument is null where it must not be, or is text that cannot be understood.
    HSA_LOADER_INVALID_ARGUMENT = 2,
    /// No kernel has that name, or the kernel does not state that value.
    HSA_LOADER_NOT_FOUND = 3,
    /// ROCr is missing or not initialised, or refused a call.
    HSA_LOADER_RUNTIME_ERROR = 4,
    /// A fault in this library. Please report it.
    HSA_LOADER_INTERNAL_ERROR = 5,
}

use hsa_loader_status_t::*;

pub struct Failure(pub hsa_loader_status_t, pub String);

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(HSA_LOADER_INVALID_ARGUMENT, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Rejected { .. } => HSA_LOADER_REJECTED,
            Error::NotFound { .. } => HSA_LOADER_NOT_FOUND,
            Error::InvalidInput { .. } => HSA_LOADER_INVALID_ARGUMENT,
            _ => HSA_LOADER_RUNTIME_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Error::from(error).into()
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The frame of every call that can fail.
#[inline]
pub fn call(work: impl FnOnce() -> Result<(), Failure>) -> hsa_loader_status_t {
    let panicked = || Err(Failure(HSA_LOADER_INTERNAL_ERROR, "hsa-loader failed; please report this".into()));
    let Err(Failure(status, message)) = contained(work).unwrap_or_else(panicked) else {
        return HSA_LOADER_OK;
    };
    // A thread that is ending has nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_text(message)));
    status
}

/// A name from a file can hold a NUL, where C would take it to end.
pub fn c_text(text: impl Into<Vec<u8>>) -> CString {
    let mut bytes = text.into();
    bytes.truncate(bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len()));
    CString::new(bytes).unwrap_or_default()
}

pub fn text_or_null(text: Option<&CString>) -> *const c_char {
    text.map_or(ptr::null(), |text| text.as_ptr())
}

#[inline]
pub fn required<T>(argument: Option<T>, name: &str) -> Result<T, Failure> {
    argument.ok_or_else(|| Failure::invalid(format!("`{name}` is null")))
}

/// Sets a place for a result to null, which it stays if the call fails.
#[inline]
pub fn cleared<T>(place: Option<&mut MaybeUninit<Option<T>>>) -> Option<&mut Option<T>> {
    place.map(|place| place.write(None))
}

/// # Safety
/// `text` must be null or end in a NUL.
pub unsafe fn text_at<'a>(text: *const c_char, name: &str) -> Result<std::borrow::Cow<'a, str>, Failure> {
    // SAFETY: the caller vouches for the string.
    required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy()), name)
}

/// # Safety
/// As for [`text_at`].
pub unsafe fn parsed<T: FromStr<Err = ParseError>>(text: *const c_char, name: &str) -> Result<T, Failure> {
    // SAFETY: the caller vouches for the string.
    Ok(unsafe { text_at(text, name) }?.parse()?)
}

/// # Safety
/// `start` must be null, or point to `size` bytes that do not change during the call.
#[inline]
pub unsafe fn bytes_at<'a>(start: *const c_void, size: usize, name: &str) -> Result<&'a [u8], Failure> {
    // SAFETY: the caller vouches for the bytes.
    unsafe { items_at(start.cast(), size, name) }
}

/// # Safety
/// As for [`bytes_at`], with `count` items.
#[inline]
pub unsafe fn items_at<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    if Layout::array::<T>(count).is_err() {
        return Err(Failure::invalid(format!("`{name}` cannot have a size of {count}")));
    }
    // SAFETY: the caller vouches for the items.
    required((!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, count) }), name)
}

#[inline]
pub fn known_flags(flags: u64, known: u64, of: &str) -> Result<(), Failure> {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(Failure::invalid(format!("this release knows no {of} flag in {unknown:#x}"))),
    }
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Why this thread's last failed call failed, or "". It lasts until the thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert!(call(|| panic!("on purpose")) == HSA_LOADER_INTERNAL_ERROR);
        assert!(LAST_ERROR.with_borrow(|text| text.to_string_lossy().contains("report")));
    }
}
