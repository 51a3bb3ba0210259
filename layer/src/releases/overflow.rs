//! Keeps the GPU's ring from filling up under ROCr 5.
//!
//! An intercept queue frees a slot as soon as it has passed the packet on, so a program runs ahead until the ring
//! behind is full. ROCr 5 copes with one packet that does not fit. If a second follows in the same pass over the
//! queue, it aborts, reorders them or hangs. The ring's read index is hidden from tools, so barriers mark progress,
//! and the producer waits here instead of in its own loop. If the GPU stands still, the rest of the pass is gathered
//! and given to ROCr in one piece, which it can hold back as it would one packet.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use hsa_loader::sys::*;

use crate::packet::{Packet, barrier_for};

const MARKS_PER_RING: u64 = 8;
/// ROCr keeps a slot for a barrier of its own, and may have one in the ring.
const SPARE_SLOTS: u64 = 2;
/// After this long the GPU may be waiting for the very thread that waits here.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(20);

/// What to do with the packets after a wait.
#[derive(PartialEq)]
enum Wait {
    Pass,
    Gather,
}

pub(crate) struct Pacer {
    /// The address of the `hsa_queue_t`.
    queue: usize,
    slots: u64,
    /// Each mark takes 1 from it.
    signal: hsa_signal_t,
    written: u64,
    /// Until this many slots are written, no mark is due and the ring cannot be full.
    next_check: u64,
    last_mark: u64,
    /// The slots that were written before each mark that is not known to have been reached.
    marks: VecDeque<u64>,
    marks_reached: i64,
    freed: u64,
    stalled_at: Option<u64>,
    /// Counted as written, and waiting for the last packet of the pass.
    gathered: Vec<Packet>,
}

// SAFETY: the addresses in the gathered packets are the GPU's to read, and are only passed on.
unsafe impl Send for Pacer {}

impl Pacer {
    /// # Safety
    /// The queue must be live whenever the pacer is used.
    pub(crate) unsafe fn new(api: &Api, queue: *mut hsa_queue_t) -> Option<Self> {
        let mut signal = hsa_signal_t::default();
        // SAFETY: the caller vouches for the queue, and a signal with no listed consumers is for all.
        let (status, slots) =
            unsafe { (api.hsa_signal_create(0, 0, std::ptr::null(), &mut signal), (*queue).size) };
        (status == HSA_STATUS_SUCCESS).then(|| Self {
            queue: queue.expose_provenance(),
            slots: slots.into(),
            signal,
            written: 0,
            next_check: 0,
            last_mark: 0,
            marks: VecDeque::new(),
            marks_reached: 0,
            freed: 0,
            stalled_at: None,
            gathered: Vec::new(),
        })
    }

    pub(crate) fn finish(&self, api: &Api) {
        // SAFETY: the signal is ours, and the queue that used it is gone.
        unsafe { api.hsa_signal_destroy(self.signal) };
    }

    /// Returns when ROCr can take the packets. It may add a mark or earlier packets to them, or keep them for later.
    /// `index` is their place in the program's queue.
    #[inline(always)]
    pub(crate) fn make_room(&mut self, api: &Api, packets: &mut Cow<[Packet]>, index: u64) {
        self.written += packets.len() as u64;
        if self.written >= self.next_check {
            self.check_room(api, packets, index);
        }
    }

    #[cold]
    fn check_room(&mut self, api: &Api, packets: &mut Cow<[Packet]>, index: u64) {
        let needs_mark = self.written - self.last_mark >= self.slots / MARKS_PER_RING;
        self.written += u64::from(needs_mark);
        let must_gather = self.may_be_full() && self.wait(api, index) == Wait::Gather;
        if needs_mark {
            self.last_mark = self.written;
            self.marks.push_back(self.written - 1);
            packets
                .to_mut()
                .push(barrier_for(&Packet { completion_signal: self.signal, ..Packet::default() }));
        }
        if must_gather {
            self.gathered.append(packets.to_mut());
            self.next_check = 0;
            return;
        }
        if !self.gathered.is_empty() {
            packets.to_mut().splice(..0, self.gathered.drain(..));
        }
        let full_at = (self.freed + self.slots + 1).saturating_sub(SPARE_SLOTS);
        self.next_check = full_at.min(self.last_mark + self.slots / MARKS_PER_RING);
    }

    /// ROCr spins for ever if it must hold packets back before it has used all slots but one, and so far they fit.
    fn may_be_full(&self) -> bool {
        self.written >= self.slots
            && self.written - self.freed + SPARE_SLOTS > self.slots
            && !self.marks.is_empty()
    }

    #[cold]
    fn wait(&mut self, api: &Api, index: u64) -> Wait {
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
                return Wait::Pass;
            }
            if self.stalled_at == Some(self.freed) || start.elapsed() > PATIENCE {
                self.stalled_at = Some(self.freed);
                // The last packet of a pass is the one that ROCr can hold back itself.
                if end <= index + 1 {
                    return Wait::Pass;
                }
                // The piece must fit an empty ring. With more than this, a plain queue would be full too.
                if (self.gathered.len() as u64) < self.slots / 2 {
                    return Wait::Gather;
                }
            }
            thread::sleep(PAUSE);
        }
    }
}
