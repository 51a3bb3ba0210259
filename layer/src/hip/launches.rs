//! The check of each launch call, and of each other call that takes a kernel or a variable.
//!
//! A sound launch of a kernel that its thread has launched before takes no lock, and writes only that thread's memory.

use std::cell::Cell;
use std::slice;
use std::sync::atomic::Ordering;

use hsa_loader::Launch;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{HipArguments, HipLaunch};

use super::Call;
use super::gpus::Gpus;
use super::kernels::{CheckedKernel, Kernel};
use super::status::{self, SUCCESS, Status};
use crate::call::ArgumentSource;
use crate::policy::{Policy, first_error};

/// One kernel's launch, as a call describes it.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// A host function or a `hipFunction_t`.
    pub(crate) kernel: usize,
    pub(crate) stream: usize,
    pub(crate) launch: HipLaunch,
    pub(crate) arguments: Option<ArgumentSource>,
}

/// Later ones outweigh earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Sound,
    /// It breaks a rule that the user lets through, so it is no news if HIP fails it.
    LetThrough,
    /// HIP refuses it too, and is asked for its own status. This one is for where it fails to.
    LeftToRefuse(Status),
    Refused(Status),
}

thread_local!(static CONFIGURED: Cell<Option<(Launch, usize)>> = const { Cell::new(None) });

/// `hipConfigureCall` gives the sizes and the stream, and `hipLaunchByPtr` the kernel. If an argument's value launches
/// a kernel in between, the outer launch is checked only as a packet.
pub(crate) fn configure(launch: Launch, stream: usize) {
    CONFIGURED.set(Some((launch, stream)));
}

pub(crate) fn take_configuration() -> Option<(Launch, usize)> {
    CONFIGURED.take()
}

impl Call {
    /// For a call that launches these kernels or puts them into a graph. A graph's own launch has no requests.
    #[inline(always)]
    pub(crate) fn launch(&self, requests: &[Request], forward: impl FnOnce() -> Status) -> Status {
        self.checked(requests, Verdict::Sound, forward)
    }

    /// For a call that changes a graph's node. Programs try that, and build the graph anew if HIP does not support it.
    pub(crate) fn change_node(&self, requests: &[Request], forward: impl FnOnce() -> Status) -> Status {
        self.checked(requests, Verdict::LetThrough, forward)
    }

    /// For the call with which a `<<<>>>` begins. If it fails, the launch ends there.
    pub(crate) fn begin_launch(&self, forward: impl FnOnce() -> Status) -> Status {
        match self.start() {
            Some(_) => forward(),
            None => self.without_gpus(None, Verdict::Sound, forward()),
        }
    }

    /// For a call that makes HIP load the binary of a host function or variable.
    pub(crate) fn use_symbol(&self, symbol: usize, forward: impl FnOnce() -> Status) -> Status {
        let refusal = |gpus: &Gpus| {
            let gpu = gpus.of_stream(&self.hip.queries, 0)?;
            let status = |kernel: &Kernel| if let Kernel::Refused(it) = kernel { Some(*it) } else { None };
            gpus.policy().checking("a kernel", || self.with_kernel(gpus, symbol, gpu, status))?
        };
        self.start().and_then(refusal).map_or_else(forward, |status| self.fail(status, false))
    }

    /// For `hipGetFuncBySymbol`, once it has succeeded.
    pub(crate) fn note_alias(&self, function: usize, host: usize) {
        if let Some(gpu) = self.start().and_then(|gpus| gpus.of_stream(&self.hip.queries, 0)) {
            self.hip.kernels.add_alias(function, host, gpu);
        }
    }

    #[inline(always)]
    fn checked(&self, requests: &[Request], least: Verdict, forward: impl FnOnce() -> Status) -> Status {
        let is_dropped = self.thread.last_error().drops_status.take();
        let Some(gpus) = self.start() else { return self.without_gpus(requests.first(), least, forward()) };
        let check = || requests.iter().map(|request| self.check(gpus, request)).fold(least, Verdict::max);
        let verdict = gpus.policy().checking("a launch", check).unwrap_or(least);
        if let Verdict::Refused(status) = verdict {
            return self.fail(status, is_dropped);
        }
        if requests.len() > 1 {
            self.thread.note_arguments(None);
        }
        match (self.thread.dispatching(forward), verdict) {
            ((SUCCESS, Some(rule)), _) => self.fail(status::of_launch(rule), is_dropped),
            ((SUCCESS, None), Verdict::LeftToRefuse(status)) => self.fail(status, is_dropped),
            ((SUCCESS, None), _) => {
                self.hip.attempts.note_launch(gpus.policy());
                SUCCESS
            }
            ((status, _), _) => self.failed_in_hip(gpus, requests.first(), verdict, status, is_dropped),
        }
    }

