//! Explains a memory fault or a queue error, once ROCr has reported it.

mod history;

pub use history::{DispatchHistory, RecentDispatch};
