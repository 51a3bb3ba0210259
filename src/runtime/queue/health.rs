//! Which of a queue's steps can no longer finish, and the other queues that wait for them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use hsa_sys::hsa_status_t;

use super::signal::Signal;
use crate::runtime::activity::lock;

#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// ROCr reported this of the queue itself.
    Failed(hsa_status_t),
    /// A kernel seemed to hang, and the queue was dropped.
    Dropped,
    /// ROCr refused a copy when its turn had come.
    NotStarted(hsa_status_t),
}

#[derive(Debug)]
pub(super) struct Health {
    /// The number of the first step that is lost, unless it has finished.
    lost_from: AtomicU64,
    /// With whether it happened to another queue, which this one waits for.
    cause: OnceLock<(Cause, bool)>,
    /// What ROCr reported, also after another cause.
    failure: OnceLock<hsa_status_t>,
    waiters: Mutex<Vec<Waiter>>,
}

#[derive(Debug)]
struct Waiter {
    step: u64,
    signal: Arc<Signal>,
    /// The queue that waits, and its step.
    queue: (Weak<Health>, u64),
}

impl Health {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            lost_from: u64::MAX.into(),
            cause: OnceLock::new(),
            failure: OnceLock::new(),
            waiters: Mutex::default(),
        })
    }

    pub(super) fn failure(&self) -> Option<hsa_status_t> {
        self.failure.get().copied()
    }

    /// Why a step that has not finished never will.
    #[inline]
    pub(super) fn loss_of(&self, step: u64) -> Option<(Cause, bool)> {
        if step < self.lost_from.load(Ordering::Acquire) {
            return None;
        }
        self.failure().map(|status| (Cause::Failed(status), false)).or(self.cause.get().copied())
    }

    pub(super) fn fail(&self, status: hsa_status_t) {
        self.failure.get_or_init(|| status);
        self.stop(0, Cause::Failed(status));
    }

    /// The GPU must be unable to finish this step.
    pub(super) fn stop(&self, step: u64, cause: Cause) {
        self.lose(step, (cause, false));
    }

    fn lose(&self, step: u64, cause: (Cause, bool)) {
        self.cause.get_or_init(|| cause);
        self.lost_from.fetch_min(step, Ordering::AcqRel);
        let waiters = Vec::from_iter(lock(&self.waiters).extract_if(.., |waiter| waiter.step >= step));
        waiters.into_iter().for_each(|waiter| waiter.give_up(cause.0));
    }

    /// A step of another queue waits for this signal, which a step of this queue fires.
    pub(super) fn expect(&self, step: u64, signal: &Arc<Signal>, (other, its_step): (&Arc<Self>, u64)) {
        let waiter = Waiter { step, signal: signal.clone(), queue: (Arc::downgrade(other), its_step) };
        let mut waiters = lock(&self.waiters);
        waiters.retain(|waiter| !waiter.signal.has_fired());
        // Under the lock, so that either this sees the loss or `lose` sees the waiter.
        let Some((cause, _)) = self.loss_of(step) else { return waiters.push(waiter) };
        drop(waiters);
        waiter.give_up(cause);
    }
}

impl Waiter {
    fn give_up(self, cause: Cause) {
        if let Some(queue) = self.queue.0.upgrade().filter(|_| !self.signal.has_fired()) {
            queue.lose(self.queue.1, (cause, true));
        }
    }
}
