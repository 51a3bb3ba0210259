//! A signal of ROCr's that falls from 1 to 0 when some work is done, which is what barriers and copies can wait for.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use hsa_sys::*;

use crate::error::Result;
use crate::runtime::session::Session;

#[derive(Debug)]
pub(in crate::runtime) struct Signal {
    session: Arc<Session>,
    pub(super) handle: hsa_signal_t,
}

impl Signal {
    /// One that the host can sleep on. The driver has only 4,096 of those for a process.
    pub(super) fn new(session: &Arc<Session>) -> Result<Arc<Self>> {
        Self::with(session, 0)
    }

    /// One that only GPUs wait for.
    pub(super) fn between_gpus(session: &Arc<Session>) -> Result<Arc<Self>> {
        Self::with(session, HSA_AMD_SIGNAL_AMD_GPU_ONLY.0.into())
    }

    fn with(session: &Arc<Session>, attributes: u64) -> Result<Arc<Self>> {
        // SAFETY: the answer is a signal, which any agent may wait on.
        let handle = unsafe {
            session.query("create a signal", |api, signal| {
                api.hsa_amd_signal_create(1, 0, ptr::null(), attributes, signal)
            })?
        };
        Ok(Arc::new(Self { session: session.clone(), handle }))
    }

    #[inline]
    pub(in crate::runtime) fn has_fired(&self) -> bool {
        // SAFETY: the signal is live.
        unsafe { self.session.api.hsa_signal_load_scacquire(self.handle) <= 0 }
    }

    /// Nothing may be waiting for it. An ordinary store would ask the driver to wake its waiters.
    #[inline]
    pub(super) fn reset(&self) {
        // SAFETY: the signal is live.
        unsafe { self.session.api.hsa_signal_silent_store_relaxed(self.handle, 1) }
    }

    /// May return before it has fired or the time is up.
    pub(super) fn wait(&self, at_most: Duration) {
        let ticks = (at_most.as_secs_f64() * self.session.ticks_per_second() as f64) as u64;
        let (below, asleep) = (HSA_SIGNAL_CONDITION_LT, HSA_WAIT_STATE_BLOCKED);
        // SAFETY: the signal is live.
        unsafe { self.session.api.hsa_signal_wait_scacquire(self.handle, below, 1, ticks, asleep) };
    }

    /// When the packet that fired it began and ended on this GPU, on ROCr's clock.
    pub(super) fn stamps(&self, gpu: hsa_agent_t) -> Result<[Duration; 2]> {
        // SAFETY: the handles are live, and the answer is a pair of ticks.
        let hsa_amd_profiling_dispatch_time_t { start, end } = unsafe {
            self.session.query("read the GPU's time stamps", |api, time| {
                api.hsa_amd_profiling_get_dispatch_time(gpu, self.handle, time)
            })?
        };
        let rate = self.session.ticks_per_second().max(1);
        let time =
            |ticks: u64| Duration::from_nanos_u128(u128::from(ticks) * 1_000_000_000 / u128::from(rate));
        Ok([time(start), time(end)])
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: the signal is live, and whatever fires it or waits for it holds it.
        unsafe { self.session.api.hsa_signal_destroy(self.handle) };
    }
}
