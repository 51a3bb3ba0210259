//! The dry run of each new launch, and the record of each dispatch for the explanation of a fault.
//!
//! A repeated launch is known by its arguments. They come from the call into HIP, from a graph's earlier launch, or else
//! from the packet's memory. A dry run always reads the packet's memory, since that is what the kernel gets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::fault::DispatchHistory;
use hsa_loader::memory::AddressSpace;
use hsa_loader::{Argument, DryRunCache, DryRunner, Kernel, LaunchKey, ValueKind};

use super::call_arguments::{ArgumentLayout, CallArguments, MOST_BYTES};
use super::dispatches::{Queue, Verdict};
use super::graph_arguments::GraphArguments;
use super::kernels::LoadedKernel;
use crate::call::KernelId;
use crate::journal::NoDryRun;
use crate::packet::{Packet, may_defer};
use crate::process::KernargMemory;

/// What the dry runs of one kernel on one device share.
pub(super) struct KernelDryRuns {
    runner: DryRunner,
    /// Unlike an address, it is never used again.
    number: u64,
    layout: ArgumentLayout,
    /// How many bytes of the arguments the record gets. With no metadata, all may be explicit.
    explicit_bytes: usize,
    /// How many tell one launch from another. The global offsets do not follow from the packet.
    telling_bytes: usize,
    /// Each word among those that has bytes of no such argument, with the bits to keep. HIP leaves stale bytes there.
    gaps: Box<[(usize, u64)]>,
}

impl KernelDryRuns {
    pub(super) fn new(runner: DryRunner, id: KernelId, kernel: &Kernel) -> Self {
        const OFFSETS: [ValueKind; 3] = [
            ValueKind::HIDDEN_GLOBAL_OFFSET_X,
            ValueKind::HIDDEN_GLOBAL_OFFSET_Y,
            ValueKind::HIDDEN_GLOBAL_OFFSET_Z,
        ];
        static KERNELS: AtomicU64 = AtomicU64::new(0);
        let layout = ArgumentLayout::of(id, kernel);
        let explicit_bytes =
            if kernel.arguments().next().is_some() { layout.end } else { runner.kernarg_bytes() };
        let offsets = kernel.arguments().filter(|argument| OFFSETS.contains(&argument.kind()));
        let bytes = |it: Argument| it.offset() as usize..it.offset() as usize + it.size() as usize;
        let telling = Vec::from_iter(kernel.explicit_arguments().chain(offsets).map(bytes));
        let end = telling.iter().map(|bytes| bytes.end).max().unwrap_or(0);
        let mut kept = vec![0; end.min(MOST_BYTES)];
        telling
            .into_iter()
            .for_each(|bytes| kept.iter_mut().take(bytes.end).skip(bytes.start).for_each(|it| *it = !0));
        let words = kept.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
        Self {
            runner,
            number: KERNELS.fetch_add(1, Ordering::Relaxed),
            layout,
            explicit_bytes,
            telling_bytes: end.max(explicit_bytes),
            gaps: words.enumerate().filter(|(_, kept)| *kept != !0).collect(),
        }
    }

    #[inline(always)]
    fn without_gaps<'a>(&self, arguments: &'a mut [u8]) -> &'a [u8] {
        for (at, kept) in &self.gaps {
            if let Some(word) = arguments.as_chunks_mut().0.get_mut(*at) {
                *word = (u64::from_ne_bytes(*word) & kept).to_ne_bytes();
            }
        }
        arguments
    }
}

/// What one queue keeps of its launches.
pub(super) struct DryRuns {
    /// Only on a queue of HIP's.
    hip: Option<(CallArguments, GraphArguments)>,
    launches: Launches,
}

struct Launches {
    cache: DryRunCache,
    history: Arc<DispatchHistory>,
    timing: Timing,
}

/// Whether the arguments and the memory at the doorbell are those that the kernel will get.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// HIP copies the arguments in the launch call.
    Final,
    /// Only an earlier kernel could change them.
    InOrder,
    /// A packet has waited for something. Nothing says when that ends, so this stays.
    Deferred,
}

