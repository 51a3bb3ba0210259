//! The frame of every hook: the way to its state, and the end of any panic.

use std::sync::Mutex;

use hsa_loader::sys::*;

use super::journal::JOURNAL;
use crate::panics::{contained, lock};

/// What a group of hooks works with, from one `hsa_init` to the next.
pub struct Installed<T: 'static>(Mutex<Option<&'static T>>);

impl<T> Installed<T> {
    pub const fn none() -> Self {
        Self(Mutex::new(None))
    }

    /// The state is never freed, since a hook may be running on another thread.
    pub fn set(&self, state: T) -> &'static T {
        lock(&self.0).insert(Box::leak(Box::new(state)))
    }

    pub fn take(&self) -> Option<&'static T> {
        lock(&self.0).take()
    }

    pub fn hook(&self, work: impl FnOnce(&'static T) -> hsa_status_t) -> hsa_status_t {
        let Some(state) = *lock(&self.0) else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        checking("a call into ROCr", || work(state)).unwrap_or(HSA_STATUS_ERROR)
    }
}

/// Runs a check. If it panics, the user is told, and the program goes on unchecked.
#[inline(always)]
pub fn checking<T>(what: &str, check: impl FnOnce() -> T) -> Option<T> {
    let outcome = contained(check);
    if outcome.is_none() {
        contained(|| JOURNAL.gap(&format!("{what}: hsa-loader failed on it; please report this")));
    }
    outcome
}
