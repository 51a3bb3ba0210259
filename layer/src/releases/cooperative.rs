//! ROCr has one cooperative queue for each agent, and counts its users. Destroying an intercept queue would free the
//! queue inside it whatever that count is, so the layer makes one around each, counts the users itself, and never
//! destroys it.
//!
//! ROCr 7 crashes if it shuts down with a cooperative queue alive. So at each `hsa_shut_down` the layer gives its
//! references to the inner queue back, and ROCr frees that.

use std::collections::HashMap;
use std::ptr;
use std::sync::Mutex;

use hsa_loader::sys::*;

use crate::panics::lock;

/// One from making the inner queue, for its handle, and one from making the intercept queue.
const REFERENCES: usize = 2;

struct Shared {
    inner: usize,
    intercept: usize,
    users: usize,
}

/// By agent.
#[derive(Default)]
pub(crate) struct CooperativeQueues(Mutex<HashMap<u64, Shared>>);

type Made = Result<*mut hsa_queue_t, hsa_status_t>;

impl CooperativeQueues {
    /// The functions make a cooperative queue of each kind, and destroy a plain one.
    pub(crate) fn acquire(
        &self,
        agent: hsa_agent_t,
        plain: impl FnOnce() -> Made,
        intercept: impl FnOnce() -> Made,
        destroy: impl FnOnce(*mut hsa_queue_t),
    ) -> Made {
        let mut all = lock(&self.0);
        if let Some(shared) = all.get_mut(&agent.handle) {
            shared.users += 1;
            return Ok(ptr::with_exposed_provenance_mut(shared.intercept));
        }
        let inner = plain()?;
        let queue = intercept().inspect_err(|_| destroy(inner))?;
        let shared =
            Shared { inner: inner.expose_provenance(), intercept: queue.expose_provenance(), users: 1 };
        all.insert(agent.handle, shared);
        Ok(queue)
    }

    /// Whether the queue is one of these.
    pub(crate) fn release(&self, queue: *mut hsa_queue_t) -> bool {
        let mut all = lock(&self.0);
        let shared = all.values_mut().find(|shared| shared.intercept == queue.addr());
        shared.map(|shared| shared.users = shared.users.saturating_sub(1)).is_some()
    }

    /// Has ROCr free the queues that the program has destroyed, and gives their intercept queues, which are dead
    /// now. One that the program has kept stays, as it would without the layer.
    pub(crate) fn free_unused(&self, destroy: impl Fn(*mut hsa_queue_t)) -> Vec<usize> {
        let unused: Vec<_> = lock(&self.0).extract_if(|_, shared| shared.users == 0).collect();
        for (_, shared) in &unused {
            (0..REFERENCES).for_each(|_| destroy(ptr::with_exposed_provenance_mut(shared.inner)));
        }
        unused.iter().map(|(_, shared)| shared.intercept).collect()
    }
}
