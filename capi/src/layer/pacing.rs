//! Keeps the GPU's ring from filling up under ROCr 5.
//!
//! An intercept queue frees a slot as soon as it has passed the packet on, so a program runs ahead until the ring
//! behind is full. ROCr 5 copes with one packet that does not fit. If a second follows in the same pass over the
//! queue, it aborts, reorders them or hangs. The ring's read index is hidden from tools, so barriers mark progress,
//! and the producer waits here instead of in its own loop.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use hsa_loader::sys::*;

use super::dispatch::{Packet, barrier_for};

const MARKS_PER_RING: u64 = 8;
/// ROCr keeps a slot for a barrier of its own, and may have one in the ring.
const SPARE_SLOTS: u64 = 2;
/// After this long the GPU may be waiting for the very thread that waits here.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(20);

pub struct Pacer {
    /// The address of the `hsa_queue_t`.
    queue: usize,
    slots: u64,
    /// Each mark takes 1 from it.
    signal: hsa_signal_t,
    written: u64,
    /// Until this many slots are written, no mark is due and the ring cannot be full.
    next_look: u64,
    last_mark: u64,
    /// The slots that were written before each mark that is not known to have been reached.
    marks: VecDeque<u64>,
    marks_reached: i64,
    freed: u64,
    stalled_at: Option<u64>,
}

impl Pacer {
    /// # Safety
    /// The queue must be live whenever the pacer is used.
    pub unsafe fn new(api: &Api, queue: *mut hsa_queue_t) -> Option<Self> {
        let mut signal = hsa_signal_t::default();
        // SAFETY: the caller vouches for the queue, and a signal with no listed consumers is for all.
        let (status, slots) =
            unsafe { (api.hsa_signal_create(0, 0, std::ptr::null(), &mut signal), (*queue).size) };
        (status == HSA_STATUS_SUCCESS).then(|| Self {
            queue: queue.expose_provenance(),
            slots: slots.into(),
            signal,
            written: 0,
            next_look: 0,
            last_mark: 0,
            marks: VecDeque::new(),
            marks_reached: 0,
            freed: 0,
            stalled_at: None,
        })
    }

    pub fn finish(&self, api: &Api) {
        // SAFETY: the signal is ours, and the queue that used it is gone.
        unsafe { api.hsa_signal_destroy(self.signal) };
    }

    /// Returns when the packets fit, and may add a mark to them. `index` is their place in the program's queue.
    #[inline(always)]
    pub fn make_room(&mut self, api: &Api, packets: &mut Cow<[Packet]>, index: u64) {
        self.written += packets.len() as u64;
        if self.written >= self.next_look {
            self.look(api, packets, index);
        }
    }

    #[cold]
    fn look(&mut self, api: &Api, packets: &mut Cow<[Packet]>, index: u64) {
        let needs_mark = self.written - self.last_mark >= self.slots / MARKS_PER_RING;
        self.written += u64::from(needs_mark);
        if self.may_be_full() {
            self.wait(api, index);
        }
        if needs_mark {
            self.last_mark = self.written;
            self.marks.push_back(self.written - 1);
            packets
                .to_mut()
                .push(barrier_for(&Packet { completion_signal: self.signal, ..Packet::default() }));
        }
        let full_at = (self.freed + self.slots + 1).saturating_sub(SPARE_SLOTS);
        self.next_look = full_at.min(self.last_mark + self.slots / MARKS_PER_RING);
    }

    fn may_be_full(&self) -> bool {
        self.written - self.freed + SPARE_SLOTS > self.slots && !self.marks.is_empty()
    }

    #[cold]
    fn wait(&mut self, api: &Api, index: u64) {
        let start = Instant::now();
        loop {
            // SAFETY: the signal is ours, and the queue is live.
            let (reached, end) = unsafe {
                let queue = self.queue as *const hsa_queue_t;
                (-api.hsa_signal_load_scacquire(self.signal), api.hsa_queue_load_write_index_scacquire(queue))
            };
            while self.marks_reached < reached {
                self.marks_reached += 1;
                self.freed = self.marks.pop_front().unwrap_or(self.freed);
            }
            if !self.may_be_full() {
                return;
            }
            // The last packet of a pass is the one that ROCr can hold back itself.
            if end <= index + 1 && (self.stalled_at == Some(self.freed) || start.elapsed() > PATIENCE) {
                self.stalled_at = Some(self.freed);
                return;
            }
            thread::sleep(PAUSE);
        }
    }
}
