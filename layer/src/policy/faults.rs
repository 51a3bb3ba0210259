//! Explains what a GPU reports, on its way from ROCr to the program. Nothing here changes what follows from it.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, c_void};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{env, process, ptr};

use hsa_loader::fault::{DispatchHistory, FaultScene, RecentQueue, run_aside};
use hsa_loader::sys::*;
use hsa_loader::validation::Caller;
use hsa_loader::validation::events::Action;
use hsa_loader::{Device, Report};

use super::Tracker;
use crate::panics::{contained, lock};

pub(crate) type Callback = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;

/// What the program gave for a queue's errors.
#[derive(Clone, Copy)]
pub(crate) struct ErrorHandler {
    pub(crate) callback: Callback,
    pub(crate) data: *mut c_void,
}

// SAFETY: the data are only passed to the callback, which ROCr too calls on a thread of its own.
unsafe impl Send for ErrorHandler {}

/// The queues whose dispatches can explain a fault.
#[derive(Default)]
pub(crate) struct Faults {
    queues: Mutex<Vec<Weak<ErrorRelay>>>,
    has_had_memory_fault: AtomicBool,
}

/// Stands between ROCr and the program's error callback for one queue.
pub(crate) struct ErrorRelay {
    tracker: Arc<Tracker>,
    agent: hsa_agent_t,
    pub(super) handler: Mutex<ErrorHandler>,
    /// Set once the layer sees the queue's packets.
    watched: OnceLock<WatchedQueue>,
}

struct WatchedQueue {
    id: u64,
    made_by: Caller,
    history: Arc<DispatchHistory>,
}

impl ErrorRelay {
    /// A tool that the layer calls may pass the layer's own callback back to it. That queue keeps its one relay.
    ///
    /// # Safety
    /// The handler must be the program's, or have come from [`for_rocr`](Self::for_rocr) of a live relay.
    pub(crate) unsafe fn new(tracker: &Arc<Tracker>, agent: hsa_agent_t, handler: ErrorHandler) -> Arc<Self> {
        if handler.callback.is_some_and(|callback| callback as *const () == relay as *const ()) {
            // SAFETY: the caller vouches for the relay.
            return unsafe { Self::behind(handler.data) };
        }
        Arc::new(Self {
            tracker: tracker.clone(),
            agent,
            handler: Mutex::new(handler),
            watched: OnceLock::new(),
        })
    }

    /// # Safety
    /// `data` must have come from [`for_rocr`](Self::for_rocr) of a live relay.
    unsafe fn behind(data: *mut c_void) -> Arc<Self> {
        // SAFETY: it points into a live `Arc`, which gains the count that the result gives back.
        unsafe {
            Arc::increment_strong_count(data.cast::<Self>());
            Arc::from_raw(data.cast())
        }
    }

    /// What ROCr gets in place of the program's handler. The relay must outlive the queue.
    pub(crate) fn for_rocr(self: &Arc<Self>) -> ErrorHandler {
        ErrorHandler { callback: Some(relay), data: Arc::as_ptr(self).cast_mut().cast() }
    }

    pub(crate) fn watch(self: &Arc<Self>, id: u64, made_by: Caller, history: Arc<DispatchHistory>) {
        self.watched.get_or_init(|| WatchedQueue { id, made_by, history });
        let mut queues = lock(&self.tracker.faults.queues);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(self));
    }

    fn explain(&self, status: hsa_status_t) {
        let Self { tracker, agent, watched, .. } = self;
        let is_explained = status == HSA_STATUS_ERROR_MEMORY_FAULT
            && tracker.faults.has_had_memory_fault.load(Ordering::Relaxed);
        if let Some((device, queue)) =
            tracker.runtime.device_of(*agent).zip(watched.get()).filter(|_| !is_explained)
        {
            let description = status_description(tracker.api(), status);
            tracker.report_failure(device, &[queue], |scene| {
                tracker.policy.validator.explain_queue_error(scene, status, status_name(&description))
            });
        }
    }
}

