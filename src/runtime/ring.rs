//! ROCr's queue and signals: the AQL protocol, with nothing about kernels.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hsa_sys::*;

use super::agent::Agent;
use super::session::Session;
use crate::error::Result;

#[derive(Debug)]
pub(super) struct Ring {
    pub(super) agent: Arc<Agent>,
    pub(super) raw: *mut hsa_queue_t,
    /// The status that the queue stopped with, or zero. ROCr's thread writes it.
    failure: Arc<AtomicU32>,
}

// SAFETY: the queue is made for several producers, and ROCr's calls on it are thread-safe.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

unsafe extern "C" fn record_failure(status: hsa_status_t, _: *mut hsa_queue_t, failure: *mut c_void) {
    // SAFETY: the pointer is the ring's own, which outlives the queue.
    unsafe { &*failure.cast::<AtomicU32>() }.store(status.0, Ordering::Release);
}

impl Ring {
    /// Has room for at least `packets`, or for as many as the device allows.
    pub(super) fn new(agent: &Arc<Agent>, packets: u32) -> Result<Self> {
        let (session, failure) = (&agent.session, Arc::new(AtomicU32::new(0)));
        // SAFETY: the agent is this session's, both attributes are 32-bit numbers, and the answer is a queue.
        let raw = unsafe {
            let least: u32 = session.agent_info(agent.handle, HSA_AGENT_INFO_QUEUE_MIN_SIZE.0)?;
            let most: u32 = session.agent_info(agent.handle, HSA_AGENT_INFO_QUEUE_MAX_SIZE.0)?;
            let size = packets.max(least).min(most).next_power_of_two();
            let (kind, data, unknown) =
                (HSA_QUEUE_TYPE_MULTI.0, Arc::as_ptr(&failure).cast_mut().cast(), u32::MAX);
            session.query("create a queue", |api, queue| {
                api.hsa_queue_create(
                    agent.handle,
                    size,
                    kind,
                    Some(record_failure),
                    data,
                    unknown,
                    unknown,
                    queue,
                )
            })?
        };
        Ok(Self { agent: agent.clone(), raw, failure })
    }

    pub(super) fn size(&self) -> u32 {
        // SAFETY: the queue is live, and its size never changes.
        unsafe { (*self.raw).size }
    }

    pub(super) fn id(&self) -> u64 {
        // SAFETY: the queue is live, and its id never changes.
        unsafe { (*self.raw).id }
    }

    pub(super) fn failure(&self) -> Option<hsa_status_t> {
        Some(hsa_status_t(self.failure.load(Ordering::Acquire)))
            .filter(|status| *status != HSA_STATUS_SUCCESS)
    }

    /// The high halves of the group and private apertures.
    pub(super) fn apertures(&self) -> [u32; 2] {
        // `amd_queue_t` in amd_hsa_queue.h; compiled code reads the same place.
        const APERTURES_AT: usize = 64;
        // SAFETY: every GPU queue of ROCr is an `amd_queue_t`, and these two fields never change.
        unsafe { self.raw.byte_add(APERTURES_AT).cast::<[u32; 2]>().read() }
    }

