//! The GPUs: one thread that polls every queue's doorbell and runs its packets.

mod aql;
mod blit;
mod dispatch;
mod exception;
mod sdma;
mod signal;
mod trace;

use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::thread::{self, Thread};
use std::time::Duration;

pub(crate) use dispatch::Dispatches;

use crate::device_file::{DOORBELL_COUNT, DOORBELL_PAGE_OFFSET, DeviceFile};
use crate::driver::Driver;
use crate::settings::GpuIndex;
use crate::system::Errno;
use crate::{kfd, topology};

const NOT_RUNG: u64 = u64::MAX;
const POLL_INTERVAL: Duration = Duration::from_micros(20);

static ENGINE: LazyLock<Thread> = LazyLock::new(|| thread::spawn(run).thread().clone());

pub(crate) struct Queue {
    gpu: GpuIndex,
    is_suspended: bool,
    processor: Processor,
}

enum Processor {
    Aql(aql::AqlQueue),
    Sdma(sdma::SdmaQueue),
}

pub(crate) fn create_queue(request: &mut kfd::CreateQueue) -> Result<(), Errno> {
    let gpu = topology::gpu_index(request.gpu_id)?;
    let mut driver = Driver::lock();
    let processor = match request.kind {
        _ if !request.ring_bytes.is_power_of_two() => return Err(Errno::INVALID),
        kfd::QUEUE_AQL => Processor::Aql(aql::AqlQueue::new(request, driver.reports_exceptions)),
        kfd::QUEUE_SDMA => Processor::Sdma(sdma::SdmaQueue::new(request)),
        _ => return Err(Errno::INVALID),
    };
    let id = (0..DOORBELL_COUNT as u32).find(|id| !driver.queues.contains_key(id)).ok_or(Errno::NO_MEMORY)?;
    DeviceFile::get().doorbells[id as usize].store(NOT_RUNG, Ordering::Release);
    driver.queues.insert(id, Queue { gpu, is_suspended: false, processor });
    request.queue_id = id;
    request.doorbell_offset = DOORBELL_PAGE_OFFSET + u64::from(id) * size_of::<u64>() as u64;
    ENGINE.unpark();
    Ok(())
}

pub(crate) fn update_queue(request: &kfd::UpdateQueue) -> Result<(), Errno> {
    let mut driver = Driver::lock();
    driver.queues.get_mut(&request.queue_id).ok_or(Errno::INVALID)?.is_suspended = request.percentage == 0;
    Ok(())
}

pub(crate) fn destroy_queue(id: u32) -> Result<(), Errno> {
    Driver::lock().queues.remove(&id).map(drop).ok_or(Errno::INVALID)
}

/// As a wave does.
pub(crate) fn add_to_signal(gpu: GpuIndex, handle: u64) {
    let driver = Driver::lock();
    driver.memory.seen_by(gpu).shared::<signal::Signal>("a wave's signal", handle).add_one();
}

fn run() {
    loop {
        let mut driver = Driver::lock();
        let has_queues = !driver.queues.is_empty();
        serve_queues(&mut driver);
        drop(driver);
        // Sleeping even when busy lets ioctls have the lock, which is not fair.
        if has_queues { thread::sleep(POLL_INTERVAL) } else { thread::park() }
    }
}

fn serve_queues(driver: &mut Driver) {
    for (&id, queue) in driver.queues.iter_mut().filter(|(_, queue)| !queue.is_suspended) {
        let doorbell = DeviceFile::get().doorbells[id as usize].swap(NOT_RUNG, Ordering::AcqRel);
        let doorbell = (doorbell != NOT_RUNG).then_some(doorbell);
        let memory = driver.memory.seen_by(queue.gpu);
        match &mut queue.processor {
            Processor::Aql(queue) => queue.serve(memory, doorbell, &mut driver.dispatches),
            Processor::Sdma(queue) => queue.serve(memory, doorbell),
        }
    }
}
