//! What the layer checks when, and what follows from an error: a load is refused, and a dispatch is withheld.

mod allocations;
mod announced;
mod call_arguments;
mod checked_launches;
mod dispatches;
mod dry_runs;
mod faults;
mod graph_arguments;
mod kernel_cache;
mod kernels;
mod objects;
mod pool_buffers;
mod queue_errors;
mod queue_status;

use std::fmt::Display;
use std::sync::Mutex;

use hsa_loader::sys::Api;
use hsa_loader::validation::Validator;
use hsa_loader::validation::events::Action;
use hsa_loader::{ProcessMemory, Report, Rule, Runtime, Severity};

pub(crate) use self::allocations::byte_range;
use self::announced::Announced;
pub(crate) use self::dispatches::QueueChecker;
use self::faults::Faults;
pub(crate) use self::faults::{Callback, ErrorHandler, ErrorRelay};
pub(crate) use self::kernel_cache::KernelCache;
use self::kernels::Kernels;
pub(crate) use self::objects::ProgramObject;
use self::pool_buffers::PoolBuffers;
pub(crate) use self::queue_errors::{QueueErrors, is_in_error_callback};
pub(crate) use self::queue_status::MEMORY_RULES;
use crate::journal::Journal;
use crate::panics::{contained, lock};
use crate::process::Frees;
use crate::settings::Settings;

pub(crate) fn first_error(report: &Report) -> Option<Rule> {
    report.findings().iter().find(|it| it.severity() == Severity::Error).map(|it| it.rule())
}

/// The user's settings, and the record of all that was found in this process.
pub(crate) struct Policy {
    pub(crate) validator: Validator,
    pub(crate) warn_only: bool,
    dry_run: bool,
    pub(crate) journal: Journal,
    announced: Announced,
    /// The rules that the libraries of this process were seen to break.
    broken_by_libraries: Mutex<Vec<Rule>>,
    /// An address in each copy of HIP that has been called.
    hip_functions: Mutex<Vec<usize>>,
}

impl Policy {
    pub(crate) fn new(Settings { verifier, warn_only, dry_run, output }: Settings) -> Self {
        Self {
            validator: Validator::new(verifier),
            warn_only,
            dry_run,
            journal: Journal::new(output),
            announced: Announced::default(),
            broken_by_libraries: Mutex::default(),
            hip_functions: Mutex::default(),
        }
    }

    /// Whether what these reports are about must be stopped.
    fn stops(&self, reports: &[Report]) -> bool {
        !self.warn_only && !reports.iter().all(Report::is_ok)
    }

    /// Reports the findings on one load or dispatch, and says whether it may go on.
    pub(crate) fn judge(&self, reports: &[Report], source: &dyn Display, on_error: Action) -> bool {
        let action = if self.stops(reports) { on_error } else { Action::Passed };
        self.journal.findings(reports, source, action);
        action == Action::Passed
    }

    /// Looks for doubled and mixed runtimes. It is called as each runtime starts, and at the end for what came later.
    pub(crate) fn check_libraries(&self) {
        let hip_functions = lock(&self.hip_functions).clone();
        let report = self.validator.check_libraries(&hip_functions);
        let Some(rule) = report.findings().first().map(|finding| finding.rule()) else { return };
        let mut broken = lock(&self.broken_by_libraries);
        if !broken.contains(&rule) {
            broken.push(rule);
            drop(broken);
            self.journal.findings(&[report], &"", Action::Passed);
        }
    }

    /// The same, for the copy of HIP that has a function at this address.
    pub(crate) fn check_libraries_with(&self, hip_function: usize) {
        let mut known = lock(&self.hip_functions);
        if !known.contains(&hip_function) {
            known.push(hip_function);
        }
        drop(known);
        self.check_libraries();
    }

    /// Runs a check. If it panics, the user is told, and the program goes on unchecked.
    #[inline(always)]
    pub(crate) fn checking<T>(&self, what: &str, check: impl FnOnce() -> T) -> Option<T> {
        let outcome = contained(check);
        if outcome.is_none() {
            self.note_panic(what);
        }
        outcome
    }

    #[cold]
    fn note_panic(&self, what: &str) {
        contained(|| self.journal.unchecked(&format!("{what}: hsa-loader failed on it; please report this")));
    }
}

/// What the layer knows of the program's use of ROCr, since ROCr last started.
pub(crate) struct Tracker {
    pub(crate) policy: &'static Policy,
    pub(crate) runtime: Runtime,
    pub(crate) kernels: Kernels,
    faults: Faults,
    pub(crate) frees: Frees,
    pub(crate) memory: ProcessMemory,
    pub(crate) pool_buffers: PoolBuffers,
}

impl Tracker {
    pub(crate) fn new(policy: &'static Policy, runtime: Runtime) -> Self {
        let memory = ProcessMemory::of_all_allocations();
        // The first question allocates, which must not pass through the hooks.
        runtime.devices().first().map(|device| memory.number_of(device));
        Self {
            policy,
            runtime,
            kernels: Kernels::default(),
            faults: Faults::default(),
            frees: Frees::default(),
            memory,
            pool_buffers: PoolBuffers::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn api(&self) -> &Api {
        self.runtime.raw_api()
    }
}