    /// Publishes a packet, unless the queue is full. `claimed` is called before the GPU can see it.
    ///
    /// # Safety
    /// The GPU will do what the packet says. Calls must not overlap, so that the doorbell never goes backwards.
    pub(super) unsafe fn try_submit(
        &self,
        packet: &hsa_kernel_dispatch_packet_t,
        claimed: impl FnOnce(),
    ) -> bool {
        let (api, size) = (&self.agent.session.api, u64::from(self.size()));
        // SAFETY: the queue is live. The slot is ours once the index is claimed, since the packet processor has
        // read past its last use, and it does not look at the rest of a packet before the header is valid.
        unsafe {
            // Claiming a slot only when it is free leaves no hole if the queue fails while it is full.
            let index = api.hsa_queue_load_write_index_relaxed(self.raw);
            if index.wrapping_sub(api.hsa_queue_load_read_index_scacquire(self.raw)) >= size
                || api.hsa_queue_cas_write_index_scacq_screl(self.raw, index, index + 1) != index
            {
                return false;
            }
            claimed();
            let slot = (*self.raw)
                .base_address
                .cast::<hsa_kernel_dispatch_packet_t>()
                .add((index % size) as usize)
                .cast::<u32>();
            slot.add(1).copy_from_nonoverlapping(std::ptr::from_ref(packet).cast::<u32>().add(1), 15);
            // The ring can lie in write-combined device memory, where a release store alone may overtake the body.
            fence(Ordering::SeqCst);
            AtomicU32::from_ptr(slot)
                .store(u32::from(packet.header) | u32::from(packet.setup) << 16, Ordering::Release);
            api.hsa_signal_store_screlease((*self.raw).doorbell_signal, index as i64);
        }
        true
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let api = &self.agent.session.api;
        // ROCr's thread goes on using the queue after it has reported a failure, and destroying it waits for that
        // thread without end.
        if self.failure().is_some() && !handlers_have_returned(api) {
            log::warn!("a failed queue is left to ROCr, whose thread for handlers does not answer");
            // SAFETY: the queue is live. This stops it without freeing anything.
            unsafe { api.hsa_queue_inactivate(self.raw) };
            // Shutting down would wait for the same thread.
            return std::mem::forget((self.agent.clone(), self.failure.clone()));
        }
        // SAFETY: the queue is live, and nothing uses it afterwards.
        unsafe { api.hsa_queue_destroy(self.raw) };
    }
}

/// ROCr calls all handlers on one thread. This waits until that has left the one that it is in.
fn handlers_have_returned(api: &Api) -> bool {
    const PATIENCE: Duration = Duration::from_secs(5);
    unsafe extern "C" fn hang_up(sender: *mut c_void) {
        // SAFETY: the pointer is the box below, and ROCr calls this once.
        drop(unsafe { Box::from_raw(sender.cast::<mpsc::Sender<()>>()) });
    }
    let (sender, receiver) = mpsc::channel::<()>();
    // SAFETY: the function takes over the box.
    let status = unsafe { api.hsa_amd_async_function(Some(hang_up), Box::into_raw(Box::new(sender)).cast()) };
    status == HSA_STATUS_SUCCESS
        && receiver.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected)
}

/// A signal that counts down once for each dispatch and is never reset, so a late waiter cannot miss its turn.
#[derive(Debug)]
pub(super) struct Countdown {
    session: Arc<Session>,
    pub(super) handle: hsa_signal_t,
    ticks_per_second: u64,
}

impl Countdown {
    pub(super) const START: i64 = i64::MAX;

    pub(super) fn new(session: &Arc<Session>) -> Result<Self> {
        // SAFETY: the attribute is a 64-bit number, and the answer is a signal that any agent may wait on.
        unsafe {
            let ticks_per_second = session.system_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?;
            let handle = session.query("create a signal", |api, signal| {
                api.hsa_signal_create(Self::START, 0, std::ptr::null(), signal)
            })?;
            Ok(Self { session: session.clone(), handle, ticks_per_second })
        }
    }

    pub(super) fn has_reached(&self, value: i64) -> bool {
        // SAFETY: the signal is live.
        unsafe { self.session.api.hsa_signal_load_scacquire(self.handle) <= value }
    }

    /// May return before the value is reached or the time is up.
    pub(super) fn wait(&self, value: i64, at_most: Duration) {
        let ticks = (at_most.as_secs_f64() * self.ticks_per_second as f64) as u64;
        // SAFETY: the signal is live.
        unsafe {
            self.session.api.hsa_signal_wait_scacquire(
                self.handle,
                HSA_SIGNAL_CONDITION_LT,
                value + 1,
                ticks,
                HSA_WAIT_STATE_BLOCKED,
            )
        };
    }
}

impl Drop for Countdown {
    fn drop(&mut self) {
        // SAFETY: the signal is live, and the queue that counted it down is gone.
        unsafe { self.session.api.hsa_signal_destroy(self.handle) };
    }
}
