//! The C API. cbindgen makes `include/hsa_loader.h` from the items and comments here, and from `cbindgen.toml`.
//!
//! A handle is an `Option<&T>` where it is borrowed and an `Option<Box<T>>` where it is given up, so null is safe by
//! construction. The header's opening comment states what every caller owes.

#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "the header states the contract once")]

mod call;
mod dry_run;
mod kernel;
mod launch;
mod object;
mod report;
mod verifier;
