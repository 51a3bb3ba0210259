//! What makes this library one that `HSA_TOOLS_LIB` can name, and that the HIP interposer can call.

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

/// For `libhsa_loader_hip.so` alone, which must be of the same release.
///
/// # Safety
/// As for [`hsa_loader_layer::route_hip_call`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_route_hip_call(
    name: *const c_char,
    find: hsa_loader_layer::Find,
    scope: *mut c_void,
) -> *const c_void {
    // SAFETY: the interposer vouches for all three.
    unsafe { hsa_loader_layer::route_hip_call(name, find, scope) }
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
