//! Checked dispatch, and the lifetime of all that a running kernel uses.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hsa_sys::{hsa_queue_t, hsa_signal_t};

use super::activity::QueueRecord;
use super::agent::Agent;
use super::executable::Executable;
use super::failures::queue_failure;
use super::memory::{Allocation, Region, pointer};
use super::ring::{Countdown, Ring};
use super::{Device, LoadedKernel};
use crate::base::limits;
use crate::dry_run::DryRunCache;
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, Launch, Owner};

const DEFAULT_PACKETS: u32 = 256;
/// A failure does not wake a thread that waits on a signal, so waiting takes turns with looking for one.
const WAIT_SLICE: Duration = Duration::from_millis(20);

/// How long a queue may stay full before a dispatch gives up. Nothing reports a kernel that never ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs kernels on one device, one after another. Several threads may dispatch to it at once.
///
/// When the last clone and the last [`Completion`] are dropped, it waits for the kernels that are left. If one of
/// them has had a wait time out, it is taken to hang, and they are all stopped instead.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// use hsa_loader::{Launch, arguments};
///
/// let saxpy = device.load_file("examples/saxpy.hsaco")?.kernel("saxpy")?;
/// let (x, y) = (device.buffer::<f32>(1000)?, device.buffer::<f32>(1000)?);
/// let (queue, launch) = (device.queue()?, Launch::blocks([4], [256]));
/// // SAFETY: the kernel stays within the 1,000 elements of x and y.
/// let done = unsafe { queue.dispatch(&saxpy, &launch, &arguments![2.0_f32, &x, &y, 1000_u32])? };
/// done.wait(std::time::Duration::from_secs(10))?;
/// assert!(done.is_finished()?);
///
/// // SAFETY: as above. A double in the place of the float is refused, and nothing runs.
/// assert!(unsafe { queue.dispatch(&saxpy, &launch, &arguments![2.0_f64, &x, &y, 1000_u32]) }.is_err());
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
    /// The number of the latest dispatch that a wait has timed out on, or zero.
    overdue: AtomicU64,
}

#[derive(Debug, Default)]
struct Slots {
    /// Oldest first, which is the order in which they finish.
    running: VecDeque<(Slot, LoadedKernel)>,
    /// How many dispatches have finished and left `running`. Dispatches are numbered from 1.
    retired: u64,
    idle: Vec<Slot>,
    dry_runs: DryRunCache,
    /// When a dispatch first found no room, if none has found any since.
    full_since: Option<Instant>,
}

/// What one dispatch uses. It is reused once that has finished.
#[derive(Debug)]
struct Slot {
    finish: Finish,
    kernarg: Option<Allocation>,
    owners: Vec<Owner>,
}

/// The value that a signal has once a dispatch has finished.
#[derive(Clone, Debug)]
struct Finish {
    signal: Arc<Countdown>,
    value: i64,
}

impl Finish {
    fn is_reached(&self) -> bool {
        self.signal.has_reached(self.value)
    }
}

impl Device {
    /// A queue with room for 256 dispatches.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with_capacity(DEFAULT_PACKETS)
    }

    /// A queue with room for at least so many dispatches, or for as many as the device allows.
    pub fn queue_with_capacity(&self, dispatches: u32) -> Result<Queue> {
        let ring = Ring::new(&self.0, dispatches)?;
        let record = self.0.activity().add_queue(self, ring.id());
        self.0.session.explain_memory_faults();
        Ok(Queue(Arc::new(Shared { ring, record, slots: Mutex::default(), overdue: AtomicU64::new(0) })))
    }
}

