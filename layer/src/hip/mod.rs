//! The checks on a program's calls into HIP, which see what never reaches ROCr.
//!
//! Nothing here does anything before ROCr has loaded the layer, except to keep what the program registers. No lock is
//! held while HIP is asked a question, since it may then start and open libraries.

mod attempts;
mod binary;
mod gpus;
mod kernels;
mod last_error;
mod launches;
mod lookups;
mod modules;
mod pools;
mod registration;
mod status;
mod symbols;

use std::ffi::c_int;
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use hsa_loader::validation::events::Action;
use hsa_loader::validation::{FailedHipCall, HipLaunch};
use hsa_loader::{Name, Report};

use self::attempts::Attempts;
use self::gpus::Gpus;
pub(crate) use self::gpus::{LayerAccess, Queries};
use self::kernels::Kernels;
use self::last_error::OwedErrors;
pub(crate) use self::launches::{Request, configure, take_configuration};
pub(crate) use self::modules::Image;
use self::modules::Modules;
pub(crate) use self::registration::HostSymbol;
use self::registration::Registrations;
pub(crate) use self::status::{SUCCESS, Status};
use crate::call::InCall;
use crate::policy::Policy;

/// One copy of HIP, and what the program has given it. It lasts until the process ends.
pub(crate) struct Hip {
    queries: Queries,
    /// The layer's state, once ROCr has started.
    layer: LayerAccess,
    /// `None` if HIP has no GPU, or the layer does not know them.
    gpus: OnceLock<Option<Gpus>>,
    registrations: Registrations,
    modules: Modules,
    kernels: Kernels,
    attempts: Attempts,
    owed: OwedErrors,
    has_unchecked_buffer: AtomicBool,
}

/// A call of the program's that has not returned.
pub(crate) struct Call {
    pub(crate) hip: &'static Hip,
    pub(crate) name: &'static str,
    pub(crate) thread: InCall,
}

impl Hip {
    pub(crate) fn new(queries: Queries, layer: LayerAccess) -> Self {
        Self {
            registrations: Registrations::default(),
            queries,
            layer,
            gpus: OnceLock::new(),
            modules: Modules::default(),
            kernels: Kernels::default(),
            attempts: Attempts::default(),
            owed: OwedErrors::default(),
            has_unchecked_buffer: AtomicBool::new(false),
        }
    }

    /// An address that tells this copy from any other.
    pub(crate) fn identity(&self) -> usize {
        self.queries.identity()
    }

    /// Whether it has started, and found some.
    #[inline(always)]
    pub(crate) fn has_gpus(&self) -> bool {
        matches!(self.gpus.get(), Some(Some(_)))
    }

    /// Reports the failures that the program has not got over.
    pub(crate) fn end(&self) {
        if let Some(Some(gpus)) = self.gpus.get()
            && gpus.policy().journal.has_begun()
        {
            self.attempts.settle_at_end(gpus.policy());
        }
    }
}

impl Call {
    /// Starts HIP, as the call itself is about to. `None` if nothing can be checked.
    #[inline(always)]
    pub(crate) fn start(&self) -> Option<&'static Gpus> {
        let gpus = self.hip.gpus.get().unwrap_or_else(|| self.find_gpus()).as_ref();
        self.release_held_binaries(gpus);
        gpus
    }

    pub(crate) fn gpu_count(&self) -> c_int {
        self.start().map_or(0, |gpus| gpus.devices.len() as c_int)
    }

    /// Several threads may ask HIP at once, and none waits for another here.
    #[cold]
    fn find_gpus(&self) -> &'static Option<Gpus> {
        // A second copy may abort as it starts. The first is looked at when ROCr starts under it.
        if let Some(tracker) = (self.hip.layer.tracker)() {
            tracker.policy.check_libraries_with(self.hip.identity());
        }
        let is_first = self.hip.gpus.set(self.hip.queries.gpus(self.hip.layer)).is_ok();
        let gpus = self.hip.gpus.wait();
        gpus.as_ref()
            .filter(|_| is_first)
            .inspect(|gpus| gpus.policy().check_libraries_with(self.hip.identity()));
        gpus
    }

    /// The report on a failure of this call that no check has foreseen.
    fn unforeseen(
        &self,
        policy: &Policy,
        status: Status,
        kernel: Option<Name>,
        launch: Option<&HipLaunch>,
    ) -> Report {
        let status_name = self.hip.queries.status_name(status);
        let mut failed = FailedHipCall::new(self.name, status, &status_name);
        (failed.kernel, failed.launch) = (kernel, launch);
        policy.validator.explain_failed_call(&failed)
    }

    /// Sees to it that a failed call has an error: one that was found during it, that of a load which it follows from,
    /// or else one of its own.
    #[cold]
    fn explain_failure(&self, policy: &Policy, status: Status, handle: usize, launch: Option<&HipLaunch>) {
        policy.checking("a failed call", || {
            let kernel = self.hip.kernels.describe(handle);
            if kernel.is_none() {
                self.hip.attempts.settle_at_end(policy);
            }
            if !self.thread.has_error() {
                let (name, source) = kernel.as_ref().map(|(name, source)| (&name[..], source)).unzip();
                let report = self.unforeseen(policy, status, name.map(Name::from), launch);
                let source = source.map(ToString::to_string).unwrap_or_default();
                policy.journal.findings(slice::from_ref(&report), &source, Action::Failed);
            }
        });
    }
}
