//! Raw bindings to ROCr, the HSA runtime of ROCm. Building needs neither ROCm nor libclang: the library
//! is opened at run time, as an [`Api`].
//!
//! ```no_run
//! use hsa_sys::{Api, HSA_STATUS_SUCCESS};
//!
//! // SAFETY: this is ROCr's library, and the calls follow its manual.
//! unsafe {
//!     let api = Api::open("libhsa-runtime64.so.1")?;
//!     assert_eq!(api.hsa_init(), HSA_STATUS_SUCCESS);
//!     assert_eq!(api.hsa_shut_down(), HSA_STATUS_SUCCESS);
//! }
//! # Ok::<(), hsa_sys::OpenError>(())
//! ```
//!
//! Types, constants and functions are those of `hsa.h`, `hsa_ext_amd.h` and `hsa_ven_amd_loader.h` on 64-bit
//! Linux, under their C names. An enum is a newtype, so a value from a later release is no undefined behaviour.
//! Where C passes one enum as another, rewrap it: `hsa_agent_info_t(HSA_AMD_AGENT_INFO_CHIP_ID.0)`.
//!
//! Everything that ROCr 7.2 declares is here, except for deprecated functions. An item that ROCr 6.3.3 has keeps
//! the shape and the value that it has there. Later releases are binary compatible with it, but their headers wrap
//! some fields, such as a dispatch packet's `header`, in unions that Rust can read only in unsafe code.
//!
//! The library may be as old as ROCr 5.2. [`Api`] says what happens if it lacks a function.

mod api;
mod error;

#[allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(unpredictable_function_pointer_comparisons, clippy::undocumented_unsafe_blocks)]
mod types {
    use core::ffi::*;

    include!("generated/types.rs");
}

pub use api::Api;
pub use error::OpenError;
pub use types::*;
