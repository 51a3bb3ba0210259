//! What this library has on one GPU: its buffers, kernels and queues. Dry runs and the explanation of a fault read it.
//!
//! ROCr can be opened many times, and the handles can be mixed. So all that stand for one GPU share this.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use hsa_sys::{hsa_agent_t, hsa_executable_t};

use super::agent::Agent;
use super::dry_runs::KnownKernel;
use super::services::GpuServices;
use super::{Device, ProcessMemory};
use crate::fault::{DispatchHistory, FaultScene, RecentQueue};
use crate::memory::MemoryMap;

static ALL: Mutex<Vec<(hsa_agent_t, Weak<Activity>)>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct Activity {
    /// One for all the GPUs of a runtime, since each may use a host buffer.
    pub(super) memory: Arc<ProcessMemory>,
    /// By `kernel_object`.
    kernels: Mutex<HashMap<u64, (hsa_executable_t, Arc<KnownKernel>)>>,
    queues: Mutex<Vec<Weak<QueueRecord>>>,
    pub(super) has_faulted: AtomicBool,
    pub(super) services: GpuServices,
}

/// What can be read of a queue without its lock, which the thread that is stopped by a fault may hold.
#[derive(Debug)]
pub(super) struct QueueRecord {
    pub(super) device: Device,
    id: u64,
    pub(super) history: DispatchHistory,
    /// At least so many dispatches have finished.
    pub(super) finished: AtomicU64,
}

pub(super) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Agent {
    #[inline]
    pub(super) fn activity(&self) -> &Activity {
        self.activity.get_or_init(|| {
            let mut all = lock(&ALL);
            all.retain(|(_, activity)| activity.strong_count() > 0);
            find(&all, self.handle).unwrap_or_else(|| {
                let shared = self.gpus.iter().find_map(|gpu| Some(find(&all, *gpu)?.memory.clone()));
                let activity = Arc::new(Activity {
                    memory: shared.unwrap_or_else(|| Arc::new(ProcessMemory::of_some_allocations())),
                    kernels: Mutex::default(),
                    queues: Mutex::default(),
                    has_faulted: false.into(),
                    services: GpuServices::default(),
                });
                all.push((self.handle, Arc::downgrade(&activity)));
                activity
            })
        })
    }
}

fn find(all: &[(hsa_agent_t, Weak<Activity>)], agent: hsa_agent_t) -> Option<Arc<Activity>> {
    all.iter().filter(|(known, _)| *known == agent).find_map(|(_, activity)| activity.upgrade())
}

impl Activity {
    pub(super) fn on(agent: hsa_agent_t) -> Option<Arc<Self>> {
        find(&lock(&ALL), agent)
    }

    pub(super) fn kernel(
        &self,
        executable: hsa_executable_t,
        kernel_object: u64,
        new: impl FnOnce() -> KnownKernel,
    ) -> Arc<KnownKernel> {
        lock(&self.kernels).entry(kernel_object).or_insert_with(|| (executable, Arc::new(new()))).1.clone()
    }

    /// To be called before ROCr destroys it, since its addresses may be reused at once.
    pub(super) fn forget(&self, executable: hsa_executable_t) {
        lock(&self.kernels).retain(|_, (holder, _)| *holder != executable);
        // A verdict may rest on its variables.
        self.memory.update(MemoryMap::expire_verdicts);
    }

    pub(super) fn add_queue(&self, device: &Device, id: u64) -> Arc<QueueRecord> {
        let history = DispatchHistory::new();
        let record = Arc::new(QueueRecord { device: device.clone(), id, history, finished: 0.into() });
        let mut queues = lock(&self.queues);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&record));
        record
    }

    pub(super) fn queues(&self) -> Vec<Arc<QueueRecord>> {
        lock(&self.queues).iter().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn with_scene<T>(
        &self,
        device: &Device,
        queues: &[Arc<QueueRecord>],
        explain: impl FnOnce(&FaultScene) -> T,
    ) -> T {
        let recent = Vec::from_iter(queues.iter().map(|queue| {
            RecentQueue::new(queue.id, &queue.history).with_finished(queue.finished.load(Ordering::Relaxed))
        }));
        let (memory, kernels) = (self.memory.seen_by(device), lock(&self.kernels).clone());
        let kernel_at = |address| Some(kernels.get(&address)?.1.info());
        explain(&FaultScene::new(&memory, &recent, &kernel_at))
    }
}
