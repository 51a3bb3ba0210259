//! The checks at a load. ROCr gets the layer's own copy of each code object.

use std::slice;
use std::sync::Arc;

use hsa_loader::sys::*;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{CheckedObject, refusal_status};

use super::{Policy, Tracker};
use crate::process::{self, Source};

/// A code object that may be loaded: it has passed, or `--warn-only` lets it through, or its verification panicked.
pub(crate) struct ProgramObject {
    pub(super) checked: CheckedObject,
    pub(super) source: Source,
}

impl Policy {
    /// The error is the status to refuse the object with.
    pub(crate) fn check_object(
        &self,
        bytes: &[u8],
        source: Source,
    ) -> Result<Arc<ProgramObject>, hsa_status_t> {
        let caller = process::caller();
        let judged = self.checking("a code object", || {
            let checked = self.validator.check_object(bytes, caller);
            let reports = slice::from_ref(checked.report());
            self.journal.object(checked.report());
            if self.judge(reports, &source, Action::Refused) {
                Ok(checked)
            } else {
                Err(refusal_status(reports))
            }
        });
        let checked = judged.transpose()?.unwrap_or_else(|| self.validator.skip_object(bytes, caller));
        Ok(Arc::new(ProgramObject { checked, source }))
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
}
