//! What makes this library one that `HSA_TOOLS_LIB` can name.

use std::ffi::{c_char, c_void};

/// The layer reports its own failures, so it always answers that it has loaded.
///
/// # Safety
/// Only ROCr may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(table: *const c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: ROCr passes its table.
    unsafe { hsa_loader_layer::on_load(table) };
    true
}

#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    hsa_loader_layer::on_unload();
}

/// Few programs shut ROCr down. This runs after their own exit handlers, which may still dispatch.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        hsa_loader_layer::on_exit();
    }
    at_exit
};
