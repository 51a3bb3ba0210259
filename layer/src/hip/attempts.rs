//! Loads and lookups that HIP has failed, until it shows whether the program expected that.
//!
//! Tensile tries a file for each xnack setting, and asks every module for a kernel. So a failed load is forgotten once a
//! load succeeds, and a failed lookup once that name is found. A load is a warning if the program goes on to launch, and
//! an error if it ends first, or uses what it did not get.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, slice};

use hsa_loader::validation::KernelLookup;
use hsa_loader::validation::events::{Action, FindingEvent, HipCall};
use hsa_loader::{Name, Report, Target};

use crate::call::{CallSite, this_thread};
use crate::panics::lock;
use crate::policy::{Policy, ProgramObject};
use crate::process::Source;

/// Of each kind. Together they fit into one message to `run`.
const MOST_KEPT: usize = 10;

struct Attempt {
    report: Report,
    source: String,
    site: Option<CallSite>,
}

struct Lookup {
    attempt: Attempt,
    name: Box<[u8]>,
    /// Finding the nearest name in it takes long, and waits until the lookup is reported.
    object: Option<Arc<ProgramObject>>,
}

#[derive(Default)]
struct Unsettled {
    loads: Vec<Attempt>,
    lookups: Vec<Lookup>,
    /// The return address of the last load that succeeded, if there has been no launch since.
    loading_loop: Option<usize>,
    /// A note on SPIR-V that HIP has been asked to compile since the last launch.
    spirv: Option<String>,
}

#[derive(Default)]
pub(super) struct Attempts {
    unsettled: Mutex<Unsettled>,
    /// Whether the next launch has anything to do.
    awaits_launch: AtomicBool,
}

impl Attempt {
    fn report(&self, policy: &Policy, report: &Report) {
        policy.journal.findings_at(self.site, slice::from_ref(report), &self.source, Action::Failed);
    }
}

impl Unsettled {
    /// A program that gives up may well abort.
    fn tell_run(&self, policy: &Policy) {
        let all = || self.loads.iter().chain(self.lookups.iter().map(|lookup| &lookup.attempt));
        let text = all().flat_map(|Attempt { report, source, site }| {
            let call = site.map(|site| HipCall { name: site.name, caller: None });
            report
                .findings()
                .iter()
                .map(move |it| FindingEvent::new(report, it, source, Action::Failed, call).to_string())
        });
        policy.journal.leave_unsettled(
            text.chain(self.spirv.clone()).collect(),
            !all().all(|attempt| attempt.report.is_ok()),
        );
    }
}

impl Attempts {
    pub(super) fn note_failed_load(&self, policy: &Policy, report: Report, source: String) {
        let (mut unsettled, site) = (lock(&self.unsettled), this_thread().call());
        // A loop over one file for each processor goes on past the one that fits.
        let is_in_loop =
            unsettled.loading_loop.is_some() && unsettled.loading_loop == site.map(|it| it.return_address);
        let report = if is_in_loop { policy.validator.as_survived(&report) } else { report };
        if unsettled.loads.len() < MOST_KEPT {
            unsettled.loads.push(Attempt { report, source, site });
            unsettled.tell_run(policy);
        }
        self.awaits_launch.store(true, Ordering::Relaxed);
    }

    /// HIP 7.2 crashes on a registered bundle whose SPIR-V it cannot compile. Nothing tells that beforehand.
    pub(super) fn note_spirv(&self, policy: &Policy, source: &Source, gpu: Target) {
        let note = format!(
            "note: the process ended with no launch after HIP was given SPIR-V to compile from {}\n  \
             help: run it with AMD_LOG_LEVEL=1 to see whether that failed, or rebuild with --offload-arch={}",
            Name::from(source.to_string().as_str()),
            gpu.processor()
        );
        let mut unsettled = lock(&self.unsettled);
        unsettled.spirv = Some(note);
        unsettled.tell_run(policy);
        self.awaits_launch.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_failed_load(&self) -> bool {
        !lock(&self.unsettled).loads.is_empty()
    }

    pub(super) fn note_load(&self, policy: &Policy) {
        let mut unsettled = lock(&self.unsettled);
        unsettled.loading_loop = this_thread().call().map(|site| site.return_address);
        if !mem::take(&mut unsettled.loads).is_empty() {
            unsettled.tell_run(policy);
        }
        self.awaits_launch.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_not_found(
        &self,
        policy: &Policy,
        name: &[u8],
        object: Option<&Arc<ProgramObject>>,
        failure: impl FnOnce() -> (Report, String),
    ) {
        let is_news =
            |it: &Unsettled| it.lookups.len() < MOST_KEPT && it.lookups.iter().all(|it| *it.name != *name);
        if is_news(&lock(&self.unsettled)) {
            let (report, source) = failure();
            let attempt =
                Attempt { report: policy.validator.as_survived(&report), source, site: this_thread().call() };
            let mut unsettled = lock(&self.unsettled);
            unsettled.lookups.push(Lookup { attempt, name: name.into(), object: object.cloned() });
            unsettled.tell_run(policy);
        }
    }

    pub(super) fn note_found(&self, policy: &Policy, name: &[u8]) {
        let mut unsettled = lock(&self.unsettled);
        if unsettled.lookups.extract_if(.., |lookup| *lookup.name == *name).count() > 0 {
            unsettled.tell_run(policy);
        }
    }

    #[inline(always)]
    pub(super) fn note_launch(&self, policy: &Policy) {
        if self.awaits_launch.load(Ordering::Relaxed) {
            policy.checking("a failed load", || self.settle_as_survived(policy));
        }
    }

    #[cold]
    fn settle_as_survived(&self, policy: &Policy) {
        let mut unsettled = lock(&self.unsettled);
        self.awaits_launch.store(false, Ordering::Relaxed);
        unsettled.loading_loop = None;
        let loads = mem::take(&mut unsettled.loads);
        loads.iter().for_each(|load| load.report(policy, &policy.validator.as_survived(&load.report)));
        if unsettled.spirv.take().is_some() || !loads.is_empty() {
            unsettled.tell_run(policy);
        }
    }

    pub(super) fn settle_at_end(&self, policy: &Policy) {
        let Unsettled { loads, lookups, spirv, .. } = mem::take(&mut *lock(&self.unsettled));
        loads.iter().for_each(|load| load.report(policy, &load.report));
        for Lookup { attempt, name, object } in &lookups {
            let explain = |object: &Arc<ProgramObject>| {
                policy.validator.explain_missing_kernel(
                    &object.checked,
                    (&**name).into(),
                    KernelLookup::InModule,
                )
            };
            attempt.report(policy, object.as_ref().map(explain).as_ref().unwrap_or(&attempt.report));
        }
        if !loads.is_empty() || !lookups.is_empty() || spirv.is_some() {
            lock(&self.unsettled).tell_run(policy);
        }
    }
}
