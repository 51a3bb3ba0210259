//! ROCr's queue: the AQL protocol, with nothing about kernels.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hsa_sys::*;

use super::health::{Cause, Health};
use super::signal::Signal;
use crate::error::Result;
use crate::launch::packet_header;
use crate::runtime::agent::Agent;

#[derive(Debug)]
pub(super) struct Ring {
    pub(super) agent: Arc<Agent>,
    pub(super) raw: *mut hsa_queue_t,
    /// ROCr's thread tells it of a failure.
    pub(super) health: Arc<Health>,
}

// SAFETY: the queue is made for several producers, and ROCr's calls on it are thread-safe.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

/// The 16 words of an AQL packet, of which the first has the header.
#[derive(Clone, Copy)]
pub(super) struct Packet([u32; 16]);

impl Packet {
    #[inline]
    pub(super) fn dispatch(packet: &hsa_kernel_dispatch_packet_t) -> Self {
        // SAFETY: it is 64 bytes of integers and one pointer, with no padding.
        Self(unsafe { std::mem::transmute_copy(packet) })
    }

    /// Fires `completion` once the packets before it are done and `dependency` has fired.
    pub(super) fn barrier(dependency: Option<&Signal>, completion: &Signal) -> Self {
        let mut packet = hsa_barrier_and_packet_t {
            header: packet_header(HSA_PACKET_TYPE_BARRIER_AND),
            completion_signal: completion.handle,
            ..Default::default()
        };
        packet.dep_signal[0] = dependency.map(|signal| signal.handle).unwrap_or_default();
        // SAFETY: it is 64 bytes of integers, with no padding.
        Self(unsafe { std::mem::transmute_copy(&packet) })
    }
}

unsafe extern "C" fn record_failure(status: hsa_status_t, _: *mut hsa_queue_t, health: *mut c_void) {
    // SAFETY: the pointer is the ring's own, which outlives the queue.
    unsafe { &*health.cast::<Health>() }.fail(status);
}

impl Ring {
    /// Has room for at least `packets`, or for as many as the device allows.
    ///
    /// A GPU has one cooperative queue, which ROCr gives to all who ask, with a size and a handler of its own.
    pub(super) fn new(agent: &Arc<Agent>, kind: hsa_queue_type_t, packets: u32) -> Result<Self> {
        let (session, health) = (&agent.session, Health::new());
        // SAFETY: the agent is this session's, both attributes are 32-bit numbers, and the answer is a queue.
        unsafe {
            let least: u32 = session.agent_info(agent.handle, HSA_AGENT_INFO_QUEUE_MIN_SIZE.0)?;
            let most: u32 = session.agent_info(agent.handle, HSA_AGENT_INFO_QUEUE_MAX_SIZE.0)?;
            let size = packets.max(least).min(most).next_power_of_two();
            let (data, unknown) = (Arc::as_ptr(&health).cast_mut().cast(), u32::MAX);
            let handler = (kind != HSA_QUEUE_TYPE_COOPERATIVE).then_some(record_failure as _);
            let raw = session.query("create a queue", |api, queue| {
                api.hsa_queue_create(agent.handle, size, kind.0, handler, data, unknown, unknown, queue)
            })?;
            let ring = Self { agent: agent.clone(), raw, health };
            let status = session.api.hsa_amd_profiling_set_profiler_enabled(raw, 1);
            session.check(status, "turn a queue's time stamps on").map(|()| ring)
        }
    }

    pub(super) fn size(&self) -> u32 {
        // SAFETY: the queue is live, and its size never changes.
        unsafe { (*self.raw).size }
    }

    pub(super) fn id(&self) -> u64 {
        // SAFETY: the queue is live, and its id never changes.
        unsafe { (*self.raw).id }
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
    /// The GPU will do what the packet says.
    #[inline]
    pub(super) unsafe fn try_submit(&self, Packet(words): &Packet, claimed: impl FnOnce()) -> bool {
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
            let slot =
                (*self.raw).base_address.cast::<u32>().add((index & (size - 1)) as usize * words.len());
            slot.add(1).copy_from_nonoverlapping(words[1..].as_ptr(), words.len() - 1);
            // The ring can lie in write-combined device memory, where a release store alone may overtake the body.
            fence(Ordering::SeqCst);
            AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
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
        if self.health.failure().is_some() && !handlers_have_returned(api) {
            log::warn!("a failed queue is left to ROCr, whose thread for handlers does not answer");
            // SAFETY: the queue is live. This stops it without freeing anything.
            unsafe { api.hsa_queue_inactivate(self.raw) };
            // Shutting down would wait for the same thread.
            return std::mem::forget((self.agent.clone(), self.health.clone()));
        }
        // SAFETY: the queue is live, and nothing uses it afterwards.
        unsafe { api.hsa_queue_destroy(self.raw) };
        self.health.stop(0, Cause::Dropped);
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
