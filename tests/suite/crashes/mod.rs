//! Nothing that we pass crashes ROCr, and what crashes or fools it is reported.

mod bare;
mod damaged;
mod mutants;
mod sound;

use hsa_loader::{Capability, Rule, Verifier};

/// Lets through whatever the settings can let through.
fn most_lenient() -> Verifier {
    Capability::all()
        .fold(Rule::all().fold(Verifier::new().strict(false), Verifier::allow), Verifier::capability)
}
