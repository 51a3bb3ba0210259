//! The checks at a load. ROCr gets the layer's own copy of each code object.

use std::slice;
use std::sync::Arc;

use hsa_loader::Kernel;
use hsa_loader::sys::*;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{Caller, CheckedObject, refusal_status};

use super::{Policy, Tracker};
use crate::call::KernelId;
use crate::process::{self, Source};

/// A code object that may be loaded: it has passed, or `--warn-only` lets it through, or its verification panicked.
pub(crate) struct ProgramObject {
    pub(crate) checked: CheckedObject,
    pub(crate) source: Source,
}

impl Policy {
    /// The error is the status to refuse the object with.
    pub(crate) fn check_object(
        &self,
        bytes: &[u8],
        source: Source,
    ) -> Result<Arc<ProgramObject>, hsa_status_t> {
        let caller = process::caller();
        if let Some(object) = self.announced.find(bytes).filter(|_| caller == Caller::Hip) {
            return Ok(object);
        }
        let judged = self.checking("a code object", || {
            let checked = self.validator.check_object(bytes, caller);
            match self.admits(&checked, &source) {
                true => Ok(checked),
                false => Err(refusal_status(slice::from_ref(checked.report()))),
            }
        });
        let checked = judged.transpose()?.unwrap_or_else(|| self.validator.skip_object(bytes, caller));
        Ok(Arc::new(ProgramObject { checked, source }))
    }

    /// Counts the object, reports its findings, and says whether it may be loaded.
    pub(crate) fn admits(&self, checked: &CheckedObject, source: &Source) -> bool {
        self.journal.object(checked.report());
        self.judge(slice::from_ref(checked.report()), source, Action::Refused)
    }

    /// For an object that was admitted before HIP got it. It is not verified again when HIP hands it to ROCr.
    pub(crate) fn announce(&self, checked: CheckedObject, source: Source) -> Arc<ProgramObject> {
        let object = Arc::new(ProgramObject { checked, source });
        self.announced.add(&object);
        object
    }
}

impl Tracker {
    /// Checks that the agent can take the object, and says whether ROCr is expected to load it. The error is the status
    /// to refuse the load with.
    pub(crate) fn check_load(
        &self,
        object: &ProgramObject,
        agent: hsa_agent_t,
    ) -> Result<bool, hsa_status_t> {
        let Some(verified) = object.checked.verified() else { return Ok(false) };
        let Some(Err(error)) = self.runtime.device_of(agent).map(|device| device.check_load(verified)) else {
            return Ok(true);
        };
        match self.policy.judge(error.reports(), &object.source, Action::Refused) {
            true => Ok(false),
            false => Err(refusal_status(error.reports())),
        }
    }

    /// For an object that ROCr was expected to load.
    pub(crate) fn explain_refusal(&self, object: &ProgramObject, status: hsa_status_t) {
        let Some(verified) = object.checked.verified() else { return };
        let report = self.policy.validator.explain_refusal(&self.runtime, verified, status);
        if !report.findings().is_empty() {
            self.policy.journal.findings(&[report], &object.source, Action::Refused);
        }
    }

    /// Notes a load whose bytes the layer has not seen, and gives its status back.
    pub(crate) fn unchecked_load(&self, what: &str, status: hsa_status_t) -> hsa_status_t {
        if status == HSA_STATUS_SUCCESS {
            self.policy.journal.unchecked(what);
            self.kernels.expect_foreign();
        }
        status
    }
}

impl ProgramObject {
    pub(crate) fn bytes(&self) -> &[u8] {
        self.checked.bytes()
    }

    pub(crate) fn kernel_id(self: &Arc<Self>, kernel: &Kernel) -> KernelId {
        (Arc::as_ptr(self).addr(), kernel.index())
    }
}
