//! The function through which ROCr shows the layer each packet, on the thread that rings the doorbell.

use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::slice;

use hsa_loader::Rule;

use super::table::entries::hsa_amd_queue_intercept_packet_writer;
use crate::packet::{Packet, barrier_after};
use crate::policy::{Policy, QueueChecker, QueueErrors};
use crate::releases::{Pacer, write_what_fits};

/// What the layer keeps for one queue.
pub(super) struct Interceptor {
    policy: &'static Policy,
    pub(super) errors: QueueErrors,
    /// So many packets, or more, are passed on in two pieces.
    split_from: usize,
    state: UnsafeCell<(QueueChecker, Option<Pacer>)>,
}

// SAFETY: only `intercept` and `finish` touch the state. ROCr keeps a queue's packets in order by holding that
// queue's lock around each call of an interceptor, and never calls one from within another.
unsafe impl Sync for Interceptor {}

impl Interceptor {
    pub(super) fn new(
        checker: QueueChecker,
        pacer: Option<Pacer>,
        errors: QueueErrors,
        split_from: usize,
    ) -> Self {
        Self {
            policy: checker.tracker().policy,
            errors,
            split_from,
            state: UnsafeCell::new((checker, pacer)),
        }
    }

    /// # Safety
    /// ROCr must call the interceptor no more, and its error callbacks must have been waited for.
    pub(super) unsafe fn finish(&self) {
        // SAFETY: the caller vouches that nothing else uses the state.
        unsafe {
            let (checker, pacer) = &mut *self.state.get();
            pacer.take().inspect(|pacer| pacer.finish(checker.tracker().api()));
            self.errors.finish();
        }
    }

    #[cold]
    fn withhold(&self, packets: &mut Cow<[Packet]>, place: usize, rule: Rule) {
        packets.to_mut()[place] = barrier_after(self.errors.tell_program(rule), &packets[place]);
    }
}

/// ROCr's `hsa_amd_queue_intercept_handler`.
///
/// # Safety
/// `interceptor` must be a live [`Interceptor`], and the other arguments ROCr's.
pub(super) unsafe extern "C" fn intercept(
    packets: *const c_void,
    count: u64,
    index: u64,
    interceptor: *mut c_void,
    write: hsa_amd_queue_intercept_packet_writer,
) {
    // A tool that drops a packet may pass on an empty list, at a null address.
    let Some(write) = write.filter(|_| count != 0) else { return };
    // SAFETY: the caller vouches for both.
    let (interceptor, packets) = unsafe {
        (&*interceptor.cast::<Interceptor>(), slice::from_raw_parts(packets.cast::<Packet>(), count as usize))
    };
    let mut sent = Cow::Borrowed(packets);
    interceptor.policy.checking("a dispatch", || {
        // SAFETY: ROCr holds the queue's lock.
        let (checker, pacer) = unsafe { &mut *interceptor.state.get() };
        for (place, packet) in packets.iter().enumerate() {
            // SAFETY: a program must keep a dispatch's arguments until it has finished.
            if let Err(rule) = unsafe { checker.check(index + place as u64, packet) } {
                interceptor.withhold(&mut sent, place, rule);
            }
        }
        if let Some(pacer) = pacer {
            pacer.make_room(checker.tracker().api(), &mut sent, index);
        }
    });
    // SAFETY: these are whole packets, and ROCr holds the queue's lock. ROCr 5 allows a handler only one write.
    unsafe {
        let mut rest = &*sent;
        if rest.len() >= interceptor.split_from {
            rest = write_what_fits((*interceptor.state.get()).0.tracker().api(), rest, write);
        }
        if !rest.is_empty() {
            write(rest.as_ptr().cast(), rest.len() as u64);
        }
    }
}
