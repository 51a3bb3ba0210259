//! Explains a memory fault or a queue error, once ROCr has reported it.
//!
//! ROCr gives a GPU and a page, or a queue and a status, and never a kernel. So each queue keeps a [`DispatchHistory`],
//! and a [`FaultScene`] puts those together with the map of allocations. A tool gets its findings from
//! [`Validator::explain_memory_fault`](crate::validation::Validator::explain_memory_fault) and
//! [`explain_queue_error`](crate::validation::Validator::explain_queue_error).

mod candidates;
mod cause;
mod handler;
mod history;
mod memory_fault;
mod queue_error;
mod scene;

use crate::rule::Topic;
pub use handler::{EXPLAINING_TOOL_EXTENSION, run_aside};
pub use history::DispatchHistory;
pub use scene::{FaultScene, RecentQueue};

impl Topic {
    pub(crate) const FAULTS: Self = Self(&[memory_fault::RULES, queue_error::RULES]);
}
