//! Starts the work that is not the ring's own, a copy or a cooperative kernel, when its turn has come.
//!
//! Copy engines and the cooperative queue serve the whole process, in order. ROCr could make them wait for a signal of
//! ours, but every other copy, allocation and load would then wait too, and for ever behind a kernel that hangs. So a
//! thread of the queue's does the waiting.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use hsa_sys::{HSA_STATUS_ERROR, HSA_STATUS_ERROR_OUT_OF_RESOURCES, hsa_status_t};

use super::WAIT_SLICE;
use super::health::{Cause, Health};
use super::signal::Signal;
use crate::error::{Error, Result};
use crate::runtime::activity::lock;
use crate::runtime::session::Session;

/// A step's work elsewhere. In the ring, one barrier fires the gate, and the next waits until it is done.
#[derive(Debug)]
pub(super) struct Errand {
    pub(super) gate: Arc<Signal>,
    pub(super) done: Arc<Signal>,
    /// The signals of the pieces that have been started, which end in this order.
    started: Mutex<Vec<Arc<Signal>>>,
}

/// Starts an errand's pieces, of which the last fires its `done`. It can ask whether its step is lost.
pub(super) type Work = Box<dyn FnOnce(&Errand, &dyn Fn() -> bool) -> Result<()> + Send>;

impl Errand {
    pub(super) fn new(session: &Arc<Session>) -> Result<Arc<Self>> {
        let (gate, done) = (Signal::new(session)?, Signal::between_gpus(session)?);
        Ok(Arc::new(Self { gate, done, started: Mutex::default() }))
    }

    pub(super) fn has_started(&self, piece: &Arc<Signal>) {
        lock(&self.started).push(piece.clone());
    }

    /// Whether a GPU is at it. Stopping the queue does not stop that.
    pub(super) fn is_under_way(&self) -> bool {
        lock(&self.started).last().is_some_and(|piece| !piece.has_fired())
    }
}

/// Must be dropped after its queue has finished or stopped.
#[derive(Debug)]
pub(super) struct Relay(Option<(mpsc::Sender<Job>, JoinHandle<()>)>);

/// With the number of its step.
type Job = (u64, Arc<Errand>, Work);

impl Relay {
    pub(super) fn start(health: &Arc<Health>) -> Result<Self> {
        let ((jobs, inbox), health) = (mpsc::channel(), health.clone());
        let serve = move || inbox.into_iter().for_each(|job| run(&health, job));
        let thread = thread::Builder::new().name("queue-relay".into()).spawn(serve).map_err(|error| {
            let message = format!("cannot start a thread for a queue's copies: {error}");
            Error::Runtime { status: HSA_STATUS_ERROR_OUT_OF_RESOURCES.0, message }
        })?;
        Ok(Self(Some((jobs, thread))))
    }

    pub(super) fn send(&self, job: Job) {
        if let Some((jobs, _)) = &self.0 {
            // The thread ends only when the sender is dropped.
            _ = jobs.send(job);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            _ = thread.join();
        }
    }
}

fn run(health: &Health, (step, errand, work): Job) {
    let is_lost = || health.loss_of(step).is_some();
    while !is_lost() {
        if !errand.gate.has_fired() {
            errand.gate.wait(WAIT_SLICE);
            continue;
        }
        if let Err(error) = work(&errand, &is_lost) {
            let status = if let Error::Runtime { status, .. } = error {
                hsa_status_t(status)
            } else {
                HSA_STATUS_ERROR
            };
            health.stop(step, Cause::NotStarted(status));
        }
        return;
    }
}
