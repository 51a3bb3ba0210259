//! Work in order on one GPU, and the lifetime of all that it uses.
//!
//! Each step ends with a packet of the queue's own ring, so the ring alone keeps the order. A copy engine or the
//! cooperative queue does its part of a step as an errand, which that packet waits for.

mod completion;
mod cooperative;
mod copies;
mod dispatch;
mod health;
mod locked;
mod relay;
mod ring;
mod services;
mod signal;
mod slot;
mod step_memory;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

pub use completion::Completion;
use completion::Stamps;
pub use copies::Download;
use health::Cause;
use hsa_sys::{HSA_QUEUE_TYPE_MULTI, HSA_STATUS_ERROR, hsa_queue_t};
use locked::Locked;
use relay::{Errand, Relay, Work};
use ring::{Packet, Ring};
pub(super) use signal::Signal;
use slot::{Slot, Slots};

use super::Device;
use super::activity::QueueRecord;
use super::agent::Agent;
use super::failures::queue_failure;
use super::memory::Allocation;
use super::module::Code;
use super::services::QueueServices;
use super::session::status_text;
use crate::error::{Error, Result};
use crate::launch::Owner;

const DEFAULT_PACKETS: u32 = 256;
/// A failure does not wake a thread that waits on a signal, so waiting takes turns with looking for one.
const WAIT_SLICE: Duration = Duration::from_millis(20);

/// How long a call waits for a queue that does not move. Nothing reports a kernel that never ends.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Runs kernels and copies on one device, one after another, as a HIP stream does. Several threads may use it at once.
///
/// When the last clone and the last [`Completion`] are dropped, it waits for the work that is left. If a wait for some
/// of that has timed out, it is taken to hang, and it is all stopped instead.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// use hsa_loader::{Launch, arguments};
///
/// let saxpy = device.load_file("examples/saxpy.hsaco")?.kernel("saxpy")?;
/// let (x, y) = (device.buffer::<f32>(1000)?, device.buffer::<f32>(1000)?);
/// let (queue, launch) = (device.queue()?, Launch::blocks([4], [256]));
/// queue.fill(&x, 1.0)?;
/// // SAFETY: the kernel stays within the 1,000 elements of x and y.
/// unsafe { queue.dispatch(&saxpy, &launch, &arguments![2.0_f32, &x, &y, 1000_u32])? };
/// let y = queue.read(&y)?.wait(std::time::Duration::from_secs(10))?;
/// assert_eq!(y.len(), 1000);
///
/// // SAFETY: as above. A double in the place of the float is refused, and nothing runs.
/// assert!(unsafe { queue.dispatch(&saxpy, &launch, &arguments![2.0_f64, &x, &x, 1000_u32]) }.is_err());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Queue(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// Dropped first, which stops the GPU from using anything below.
    ring: Ring,
    record: Arc<QueueRecord>,
    slots: Mutex<Slots>,
    /// From the first dispatch that needs one on.
    services: OnceLock<Arc<QueueServices>>,
}

impl Device {
    /// A queue with room for 256 dispatches.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with_capacity(DEFAULT_PACKETS)
    }

    /// A queue with room for at least so many dispatches, or for as many as the device allows.
    pub fn queue_with_capacity(&self, dispatches: u32) -> Result<Queue> {
        let ring = Ring::new(&self.0, HSA_QUEUE_TYPE_MULTI, dispatches)?;
        let record = self.0.activity().add_queue(self, ring.id());
        self.0.session.explain_memory_faults();
        Ok(Queue(Arc::new(Shared { ring, record, slots: Mutex::default(), services: OnceLock::new() })))
    }
}

impl Queue {
    /// An event that finishes when all that was asked of the queue so far has, as with `hipEventRecord`.
    pub fn record(&self) -> Result<Completion> {
        self.step(1, false, |slots, slot| self.0.barrier(slots, None, &slot.signal).map(|()| Stamps::Own))
    }

