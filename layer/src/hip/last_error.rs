//! How a program learns of a failed call, beyond its status.
//!
//! `hipGetLastError` gives what the layer has refused, as it gives HIP's own errors. Releases differ in what clears
//! those, so the layer leaves an error with HIP, and its own stands for as long as HIP keeps that one.
//!
//! `<<<>>>` drops the status, and many programs check only the next wait. On a GPU that wait would have failed or never
//! returned, so it gets the error if no one has asked for it by then.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Call;
use super::status::{INVALID_VALUE, SUCCESS, Status};
use crate::panics::lock;

/// The errors that no thread has been given. Whichever waits next gets the latest, as it would get the GPU's.
#[derive(Default)]
pub(super) struct OwedErrors {
    /// Each with the thread that can ask for it. That settles only its own.
    by_thread: Mutex<Vec<(usize, Status)>>,
    has_any: AtomicBool,
}

impl OwedErrors {
    fn set(&self, thread: usize, status: Option<Status>) {
        let mut owed = lock(&self.by_thread);
        owed.retain(|(other, _)| *other != thread);
        owed.extend(status.map(|status| (thread, status)));
        self.has_any.store(!owed.is_empty(), Ordering::Relaxed);
    }

    fn take_all(&self) -> Option<Status> {
        if !self.has_any.load(Ordering::Relaxed) {
            return None;
        }
        let mut owed = lock(&self.by_thread);
        self.has_any.store(false, Ordering::Relaxed);
        std::mem::take(&mut *owed).pop().map(|(_, status)| status)
    }
}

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
            self.hip.owed.set(ptr::from_ref(error).addr(), Some(status));
        }
        status
    }

    /// `own` is what HIP has answered.
    pub(crate) fn last_error(&self, own: Status, clears: bool) -> Status {
        let error = self.thread.last_error();
        let is_unseen = error.is_unseen.take();
        if is_unseen {
            self.hip.owed.set(ptr::from_ref(error).addr(), None);
        }
        let last = if clears { error.status.take() } else { error.status.get() };
        if last != SUCCESS && (is_unseen || own == INVALID_VALUE) { last } else { own }
    }

    /// `own` is the status of a call that has waited for the GPU.
    pub(crate) fn after_wait(&self, own: Status) -> Status {
        let Some(owed) = (own == SUCCESS).then(|| self.hip.owed.take_all()).flatten() else { return own };
        self.thread.last_error().is_unseen.set(false);
        self.fail(owed, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_asks_for_its_error_leaves_that_of_another_owed() {
        let owed = OwedErrors::default();
        owed.set(1, Some(701));
        owed.set(2, Some(700));
        owed.set(2, None);
        assert_eq!([owed.take_all(), owed.take_all()], [Some(701), None]);
    }
}
