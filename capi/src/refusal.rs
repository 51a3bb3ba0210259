//! Puts into words why ROCr refused an object that had passed verification.

use std::ffi::CStr;
use std::ptr;

use hsa_loader::sys::*;
use hsa_loader::{CodeObject, Rule};

const NAMES_SHOWN: usize = 8;

pub fn explain(api: &Api, status: hsa_status_t, object: &CodeObject) -> (Rule, String) {
    let names: Vec<_> =
        object.undefined_symbols().take(NAMES_SHOWN).map(|name| format!("`{name}`")).collect();
    if status == HSA_STATUS_ERROR_VARIABLE_UNDEFINED && !names.is_empty() {
        let message =
            format!("the executable does not define all that the object uses: {}", names.join(", "));
        return (Rule::SYMBOL_UNDEFINED, message);
    }
    let mut text = ptr::null();
    // SAFETY: the call gives a static string, or leaves the pointer null.
    let text = unsafe {
        api.hsa_status_string(status, &raw mut text);
        if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy()
    };
    (Rule::RUNTIME_REFUSED, format!("ROCr refused the object with status {:#x}, {text}", status.0))
}
