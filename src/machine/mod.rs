//! This machine's driver, GPUs, variables and libraries.

#![allow(dead_code, unused_imports, unreachable_pub, reason = "nothing calls it yet")]

pub(crate) mod libraries;
pub(crate) mod notes;
