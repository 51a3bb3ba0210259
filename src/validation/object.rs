//! A code object of the program's, from its load to the first launch of each kernel.

use std::fmt;
use std::sync::{Arc, OnceLock};

use hsa_sys::*;

use super::dispatch::DispatchChecker;
use super::validator::{Caller, Validator};
use crate::code_object::{CodeObject, Kernel};
use crate::container::{Blob, Place};
use crate::dry_run::DryRunner;
use crate::error::Result;
use crate::launch::DeviceLimits;
use crate::report::{Finding, Purpose, Report};
use crate::rule::Rule;
use crate::runtime::Runtime;
use crate::verify::{Verified, Verifier};

/// A private copy of a code object that a program is loading, with what was found in it.
///
/// Give the runtime [`bytes`](Self::bytes) in place of the program's own, which could change after the check. An
/// object with errors is kept too, so that a tool that lets it through can still check its launches.
pub struct CheckedObject {
    contents: Contents,
    /// The program's bytes, if the copy has its metadata coerced.
    original: Option<Box<[u8]>>,
    caller: Caller,
    pub(super) for_dispatches: Arc<Verifier>,
}

enum Contents {
    Verified(Verified),
    Unverified(Box<Unverified>),
}

struct Unverified {
    bytes: Blob<'static>,
    report: Report,
    parsed: OnceLock<Option<CodeObject<'static>>>,
}

impl Contents {
    fn unverified(bytes: &[u8], report: Report) -> Self {
        Self::Unverified(Box::new(Unverified {
            bytes: bytes.to_vec().into(),
            report,
            parsed: OnceLock::new(),
        }))
    }
}

impl Validator {
    /// Copies one code object and verifies the copy. If its [`report`](CheckedObject::report) has an error, refuse the
    /// load with [`refusal_status`].
    pub fn check_object(&self, bytes: &[u8], caller: Caller) -> CheckedObject {
        self.checked(bytes, self.verifier(caller).verify(bytes), caller)
    }

    pub(super) fn checked(&self, bytes: &[u8], verdict: Result<Verified>, caller: Caller) -> CheckedObject {
        let is_coerced = |object: &Verified| !self.verifier(caller).strict && object.bytes() != bytes;
        let original = verdict.as_ref().is_ok_and(is_coerced).then(|| bytes.into());
        let contents = match verdict {
            Ok(object) => Contents::Verified(object),
            // One object has one report.
            Err(error) => Contents::unverified(bytes, error.reports().first().cloned().unwrap_or_default()),
        };
        CheckedObject { contents, original, caller, for_dispatches: self.for_dispatches.clone() }
    }

    /// Copies an object and does not verify it, so its report is empty. Its launches can still be checked. This is for
    /// a tool that must go on after [`check_object`](Self::check_object) has panicked.
    pub fn skip_object(&self, bytes: &[u8], caller: Caller) -> CheckedObject {
        let contents = Contents::unverified(bytes, Report::default());
        CheckedObject { contents, original: None, caller, for_dispatches: self.for_dispatches.clone() }
    }

    /// Explains the status with which ROCr has refused an object that passed verification.
    pub fn explain_refusal(&self, runtime: &Runtime, object: &Verified, status: hsa_status_t) -> Report {
        self.report_of(runtime.explain_refusal(object, status))
    }
}

impl CheckedObject {
    /// The findings at the load.
    pub fn report(&self) -> &Report {
        match &self.contents {
            Contents::Verified(object) => object.report(),
            Contents::Unverified(object) => &object.report,
        }
    }

    /// The object, if it passed.
    pub fn verified(&self) -> Option<&Verified> {
        match &self.contents {
            Contents::Verified(object) => Some(object),
            Contents::Unverified(_) => None,
        }
    }

