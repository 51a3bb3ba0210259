//! The call into HIP that this thread is in. HIP loads code and writes packets inside the program's calls, so what the
//! layer finds at ROCr's level can be laid at that call's door.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_loader::{Finding, Report, Rule, Severity};

/// More than one launch can break at once.
const NAMED_RULES: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct CallSite {
    pub(crate) name: &'static str,
    pub(crate) return_address: usize,
}

/// The address of a kernel's object in the layer, and the kernel's index there.
pub(crate) type KernelId = (usize, usize);

/// Where a launch call has the kernel's arguments.
#[derive(Clone, Copy)]
pub(crate) enum ArgumentSource {
    /// `kernelParams`: the address of each.
    List(*const *const u8),
    /// An `extra` buffer, with its stated size.
    Buffer(*const u8, u64),
}

/// A call of `hipGraphLaunch`.
#[derive(Clone, Copy, Default)]
pub(crate) struct GraphLaunch {
    /// The `hipGraphExec_t`.
    pub(crate) graph: usize,
    /// How often any graph had been changed or destroyed by then.
    pub(crate) changes: u64,
    /// Its place among the process's, from 1.
    pub(crate) number: u64,
}

static GRAPH_CHANGES: AtomicU64 = AtomicU64::new(0);

pub(crate) fn count_graph_change() {
    GRAPH_CHANGES.fetch_add(1, Ordering::Relaxed);
}

/// All that a thread keeps for HIP's calls. It is one struct because finding a thread's variable costs a call into the
/// dynamic loader. It has no destructor, so it works in exit handlers too.
pub(crate) struct Thread {
    site: Cell<Option<CallSite>>,
    /// The route that the next hook is for, and the address that its call returns to.
    pub(crate) entered: Cell<(*const c_void, usize)>,
    /// Whether the call's status tells the program of a withheld packet.
    takes_withheld: Cell<bool>,
    withheld: Cell<Option<Rule>>,
    has_error: Cell<bool>,
    /// Until the packet of the launch call has been seen.
    arguments: Cell<Option<(KernelId, ArgumentSource)>>,
    graph_launch: Cell<Option<GraphLaunch>>,
    pub(crate) last_error: LastError,
    /// Null until the thread first uses a kernel.
    pub(crate) kernel_cache: Cell<*mut c_void>,
    pub(crate) is_known_to_hip: Cell<bool>,
    named_count: Cell<usize>,
    named: [Cell<Option<(Rule, Severity)>>; NAMED_RULES],
}

/// What `hipGetLastError` must give beyond what HIP knows of.
pub(crate) struct LastError {
    pub(crate) status: Cell<c_int>,
    /// Whether the program has had no way yet to know of it.
    pub(crate) is_unseen: Cell<bool>,
    /// The next launch is a `<<<>>>`.
    pub(crate) drops_status: Cell<bool>,
}

thread_local!(static THREAD: Thread = const {
    Thread {
        site: Cell::new(None),
        entered: Cell::new((ptr::null(), 0)),
        takes_withheld: Cell::new(false),
        withheld: Cell::new(None),
        has_error: Cell::new(false),
        arguments: Cell::new(None),
        graph_launch: Cell::new(None),
        last_error: LastError { status: Cell::new(0), is_unseen: Cell::new(false), drops_status: Cell::new(false) },
        kernel_cache: Cell::new(ptr::null_mut()),
        is_known_to_hip: Cell::new(false),
        named_count: Cell::new(0),
        named: [const { Cell::new(None) }; NAMED_RULES],
    }
});

#[inline(always)]
pub(crate) fn this_thread() -> &'static Thread {
    // SAFETY: the variable lasts as long as its thread, and a reference to cells cannot leave that.
    unsafe { &*THREAD.with(ptr::from_ref) }
}

