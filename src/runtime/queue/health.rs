//! Which of a queue's steps can no longer finish or seem to hang, which spreads between queues that wait for each other.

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
    /// The latest step that a wait has timed out on.
    overdue: Mutex<Option<(u64, Arc<Signal>)>>,
    /// The steps of other queues that wait for this one's.
    waiters: Mutex<Vec<Wait>>,
    /// The steps of other queues that this one's wait for, oldest first.
    awaited: Mutex<Vec<Wait>>,
}

/// A step of this queue and one of another, of which one waits for the other to fire the signal.
#[derive(Clone, Debug)]
struct Wait {
    step: u64,
    signal: Arc<Signal>,
    queue: (Weak<Health>, u64),
}

impl Health {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            lost_from: u64::MAX.into(),
            cause: OnceLock::new(),
            failure: OnceLock::new(),
            overdue: Mutex::default(),
            waiters: Mutex::default(),
            awaited: Mutex::default(),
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
    pub(super) fn expect(
        self: &Arc<Self>,
        step: u64,
        signal: &Arc<Signal>,
        (other, its_step): (&Arc<Self>, u64),
    ) {
        let mut awaited = lock(&other.awaited);
        awaited.retain(|wait| !wait.signal.has_fired());
        awaited.push(Wait { step: its_step, signal: signal.clone(), queue: (Arc::downgrade(self), step) });
        drop(awaited);
        let waiter = Wait { step, signal: signal.clone(), queue: (Arc::downgrade(other), its_step) };
        let mut waiters = lock(&self.waiters);
        waiters.retain(|waiter| !waiter.signal.has_fired());
        // Under the lock, so that either this sees the loss or `lose` sees the waiter.
        let Some((cause, _)) = self.loss_of(step) else { return waiters.push(waiter) };
        drop(waiters);
        waiter.give_up(cause);
    }

    /// What the steps up to this one still wait for in other queues, oldest first.
    fn awaited_by(&self, step: u64) -> Vec<Wait> {
        lock(&self.awaited)
            .iter()
            .filter(|wait| wait.step <= step && !wait.signal.has_fired())
            .cloned()
            .collect()
    }

    /// A wait for this step has timed out, and so for all that the step waits for.
    pub(super) fn time_out(&self, step: u64, signal: &Arc<Signal>) {
        match &mut *lock(&self.overdue) {
            Some((latest, _)) if *latest >= step => return,
            overdue => *overdue = Some((step, signal.clone())),
        }
        for Wait { signal, queue: (other, its_step), .. } in self.awaited_by(step).into_iter().rev() {
            other.upgrade().inspect(|other| other.time_out(its_step, &signal));
        }
    }

    /// Whether work that has timed out is still unfinished, here or in the queue that holds this step up.
    pub(super) fn seems_to_hang(&self, step: u64) -> bool {
        let is_overdue = lock(&self.overdue).as_ref().is_some_and(|(_, signal)| !signal.has_fired());
        let hangs = |Wait { queue: (other, its_step), .. }: &Wait| {
            other.upgrade().is_some_and(|other| other.seems_to_hang(*its_step))
        };
        is_overdue || self.awaited_by(step).first().is_some_and(hangs)
    }
}

impl Wait {
    fn give_up(self, cause: Cause) {
        if let Some(queue) = self.queue.0.upgrade().filter(|_| !self.signal.has_fired()) {
            queue.lose(self.queue.1, (cause, true));
        }
    }
}
