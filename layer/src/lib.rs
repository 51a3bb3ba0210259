//! The validation layer. ROCr passes its tables of entry points to [`on_load`], and the layer puts hooks in them. From
//! then on it checks each code object before ROCr parses it, and each dispatch before the GPU sees it. The preloaded
//! interposer sends HIP's calls here too, by way of [`route_hip_call`].
//!
//! A module imports only from those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `panics`, `packet` | Small helpers |
//! | `call` | The call into HIP that this thread is in |
//! | `process` | Reads the program's memory, files and call stack, and asks ROCr about addresses |
//! | `journal` | Counts and writes out what was found, and tells `hsa-loader run` |
//! | `settings` | The `HSA_LOADER_` variables |
//! | `releases` | What differs between releases of ROCr, and the workarounds for their defects |
//! | `policy` | What is checked when, and what is refused or withheld. The checks are [`hsa_loader::validation`]'s |
//! | `hip` | The same for HIP's calls, and how the program is told of an error |
//! | `hooks` | The functions that ROCr and the interposer call, and the layer's global state |
//!
//! No lock on the maps of readers, executables or kernels is held during a call into ROCr, which may call a hook
//! again through another tool.

mod call;
mod hip;
mod hooks;
mod journal;
mod packet;
pub mod panics;
mod policy;
mod process;
mod releases;
mod settings;

pub use hooks::{Find, on_exit, on_load, on_unload, route_hip_call};
