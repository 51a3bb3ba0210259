//! Makes every queue on a GPU an intercept queue, whose packets ROCr shows to the layer first.

use std::collections::HashMap;
use std::ffi::c_void;
use std::mem;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hsa_loader::sys::*;

use super::counted_queues::CountedQueues;
use super::described_queues::DescribedQueues;
use super::hook;
use super::interceptor::{Interceptor, intercept};
use super::table::entries::*;
use super::table::{AmdExtTable, CoreApiTable, Table};
use crate::panics::lock;
use crate::policy::{
    Callback, ErrorHandler, ErrorRelay, QueueChecker, QueueErrors, Tracker, is_in_error_callback,
};
use crate::process::library_at;
use crate::releases::{CooperativeQueues, Pacer, Release};

/// ROCr makes an agent's one cooperative queue itself, with its default handler, and drops the program's callback.
pub(super) fn handler_of(kind: u32, callback: Callback, data: *mut c_void) -> ErrorHandler {
    ErrorHandler { callback: callback.filter(|_| kind != HSA_QUEUE_TYPE_COOPERATIVE.0), data }
}

pub(super) struct Queues {
    create: hsa_queue_create_fn,
    create_intercept: hsa_amd_queue_intercept_create_fn,
    register: hsa_amd_queue_intercept_register_fn,
    destroy: hsa_queue_destroy_fn,
    shut_down: hsa_shut_down_fn,
    /// Whether a tool that was loaded earlier makes the queues. It must not be bypassed.
    has_earlier_tool: bool,
    release: Release,
    by_address: Mutex<HashMap<usize, Arc<Interceptor>>>,
    cooperative: CooperativeQueues,
    /// Each is `None` where ROCr lacks its calls.
    pub(super) described: Option<DescribedQueues>,
    pub(super) counted: Option<CountedQueues>,
}

impl Queues {
    /// `rocr` is the file of ROCr's library.
    pub(super) fn install(
        core: &Table<CoreApiTable>,
        extension: &Table<AmdExtTable>,
        rocr: &Path,
        release: Release,
    ) -> Self {
        let create = core.replace(HSA_QUEUE_CREATE, hsa_queue_create);
        Self {
            create,
            create_intercept: extension
                .replace(HSA_AMD_QUEUE_INTERCEPT_CREATE, hsa_amd_queue_intercept_create),
            register: extension.get(HSA_AMD_QUEUE_INTERCEPT_REGISTER),
            destroy: core.replace(HSA_QUEUE_DESTROY, hsa_queue_destroy),
            shut_down: core.replace(HSA_SHUT_DOWN, hsa_shut_down),
            has_earlier_tool: library_at(create as *const c_void).as_deref() != Some(rocr),
            release,
            by_address: Mutex::default(),
            cooperative: CooperativeQueues::default(),
            described: DescribedQueues::install(extension),
            counted: CountedQueues::install(extension),
        }
    }

    /// Whether the layer may make an intercept queue in place of the one that the program asks for.
    pub(super) fn may_replace(&self, tracker: &Tracker, agent: hsa_agent_t) -> bool {
        !self.has_earlier_tool && tracker.runtime.device_of(agent).is_some()
    }

    pub(super) fn interceptor(&self, queue: *mut hsa_queue_t) -> Option<Arc<Interceptor>> {
        lock(&self.by_address).get(&queue.addr()).cloned()
    }

    /// Has `create` make a queue, whose errors ROCr then reports by way of the layer, and watches its packets.
    ///
    /// # Safety
    /// The handler must be the caller's, and `create` must write `made` if it succeeds.
    unsafe fn create_watched(
        &self,
        tracker: &Arc<Tracker>,
        (agent, kind): (hsa_agent_t, u32),
        given: ErrorHandler,
        made: *mut *mut hsa_queue_t,
        create: impl FnOnce(ErrorHandler) -> hsa_status_t,
    ) -> hsa_status_t {
        // SAFETY: the caller vouches for the handler and the queue.
        unsafe {
            let relay = ErrorRelay::new(tracker, agent, handler_of(kind, given.callback, given.data));
            let is_relayed =
                kind != HSA_QUEUE_TYPE_COOPERATIVE.0 && tracker.runtime.device_of(agent).is_some();
            let status = create(if is_relayed { relay.for_rocr() } else { given });
            if status == HSA_STATUS_SUCCESS {
                self.watch(tracker, agent, &relay, *made);
                // The layer will not hear of the end of a queue that it does not watch.
                if is_relayed && self.interceptor(*made).is_none() {
                    mem::forget(relay);
                }
            }
            status
        }
    }

