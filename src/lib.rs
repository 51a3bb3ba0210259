//! Reads AMDGPU code objects, verifies them, and hands their kernels to the ROCm runtime.
//!
//! ROCr accepts most broken objects and crashes on others. This crate names the cause first: every finding has
//! a rule, a place, the values found and expected, and a way to mend it. Only verified bytes reach the runtime.
//!
//! ```
//! use hsa_loader::Loader;
//!
//! // The same call works with or without a GPU.
//! let loaded = Loader::new().load_file("examples/saxpy.hsaco")?;
//! assert_eq!(loaded.kernel("saxpy")?.explicit_arguments().count(), 4);
//! if let Err(why) = loaded.module() {
//!     println!("verified, but not loaded: {why}");
//! }
//! # Ok::<(), hsa_loader::Error>(())
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | Load kernels, with or without a GPU | [`Loader`], or [`Runtime`] and [`Device::load_file`] |
//! | Run them | [`Queue::dispatch`], [`Launch`], [`Buffer`] |
//! | Check a launch, with no GPU | [`LaunchChecker`] |
//! | Find a launch's memory faults, with no GPU | [`Verifier::dry_run`], [`DryRunner`] |
//! | Find out why ROCm does not work on this machine | [`Doctor`] |
//! | Check files offline | [`Verifier`], [`Inputs`], [`Report`], [`Rule`] |
//! | Keep the checks on in CI | [`Settings`], [`Baseline`] |
//! | Print findings as text, JSON or SARIF | [`output`] |
//! | List kernels' resources, and compare builds | [`inspect`] |
//! | Check another program's loads and dispatches | [`validation`] |
//! | Find the device code in a library or bundle | [`scan`] |
//! | Read kernels, arguments and descriptors | [`CodeObject`] |
//! | Write, change or repair metadata | [`MetadataBuilder`], [`Editor`] |
//! | Walk and edit BRIG | [`brig::Module`] |
//!
//! Building needs neither ROCm nor libclang. The runtime is opened when it is first needed.

#![deny(unsafe_code)]

mod analysis;
mod base;
pub mod brig;
mod code_object;
mod container;
mod coverage;
mod doctor;
mod dry_run;
mod edit;
mod error;
pub mod fault;
mod format;
mod gate;
mod input;
pub mod inspect;
mod launch;
mod machine;
pub mod memory;
mod namesakes;
pub mod output;
mod printf;
mod registry;
mod report;
mod rule;
mod runtime;
mod spirv;
mod target;
pub mod validation;
mod verify;

pub use base::name::Name;
pub use base::parse::ParseError;
pub use base::path_pattern::PathPattern;
pub use code_object::{Argument, CodeObject, Kernel, Limiter, Occupancy, Variable};
pub use container::{Damage, Entry, Scan, read_file, read_stream, scan, scan_path};
pub use coverage::Rocm;
pub use doctor::{Checkup, Doctor};
pub use dry_run::{
    Buffers, DryRun, DryRunArgument, DryRunCache, DryRunOutcome, DryRunner, LaunchKey, LaunchRequest,
    LaunchVerdict, RequestOutcome,
};
pub use edit::{ArgumentBuilder, Change, ChangeKind, Edited, Editor, KernelBuilder, MetadataBuilder};
pub use error::{Error, Missing, Result, Unavailable};
pub use format::descriptor::Descriptor;
pub use format::metadata::{Metadata, ValueKind};
pub use format::msgpack::Value;
pub use gate::{Baseline, Settings};
/// ROCr's raw types and entry points, for programs that call it themselves.
pub use hsa_sys as sys;
pub use input::{Inputs, Listed, Listing, Object, Outcome, Selection};
pub use launch::{
    ArgumentValue, AsArgument, DeviceLimits, DynamicLds, KernelQuery, Launch, LaunchChecker, LaunchOutcome,
    Packed, Pointer, Service,
};
pub use machine::{Area, VisibleGpu};
pub use printf::{Printed, PrintfDecoder};
pub use report::{Diagnostic, Finding, ObjectKind, Report, Site};
pub use rule::{Rule, Severity};
pub use runtime::{
    Buffer, BufferSlice, Completion, Device, Download, Global, LoadAttempt, Loaded, LoadedKernel, Loader,
    Module, Plain, ProcessMemory, Queue, Runtime,
};
pub use spirv::SpirvEnvironment;
pub use target::{PciAddress, Processor, Target};
pub use verify::{Capability, Denial, RuleSettings, Verified, Verifier};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/launches.md")]
struct LaunchGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/host-services.md")]
struct ServiceGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/queues.md")]
struct QueueGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/editing.md")]
struct EditingGuide;
