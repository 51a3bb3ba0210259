//! Runs the address arithmetic of a launch's corner waves, and judges each access that it proves.
//!
//! `judge` keeps what is not plainly inside its buffer as a suspect. `verdict` then finds each suspect's cause, and
//! words one finding for each cause.

mod atomics;
mod bad_pointer;
mod base;
mod buffers;
mod cache;
mod judge;
mod lds;
mod offline;
mod overrun;
mod request;
mod result;
mod runner;
mod values;
mod verdict;
mod waves;
mod words;

pub use buffers::Buffers;
pub use cache::{DryRunCache, LaunchKey, LaunchVerdict};
pub use offline::DryRunOutcome;
pub use request::{LaunchRequest, RequestOutcome};
pub use result::DryRun;
pub use runner::DryRunner;
pub use values::DryRunArgument;
pub(crate) use words::described;

use crate::rule::Topic;

impl Topic {
    pub(crate) const DRY_RUN: Self = Self(&[bad_pointer::RULES, overrun::RULES, lds::RULES, atomics::RULES]);
}
