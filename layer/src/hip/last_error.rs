//! How a program learns of a failed call, beyond its status.
//!
//! `hipGetLastError` gives what the layer has refused, as it gives HIP's own errors. `<<<>>>` drops the status, and many
//! programs check only the next wait. On a GPU that wait would have failed or never returned, so it gets the error if no
//! one has asked for it by then.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering};

use hsa_loader::Rocm;

use super::Call;
use super::status::{HIP_7, SUCCESS, Status};

struct ThreadErrors {
    /// The next launch is a `<<<>>>`.
    drops_status: Cell<bool>,
    last: Cell<Status>,
    /// Whether the program has had no way yet to know of `last`.
    is_unseen: Cell<bool>,
}

thread_local!(static ERRORS: ThreadErrors = const {
    ThreadErrors { drops_status: Cell::new(false), last: Cell::new(SUCCESS), is_unseen: Cell::new(false) }
});

/// An error that no thread has been given. Whichever waits next gets it, as it would get the GPU's.
#[derive(Default)]
pub(super) struct OwedError(AtomicI32);

#[inline(always)]
pub(crate) fn expect_dropped_status() {
    ERRORS.with(|errors| errors.drops_status.set(true));
}

#[inline(always)]
pub(super) fn take_drops_status() -> bool {
    ERRORS.with(|errors| errors.drops_status.take())
}

/// Before HIP 7, a call that succeeds clears the last error.
#[inline(always)]
pub(super) fn note_success(release: Rocm) {
    ERRORS.with(|errors| {
        if errors.last.get() != SUCCESS && !errors.is_unseen.get() && release < HIP_7 {
            errors.last.set(SUCCESS);
        }
    });
}

impl Call {
    /// Makes the status this thread's last error, and gives it back.
    #[cold]
    pub(super) fn fail(&self, status: Status, is_dropped: bool) -> Status {
        ERRORS.with(|errors| {
            errors.last.set(status);
            errors.is_unseen.update(|is_unseen| is_unseen || is_dropped);
        });
        if is_dropped {
            self.hip.owed.0.store(status, Ordering::Relaxed);
        }
        status
    }

    /// `own` is what HIP has answered.
    pub(crate) fn last_error(&self, own: Status, clears: bool) -> Status {
        ERRORS.with(|errors| {
            if errors.is_unseen.take() {
                self.hip.owed.0.store(SUCCESS, Ordering::Relaxed);
            }
            let last = if clears { errors.last.take() } else { errors.last.get() };
            if last == SUCCESS { own } else { last }
        })
    }

    /// `own` is the status of a call that has waited for the GPU.
    pub(crate) fn after_wait(&self, own: Status) -> Status {
        if own != SUCCESS || self.hip.owed.0.load(Ordering::Relaxed) == SUCCESS {
            return own;
        }
        match self.hip.owed.0.swap(SUCCESS, Ordering::Relaxed) {
            SUCCESS => SUCCESS,
            owed => {
                ERRORS.with(|errors| errors.is_unseen.set(false));
                self.fail(owed, false)
            }
        }
    }
}
