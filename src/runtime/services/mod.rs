//! What a kernel needs of the host: hostcall, the printf buffer and the heap. Each is set up by the first dispatch that
//! needs it.

mod dispatches;
mod failure;
mod heap;
mod kernel;
mod listener;
mod messages;
mod output;
mod packets;
mod printf_buffer;
mod shared_memory;

use std::sync::{Arc, OnceLock};

use super::agent::Agent;
use super::dry_runs::KnownKernel;
use super::queue::Signal;
use crate::error::{Error, Result};
use crate::launch::{Launch, Service};
use dispatches::Dispatches;
use heap::Heap;
pub(super) use kernel::KernelServices;
use listener::Listener;
use output::Output;

/// What all queues of one GPU share, so that one kernel can free what another has allocated.
#[derive(Debug, Default)]
pub(super) struct GpuServices {
    output: Output,
    heap: Heap,
}

/// A dispatch that has been given services.
#[derive(Clone, Debug)]
pub(super) struct ServedStep {
    pub(super) number: u64,
    /// Fires when it has finished.
    pub(super) signal: Arc<Signal>,
    pub(super) kernel: Arc<KnownKernel>,
    pub(super) takes_buffer: bool,
    pub(super) is_cooperative: bool,
}

/// One queue's. It must be dropped after the GPU has left the queue.
#[derive(Debug)]
pub(super) struct QueueServices {
    listener: OnceLock<Listener>,
    dispatches: Arc<Dispatches>,
    heap: OnceLock<u64>,
}

impl QueueServices {
    pub(super) fn new(agent: &Arc<Agent>) -> Self {
        Self {
            listener: OnceLock::new(),
            dispatches: Arc::new(Dispatches::new(agent)),
            heap: OnceLock::new(),
        }
    }

    /// What a dispatch that needs a printf buffer has to wait for, if they are all in use.
    pub(super) fn holder_of_last_buffer(&self) -> Option<Arc<Signal>> {
        self.dispatches.deliver_finished();
        self.dispatches.holder_of_last_buffer()
    }

    /// Adds the service to the launch, if it is one of these. The launch check refuses the others.
    ///
    /// The queue's lock must be held from here until [`begin`](Self::begin).
    pub(super) fn supply(&self, service: Service, kernel: &KnownKernel, launch: &mut Launch) -> Result<()> {
        let agent = &self.dispatches.agent;
        let address = match service {
            Service::Hostcall => {
                kernel.check_hostcall_protocol()?;
                get_or_make(&self.listener, || Listener::start(&self.dispatches))?.address()
            }
            Service::Printf => self.dispatches.next_buffer()?,
            Service::Heap => *get_or_make(&self.heap, || agent.activity().services.heap.state(agent))?,
            _ => return Ok(()),
        };
        *launch = launch.service(service, address);
        Ok(())
    }

    /// To be called when the dispatch is sure to be made, and before the GPU can see it.
    pub(super) fn begin(&self, step: &ServedStep) {
        self.dispatches.add(step.clone());
    }

    /// For a queue that waits for work of another: that one's output is delivered before this one's.
    pub(super) fn follow(&self, step: u64, other: &Self, event: (u64, &Arc<Signal>)) {
        self.dispatches.follow(step, &other.dispatches, event);
    }

    /// Delivers the output of all that has finished. Fails if a service has failed for this dispatch or an earlier one.
    pub(super) fn settle(&self, number: u64) -> Result<()> {
        self.dispatches.deliver_finished();
        self.dispatches.check(number)
    }

    /// For a queue that has stopped: delivers what was printed, and gives the cause if a service knows it.
    pub(super) fn wind_up(&self) -> Option<Error> {
        self.dispatches.wind_up()
    }
}

impl Drop for QueueServices {
    fn drop(&mut self) {
        self.listener.take();
        self.wind_up();
    }
}

fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
