//! `libhsa_loader_hip.so`, which `hsa-loader run` preloads so that the validation layer sees a program's HIP calls.
//!
//! It only routes. It works out which definition a call would have reached without it, and lets the layer choose
//! between that and a hook. It is in every process of a job, so it does nothing until one of its exports is called.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod callers;
mod dlsym;
mod elf;
mod layer;
mod link_map;
#[cfg(not(test))]
mod linking;
mod loader;
mod names;
mod scope;
mod search;
mod trampolines;

/// A shared ASan runtime ends the program if another library was loaded before it, for fear that this one replaces
/// `malloc`. `run` turns that check off in `ASAN_OPTIONS` too, but scripts often overwrite the variable.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
