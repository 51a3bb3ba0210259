//! Makes every queue on a GPU an intercept queue, whose packets ROCr shows to the layer first.

use std::collections::HashMap;
use std::ffi::c_void;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hsa_loader::sys::*;

use super::cooperative::CooperativeQueues;
use super::dispatch::{self, Queue, Writer};
use super::hook::Installed;
use super::journal::JOURNAL;
use super::kernarg;
use super::kernels::Kernels;
use super::pacing::Pacer;
use super::packet::Packet;
use super::table::{Extension, Tables, library_at};
use crate::panics::lock;

type Callback = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;
type Create = unsafe extern "C" fn(
    hsa_agent_t,
    u32,
    u32,
    Callback,
    *mut c_void,
    u32,
    u32,
    *mut *mut hsa_queue_t,
) -> hsa_status_t;
type Destroy = unsafe extern "C" fn(*mut hsa_queue_t) -> hsa_status_t;
type Handler = unsafe extern "C" fn(*const Packet, u64, u64, *const c_void, Writer);
type Register = unsafe extern "C" fn(*mut hsa_queue_t, Handler, *const c_void) -> hsa_status_t;
type ShutDown = unsafe extern "C" fn() -> hsa_status_t;
type Free = unsafe extern "C" fn(*mut c_void) -> hsa_status_t;

/// Empty where the table of AMD's extensions is not understood.
pub static QUEUES: Installed<Queues> = Installed::none();

/// The functions are those that the hooks have replaced.
pub struct Queues {
    kernels: &'static Kernels,
    create: Create,
    create_intercept: Create,
    register: Register,
    destroy: Destroy,
    shut_down: ShutDown,
    free: Free,
    free_in_pool: Free,
    /// Whether a tool that was loaded earlier makes the queues. It must not be bypassed.
    has_earlier_tool: bool,
    needs_pacing: bool,
    by_address: Mutex<HashMap<usize, Arc<Queue>>>,
    cooperative: CooperativeQueues,
}

impl Queues {
    pub fn install(tables: &Tables, extension: &Extension, rocr: &Path, kernels: &'static Kernels) -> Self {
        let Extension { table, intercept_at, has_other_queues } = extension;
        if *has_other_queues {
            JOURNAL.may_miss_queues(
                "dispatches on any queue from hsa_amd_queue_create or hsa_amd_counted_queue_acquire, which this \
                 ROCr may have and its HIP may use; update hsa-loader",
            );
        }
        // SAFETY: these are the entries' offsets and types in `CoreApiTable` and `AmdExtTable`.
        unsafe {
            let create = tables.core.replace(72, hsa_queue_create as Create);
            Self {
                kernels,
                create,
                destroy: tables.core.replace(88, hsa_queue_destroy as Destroy),
                shut_down: tables.core.replace(24, hsa_shut_down as ShutDown),
                free: tables.core.replace(288, hsa_memory_free as Free),
                free_in_pool: table.replace(128, hsa_amd_memory_pool_free as Free),
                create_intercept: table.replace(*intercept_at, hsa_amd_queue_intercept_create as Create),
                register: table.get(intercept_at + 8),
                has_earlier_tool: library_at(create as *const c_void).as_deref() != Some(rocr),
                needs_pacing: tables.is_rocm_5,
                by_address: Mutex::default(),
                cooperative: CooperativeQueues::default(),
            }
        }
    }

    pub fn forget(&self) {
        lock(&self.by_address).clear();
    }

    /// # Safety
    /// `status` must be that of the call that wrote `made`.
    unsafe fn watch(&self, agent: hsa_agent_t, status: hsa_status_t, made: *mut *mut hsa_queue_t) {
        // SAFETY: ROCr has written the queue if it succeeded.
        let Some(raw) = (status == HSA_STATUS_SUCCESS).then(|| unsafe { *made }) else { return };
        let rocr = self.kernels.rocr;
        let Some(device) = rocr.device(agent) else {
            return JOURNAL.blind("dispatches on a queue: its agent is not a GPU that the layer knows");
        };
        if lock(&self.by_address).contains_key(&raw.addr()) {
            return;
        }
        // SAFETY: the state stays in the map until ROCr has destroyed the queue.
        unsafe {
            let queue = Arc::new(Queue::new(
                self.kernels,
                device,
                self.needs_pacing.then(|| Pacer::new(&rocr.api, raw)).flatten(),
            ));
            if (self.register)(raw, dispatch::intercept, Arc::as_ptr(&queue).cast()) != HSA_STATUS_SUCCESS {
                queue.finish();
                return JOURNAL.blind(
                    "dispatches on a queue that another tool made; put the layer first in HSA_TOOLS_LIB",
                );
            }
            lock(&self.by_address).insert(raw.addr(), queue);
        }
        JOURNAL.watches_queue();
    }
}

unsafe extern "C" fn hsa_queue_create(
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
    QUEUES.hook(|queues| unsafe {
        let create = |next: Create| {
            let status = next(agent, size, kind, callback, data, scratch, lds, made);
            queues.watch(agent, status, made);
            status
        };
        if queues.has_earlier_tool || queues.kernels.rocr.device(agent).is_none() || made.is_null() {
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
    QUEUES.hook(|queues| unsafe {
        let status = (queues.create_intercept)(agent, size, kind, callback, data, scratch, lds, made);
        queues.watch(agent, status, made);
        status
    })
}

unsafe extern "C" fn hsa_queue_destroy(raw: *mut hsa_queue_t) -> hsa_status_t {
    QUEUES.hook(|queues| {
        if queues.cooperative.release(raw) {
            return HSA_STATUS_SUCCESS;
        }
        // Once ROCr has freed it, another thread may get the same address.
        let queue = lock(&queues.by_address).remove(&raw.addr());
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
    QUEUES.hook(|queues| unsafe {
        for address in queues.cooperative.free_unused(|inner| _ = (queues.destroy)(inner)) {
            let queue = lock(&queues.by_address).remove(&address);
            queue.inspect(|queue| queue.finish());
        }
        (queues.shut_down)()
    })
}

unsafe extern "C" fn hsa_memory_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    QUEUES.hook(|queues| kernarg::freeing(|| unsafe { (queues.free)(address) }))
}

unsafe extern "C" fn hsa_amd_memory_pool_free(address: *mut c_void) -> hsa_status_t {
    // SAFETY: the argument is the program's.
    QUEUES.hook(|queues| kernarg::freeing(|| unsafe { (queues.free_in_pool)(address) }))
}
