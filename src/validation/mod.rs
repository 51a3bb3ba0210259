//! Checks on the loads and dispatches of another program, for a tools library, an interposer or a runtime.
//!
//! A [`Verifier`](crate::Verifier) judges a file for every use that it could be put to. A tool that watches a running
//! program knows more, and must stop only what would fail there. So a [`Validator`] differs from a verifier:
//!
//! - What only HIP fails on is a warning if the [`Caller`] is a plain HSA program.
//! - An error that concerns one kernel is a warning at the load, and an error when that kernel is launched.
//! - A kernel's machine code is checked at its first launch, since a library may have 100,000 that never run.
//! - A packet that breaks a rule but may still work gets a warning.
//!
//! | When the program | Call |
//! | --- | --- |
//! | Hands an object to the runtime | [`Validator::check_object`], then [`Device::check_load`](crate::Device::check_load) |
//! | Launches a kernel for the first time | [`CheckedObject::check_kernel`] and [`CheckedObject::dispatch_checker`] |
//! | Launches it | [`DispatchChecker::accepts_packet`], and if that says no, [`DispatchChecker::check_packet`] |
//! | Launches it with new arguments | [`DryRunner::run`](crate::DryRunner::run), on a runner from [`CheckedObject::dry_runner`] |
//!
//! A tool that stands in front of HIP starts from [`Validator::open_hip_image`] instead, and checks each launch call with
//! a [`HipLaunchChecker`].
//!
//! ```
//! use hsa_loader::validation::{Caller, Validator};
//! use hsa_loader::{DeviceLimits, Launch, Rule, Verifier};
//!
//! let validator = Validator::new(Verifier::new());
//! let object = validator.check_object(&std::fs::read("tests/fixtures/gfx90a.hsaco")?, Caller::Hip);
//! let kernel = object.verified().expect("no error refuses the load").kernel("saxpy")?;
//!
//! // Once for each kernel and device.
//! assert!(object.check_kernel(&kernel).is_ok());
//! let checker = object.dispatch_checker(&kernel, &DeviceLimits::of("gfx90a".parse()?)?);
//!
//! // For each launch.
//! let launch = Launch::blocks([1], [64]).dynamic_lds(1 << 20);
//! assert!(!checker.accepts_launch(&launch));
//! assert_eq!(checker.check_launch(&launch).findings()[0].rule(), Rule::LDS_LIMIT_EXCEEDED);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The validation layer in `libhsa_loader.so` is built on this module, and uses nothing that is not public.

mod dispatch;
pub mod events;
mod fault;
mod hip_call;
mod hip_image;
mod hip_kernel;
mod kernel_object;
mod object;
mod validator;

pub use crate::container::image_in_memory;
pub use crate::launch::{HipArguments, HipLaunch};
pub use crate::machine::file_mapped_at;
use crate::rule::Topic;
pub use dispatch::DispatchChecker;
pub use hip_call::FailedHipCall;
pub use hip_image::{HipCode, HipImage};
pub use hip_kernel::{HipLaunchChecker, KernelLookup};
pub use kernel_object::InvalidKernelObject;
pub use object::{CheckedObject, refusal_status};
pub use validator::{Caller, Validator};

impl Topic {
    pub(crate) const VALIDATION: Self = Self(&[kernel_object::RULES, hip_kernel::RULES, hip_call::RULES]);
}
