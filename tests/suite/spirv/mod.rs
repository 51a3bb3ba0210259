//! SPIR-V: its structure, its image instructions, and the commands on it.

mod assembler;
mod commands;
mod corpus;
mod grammar;
mod images;
mod oracle;
mod recipe;
mod structure;
mod sweep;

use hsa_loader::{Report, Rule, Verifier};

const HIP_LABEL: &str = "hip-spirv64-amd-amdhsa--amdgcnspirv";

/// The rules that have failing and passing cases here.
pub(crate) fn covered_rules() -> impl Iterator<Item = Rule> {
    images::CASES.map(|case| case.0).into_iter().chain(structure::cases().into_iter().map(|case| case.0))
}

/// A sound module, fit to be a HIP entry, with one kernel named `main`.
pub(crate) fn kernel() -> Vec<u8> {
    recipe::module("opencl ImageRead")
}

/// The report on a bare module.
fn check(module: &[u8], environment: &str) -> Report {
    Verifier::new().spirv_environment(environment.parse().unwrap()).check_all(module).remove(0)
}