/// A dispatch that has passed the other checks.
#[derive(Clone, Copy)]
struct Dispatch<'a> {
    queue: &'a Queue,
    kernel: &'a LoadedKernel,
    runs: &'a KernelDryRuns,
    packet: &'a Packet,
    /// That of the map of allocations, before anything was asked of it.
    epoch: u64,
    /// Whether the program is still in the call that made it.
    is_in_its_call: bool,
}

impl DryRuns {
    pub(super) fn new(calls: Option<CallArguments>) -> Self {
        let hip = calls.map(|calls| (calls, GraphArguments::default()));
        let timing = if hip.is_some() { Timing::Final } else { Timing::InOrder };
        Self { hip, launches: Launches { cache: DryRunCache::default(), history: Arc::default(), timing } }
    }

    /// For any packet but a plain dispatch.
    #[inline(always)]
    pub(super) fn note_waiting(&mut self, packet: &Packet) {
        if self.launches.timing == Timing::InOrder && may_defer(packet) {
            self.launches.timing = Timing::Deferred;
        }
    }

    /// Why the kernel may get other arguments than the packet has now.
    pub(super) fn doubt(&self, queue: &Queue, packet: &Packet) -> Option<&'static str> {
        self.launches.timing.doubt(packet, self.history(), &queue.tracker.memory.seen_by(&queue.device))
    }

    pub(super) fn history(&self) -> &Arc<DispatchHistory> {
        &self.launches.history
    }

    /// For a dispatch whose arguments are not read.
    #[inline(always)]
    pub(super) fn record(&self, queue: &Queue, packet: &Packet) {
        self.history().record(packet, &[], queue.tracker.memory.epoch());
    }

    /// Reports what the dry run finds, and records the dispatch unless it must be withheld.
    ///
    /// # Safety
    /// As for [`QueueChecker::check`](super::QueueChecker::check).
    #[inline(always)]
    pub(super) unsafe fn check(
        &mut self,
        queue: &Queue,
        (kernel, runs): (&LoadedKernel, &KernelDryRuns),
        (index, packet): (u64, &Packet),
        memory: &mut KernargMemory,
    ) -> Verdict {
        let Self { hip, launches } = self;
        let mut dispatch = Dispatch {
            queue,
            kernel,
            runs,
            packet,
            epoch: queue.tracker.memory.epoch(),
            is_in_its_call: false,
        };
        let (node, mut graph) = ((packet.kernarg_address.addr(), runs.number), None);
        // SAFETY: the caller vouches for the packet and its arguments.
        unsafe {
            if let Some((calls, graphs)) = hip.as_mut().filter(|_| runs.explicit_bytes == runs.layout.end) {
                let given = calls.take(queue.tracker.api(), index, &runs.layout);
                dispatch.is_in_its_call = given.is_some();
                graph = (given.is_none() && graphs.next()).then_some(graphs);
                if let Some(given) = given.or_else(|| graph.as_ref()?.get(node)) {
                    return launches
                        .pass(dispatch, given)
                        .or_else(|key| launches.run(dispatch, key, Some(given), memory));
                }
            }
            let Some(read) = dispatch.read(memory, runs.telling_bytes) else {
                return launches.skip(dispatch, &[], NoDryRun::ArgumentsUnreadable);
            };
            let read = runs.without_gaps(read);
            if let Some(graph) = graph {
                graph.keep(node, read);
            }
            launches.pass(dispatch, read).or_else(|key| launches.run(dispatch, key, None, memory))
        }
    }
}

impl Dispatch<'_> {
    /// # Safety
    /// The program must not free the arguments during the call.
    #[inline(always)]
    unsafe fn read(self, memory: &mut KernargMemory, bytes: usize) -> Option<&mut [u8]> {
        let tracker = &self.queue.tracker;
        // SAFETY: the caller vouches for the arguments.
        unsafe { memory.read_first(&tracker.runtime, &tracker.frees, self.packet.kernarg_address, bytes) }
    }
}

