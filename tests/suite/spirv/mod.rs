//! SPIR-V: its structure, its image instructions, and the commands on it.

mod assembler;
mod corpus;
mod grammar;
mod oracle;
mod recipe;
mod sweep;

use hsa_loader::{Report, Verifier};

/// The report on a bare module.
fn check(module: &[u8], environment: &str) -> Report {
    Verifier::new().spirv_environment(environment.parse().unwrap()).check_all(module).remove(0)
}