    /// The copy. In non-strict mode, an object that passed has its metadata coerced.
    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Verified(object) => object.bytes(),
            Contents::Unverified(object) => &object.bytes,
        }
    }

    /// The bytes that the copy was made from, as they were then.
    pub fn original_bytes(&self) -> &[u8] {
        self.original.as_deref().unwrap_or(self.bytes())
    }

    /// As much of the object as can be read, whether or not it passed. `None` if it is no AMDGPU ELF file.
    pub fn code_object(&self) -> Option<&CodeObject<'static>> {
        let object = match &self.contents {
            Contents::Verified(object) => return Some(object),
            Contents::Unverified(object) => object,
        };
        let parse = || {
            let contents = CodeObject::parse(&object.bytes).ok()?.contents;
            Some(CodeObject { bytes: object.bytes.clone(), contents })
        };
        object.parsed.get_or_init(parse).as_ref()
    }

    /// Who loaded it.
    pub fn caller(&self) -> Caller {
        self.caller
    }

    /// What was left for the first launch of one of its kernels: the errors that concern only this kernel, and its
    /// machine code. An error here means that no launch of the kernel can work.
    ///
    /// # Panics
    /// If the kernel is from another object.
    pub fn check_kernel(&self, kernel: &Kernel) -> Report {
        match &self.contents {
            Contents::Verified(object) => object.check_code(kernel).clone(),
            Contents::Unverified(object) => {
                let mut collector = self.for_dispatches.collector(Purpose::Offline, &Place::default());
                collector.report = object.report.for_launch_of(kernel.name());
                collector.not_checked("machine code of kernels whose object has not passed verification");
                collector.report
            }
        }
    }

    /// A checker for the launches of one of its kernels on such a device, under the validator's settings.
    pub fn dispatch_checker(&self, kernel: &Kernel, device: &DeviceLimits) -> DispatchChecker {
        DispatchChecker::new(self.for_dispatches.launch_checker(kernel, device), self.for_dispatches.clone())
    }

    /// A dry runner for one of its kernels on such a device, under the validator's settings.
    pub fn dry_runner(&self, kernel: &Kernel, device: &DeviceLimits) -> DryRunner {
        DryRunner::new(kernel, device, self.for_dispatches.clone())
    }
}

impl fmt::Debug for CheckedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckedObject").field(&self.caller).field(self.report()).finish()
    }
}

/// The status to refuse a load with, given its reports. It is the one that ROCr gives where it notices such a defect.
pub fn refusal_status(reports: &[Report]) -> hsa_status_t {
    match reports.iter().flat_map(Report::findings).next().map(Finding::rule) {
        Some(Rule::TARGET_MISSING) => HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        Some(Rule::IMAGE_EXCEEDS_MEMORY) => HSA_STATUS_ERROR_OUT_OF_RESOURCES,
        _ => HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
    }
}

#[cfg(test)]
mod tests {
    use std::slice;

    use super::*;
    use crate::launch::Launch;

    const SAMPLE: &[u8] = include_bytes!("../../tests/fixtures/gfx90a.hsaco");

    #[test]
    fn what_is_no_object_is_kept_with_its_error() {
        let object = Validator::new(Verifier::new()).check_object(b"not an object", Caller::PlainHsa);
        assert_eq!((object.bytes(), object.report().is_ok()), (&b"not an object"[..], false));
        assert!(object.verified().is_none() && object.code_object().is_none());
        assert_eq!(refusal_status(slice::from_ref(object.report())), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
    }

    #[test]
    fn a_skipped_object_has_its_launches_checked_and_says_that_its_code_is_not() {
        let object = Validator::new(Verifier::new()).skip_object(SAMPLE, Caller::Hip);
        let kernel = object.code_object().unwrap().kernel("saxpy").unwrap();
        assert!(object.verified().is_none());
        assert!(object.check_kernel(&kernel).not_checked()[0].starts_with("machine code"));
        let checker = object.dispatch_checker(&kernel, &DeviceLimits::of("gfx90a".parse().unwrap()).unwrap());
        assert_eq!(
            [64, 2048].map(|size| checker.accepts_launch(&Launch::blocks([1], [size]))),
            [true, false]
        );
    }
}