impl Launches {
    /// Lets a launch through that needs no dry run. The error is the key of one that does.
    #[inline(always)]
    fn pass(&mut self, dispatch: Dispatch, arguments: &[u8]) -> Result<(), LaunchKey> {
        let Dispatch { queue, runs, packet, epoch, .. } = dispatch;
        let key = LaunchKey::new(runs.number, packet, arguments);
        match self
            .cache
            .find(key, epoch, |at| queue.tracker.memory_in_stream_order(&queue.device).live_at(at))
        {
            Some(verdict) => queue.counts.dry_run(verdict),
            None if runs.runner.is_enabled() => return Err(key),
            None => queue.counts.no_dry_run(NoDryRun::NotInterpreted),
        }
        self.record(dispatch, arguments);
        Ok(())
    }

    #[inline(always)]
    fn record(&self, Dispatch { runs, packet, epoch, .. }: Dispatch, arguments: &[u8]) {
        self.history.record(packet, arguments.get(..runs.explicit_bytes).unwrap_or(arguments), epoch);
    }

    #[cold]
    fn skip(&self, dispatch: Dispatch, arguments: &[u8], why: NoDryRun) -> Verdict {
        dispatch.queue.counts.no_dry_run(why);
        self.record(dispatch, arguments);
        Ok(())
    }

    /// `given` are the arguments that the key was made of, if those were not read from the packet's memory.
    ///
    /// # Safety
    /// The program must not free the arguments during the call.
    #[inline(never)]
    unsafe fn run(
        &mut self,
        dispatch: Dispatch,
        mut key: LaunchKey,
        given: Option<&[u8]>,
        memory: &mut KernargMemory,
    ) -> Verdict {
        let Dispatch { queue, kernel, runs, packet, epoch, is_in_its_call } = dispatch;
        let bytes = runs.runner.kernarg_bytes().max(runs.telling_bytes);
        // SAFETY: the caller vouches for the arguments.
        let Some(kernarg) = (unsafe { dispatch.read(memory, bytes) }) else {
            return self.skip(dispatch, given.unwrap_or_default(), NoDryRun::ArgumentsUnreadable);
        };
        let kernarg = &*kernarg;
        // A tool may have changed them on the way.
        if given.is_some_and(|given| !runs.layout.agree(given, kernarg)) {
            match self.pass(dispatch, kernarg.get(..runs.telling_bytes).unwrap_or(kernarg)) {
                Ok(()) => return Ok(()),
                Err(read) => key = read,
            }
        }
        let memory: &dyn AddressSpace = match is_in_its_call {
            true => &queue.tracker.memory_in_stream_order(&queue.device),
            false => &queue.tracker.memory.seen_by(&queue.device),
        };
        let dry_run = self.cache.run(key, epoch, memory, |memory| {
            let run = runs.runner.run_folded(&kernel.view(), packet, kernarg, memory);
            match (!run.report().is_ok()).then(|| self.timing.doubt(packet, &self.history, memory)).flatten()
            {
                Some(why) => runs.runner.doubt(run, why),
                None => run,
            }
        });
        let Some(verdict) = dry_run.verdict() else {
            return self.skip(dispatch, kernarg, NoDryRun::NotInterpreted);
        };
        queue.counts.new_dry_run(verdict);
        if verdict.has_finding {
            queue.judge(&kernel.object.source, dry_run.report())?;
        }
        self.record(dispatch, kernarg);
        Ok(())
    }
}

impl Timing {
    /// Why the kernel may get other arguments or memory than the dry run did.
    #[cold]
    fn doubt(
        self,
        packet: &Packet,
        history: &DispatchHistory,
        memory: &dyn AddressSpace,
    ) -> Option<&'static str> {
        match self {
            Self::Final => None,
            Self::Deferred => Some(
                "the queue has waited for a signal, so the arguments or the memory may change before the kernel starts",
            ),
            Self::InOrder => memory
                .live_at(packet.kernarg_address.addr() as u64)
                .filter(|arguments| history.has_pointer_into(arguments))
                .map(|_| "an earlier kernel has a pointer to the memory of these arguments, and may still write them"),
        }
    }
}