    /// Has ROCr show the layer the packets of a queue.
    ///
    /// # Safety
    /// The queue must just have been made.
    pub(super) unsafe fn watch(
        &self,
        tracker: &Arc<Tracker>,
        agent: hsa_agent_t,
        relay: &Arc<ErrorRelay>,
        raw: *mut hsa_queue_t,
    ) {
        let journal = &tracker.policy.journal;
        let Some(device) = tracker.runtime.device_of(agent) else {
            return journal
                .all_unchecked("dispatches on a queue: its agent is not a GPU that the layer knows");
        };
        if lock(&self.by_address).contains_key(&raw.addr()) {
            return;
        }
        // SAFETY: the interceptor stays in the map until ROCr has destroyed the queue.
        unsafe {
            let pacer = self.release.overflows_queues().then(|| Pacer::new(tracker.api(), raw)).flatten();
            let errors = QueueErrors::new(tracker, relay, raw);
            let checker = QueueChecker::new(tracker, device, raw, errors.made_by);
            let (made_by, history) = (errors.made_by, checker.history());
            let must_split = self.release.overruns_full_rings() && !self.has_earlier_tool;
            let split_from = if must_split { (*raw).size as usize } else { usize::MAX };
            let interceptor = Arc::new(Interceptor::new(checker, pacer, errors, split_from));
            if (self.register)(raw, Some(intercept), Arc::as_ptr(&interceptor).cast_mut().cast())
                != HSA_STATUS_SUCCESS
            {
                interceptor.finish();
                return journal.all_unchecked(if self.has_earlier_tool {
                    "dispatches on a queue that another tool made; put the layer first in HSA_TOOLS_LIB"
                } else {
                    "dispatches on a queue that the layer could not make one of ROCr's intercept queues"
                });
            }
            relay.watch((*raw).id, made_by, history);
            lock(&self.by_address).insert(raw.addr(), interceptor);
        }
        journal.queue_seen();
    }
}

pub(super) fn queue_hook(work: impl FnOnce(&Queues, &Arc<Tracker>) -> hsa_status_t) -> hsa_status_t {
    hook(|session| match &session.dispatches {
        Some((queues, _)) => work(queues, &session.tracker),
        None => HSA_STATUS_ERROR_NOT_INITIALIZED,
    })
}

pub(super) unsafe extern "C" fn hsa_queue_create(
    agent: hsa_agent_t,
    size: u32,
    kind: u32,
    callback: Callback,
    data: *mut c_void,
    scratch: u32,
    lds: u32,
    made: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    queue_hook(|queues, tracker| unsafe {
        let create = |next: hsa_queue_create_fn| {
            queues.create_watched(tracker, (agent, kind), ErrorHandler { callback, data }, made, |handler| {
                next(agent, size, kind, handler.callback, handler.data, scratch, lds, made)
            })
        };
        if !queues.may_replace(tracker, agent) || made.is_null() {
            return create(queues.create);
        }
        if kind != HSA_QUEUE_TYPE_COOPERATIVE.0 {
            return create(queues.create_intercept);
        }
        let made_by = |status| if status == HSA_STATUS_SUCCESS { Ok(*made) } else { Err(status) };
        let plain = || made_by((queues.create)(agent, size, kind, callback, data, scratch, lds, made));
        let intercept = || made_by(create(queues.create_intercept));
        let queue = queues.cooperative.acquire(agent, plain, intercept, |inner| _ = (queues.destroy)(inner));
        queue.map(|queue| *made = queue).err().unwrap_or(HSA_STATUS_SUCCESS)
    })
}

/// Profilers make their queues with this. The layer registers first, so it sees packets as they leave the others.
unsafe extern "C" fn hsa_amd_queue_intercept_create(
    agent: hsa_agent_t,
    size: u32,
    kind: u32,
    callback: Callback,
    data: *mut c_void,
    scratch: u32,
    lds: u32,
    made: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    // SAFETY: the arguments are the tool's.
    queue_hook(|queues, tracker| unsafe {
        queues.create_watched(tracker, (agent, kind), ErrorHandler { callback, data }, made, |handler| {
            (queues.create_intercept)(agent, size, kind, handler.callback, handler.data, scratch, lds, made)
        })
    })
}

pub(super) unsafe extern "C" fn hsa_queue_destroy(raw: *mut hsa_queue_t) -> hsa_status_t {
    queue_hook(|queues, _| {
        // ROCr cannot destroy a queue from an error callback: it waits for ever. Here the queue is left alive.
        if queues.cooperative.release(raw) || is_in_error_callback() {
            return HSA_STATUS_SUCCESS;
        }
        // Once ROCr has freed it, another thread may get the same address.
        let queue = lock(&queues.by_address).remove(&raw.addr());
        queue.iter().for_each(|queue| queue.errors.wait_for_callbacks());
        // SAFETY: the argument is the program's, and a destroyed queue calls no interceptor.
        unsafe {
            let status = (queues.destroy)(raw);
            match queue {
                Some(queue) if status == HSA_STATUS_SUCCESS => queue.finish(),
                kept => lock(&queues.by_address).extend(kept.map(|queue| (raw.addr(), queue))),
            }
            status
        }
    })
}

/// By the time that ROCr 7.2 unloads its tools, it takes no more calls.
unsafe extern "C" fn hsa_shut_down() -> hsa_status_t {
    // SAFETY: the layer holds these references, and an intercept queue that nobody uses calls no interceptor.
    queue_hook(|queues, _| unsafe {
        // A callback that calls `exit` may get here, while the program's thread is still inside a doorbell.
        if is_in_error_callback() {
            return HSA_STATUS_SUCCESS;
        }
        let live: Vec<_> = lock(&queues.by_address).values().cloned().collect();
        live.iter().for_each(|queue| queue.errors.wait_for_callbacks());
        for address in queues.cooperative.free_unused(|inner| _ = (queues.destroy)(inner)) {
            let queue = lock(&queues.by_address).remove(&address);
            queue.inspect(|queue| queue.finish());
        }
        (queues.shut_down)()
    })
}