    fn explain_failed_launch(&self, policy: &Policy, request: Option<&Request>, status: Status) {
        let (kernel, launch) = request.map(|request| (request.kernel, &request.launch)).unzip();
        self.explain_failure(policy, status, kernel.unwrap_or(0), launch);
    }

    /// ROCr, and so the layer, may have GPUs that HIP hides.
    #[cold]
    fn without_gpus(&self, request: Option<&Request>, verdict: Verdict, status: Status) -> Status {
        if status != SUCCESS
            && verdict == Verdict::Sound
            && let Some(tracker) = (self.hip.layer.tracker)()
        {
            self.explain_failed_launch(tracker.policy, request, status);
        }
        status
    }

    /// HIP keeps its own last error. Nothing is missing after a launch of no blocks, so a program may ignore that one.
    #[cold]
    fn failed_in_hip(
        &self,
        gpus: &Gpus,
        request: Option<&Request>,
        verdict: Verdict,
        status: Status,
        is_dropped: bool,
    ) -> Status {
        if verdict == Verdict::Sound {
            self.explain_failed_launch(gpus.policy(), request, status);
        }
        let loses_results = !request.is_some_and(|request| request.launch.has_empty_grid());
        if is_dropped && loses_results && self.thread.has_error() && !gpus.policy().warn_only {
            self.fail(status, true);
        }
        status
    }

    #[inline(always)]
    fn check(&self, gpus: &Gpus, request: &Request) -> Verdict {
        let Some(gpu) = gpus.of_stream(&self.hip.queries, request.stream) else { return Verdict::Sound };
        self.with_kernel(gpus, request.kernel, gpu, |kernel| match kernel {
            Kernel::Checked(kernel) if kernel.defect.is_none() && kernel.checker.accepts(&request.launch) => {
                self.thread.note_arguments(request.arguments.map(|source| (kernel.id, source)));
                Verdict::Sound
            }
            Kernel::Checked(kernel) => self.judge(gpus, kernel, &request.launch),
            Kernel::LeftToHip => {
                self.note_unchecked(gpus.policy(), &request.launch);
                Verdict::Sound
            }
            Kernel::Refused(status) => {
                gpus.policy().journal.refused_launch(false);
                Verdict::Refused(*status)
            }
        })
    }

    /// The rest of such a launch is checked in its packet.
    fn note_unchecked(&self, policy: &Policy, launch: &HipLaunch) {
        let is_said = &self.hip.has_unchecked_buffer;
        if matches!(launch.arguments(), HipArguments::Buffer(_))
            && !is_said.load(Ordering::Relaxed)
            && !is_said.swap(true, Ordering::Relaxed)
        {
            policy.journal.unchecked("the size of `extra` for kernels that HIP compiles or finds by itself");
        }
    }

    #[cold]
    fn judge(&self, gpus: &Gpus, kernel: &CheckedKernel, launch: &HipLaunch) -> Verdict {
        let (policy, report) =
            (gpus.policy(), kernel.defect.clone().unwrap_or_else(|| kernel.checker.check(launch)));
        let is_repeated =
            report.is_ok() && report.warning_count() > 0 && kernel.has_warned.swap(true, Ordering::Relaxed);
        let passes =
            is_repeated || policy.judge(slice::from_ref(&report), &kernel.object.source, Action::Withheld);
        self.thread.note_named(&report);
        let Some(rule) = first_error(&report).filter(|_| !passes) else {
            return if kernel.checker.fails_in_hip(launch) { Verdict::LetThrough } else { Verdict::Sound };
        };
        policy.journal.refused_launch(true);
        match kernel.checker.fails_in_hip(launch) {
            true => Verdict::LeftToRefuse(status::of_launch(rule)),
            false => Verdict::Refused(status::of_launch(rule)),
        }
    }
}
