//! How much may be taken out of a file.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::limits;

pub(super) fn budget_for(input_size: u64) -> u64 {
    input_size.saturating_mul(limits::EXPANSION_FACTOR).saturating_add(limits::EXPANSION_GRACE)
}

/// A stream does not say beforehand what it holds, so its budget cannot be divided. All of a file's streams, and all
/// that they hold, draw on this one instead. Whether it runs out does not depend on their order.
#[derive(Clone, Debug, Default)]
pub(super) struct SharedBudget(Arc<AtomicU64>);

impl SharedBudget {
    pub(super) fn new(bytes: u64) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub(super) fn left(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Once this has failed, nothing is left.
    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        let before = self.0.update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
        if before < bytes { Err(exceeded()) } else { Ok(()) }
    }
}

pub(super) fn exceeded() -> io::Error {
    let factor = limits::EXPANSION_FACTOR;
    let message = format!("the contents are past the limit of {factor} times the input's size");
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}
