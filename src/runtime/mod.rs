//! Owning wrappers around ROCr. All of the library's `unsafe` is here.
//!
//! Each wrapper holds what it depends on through an `Arc`, so they can be dropped in any order, on any thread.

#![allow(unsafe_code)]

mod admission;
mod agent;
mod device;
mod diagnosis;
mod executable;
mod loader;
mod memory;
mod module;
mod session;

pub use device::{Device, Runtime};
pub use loader::{Loaded, Loader};
pub use module::{Global, LoadedKernel, Module};
