//! Runs the `cases` and the `example` of each rule, and has everything that cases are written with.
//!
//! A case is a pair of inputs. The failing one must be reported under the rule. The passing one differs from it as
//! little as it can, and must get no finding at all.

pub(crate) mod brig;
mod dry_runs;
mod examples;
mod inputs;
mod launches;
mod machine_code;
mod objects;
mod oracles;
mod runner;
pub(crate) mod spv;

pub(crate) use dry_runs::*;
pub(crate) use examples::ExampleKind;
pub(crate) use inputs::*;
pub(crate) use launches::*;
pub(crate) use machine_code::*;
pub(crate) use objects::*;
pub(crate) use rmpv::Value;
pub(crate) use runner::{Case, file, files, findings, refusal, test};
pub(crate) use test_support::archive::{kpack, split_library};
pub(crate) use test_support::bundle::{HOST, bundle, bundle_of_64_mib, compressed};
pub(crate) use test_support::command::{Folder, unreadable_file};
pub(crate) use test_support::gpu::Rocr;
pub(crate) use test_support::host::{self, HostLibrary};
pub(crate) use test_support::metadata::{append, list};
pub(crate) use test_support::object::*;
pub(crate) use test_support::side_files;
pub(crate) use test_support::tools::{hip, source};

pub(crate) use crate::{AsArgument, DynamicLds, Launch, Loader, Packed, Pointer, Rocm, Service, Verifier};
