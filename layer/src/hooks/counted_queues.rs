//! Counted queues, which ROCr has after 7.2: handles that share a few of the GPU's queues.
//!
//! ROCr makes those past its tables, and none can become an intercept queue. So each user gets an intercept queue to
//! itself. A queue may still have work when it is released, so it is kept for the next user, as ROCr keeps its own.
//! The signatures are those of version 1.31 of `hsa_ext_amd.h`.

use std::ffi::c_void;
use std::sync::Mutex;
use std::{env, ptr};

use hsa_loader::sys::*;

use super::queues::{Queues, hsa_queue_create, hsa_queue_destroy, queue_hook};
use super::table::{AmdExtTable, Entry, Table};
use crate::panics::lock;
use crate::policy::{Callback, ErrorHandler, is_in_error_callback};

type Priority = hsa_amd_queue_priority_t;
type Acquire = unsafe extern "C" fn(
    hsa_agent_t,
    u32,
    Priority,
    Callback,
    *mut c_void,
    u64,
    *mut *mut hsa_queue_t,
) -> hsa_status_t;
type Release = unsafe extern "C" fn(*mut hsa_queue_t) -> hsa_status_t;
const ACQUIRE: Entry<AmdExtTable, Acquire> = Entry::at(624);
const RELEASE: Entry<AmdExtTable, Release> = Entry::at(632);

const DEFAULT_PACKETS: u32 = 16384;
/// Of one GPU's queues. Further users share ROCr's, unchecked, so that the program can still make others.
const MOST_QUEUES: usize = 64;

struct Counted {
    address: usize,
    agent: hsa_agent_t,
    priority: Priority,
    is_in_use: bool,
}

pub(super) struct CountedQueues {
    acquire: Acquire,
    release: Release,
    own: Mutex<Vec<Counted>>,
}

impl CountedQueues {
    pub(super) fn install(extension: &Table<AmdExtTable>) -> Option<Self> {
        extension.has(RELEASE).then(|| Self {
            acquire: extension.replace(ACQUIRE, hsa_amd_counted_queue_acquire),
            release: extension.replace(RELEASE, hsa_amd_counted_queue_release),
            own: Mutex::default(),
        })
    }

    fn reuse(
        &self,
        queues: &Queues,
        agent: hsa_agent_t,
        priority: Priority,
        handler: ErrorHandler,
    ) -> Option<*mut hsa_queue_t> {
        let mut own = lock(&self.own);
        let idle = own.iter_mut().find(|it| !it.is_in_use && (it.agent, it.priority) == (agent, priority))?;
        let queue = ptr::with_exposed_provenance_mut(idle.address);
        queues.interceptor(queue)?.errors.set_handler(handler);
        idle.is_in_use = true;
        Some(queue)
    }

    /// # Safety
    /// The handler must be the program's.
    unsafe fn create(
        &self,
        api: &Api,
        agent: hsa_agent_t,
        priority: Priority,
        handler: ErrorHandler,
    ) -> Option<*mut hsa_queue_t> {
        if lock(&self.own).iter().filter(|it| it.agent == agent).count() >= MOST_QUEUES {
            return None;
        }
        let size = env::var("HSA_COUNTED_QUEUE_SIZE").ok().and_then(|size| size.trim().parse().ok());
        let (size, kind, mut queue) =
            (size.unwrap_or(DEFAULT_PACKETS), HSA_QUEUE_TYPE_MULTI.0, ptr::null_mut());
        // SAFETY: the caller vouches for the handler, and the queue is used only if it was made.
        unsafe {
            if hsa_queue_create(agent, size, kind, handler.callback, handler.data, 0, 0, &mut queue)
                != HSA_STATUS_SUCCESS
            {
                return None;
            }
            if api.hsa_amd_queue_set_priority(queue, priority) != HSA_STATUS_SUCCESS {
                hsa_queue_destroy(queue);
                return None;
            }
            api.hsa_amd_profiling_set_profiler_enabled(queue, 1);
        }
        lock(&self.own).push(Counted {
            address: queue.expose_provenance(),
            agent,
            priority,
            is_in_use: true,
        });
        Some(queue)
    }
}

unsafe extern "C" fn hsa_amd_counted_queue_acquire(
    agent: hsa_agent_t,
    kind: u32,
    priority: Priority,
    callback: Callback,
    data: *mut c_void,
    flags: u64,
    made: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    // SAFETY: the arguments are the program's.
    queue_hook(|queues, tracker| unsafe {
        let Some(counted) = &queues.counted else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        let handler = ErrorHandler { callback, data };
        let is_valid =
            kind == HSA_QUEUE_TYPE_MULTI.0 && priority.0 <= HSA_AMD_QUEUE_PRIORITY_HIGH.0 && !made.is_null();
        if is_valid
            && queues.may_replace(tracker, agent)
            && let Some(queue) = (counted.reuse(queues, agent, priority, handler))
                .or_else(|| counted.create(tracker.api(), agent, priority, handler))
        {
            *made = queue;
            return HSA_STATUS_SUCCESS;
        }
        let status = (counted.acquire)(agent, kind, priority, callback, data, flags, made);
        if status == HSA_STATUS_SUCCESS {
            tracker
                .policy
                .journal
                .all_unchecked("dispatches on a counted queue that the layer could not replace");
        }
        status
    })
}

unsafe extern "C" fn hsa_amd_counted_queue_release(queue: *mut hsa_queue_t) -> hsa_status_t {
    queue_hook(|queues, _| {
        let Some(counted) = &queues.counted else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
        if let Some(interceptor) = queues.interceptor(queue).filter(|_| !is_in_error_callback()) {
            interceptor.errors.wait_for_callbacks();
        }
        let was_in_use = (lock(&counted.own).iter_mut().find(|it| it.address == queue.addr()))
            .map(|it| std::mem::replace(&mut it.is_in_use, false));
        match was_in_use {
            Some(true) => HSA_STATUS_SUCCESS,
            Some(false) => HSA_STATUS_ERROR,
            // SAFETY: the argument is the program's.
            None => unsafe { (counted.release)(queue) },
        }
    })
}
