//! The user's settings, adapted to a running program.

use std::sync::Arc;

use crate::report::{Finding, Purpose, Report, Subject};
use crate::rule::{Rule, Severity};
use crate::verify::{Capability, Verifier};

/// Who hands a code object to ROCr, and will launch its kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Caller {
    /// HIP or AMD's OpenCL. They read the metadata, and take a kernel's sizes from it.
    Hip,
    /// A program that calls ROCr itself. ROCr never reads the metadata.
    PlainHsa,
}

/// Judges what a running program loads and launches. The [module's page](super) has an example.
#[derive(Clone, Debug)]
pub struct Validator {
    pub(super) for_dispatches: Arc<Verifier>,
    /// The user's settings as they are, since HIP needs the metadata.
    pub(super) for_hip_calls: Verifier,
    pub(super) for_hip_images: Verifier,
    for_hip_loads: Verifier,
    for_plain_hsa_loads: Verifier,
}

impl Validator {
    /// Takes the user's settings. A rule that they give a severity by name keeps it.
    ///
    /// Otherwise three things are no findings at a load. Missing metadata is only listed as not checked, since plain
    /// HSA programs run such kernels. An undefined symbol is left to ROCr, since the program may have defined it.
    /// Sizes and register counts on which the descriptor and the metadata disagree are left to the dispatches.
    pub fn new(settings: Verifier) -> Self {
        let for_hip_calls = settings.clone();
        let settings = settings
            .defer_code(true)
            .capability(Capability::ExternalSymbols)
            .by_default(Rule::METADATA_MISSING, None);
        Self {
            for_hip_calls,
            for_hip_images: settings.clone().for_hip().seeing_launch_calls(),
            for_hip_loads: settings.clone().for_hip(),
            for_plain_hsa_loads: settings.clone().for_plain_hsa(),
            for_dispatches: Arc::new(settings),
        }
    }

    /// The verifier that judges this caller's loads. Use it for a bundle or a fat binary, with
    /// [`verify_for`](Verifier::verify_for); for one code object there is [`check_object`](Self::check_object).
    pub fn verifier(&self, caller: Caller) -> &Verifier {
        match caller {
            Caller::Hip => &self.for_hip_loads,
            Caller::PlainHsa => &self.for_plain_hsa_loads,
        }
    }

    /// A report with this finding, unless the user has allowed its rule.
    pub(super) fn report_of(&self, finding: Finding) -> Report {
        self.for_dispatches.report_on(Subject::default(), Purpose::Offline, [finding])
    }

    /// The same for a finding on a call into HIP. An error that leaves nothing to load cannot be allowed.
    pub(super) fn report_on_hip(&self, subject: Subject, finding: Finding) -> Report {
        let purpose = if finding.severity() == Severity::Error { Purpose::Loading } else { Purpose::Offline };
        self.for_hip_calls.report_on(subject, purpose, [finding])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::Attribute;

    fn at_load(settings: Verifier, rule: Rule) -> Option<Severity> {
        let verifier = Validator::new(settings).verifier(Caller::Hip).clone();
        let report = verifier.report_on(Subject::default(), Purpose::Offline, [Finding::new(rule, "")]);
        report.findings().first().map(Finding::severity)
    }

    #[test]
    fn a_rule_that_is_silent_at_a_load_comes_back_when_the_user_names_it() {
        let left = Vec::from_iter(Rule::all().filter(|rule| rule.has(Attribute::LeftToDispatch)));
        assert!(left.contains(&Rule::KERNARG_SIZE_MISMATCH));
        for rule in left.into_iter().chain([Rule::METADATA_MISSING]) {
            assert_eq!(at_load(Verifier::new(), rule), None, "{rule}");
            assert_eq!(at_load(Verifier::new().warn(rule), rule), Some(Severity::Warning), "{rule}");
            assert_eq!(at_load(Verifier::new().deny(rule), rule), Some(Severity::Error), "{rule}");
        }
    }

    #[test]
    fn denying_warnings_brings_back_only_the_rules_that_are_warnings() {
        let strict = |rule| at_load(Verifier::new().deny_warnings(), rule);
        assert_eq!(strict(Rule::SGPRS_EXCEED_ALLOCATION), Some(Severity::Error));
        assert_eq!([Rule::LDS_SIZE_MISMATCH, Rule::METADATA_MISSING].map(strict), [None; 2]);
    }
}
