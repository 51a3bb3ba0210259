//! The end of one step: what the host and other queues wait for, and when the GPU did the work.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hsa_sys::hsa_signal_t;

use super::signal::Signal;
use super::slot::Slot;
use super::{Queue, WAIT_SLICE};
use crate::error::{Error, Result};

/// The end of one kernel, copy or fill, which is also an event that [another queue can wait for](Queue::wait_for).
/// It keeps its queue alive, and so may be the one whose drop waits for that.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let (first, second, data) = (device.queue()?, device.queue()?, device.buffer::<u32>(4)?);
/// let filled = first.fill(&data, 7)?;
/// second.wait_for(&filled)?;
/// assert_eq!(second.read(&data)?.wait(std::time::Duration::from_secs(10))?, [7; 4]);
/// println!("the fill took {:?}", filled.time()?);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Completion {
    pub(super) queue: Queue,
    pub(super) signal: Arc<Signal>,
    pub(super) number: u64,
    stamps: Stamps,
}

/// Which signal has a step's times.
#[derive(Clone, Debug)]
pub(super) enum Stamps {
    Own,
    /// The work began when this one fired.
    After(Arc<Signal>),
    Of(Arc<Signal>),
}

impl Completion {
    #[inline]
    pub(super) fn new(queue: &Queue, slot: &Slot, number: u64, stamps: Stamps) -> Self {
        Self { queue: queue.clone(), signal: slot.signal.clone(), number, stamps }
    }

    /// Waits until the work, and all before it in the queue, has finished and the host can see its results. What
    /// its kernels printed has been delivered by then.
    ///
    /// After [`Error::Timeout`] it is still running, and can be waited for again. If the queue stopped, the
    /// error says why, such as [`Error::AssertionFailed`]. `Duration::MAX` waits for ever.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        let (shared, start) = (&self.queue.0, Instant::now());
        while !self.is_finished()? {
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                shared.ring.health.time_out(self.number, &self.signal);
                return Err(Error::Timeout { waited: timeout });
            };
            self.signal.wait(left.min(WAIT_SLICE));
        }
        shared.lock().retire_finished(&shared.record);
        Ok(())
    }

    /// Whether the work has finished, without waiting. Fails if the queue stopped before it did.
    pub fn is_finished(&self) -> Result<bool> {
        let shared = &self.queue.0;
        if shared.ring.health.loss_of(self.number).is_some() && !self.signal.has_fired() {
            shared.check_health(&shared.lock(), self.number)?;
        }
        if !self.signal.has_fired() {
            return Ok(false);
        }
        shared.settle_services(self.number).map(|()| true)
    }

    /// How long the work took, by the GPU's own time stamps. It does not wait, and fails if the work has not finished.
    ///
    /// A copy's time runs from when the queue got to it, so it includes starting it, and any wait for a busy copy engine.
    pub fn time(&self) -> Result<Duration> {
        self.span().map(|span| span.end - span.start)
    }

    /// When the work began and ended, as for [`time`](Self::time). All queues and GPUs share the clock, so the
    /// difference of two ends is `hipEventElapsedTime`.
    pub fn span(&self) -> Result<Range<Duration>> {
        if !self.is_finished()? {
            return Err(Error::invalid_input(
                "the work has no time before it has finished; wait for it first".into(),
            ));
        }
        let gpu = self.queue.0.ring.agent.handle;
        let [start, end] = match &self.stamps {
            Stamps::Own => self.signal.stamps(gpu)?,
            Stamps::Of(signal) => signal.stamps(gpu)?,
            Stamps::After(gate) => [gate.stamps(gpu)?[1], self.signal.stamps(gpu)?[1]],
        };
        // ROCr may adjust its conversion between two readings.
        Ok(start.min(end)..end)
    }

    /// ROCr's signal, and the value that it falls to when the work has finished, which is 0. It is this work's only
    /// for as long as this completion lives.
    pub fn raw_signal(&self) -> (hsa_signal_t, i64) {
        (self.signal.handle, 0)
    }
}
