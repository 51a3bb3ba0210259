//! SPIR-V: its structure, its image instructions, and the commands on it.

mod assembler;
mod capabilities;
mod commands;
mod corpus;
mod grammar;
mod images;
mod oracle;
mod recipe;
mod structure;
mod sweep;

use hsa_loader::{Report, Verifier};

const HIP_LABEL: &str = "hip-spirv64-amd-amdhsa--amdgcnspirv";

/// A sound module, fit to be a HIP entry, with one kernel named `main`.
pub(crate) fn kernel() -> Vec<u8> {
    recipe::module("opencl ImageRead")
}

/// One module for each line of the image cases.
pub(crate) fn samples() -> Vec<Vec<u8>> {
    let lines = images::CASES.iter().flat_map(|case| case.1.lines());
    lines.map(|line| recipe::module(&line.rsplit_once('|').unwrap().0.replace('|', ""))).collect()
}

/// The report on a bare module.
fn check(module: &[u8], environment: &str) -> Report {
    Verifier::new().spirv_environment(environment.parse().unwrap()).check_all(module).remove(0)
}
