//! The check of each packet.
//!
//! A sound launch that the queue has seen before takes no lock, and writes only the queue's own memory.

use std::fmt::Display;
use std::slice;
use std::sync::Arc;

use hsa_loader::fault::DispatchHistory;
use hsa_loader::sys::hsa_queue_t;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{Caller, DispatchChecker};
use hsa_loader::{Device, Report, Rule};

use super::call_arguments::CallArguments;
use super::checked_launches::CheckedLaunches;
use super::dry_runs::DryRuns;
use super::kernel_cache::KernelCache;
use super::kernels::{Found, LoadedKernel};
use super::{Tracker, first_error};
use crate::journal::{NoDryRun, QueueCounts, UncheckedDispatch};
use crate::packet::{Kind, Packet, kind_of};
use crate::process::KernargMemory;
use crate::process::rocr::Access;

/// The error is the rule for which a packet must be withheld.
pub(super) type Verdict = Result<(), Rule>;

/// Checks the packets of one queue.
pub(crate) struct QueueChecker {
    queue: Queue,
    kernels: KernelCache<Found>,
    arguments: Arguments,
    dry_runs: DryRuns,
}

struct Arguments {
    memory: KernargMemory,
    /// Only on a queue of HIP's.
    checked: Option<CheckedLaunches>,
}

pub(super) struct Queue {
    pub(super) tracker: Arc<Tracker>,
    pub(super) device: Device,
    pub(super) counts: Arc<QueueCounts>,
}

impl QueueChecker {
    pub(crate) fn new(
        tracker: &Arc<Tracker>,
        device: &Device,
        raw: *const hsa_queue_t,
        made_by: Caller,
    ) -> Self {
        let counts = tracker.policy.journal.new_queue();
        let queue = Queue { tracker: tracker.clone(), device: device.clone(), counts };
        let checked = (made_by == Caller::Hip).then(CheckedLaunches::default);
        let arguments = Arguments { memory: KernargMemory::default(), checked };
        let dry_runs = DryRuns::new((made_by == Caller::Hip).then(|| CallArguments::new(raw)));
        Self { queue, kernels: KernelCache::default(), arguments, dry_runs }
    }

    pub(crate) fn history(&self) -> Arc<DispatchHistory> {
        self.dry_runs.history().clone()
    }

    #[inline(always)]
    pub(crate) fn tracker(&self) -> &Tracker {
        &self.queue.tracker
    }

    /// Reports what is wrong with the packet, and says whether it may go to the GPU.
    ///
    /// # Safety
    /// This thread must be passing on the queue's packet of this index, and the program must not free the packet's arguments during the call.
    #[inline(always)]
    pub(crate) unsafe fn check(&mut self, index: u64, packet: &Packet) -> Verdict {
        let Self { queue, kernels, arguments, dry_runs } = self;
        match kind_of(packet) {
            Kind::Dispatch => {}
            kind => {
                dry_runs.note_waiting(packet);
                if kind == Kind::Unknown {
                    queue.unchecked(UncheckedDispatch::VendorPacket);
                }
                if kind != Kind::ExtendedDispatch {
                    return Ok(());
                }
            }
        }
        let (queue, address) = (&*queue, packet.kernel_object);
        let find = move || queue.tracker.find_kernel(address, &queue.device);
        match kernels.get(queue.tracker.kernels.epoch(), address, find) {
            Found::Kernel(kernel) => {
                queue.counts.checked();
                match kernel.checker(queue.tracker.policy) {
                    // SAFETY: the caller vouches for the packet and its arguments.
                    Ok(checks) => unsafe {
                        queue.check(kernel, &checks.packet, arguments, dry_runs, packet)?;
                        if let Some(runs) = &checks.dry_runs {
                            return dry_runs.check(
                                queue,
                                (kernel, runs),
                                (index, packet),
                                &mut arguments.memory,
                            );
                        }
                        queue.counts.no_dry_run(NoDryRun::TurnedOff);
                    },
                    Err(report) => queue.judge(&kernel.object.source, report)?,
                }
            }
            Found::Foreign => queue.unchecked(UncheckedDispatch::ForeignKernel),
            Found::Invalid(report) => queue.judge_invalid(report)?,
        }
        dry_runs.record(queue, packet);
        Ok(())
    }
}

impl Queue {
    /// # Safety
    /// As for [`QueueChecker::check`].
    #[inline(always)]
    unsafe fn check(
        &self,
        kernel: &LoadedKernel,
        checker: &DispatchChecker,
        arguments: &mut Arguments,
        dry_runs: &DryRuns,
        packet: &Packet,
    ) -> Verdict {
        let tracker = &*self.tracker;
        let (wanted, epoch) = (checker.kernarg_range(), tracker.kernels.epoch());
        let Arguments { memory, checked } = arguments;
        if checked.as_ref().is_some_and(|checked| wanted.end > 0 && checked.has(epoch, packet))
            && checker.accepts_packet(packet, &[])
        {
            return Ok(());
        }
        let address = packet.kernarg_address;
        // SAFETY: the caller vouches for the arguments, and they lie where `locate` has just said.
        let kernarg = unsafe {
            match (wanted.end > 0).then(|| memory.locate(&tracker.runtime, &tracker.frees, address)) {
                Some(Access::Host) => memory.read(address, [wanted.clone()]),
                // Each word that is read crosses the bus, which takes about a microsecond.
                Some(Access::Device) => memory.read(address, checker.kernarg_words().iter().cloned()),
                Some(Access::None) | None => &[],
            }
        };
        let is_sound = checker.accepts_packet(packet, kernarg);
        if !is_sound {
            self.judge_packet(kernel, checker, dry_runs, packet, kernarg)?;
        }
        if kernarg.len() < wanted.end {
            self.unchecked(UncheckedDispatch::HiddenArguments);
        } else if let Some(checked) = checked.as_mut().filter(|_| is_sound && wanted.end > 0) {
            checked.add(epoch, packet);
        }
        Ok(())
    }

    #[cold]
    fn judge_packet(
        &self,
        kernel: &LoadedKernel,
        checker: &DispatchChecker,
        dry_runs: &DryRuns,
        packet: &Packet,
        kernarg: &[u8],
    ) -> Verdict {
        let report = checker.check_packet(packet, kernarg);
        let why = (!report.is_ok()).then(|| dry_runs.doubt(self, packet)).flatten();
        self.judge(
            &kernel.object.source,
            why.map(|why| checker.doubt(&report, why)).as_ref().unwrap_or(&report),
        )
    }

    #[cold]
    pub(super) fn judge(&self, source: &dyn Display, report: &Report) -> Verdict {
        let passes = self.tracker.policy.judge(slice::from_ref(report), source, Action::Withheld);
        first_error(report).filter(|_| !passes).map_or(Ok(()), Err)
    }

    #[cold]
    fn judge_invalid(&self, report: &Report) -> Verdict {
        self.counts.checked();
        self.judge(&format_args!("a queue on {}", self.device.target()), report)
    }

    fn unchecked(&self, what: UncheckedDispatch) {
        self.tracker.policy.journal.unchecked_dispatch(&self.counts, what);
    }
}
