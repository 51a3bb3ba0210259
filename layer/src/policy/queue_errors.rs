//! Tells the program of a withheld dispatch, as ROCr tells it of one that the GPU has rejected.
//!
//! The layer sees a packet inside the program's ring of the doorbell, under ROCr's lock on the queue and under any of
//! the program's own. An error callback expects neither, so it runs on another thread, as it does on a GPU. The
//! dispatch does not complete before the callback has returned.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{process, ptr};

use hsa_loader::Rule;
use hsa_loader::sys::*;
use hsa_loader::validation::Caller;

use super::Tracker;
use super::faults::{ErrorHandler, ErrorRelay, status_description, status_name};
use super::queue_status::status_for;
use crate::call::this_thread;
use crate::panics::lock;
use crate::process::caller;

/// After this long the callback may be waiting for the very thread that rings the doorbell.
const PATIENCE: Duration = Duration::from_secs(1);
/// What the C library gives ROCr's thread by default.
const STACK_BYTES: usize = 8 << 20;

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// Whether this thread runs an error callback for the layer. Another may then still be inside the queue's doorbell.
pub(crate) fn is_in_error_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// The sender is dropped once the callback has returned.
type Call = (ErrorHandler, hsa_status_t, Sender<()>);

pub(crate) struct QueueErrors {
    tracker: Arc<Tracker>,
    /// A withheld dispatch has its finding already, so it goes straight to the program's handler in here.
    relay: Arc<ErrorRelay>,
    /// The address of the `hsa_queue_t`.
    queue: usize,
    pub(crate) made_by: Caller,
    /// Counts the calls that have not returned. It and the thread are made at the first error.
    pending: OnceLock<Option<hsa_signal_t>>,
    thread: Mutex<Option<(Sender<Call>, JoinHandle<()>)>>,
}

impl QueueErrors {
    /// To be called within the program's call that makes the queue.
    pub(crate) fn new(tracker: &Arc<Tracker>, relay: &Arc<ErrorRelay>, queue: *mut hsa_queue_t) -> Self {
        Self {
            tracker: tracker.clone(),
            relay: relay.clone(),
            queue: queue.expose_provenance(),
            made_by: caller(),
            pending: OnceLock::new(),
            thread: Mutex::default(),
        }
    }

    /// Decides how the program learns that a dispatch was withheld for this rule, on the thread that rang the doorbell.
    /// Gives a signal that the dispatch's completion must wait for, if the program has yet to learn of it.
    #[cold]
    pub(crate) fn tell_program(&self, rule: Rule) -> Option<hsa_signal_t> {
        if self.made_by == Caller::Hip && this_thread().take_withheld(rule) {
            return None;
        }
        let status = status_for(rule);
        self.call_back(status).unwrap_or_else(|| self.abort(status))
    }

    /// `None` if there is no callback, or no means to call it.
    fn call_back(&self, status: hsa_status_t) -> Option<Option<hsa_signal_t>> {
        let handler = *lock(&self.relay.handler);
        handler.callback?;
        let api = self.tracker.api();
        let pending = (*self.pending.get_or_init(|| new_signal(api)))?;
        let (returned, has_returned) = mpsc::channel();
        let mut thread = lock(&self.thread);
        if thread.is_none() {
            *thread = self.start_thread(pending);
        }
        // SAFETY: the signal lasts until `finish`.
        let is_behind_others = unsafe { api.hsa_signal_load_scacquire(pending) } != 0;
        // SAFETY: as above.
        unsafe { api.hsa_signal_add_screlease(pending, 1) };
        thread.as_ref()?.0.send((handler, status, returned)).ok()?;
        drop(thread);
        let patience = if is_behind_others { Duration::ZERO } else { PATIENCE };
        Some((has_returned.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout)).then_some(pending))
    }

    fn start_thread(&self, pending: hsa_signal_t) -> Option<(Sender<Call>, JoinHandle<()>)> {
        let (tracker, queue) = (self.tracker.clone(), self.queue);
        let (sender, calls) = mpsc::channel::<Call>();
        let serve = move || {
            IS_IN_CALLBACK.set(true);
            for (handler, status, returned) in calls {
                // SAFETY: the queue, the signal and ROCr last until `wait_for_callbacks` has joined this thread.
                unsafe {
                    handler.call(status, ptr::with_exposed_provenance_mut(queue));
                    tracker.api().hsa_signal_subtract_screlease(pending, 1);
                }
                drop(returned);
            }
        };
        Some((sender, thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).ok()?))
    }

    /// As `Queue::DefaultErrorHandler` does in ROCr 5.2 to 7.2.
    fn abort(&self, status: hsa_status_t) -> ! {
        let description = status_description(self.tracker.api(), status);
        let name = status_name(&description);
        let queue = if self.made_by == Caller::Hip {
            "HIP's cooperative queue"
        } else {
            "a queue with no error callback"
        };
        _ = writeln!(io::stderr(), "hsa-loader: aborting with {name}, as ROCr does when {queue} fails");
        self.tracker.policy.journal.end();
        process::abort()
    }

    /// For a queue that passes to another user.
    pub(crate) fn set_handler(&self, handler: ErrorHandler) {
        *lock(&self.relay.handler) = handler;
    }

    /// The program may free a callback's data once it has destroyed the queue, so ROCr waits for a callback too.
    pub(crate) fn wait_for_callbacks(&self) {
        let thread = lock(&self.thread).take();
        if let Some((sender, thread)) = thread {
            drop(sender);
            _ = thread.join();
        }
    }

    /// # Safety
    /// The queue must be gone, and its callbacks have been waited for.
    pub(crate) unsafe fn finish(&self) {
        if let Some(Some(pending)) = self.pending.get() {
            // SAFETY: the signal is ours, and the caller vouches that nothing uses it.
            unsafe { self.tracker.api().hsa_signal_destroy(*pending) };
        }
    }
}

impl ErrorHandler {
    /// # Safety
    /// The queue must be the live one that this was given for.
    unsafe fn call(self, status: hsa_status_t, queue: *mut hsa_queue_t) {
        // SAFETY: the program gave the callback for this.
        self.callback.inspect(|callback| unsafe { callback(status, queue, self.data) });
    }
}

fn new_signal(api: &Api) -> Option<hsa_signal_t> {
    let mut signal = hsa_signal_t::default();
    // SAFETY: a signal with no listed consumers is for all.
    (unsafe { api.hsa_signal_create(0, 0, ptr::null(), &mut signal) } == HSA_STATUS_SUCCESS).then_some(signal)
}
