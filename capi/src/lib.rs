//! `libhsa_loader.so`: the C API, and the validation layer that ROCr loads as a tools library.
//!
//! The two share no state.

#![allow(unreachable_pub, reason = "C reaches the public items, and cbindgen looks for `pub`")]

mod api;
mod layer;
mod panics;
mod refusal;
