//! The check of each packet.
//!
//! A sound dispatch of a kernel that the queue has seen before takes no lock, and writes only the queue's own memory.

use std::fmt::Display;
use std::slice;
use std::sync::Arc;

use hsa_loader::sys::*;
use hsa_loader::validation::DispatchChecker;
use hsa_loader::validation::events::Action;
use hsa_loader::{Device, Report, Rule, Severity};

use super::Tracker;
use super::kernel_cache::KernelCache;
use super::kernels::{Found, LoadedKernel};
use crate::journal::{QueueCounts, UncheckedDispatch};
use crate::packet::Packet;
use crate::process::KernargMemory;

/// The formats of vendor packets that run no kernel: PM4 commands, a barrier on a value, and a tool's marker.
const HARMLESS_VENDOR_FORMATS: [u8; 3] = [1, 2, 0xfe];

/// The error is the rule for which a packet must be withheld.
type Verdict = Result<(), Rule>;

/// Checks the packets of one queue.
pub(crate) struct QueueChecker {
    queue: Queue,
    kernels: KernelCache<Found>,
    memory: KernargMemory,
}

struct Queue {
    tracker: Arc<Tracker>,
    device: Device,
    counts: Arc<QueueCounts>,
}

impl QueueChecker {
    pub(crate) fn new(tracker: &Arc<Tracker>, device: &Device) -> Self {
        let counts = tracker.policy.journal.new_queue();
        let queue = Queue { tracker: tracker.clone(), device: device.clone(), counts };
        Self { queue, kernels: KernelCache::default(), memory: KernargMemory::default() }
    }

    #[inline(always)]
    pub(crate) fn tracker(&self) -> &Tracker {
        &self.queue.tracker
    }

    /// Reports what is wrong with the packet, and says whether it may go to the GPU.
    ///
    /// # Safety
    /// The program must not free the packet's arguments during the call.
    #[inline(always)]
    pub(crate) unsafe fn check(&mut self, packet: &Packet) -> Verdict {
        let Self { queue, kernels, memory } = self;
        let kind = hsa_packet_type_t((packet.header & 0xff).into());
        if kind != HSA_PACKET_TYPE_KERNEL_DISPATCH {
            if kind == HSA_PACKET_TYPE_VENDOR_SPECIFIC
                && !HARMLESS_VENDOR_FORMATS.contains(&(packet.setup as u8))
            {
                queue.unchecked(UncheckedDispatch::VendorPacket);
            }
            return Ok(());
        }
        let (queue, address) = (&*queue, packet.kernel_object);
        let find = move || queue.tracker.find_kernel(address, &queue.device);
        match kernels.get(queue.tracker.kernels.epoch(), address, find) {
            // SAFETY: the caller vouches for the arguments.
            Found::Kernel(kernel) => unsafe { queue.check(kernel, memory, packet) },
            Found::Foreign => {
                queue.unchecked(UncheckedDispatch::ForeignKernel);
                Ok(())
            }
            Found::Invalid(report) => queue.judge_invalid(report),
        }
    }
}

impl Queue {
    /// # Safety
    /// As for [`QueueChecker::check`].
    #[inline(always)]
    unsafe fn check(&self, kernel: &LoadedKernel, memory: &mut KernargMemory, packet: &Packet) -> Verdict {
        let tracker = &*self.tracker;
        self.counts.checked();
        let checker = match kernel.checker(tracker.policy) {
            Ok(checker) => checker,
            Err(report) => return self.judge(&kernel.object.source, report),
        };
        let wanted = checker.kernarg_range();
        // SAFETY: the caller vouches for the arguments.
        let kernarg =
            unsafe { memory.read(&tracker.runtime, &tracker.frees, packet.kernarg_address, &wanted) };
        if !checker.accepts_packet(packet, kernarg) {
            self.judge_packet(kernel, checker, packet, kernarg)?;
        }
        if kernarg.len() < wanted.end {
            self.unchecked(UncheckedDispatch::HiddenArguments);
        }
        Ok(())
    }

    #[cold]
    fn judge_packet(
        &self,
        kernel: &LoadedKernel,
        checker: &DispatchChecker,
        packet: &Packet,
        kernarg: &[u8],
    ) -> Verdict {
        self.judge(&kernel.object.source, &checker.check_packet(packet, kernarg))
    }

    #[cold]
    fn judge(&self, source: &dyn Display, report: &Report) -> Verdict {
        let passes = self.tracker.policy.judge(slice::from_ref(report), source, Action::Withheld);
        let first_error = report.findings().iter().find(|finding| finding.severity() == Severity::Error);
        first_error.filter(|_| !passes).map_or(Ok(()), |finding| Err(finding.rule()))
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