impl Queue {
    /// Checks the launch, packs its arguments and starts the kernel. If the queue is full, it waits for room,
    /// and gives [`Error::Timeout`] once there has been none for a minute. Nothing is dispatched if it fails.
    ///
    /// A new launch gets a [dry run](crate::DryRunner). One that is proved to fault is [`Error::Rejected`], and
    /// [`LoadedKernel::warnings`] has what is only suspect.
    ///
    /// The kernel's code, and the buffers and globals that it is given, stay alive until it has finished.
    ///
    /// # Safety
    /// Verification does not make a kernel memory-safe. It must stay within the memory that it is given, as the
    /// host's own may be in its reach. Until it has finished, whatever a [`Pointer`](crate::Pointer), a service or
    /// an address inside an argument points to must stay valid, and the host must not copy to or from memory that
    /// the kernel writes, nor to memory that it reads.
    pub unsafe fn dispatch(
        &self,
        kernel: &LoadedKernel,
        launch: &Launch,
        arguments: &[ArgumentValue],
    ) -> Result<Completion> {
        let Shared { ring, record, .. } = &*self.0;
        let owners = || arguments.iter().filter_map(ArgumentValue::owner);
        self.0.check_device("kernel", kernel.agent())?;
        owners().filter_map(agent_of).try_for_each(|agent| self.0.check_device("memory", agent))?;
        let [shared_base, private_base] = ring.apertures();
        let launch = launch.on_queue(ring.raw.addr() as u64, shared_base, private_base);

        let mut slots = self.0.lock();
        self.0.make_room(&mut slots)?;
        let mut slot = slots.idle.pop().map_or_else(|| Slot::new(&ring.agent), Ok)?;
        let signal = slot.finish.signal.handle;
        let submitted = slot.kernarg_for(&ring.agent, kernel).and_then(|kernarg| {
            let mut packet = kernel.launch_checker().pack(&launch, arguments, kernarg)?;
            (packet.kernel_object, packet.kernarg_address) =
                (kernel.kernel_object(), kernarg.as_mut_ptr().cast());
            packet.completion_signal = signal;
            let epoch = ring.agent.activity().memory.epoch();
            kernel.known.dry_run((&mut slots.dry_runs, epoch), &record.device, &packet, kernarg)?;
            let remember = || record.history.record(&packet, kernel.known.explicit(kernarg), epoch);
            // SAFETY: the launch is checked, the slot keeps what it uses, the lock keeps other producers out, and
            // the caller vouches for the kernel.
            while !unsafe { ring.try_submit(&packet, remember) } {
                self.0.check_failure(&slots)?;
                self.0.check_patience(&mut slots)?;
                std::thread::yield_now();
            }
            slots.full_since = None;
            Ok(())
        });
        if let Err(error) = submitted {
            slots.recycle(slot);
            return Err(error);
        }
        slot.owners.extend(owners().cloned());
        slot.finish.value -= 1;
        let finish = slot.finish.clone();
        slots.running.push_back((slot, kernel.clone()));
        Ok(Completion { queue: self.clone(), finish, number: slots.retired + slots.running.len() as u64 })
    }

    /// The number of dispatches that can be unfinished at once.
    pub fn capacity(&self) -> u32 {
        self.0.ring.size()
    }

    /// ROCr's queue. It stays this one's: do not destroy it.
    pub fn raw_queue(&self) -> *mut hsa_queue_t {
        self.0.ring.raw
    }
}

fn agent_of(owner: &Owner) -> Option<&Arc<Agent>> {
    let of_buffer = owner.downcast_ref::<Allocation>().map(|memory| &memory.agent);
    of_buffer.or(owner.downcast_ref::<Executable>().map(|executable| &executable.agent))
}

impl Slot {
    fn new(agent: &Agent) -> Result<Self> {
        let finish = Finish { signal: Arc::new(Countdown::new(&agent.session)?), value: Countdown::START };
        Ok(Self { finish, kernarg: None, owners: Vec::new() })
    }

    fn kernarg_for(&mut self, agent: &Arc<Agent>, kernel: &LoadedKernel) -> Result<&mut [u8]> {
        const PAGE: usize = 4096;
        let (size, alignment) =
            (kernel.launch_checker().kernarg_bytes(), kernel.launch_checker().kernarg_alignment());
        // Compiled code may load a few words past its last argument.
        let needed = size + alignment + 64;
        if size.max(alignment) > limits::KERNARG_BYTES {
            let limit = limits::KERNARG_BYTES;
            return Err(Error::invalid_input(format!(
                "the arguments take {size} bytes aligned to {alignment}, and the limit is {limit}"
            )));
        }
        let memory = match self.kernarg.take().filter(|memory| memory.size >= needed) {
            Some(memory) => memory,
            None => Allocation::new(agent, Region::Kernarg, needed.next_multiple_of(PAGE))?,
        };
        let start =
            pointer(self.kernarg.insert(memory).address.next_multiple_of(alignment as u64)).cast::<u8>();
        // SAFETY: it is host memory inside the allocation, which the driver hands out zeroed, and the last kernel
        // that read it has finished.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, size) })
    }
}