    /// Has all later work wait for work of another queue, which may be another GPU's. The host does not wait.
    ///
    /// If that queue stops before the work is done, this one stops here, with an error that says so.
    pub fn wait_for(&self, event: &Completion) -> Result<()> {
        let (own, other) = (&self.0.ring, &event.queue.0.ring);
        self.0.check_runtime("event", &other.agent)?;
        let slots = self.0.lock();
        let next = slots.next();
        self.0.check_health(&slots, next)?;
        drop(slots);
        if let Some(theirs) = event.queue.0.services.get() {
            let services = self.0.services.get_or_init(|| Arc::new(QueueServices::new(&own.agent)));
            services.follow(next, theirs, (event.number, &event.signal));
        }
        if own.raw == other.raw || event.signal.has_fired() {
            return Ok(());
        }
        let step = |slots: &mut Slots, slot: &mut Slot| {
            self.0.barrier(slots, Some(&event.signal), &slot.signal)?;
            // Only the signal is kept, so two queues that wait for each other do not keep each other alive.
            slot.owners.push(event.signal.clone());
            other.health.expect(event.number, &event.signal, (&own.health, slots.next()));
            Ok(Stamps::Own)
        };
        self.step(1, false, step).map(drop)
    }

    /// Waits for all that was asked of the queue so far, as [`Completion::wait`] does for one piece of it.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        self.last().map_or_else(|| self.0.settle_services(u64::MAX), |last| last.wait(timeout))
    }

    /// Whether all that was asked of the queue so far has finished. Fails if the queue stopped before it did.
    pub fn is_idle(&self) -> Result<bool> {
        self.last().map_or_else(|| self.0.settle_services(u64::MAX).map(|()| true), |last| last.is_finished())
    }

    /// The last step that is not known to have finished.
    fn last(&self) -> Option<Completion> {
        let slots = self.0.lock();
        slots.running.back().map(|slot| Completion::new(self, slot, slots.next() - 1, Stamps::Own))
    }

    /// The GPU that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.record.device
    }

    /// The number of dispatches that can be unfinished at once. A copy, a fill or a cooperative launch counts as two.
    pub fn capacity(&self) -> u32 {
        self.0.ring.size()
    }

    /// ROCr's queue. It stays this one's: do not destroy it.
    pub fn raw_queue(&self) -> *mut hsa_queue_t {
        self.0.ring.raw
    }

    /// Adds a step that takes so many of the ring's packets, unless `submit` fails.
    #[inline(always)]
    fn step(
        &self,
        packets: u32,
        takes_printf_buffer: bool,
        submit: impl FnOnce(&mut Slots, &mut Slot) -> Result<Stamps>,
    ) -> Result<Completion> {
        let mut slots = self.0.lock_with_room(packets, takes_printf_buffer)?;
        let mut slot = slots.take(&self.0.ring.agent)?;
        let submitted =
            submit(&mut slots, &mut slot).map(|stamps| Completion::new(self, &slot, slots.next(), stamps));
        if submitted.is_ok() {
            slot.packets = packets;
            slots.packets += packets;
            slots.running.push_back(slot);
        } else {
            slots.recycle(slot);
        }
        submitted
    }
}

impl Shared {
    fn check_runtime(&self, what: &str, agent: &Agent) -> Result<()> {
        if agent.has_runtime_of(&self.ring.agent) {
            return Ok(());
        }
        Err(Error::invalid_input(format!("the {what} belongs to another copy of ROCr than the queue")))
    }

    #[inline]
    fn check_device(&self, what: &str, agent: &Agent) -> Result<()> {
        if agent.handle == self.ring.agent.handle {
            return Ok(());
        }
        self.check_runtime(what, agent)?;
        let own = &self.ring.agent;
        Err(Error::invalid_input(format!(
            "the {what} belongs to another device than the queue: to {agent}, not {own}"
        )))
    }

    /// Whether the queue's GPU can use a buffer or a variable.
    #[inline]
    fn check_memory(&self, owner: &Owner) -> Result<()> {
        if let Some(memory) = owner.downcast_ref::<Allocation>() {
            let is_everyones = memory.is_on_host() && memory.is_mapped_on(&self.ring.agent);
            return if is_everyones { Ok(()) } else { self.check_device("memory", &memory.agent) };
        }
        owner
            .downcast_ref::<Code>()
            .map_or(Ok(()), |code| self.check_device("memory", &code.executable.agent))
    }

    /// Fails if the step with this number, which has not finished, never will.
    #[inline]
    fn check_health(&self, slots: &Slots, step: u64) -> Result<()> {
        self.ring.health.loss_of(step).map_or(Ok(()), |loss| Err(self.explain(slots, loss)))
    }

