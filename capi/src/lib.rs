//! `libhsa_loader.so`: the C API, and the entry points through which ROCr loads the validation layer.
//!
//! The two share no state.

#![allow(unreachable_pub, reason = "C reaches the public items, and cbindgen looks for `pub`")]

mod api;
mod tools_library;