/// Ends the call when it is dropped.
pub(crate) struct InCall(&'static Thread);

impl Thread {
    #[inline(always)]
    pub(crate) fn call(&self) -> Option<CallSite> {
        self.site.get()
    }

    #[inline(always)]
    pub(crate) fn begin(&'static self, site: CallSite) -> InCall {
        self.site.set(Some(site));
        self.has_error.set(false);
        InCall(self)
    }

    /// A warning on the call does not stand for an error in its packet.
    pub(crate) fn has_named(&self, finding: &Finding) -> bool {
        let mut named = self.named[..self.named_count.get()].iter().filter_map(Cell::get);
        named.any(|(rule, severity)| rule == finding.rule() && severity >= finding.severity())
    }

    pub(crate) fn note_error(&self) {
        self.has_error.set(true);
    }

    /// The arguments of the call that it is in, once, if that launches this kernel. HIP may send its own first.
    #[inline(always)]
    pub(crate) fn take_arguments(&self, kernel: KernelId) -> Option<ArgumentSource> {
        let (_, source) = self.arguments.get().filter(|(launched, _)| *launched == kernel)?;
        self.arguments.set(None);
        Some(source)
    }

    #[inline(always)]
    pub(crate) fn graph_launch(&self) -> Option<GraphLaunch> {
        self.graph_launch.get()
    }

    /// Whether it is in a launch, whose status will now tell the program of the withheld packet.
    pub(crate) fn take_withheld(&self, rule: Rule) -> bool {
        if self.takes_withheld.get() {
            self.withheld.update(|first| first.or(Some(rule)));
        }
        self.takes_withheld.get()
    }
}

impl InCall {
    #[inline(always)]
    pub(crate) fn state(&self) -> &Thread {
        self.0
    }

    #[inline(always)]
    pub(crate) fn last_error(&self) -> &LastError {
        &self.0.last_error
    }

    /// For [`Thread::take_arguments`].
    #[inline(always)]
    pub(crate) fn note_arguments(&self, arguments: Option<(KernelId, ArgumentSource)>) {
        self.0.arguments.set(arguments);
    }

    pub(crate) fn note_graph_launch(&self, graph: usize) {
        static LAUNCHES: AtomicU64 = AtomicU64::new(1);
        let (changes, number) =
            (GRAPH_CHANGES.load(Ordering::Relaxed), LAUNCHES.fetch_add(1, Ordering::Relaxed));
        self.0.graph_launch.set(Some(GraphLaunch { graph, changes, number }));
    }

    /// Runs HIP's function, and gives the rule for which a packet of it was withheld.
    #[inline(always)]
    pub(crate) fn dispatching<T>(&self, forward: impl FnOnce() -> T) -> (T, Option<Rule>) {
        self.0.takes_withheld.set(true);
        (forward(), self.0.withheld.take())
    }

    /// Whether an error has been reported during the call.
    pub(crate) fn has_error(&self) -> bool {
        self.0.has_error.get()
    }

    /// Keeps these rules from being reported again in this call.
    pub(crate) fn note_named(&self, report: &Report) {
        let Thread { named, named_count, .. } = self.0;
        for (place, finding) in named[named_count.get()..].iter().zip(report.findings()) {
            place.set(Some((finding.rule(), finding.severity())));
            named_count.update(|count| count + 1);
        }
    }
}

impl Drop for InCall {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.site.set(None);
        self.0.takes_withheld.set(false);
        self.0.named_count.set(0);
        self.0.arguments.set(None);
        self.0.graph_launch.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launch_in_progress_takes_a_withheld_packet_and_it_keeps_the_first() {
        let take_withheld = |rule| this_thread().take_withheld(rule);
        let call = this_thread().begin(CallSite { name: "hipLaunchKernel", return_address: 0 });
        assert!(!take_withheld(Rule::KERNEL_EMPTY));
        let taken = call.dispatching(|| [Rule::LDS_LIMIT_EXCEEDED, Rule::KERNEL_EMPTY].map(take_withheld));
        assert_eq!(taken, ([true; 2], Some(Rule::LDS_LIMIT_EXCEEDED)));
        drop(call);
        assert!(!take_withheld(Rule::KERNEL_EMPTY) && this_thread().call().is_none());
    }
}
