//! SPIR-V: its structure, its image instructions, and the commands on it.

mod capabilities;
mod commands;
mod corpus;
mod grammar;
mod structure;
mod sweep;

use hsa_loader::{Report, Verifier};

use crate::support::spirv::{assembler, oracle, recipe};

const HIP_LABEL: &str = "hip-spirv64-amd-amdhsa--amdgcnspirv";

/// A sound module, fit to be a HIP entry, with one kernel named `main`.
pub(crate) fn kernel() -> Vec<u8> {
    recipe::module("opencl ImageRead")
}

/// The report on a bare module.
fn check(module: &[u8], environment: &str) -> Report {
    Verifier::new().spirv_environment(environment.parse().unwrap()).check_all(module).remove(0)
}
