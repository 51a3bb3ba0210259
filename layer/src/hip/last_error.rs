//! How a program learns of a failed call, beyond its status.
//!
//! `hipGetLastError` gives what the layer has refused, as it gives HIP's own errors. Releases differ in what clears
//! those, so the layer leaves an error with HIP, and its own stands for as long as HIP keeps that one.
//!
//! `<<<>>>` drops the status, and many programs check only the next wait. On a GPU that wait would have failed or never
//! returned, so it gets the error if no one has asked for it by then.

use std::sync::atomic::{AtomicI32, Ordering};

use super::Call;
use super::status::{INVALID_VALUE, SUCCESS, Status};

/// An error that no thread has been given. Whichever waits next gets it, as it would get the GPU's.
#[derive(Default)]
pub(super) struct OwedError(AtomicI32);

impl Call {
    /// For a launch whose caller is known not to look at its status.
    pub(crate) fn expect_dropped_status(&self) {
        self.thread.last_error().drops_status.set(true);
    }

    /// Makes the status this thread's last error, and gives it back.
    #[cold]
    pub(super) fn fail(&self, status: Status, is_dropped: bool) -> Status {
        self.hip.queries.leave_invalid_value();
        let error = self.thread.last_error();
        error.status.set(status);
        if is_dropped {
            error.is_unseen.set(true);
            self.hip.owed.0.store(status, Ordering::Relaxed);
        }
        status
    }

    /// `own` is what HIP has answered.
    pub(crate) fn last_error(&self, own: Status, clears: bool) -> Status {
        let error = self.thread.last_error();
        let is_unseen = error.is_unseen.take();
        if is_unseen {
            self.hip.owed.0.store(SUCCESS, Ordering::Relaxed);
        }
        let last = if clears { error.status.take() } else { error.status.get() };
        if last != SUCCESS && (is_unseen || own == INVALID_VALUE) { last } else { own }
    }

    /// `own` is the status of a call that has waited for the GPU.
    pub(crate) fn after_wait(&self, own: Status) -> Status {
        if own != SUCCESS || self.hip.owed.0.load(Ordering::Relaxed) == SUCCESS {
            return own;
        }
        match self.hip.owed.0.swap(SUCCESS, Ordering::Relaxed) {
            SUCCESS => SUCCESS,
            owed => {
                self.thread.last_error().is_unseen.set(false);
                self.fail(owed, false)
            }
        }
    }
}
