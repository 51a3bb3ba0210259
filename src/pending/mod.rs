mod in_file;
mod load_attempt;

pub use in_file::{KernelQuery, LaunchOutcome};
pub use load_attempt::LoadAttempt;
