//! What one step of a queue uses, kept until the step has finished and then used again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use super::relay::{Errand, Relay};
use super::ring::Ring;
use super::signal::Signal;
use super::step_memory::{SharedPages, StepMemory};
use crate::dry_run::DryRunCache;
use crate::error::Result;
use crate::launch::Owner;
use crate::runtime::LoadedKernel;
use crate::runtime::activity::QueueRecord;
use crate::runtime::agent::Agent;

#[derive(Debug, Default)]
pub(super) struct Slots {
    /// Oldest first, which is the order in which they finish.
    pub(super) running: VecDeque<Slot>,
    /// How many steps have finished and left `running`. Steps are numbered from 1.
    pub(super) retired: u64,
    /// How many of the ring's packets those in `running` take.
    pub(super) packets: u32,
    idle: Vec<Slot>,
    pages: SharedPages,
    pub(super) dry_runs: DryRunCache,
    /// When a step first found no room, if none has found any since.
    pub(super) full_since: Option<Instant>,
    /// The GPU's cooperative queue, from the first cooperative launch on.
    pub(super) cooperative: Option<Arc<Ring>>,
    /// From the first errand on.
    pub(super) relay: Option<Relay>,
    /// The gates of errands whose second barrier found no room. The ring still fires them.
    pub(super) stray_gates: Vec<Arc<Signal>>,
    /// What finished steps were the last to hold. Freeing it can take long, and can run a module's fini kernels.
    pub(super) released: Vec<Owner>,
}

#[derive(Debug)]
pub(super) struct Slot {
    /// A packet of the queue's own ring fires it, whatever else does the work.
    pub(super) signal: Arc<Signal>,
    pub(super) packets: u32,
    pub(super) memory: StepMemory,
    pub(super) kernel: Option<LoadedKernel>,
    pub(super) owners: Vec<Owner>,
    pub(super) errand: Option<Arc<Errand>>,
}

impl Slots {
    /// The number that the next step gets.
    #[inline]
    pub(super) fn next(&self) -> u64 {
        self.retired + self.running.len() as u64 + 1
    }

    /// One whose signal has not fired.
    #[inline]
    pub(super) fn take(&mut self, agent: &Arc<Agent>) -> Result<Slot> {
        let Some(mut slot) = self.idle.pop() else {
            let signal = Signal::new(&agent.session)?;
            return Ok(Slot {
                signal,
                packets: 1,
                memory: self.pages.piece(agent)?,
                kernel: None,
                owners: Vec::new(),
                errand: None,
            });
        };
        // A `Completion` or another queue may still look at the old signal and its stamps.
        if Arc::strong_count(&slot.signal) == 1 {
            fence(Ordering::Acquire);
            slot.signal.reset();
        } else {
            slot.signal = Signal::new(&agent.session)?;
        }
        Ok(slot)
    }

    #[inline]
    pub(super) fn recycle(&mut self, mut slot: Slot) {
        for owner in slot.owners.drain(..).chain(slot.kernel.take().map(LoadedKernel::into_owner)) {
            if Arc::strong_count(&owner) == 1 {
                self.released.push(owner);
            }
        }
        slot.errand = None;
        self.idle.push(slot);
    }

    #[inline]
    pub(super) fn retire_finished(&mut self, record: &QueueRecord) {
        while let Some(slot) = self.running.pop_front_if(|slot| slot.signal.has_fired()) {
            if slot.kernel.is_some() {
                record.finished.store(record.finished.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
            }
            (self.retired, self.packets, self.full_since) =
                (self.retired + 1, self.packets - slot.packets, None);
            self.recycle(slot);
        }
    }
}

/// What is still running here was lost with the queue.
impl Drop for Slots {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        let start = Instant::now();
        let is_in_use = |slot: &Slot| slot.errand.as_ref().is_some_and(|errand| errand.is_under_way());
        self.relay = None;
        self.cooperative = None;
        while self.running.iter().any(is_in_use) && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        for slot in self.running.drain(..).filter(is_in_use) {
            log::warn!(
                "a copy or a cooperative kernel of a stopped queue does not end, so its memory is never freed"
            );
            std::mem::forget(slot);
        }
    }
}