unsafe extern "C" fn relay(status: hsa_status_t, queue: *mut hsa_queue_t, data: *mut c_void) {
    // SAFETY: the relay outlives its queue.
    let relay = unsafe { ErrorRelay::behind(data) };
    let (handler, tracker) = (*lock(&relay.handler), relay.tracker.clone());
    // HIP's callback does not take these for errors either.
    if status != HSA_STATUS_SUCCESS && status != HSA_STATUS_INFO_BREAK {
        contained(|| run_aside(move || relay.explain(status)));
    }
    match handler.callback {
        // SAFETY: the program gave the callback for this.
        Some(callback) => unsafe { callback(status, queue, handler.data) },
        None => end_as_rocr_does(tracker.api(), status, queue),
    }
}

/// No tool can call `Queue::DefaultErrorHandler`, which ROCr 5.2 to 7.2 give a queue that has no callback.
fn end_as_rocr_does(api: &Api, status: hsa_status_t, queue: *mut hsa_queue_t) {
    if env::var_os("HSA_ENABLE_QUEUE_FAULT_MESSAGE").is_none_or(|value| value != "0") {
        let description = status_description(api, status);
        _ = writeln!(io::stderr(), "Queue at {queue:p} inactivated due to async error:\n\t{description}");
        process::abort();
    }
}

/// The status's name, a colon and a sentence.
pub(super) fn status_description(api: &Api, status: hsa_status_t) -> String {
    let mut text = ptr::null();
    // SAFETY: ROCr leaves the pointer alone, or sets it to a static string.
    unsafe {
        api.hsa_status_string(status, &mut text);
        if text.is_null() { "UNKNOWN ERROR".into() } else { CStr::from_ptr(text).to_string_lossy().into() }
    }
}

pub(super) fn status_name(description: &str) -> &str {
    description.split(':').next().unwrap_or_default()
}

impl Tracker {
    pub(crate) fn explain_memory_fault(&self, fault: &hsa_amd_gpu_memory_fault_info_t) {
        let Some(device) = self.runtime.device_of(fault.agent) else { return };
        self.faults.has_had_memory_fault.store(true, Ordering::Relaxed);
        let relays = Vec::from_iter(lock(&self.faults.queues).iter().filter_map(Weak::upgrade));
        let own = relays.iter().filter(|relay| relay.agent == fault.agent);
        let queues = Vec::from_iter(own.filter_map(|relay| relay.watched.get()));
        self.report_failure(device, &queues, |scene| {
            self.policy.validator.explain_memory_fault(scene, fault)
        });
    }

    /// The summary follows at once, since the process is likely to abort.
    fn report_failure(
        &self,
        device: &Device,
        queues: &[&WatchedQueue],
        explain: impl FnOnce(&FaultScene) -> Report,
    ) {
        self.policy.checking("a failure of the GPU", || {
            let recent =
                Vec::from_iter(queues.iter().map(|queue| RecentQueue::new(queue.id, &queue.history)));
            let addresses: HashSet<_> = recent.iter().flat_map(RecentQueue::kernel_objects).collect();
            let kernels: HashMap<_, _> = addresses
                .into_iter()
                .filter_map(|address| Some((address, self.kernels.at(address)?)))
                .collect();
            let (memory, kernel_at) =
                (self.memory.seen_by(device), |address| Some(kernels.get(&address)?.view()));
            let is_under_hip = queues.iter().any(|queue| queue.made_by == Caller::Hip);
            let report = explain(&FaultScene::new(&memory, &recent, &kernel_at).under_hip(is_under_hip));
            let gpu = format_args!("{} at {}", device.target().processor(), device.pci_address());
            self.policy.journal.findings(&[report], &gpu, Action::Faulted);
        });
        self.policy.journal.end();
    }
}