impl Slots {
    fn recycle(&mut self, mut slot: Slot) {
        slot.owners.clear();
        self.idle.push(slot);
    }

    fn retire_finished(&mut self, record: &QueueRecord) {
        while let Some((slot, _)) = self.running.pop_front_if(|(slot, _)| slot.finish.is_reached()) {
            self.recycle(slot);
            self.retired += 1;
            record.finished.store(self.retired, Ordering::Relaxed);
            self.full_since = None;
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_device(&self, what: &str, agent: &Agent) -> Result<()> {
        let own = &self.ring.agent;
        if agent.handle == own.handle {
            return Ok(());
        }
        let (theirs, ours) = (agent.limits.target, own.limits.target);
        Err(Error::invalid_input(format!(
            "the {what} belongs to another device ({theirs}) than the queue ({ours})"
        )))
    }

    fn check_failure(&self, slots: &Slots) -> Result<()> {
        let Some(status) = self.ring.failure() else { return Ok(()) };
        let stuck = slots.running.iter().find(|(slot, _)| !slot.finish.is_reached());
        Err(queue_failure(&self.record, status, stuck.map(|(_, kernel)| kernel.info().name())))
    }

    /// The time counts for all producers together, so those behind the first do not each wait as long.
    fn check_patience(&self, slots: &mut Slots) -> Result<()> {
        let waited = slots.full_since.get_or_insert_with(Instant::now).elapsed();
        if waited < PATIENCE {
            return Ok(());
        }
        if !slots.running.is_empty() {
            self.overdue.fetch_max(slots.retired + 1, Ordering::Relaxed);
        }
        Err(Error::Timeout { waited })
    }

    fn make_room(&self, slots: &mut Slots) -> Result<()> {
        loop {
            slots.retire_finished(&self.record);
            self.check_failure(slots)?;
            match slots.running.front() {
                Some((oldest, _)) if slots.running.len() >= self.ring.size() as usize => {
                    oldest.finish.signal.wait(oldest.finish.value, WAIT_SLICE);
                    if !oldest.finish.is_reached() {
                        self.check_patience(slots)?;
                    }
                }
                _ => return Ok(()),
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut slots = self.lock();
        slots.retire_finished(&self.record);
        let one_hangs = self.overdue.load(Ordering::Relaxed) > slots.retired;
        let Some((last, _)) = slots.running.back().filter(|_| !one_hangs) else { return };
        while !last.finish.is_reached() && self.ring.failure().is_none() {
            last.finish.signal.wait(last.finish.value, WAIT_SLICE);
        }
    }
}

/// The end of one dispatch. Dropping it does not stop the kernel. [`Queue`] has an example.
#[derive(Clone, Debug)]
#[must_use = "the kernel may still be running"]
pub struct Completion {
    queue: Queue,
    finish: Finish,
    number: u64,
}

impl Completion {
    /// Waits until the kernel has finished and the host can see its results.
    ///
    /// After [`Error::Timeout`] the kernel is still running, and can be waited for again. If the queue stopped, the
    /// error says why. `Duration::MAX` waits for ever.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        let (shared, start) = (&self.queue.0, Instant::now());
        while !self.is_finished()? {
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                shared.overdue.fetch_max(self.number, Ordering::Relaxed);
                return Err(Error::Timeout { waited: timeout });
            };
            self.finish.signal.wait(self.finish.value, left.min(WAIT_SLICE));
        }
        // Lets go of the kernel's buffers now. A producer that holds the lock will do it instead.
        if let Ok(mut slots) = shared.slots.try_lock() {
            slots.retire_finished(&shared.record);
        }
        Ok(())
    }

    /// Whether the kernel has finished, without waiting. Fails if the queue stopped before it did.
    pub fn is_finished(&self) -> Result<bool> {
        let shared = &self.queue.0;
        if shared.ring.failure().is_some() && !self.finish.is_reached() {
            shared.check_failure(&shared.lock())?;
        }
        Ok(self.finish.is_reached())
    }

    /// ROCr's signal, and the value that it falls to when the kernel has finished. Later dispatches take it lower.
    pub fn raw_signal(&self) -> (hsa_signal_t, i64) {
        (self.finish.signal.handle, self.finish.value)
    }
}
