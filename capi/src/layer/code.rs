//! The layer's own copy of a code object, which is what ROCr gets.

use std::sync::{Arc, LazyLock};

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{CodeObject, Device, Error, Finding, Report, Result, Rule, Verified, Verifier};

use super::caller;
use super::event::Action;
use super::hook::checking;
use super::journal::JOURNAL;
use super::settings::SETTINGS;
use super::source::Source;

/// No runtime minds these in a kernel that it only loads. What matters of them shows in a packet, or in the machine
/// code of a kernel that is dispatched.
const LEFT_TO_DISPATCHES: [Rule; 7] = [
    Rule::KERNARG_SIZE_MISMATCH,
    Rule::LDS_SIZE_MISMATCH,
    Rule::SCRATCH_SIZE_MISMATCH,
    Rule::MAX_WORKGROUP_EXCEEDS_REGISTERS,
    Rule::VGPRS_EXCEED_ALLOCATION,
    Rule::SGPRS_EXCEED_ALLOCATION,
    Rule::PADDING_OUTSIDE_SEGMENT,
];

fn for_loads() -> Verifier {
    let is_not_asked_for = |rule: &Rule| {
        SETTINGS.verifier.severity(*rule) <= Some(rule.severity()) && !SETTINGS.warned.contains(rule)
    };
    LEFT_TO_DISPATCHES.into_iter().filter(is_not_asked_for).fold(SETTINGS.verifier.clone(), Verifier::allow)
}

static FOR_HIP: LazyLock<Verifier> = LazyLock::new(|| for_loads().for_hip());
static FOR_PLAIN_HSA: LazyLock<Verifier> = LazyLock::new(|| for_loads().for_plain_hsa());

pub struct Code {
    pub contents: Contents,
    pub source: Source,
    /// Whether HIP has loaded it, and so will go by its metadata.
    pub is_hips: bool,
}

pub enum Contents {
    Verified(Verified),
    /// It has errors and `--warn-only` lets it through, or verification panicked. The reports hold the errors that
    /// wait for a kernel's launch.
    Unverified(Box<[u8]>, Vec<Report>),
}

/// What ROCr itself answers, where it notices such a fault.
fn status_for(error: &Error) -> hsa_status_t {
    match error.findings().next().map(Finding::rule) {
        Some(Rule::TARGET_MISSING) => HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        Some(Rule::IMAGE_EXCEEDS_MEMORY) => HSA_STATUS_ERROR_OUT_OF_RESOURCES,
        _ => HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
    }
}

impl Code {
    /// The error is the status to refuse it with.
    pub fn verify(bytes: &[u8], source: Source) -> Result<Arc<Self>, hsa_status_t> {
        let is_hips = caller::is_hip();
        let judged = checking("a code object", || {
            let outcome = if is_hips { &FOR_HIP } else { &FOR_PLAIN_HSA }.verify(bytes);
            let reports =
                outcome.as_ref().map_or_else(Error::reports, |object| std::slice::from_ref(object.report()));
            JOURNAL.object(reports);
            match JOURNAL.judge(reports, &source, Action::Refused) {
                true => Ok(match outcome {
                    Ok(object) => Contents::Verified(object),
                    Err(error) => Contents::Unverified(bytes.into(), error.reports().into()),
                }),
                false => Err(HSA_STATUS_ERROR_INVALID_CODE_OBJECT),
            }
        });
        let contents = judged.transpose()?.unwrap_or_else(|| Contents::Unverified(bytes.into(), Vec::new()));
        Ok(Arc::new(Self { contents, source, is_hips }))
    }

    /// Gives the object if nothing is known that would keep it from loading on the device.
    pub fn admit(&self, device: Option<&Device>) -> Result<Option<&Verified>, hsa_status_t> {
        let Contents::Verified(object) = &self.contents else { return Ok(None) };
        let Some(Err(error)) = device.map(|device| device.admit(object)) else { return Ok(Some(object)) };
        match JOURNAL.judge(error.reports(), &self.source, Action::Refused) {
            true => Ok(None),
            false => Err(status_for(&error)),
        }
    }

    /// An object with errors is read as far as it can be, so that `--warn-only` still checks its dispatches.
    pub fn read<T>(&self, work: impl FnOnce(&CodeObject) -> Result<T>) -> Result<T> {
        match &self.contents {
            Contents::Verified(object) => work(object),
            Contents::Unverified(bytes, _) => work(&CodeObject::parse(bytes)?),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Verified(object) => object.bytes(),
            Contents::Unverified(bytes, _) => bytes,
        }
    }
}