    #[cold]
    fn explain(&self, slots: &Slots, (cause, is_of_another): (Cause, bool)) -> Error {
        // After any other cause, a kernel of this queue may still be writing to its buffer.
        let has_stopped = matches!(cause, Cause::Failed(_)) && !is_of_another;
        _ = self.settle_services(0);
        if let Some(error) = self.services.get().filter(|_| has_stopped).and_then(|it| it.wind_up()) {
            return error;
        }
        let (status, what) = match cause {
            Cause::Failed(status) if !is_of_another => {
                let stuck = slots.running.iter().find(|slot| !slot.signal.has_fired());
                let kernel = stuck.and_then(|slot| slot.kernel.as_ref());
                return queue_failure(&self.record, status, kernel.map(|kernel| kernel.info().name()));
            }
            Cause::Failed(status) => {
                let name = status_text(&self.ring.agent.session.api, status);
                (status, format!("stopped with {name}; a wait on that queue says why"))
            }
            Cause::Dropped => (HSA_STATUS_ERROR, "was dropped after a wait on it had timed out".into()),
            Cause::NotStarted(status) => {
                let name = status_text(&self.ring.agent.session.api, status);
                (status, format!("stopped because ROCr failed to start a copy: {name}"))
            }
        };
        let whose = if is_of_another { "waits for another queue, which " } else { "" };
        Error::Runtime {
            status: status.0,
            message: format!("the queue on {} {whose}{what}", self.ring.agent),
        }
    }

    /// The time counts for all producers together, so those behind the first do not each wait as long.
    fn check_patience(&self, slots: &mut Slots) -> Result<()> {
        let waited = slots.full_since.get_or_insert_with(Instant::now).elapsed();
        if waited < PATIENCE {
            return Ok(());
        }
        if let Some(oldest) = slots.running.front() {
            self.ring.health.time_out(slots.retired + 1, &oldest.signal);
        }
        Err(Error::Timeout { waited })
    }

    /// Waits until the unfinished steps leave what another needs.
    #[inline(always)]
    fn lock_with_room(&self, packets: u32, takes_printf_buffer: bool) -> Result<Locked<'_>> {
        let mut has_waited = false;
        loop {
            let mut slots = self.lock();
            slots.retire_finished(&self.record);
            self.check_health(&slots, slots.next())?;
            self.settle_services(slots.next())?;
            let awaited = match slots.running.front() {
                Some(oldest) if slots.packets + packets > self.ring.size() => Some(oldest.signal.clone()),
                _ if takes_printf_buffer => self.services.get().and_then(|it| it.holder_of_last_buffer()),
                _ => None,
            };
            let Some(signal) = awaited else { return Ok(slots) };
            if std::mem::replace(&mut has_waited, true) {
                self.check_patience(&mut slots)?;
            }
            drop(slots);
            signal.wait(WAIT_SLICE);
        }
    }

    /// The GPU may free a packet's place a little after its signal has fired, and others may use the ring too.
    ///
    /// # Safety
    /// As for [`Ring::try_submit`].
    #[inline(always)]
    unsafe fn submit(&self, slots: &mut Slots, packet: &Packet, claimed: impl Fn()) -> Result<()> {
        // SAFETY: the caller vouches for the packet.
        while !unsafe { self.ring.try_submit(packet, &claimed) } {
            self.check_health(slots, slots.next())?;
            self.check_patience(slots)?;
            std::thread::yield_now();
        }
        slots.full_since = None;
        Ok(())
    }

    /// The step's slot must hold both signals.
    fn barrier(&self, slots: &mut Slots, dependency: Option<&Signal>, fires: &Signal) -> Result<()> {
        // SAFETY: a barrier uses only its signals.
        unsafe { self.submit(slots, &Packet::barrier(dependency, fires), || ()) }
    }

    /// The step's slot must hold the errand and the signal that ends the step. `claimed` is called once the errand is
    /// sure to be sent.
    fn send_errand(
        &self,
        slots: &mut Slots,
        (errand, ends): (&Arc<Errand>, &Signal),
        claimed: &dyn Fn(),
        work: Work,
    ) -> Result<()> {
        if slots.relay.is_none() {
            slots.relay = Some(Relay::start(&self.ring.health)?);
        }
        self.barrier(slots, None, &errand.gate)?;
        self.barrier(slots, Some(&errand.done), ends)
            .inspect_err(|_| slots.stray_gates.push(errand.gate.clone()))?;
        claimed();
        let job = (slots.next(), errand.clone(), work);
        if let Some(relay) = &slots.relay {
            relay.send(job);
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        loop {
            let mut slots = self.lock();
            slots.retire_finished(&self.record);
            let (health, oldest) = (&self.ring.health, slots.retired + 1);
            let may_finish = health.loss_of(oldest).is_none() && !health.seems_to_hang(oldest);
            let Some(oldest) = slots.running.front().filter(|_| may_finish) else { return };
            oldest.signal.wait(WAIT_SLICE);
        }
    }
}
