//! The symbols that take the place of the C library's and libdrm's.
//!
//! Stable Rust cannot define a variadic function, so `open`, `ioctl` and `sem_open` name their optional
//! arguments. Linux on x86-64 and AArch64 passes those in the same registers either way.

/// The C library's own function of this name, which has the given type.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        static NEXT: std::sync::LazyLock<$type> = std::sync::LazyLock::new(|| {
            let address = super::find_next(stringify!($name));
            // SAFETY: the address is the function's, and so is the type.
            unsafe { std::mem::transmute::<*mut std::ffi::c_void, $type>(address) }
        });
        *NEXT
    }};
}

pub(crate) mod clock;
mod files;
mod folders;
mod libdrm;

use std::ffi::{CStr, c_char, c_void};

use crate::system::fatal;

fn find_next(name: &str) -> *mut c_void {
    // SAFETY: the name ends in a zero.
    let address = unsafe { libc::dlsym(libc::RTLD_NEXT, format!("{name}\0").as_ptr().cast()) };
    if address.is_null() { fatal(format!("the C library has no `{name}`")) } else { address }
}

/// # Safety
///
/// `text` must be null or a C string that outlives the result.
unsafe fn as_str<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: it is not null, so it is a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_str().ok()
}
