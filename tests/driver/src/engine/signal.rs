//! HSA signals, as the GPU sees them.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::events;
use crate::page_table::{AddressSpace, Plain, Shared};
use crate::system::clock;

/// The start of `amd_signal_t`. A signal's handle is its address.
#[repr(C)]
pub(super) struct Signal {
    kind: AtomicU64,
    value: AtomicU64,
    /// Zero if the host polls the signal instead of sleeping on an event.
    event_mailbox: AtomicU64,
    event_id: AtomicU32,
    reserved: AtomicU32,
    start_time: AtomicU64,
    end_time: AtomicU64,
}

// SAFETY: it is all integers.
unsafe impl Plain for Signal {}
// SAFETY: they are all atomic.
unsafe impl Shared for Signal {}

impl Signal {
    /// `None` for the null handle.
    pub(super) fn at<'a>(memory: AddressSpace<'a>, what: &str, handle: u64) -> Option<&'a Self> {
        (handle != 0).then(|| memory.shared(what, handle))
    }

    pub(super) fn value(&self) -> i64 {
        self.value.load(Ordering::Acquire) as i64
    }

    /// The packet's start is given only if its queue takes time stamps.
    pub(super) fn complete(&self, started: Option<u64>) {
        if let Some(start) = started {
            self.start_time.store(start, Ordering::Relaxed);
            self.end_time.store(clock(), Ordering::Relaxed);
        }
        self.change(|value| value.fetch_sub(1, Ordering::SeqCst));
    }

    pub(super) fn add_one(&self) {
        self.change(|value| value.fetch_add(1, Ordering::SeqCst));
    }

    pub(super) fn raise(&self, code: u64) {
        self.change(|value| value.swap(code, Ordering::SeqCst));
    }

    fn change(&self, change: impl FnOnce(&AtomicU64) -> u64) {
        // Read first: the waiter may destroy the signal as soon as the value changes.
        let has_event = self.event_mailbox.load(Ordering::Relaxed) != 0;
        let event_id = self.event_id.load(Ordering::Relaxed);
        change(&self.value);
        if has_event {
            events::interrupt(event_id);
        }
    }
}
