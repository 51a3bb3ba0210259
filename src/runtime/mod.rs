//! Owning wrappers around ROCr. All of the library's `unsafe` is here.
//!
//! Each wrapper holds what it depends on through an `Arc`, so they can be dropped in any order, on any thread.

#![allow(unsafe_code)]

/// Opens an example that needs a GPU. `ci/test` runs these over the simulated driver; `cargo test` compiles them.
#[cfg(has_gpu)]
macro_rules! on_a_gpu {
    () => {
        " ```"
    };
}

#[cfg(not(has_gpu))]
macro_rules! on_a_gpu {
    () => {
        " ```no_run"
    };
}

mod activity;
mod address_space;
mod admission;
mod agent;
mod attempt;
mod buffer;
mod device;
mod diagnosis;
mod dry_runs;
mod executable;
mod failures;
mod gfx_override;
mod global;
mod host_mappings;
mod host_memory;
mod init_fini;
mod loader;
mod memory;
mod module;
mod plain;
mod pointer_info;
mod queue;
mod refusal;
mod services;
mod session;

use crate::rule::Topic;
pub use address_space::ProcessMemory;
pub use attempt::LoadAttempt;
pub use buffer::{Buffer, BufferSlice};
pub use device::{Device, Runtime};
pub use global::Global;
pub use loader::{Loaded, Loader};
pub use module::{LoadedKernel, Module};
pub use plain::Plain;
pub use queue::{Completion, Download, Queue};

impl Topic {
    pub(crate) const RUNTIME: Self = Self(&[admission::RULES, refusal::RULES, executable::RULES]);
}
