use super::{Capability, Verified, examine};
use crate::code_object::{CodeObject, Contents};
use crate::container::{Damage, Entry, Label, no_device_code, scan};
use crate::error::{Error, Result};
use crate::report::{Collector, Finding, ObjectKind, Purpose, Report, Severities};
use crate::rule::{Rule, Severity};

/// Checks code objects, under settings that are made once.
///
/// ```
/// use hsa_loader::{Rule, Verifier};
///
/// let verifier = Verifier::new().deny_warnings().allow(Rule::ARGUMENT_MISALIGNED);
/// for report in verifier.check_all(&std::fs::read("examples/saxpy.hsaco")?) {
///     assert!(report.is_ok(), "{report}");
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Verifier {
    pub(super) strict: bool,
    pub(super) capabilities: Vec<Capability>,
    severities: Severities,
}

impl Default for Verifier {
    fn default() -> Self {
        Self::new()
    }
}

impl Verifier {
    /// Strict, with no capabilities, and with every rule at its own severity.
    pub fn new() -> Self {
        Self { strict: true, capabilities: Vec::new(), severities: Severities::default() }
    }

    /// Strict mode demands well-typed metadata. Non-strict mode reads strings as the numbers and booleans that
    /// they spell, as LLVM does, and warns of each.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Opts in to a relaxation.
    #[must_use]
    pub fn capability(mut self, capability: Capability) -> Self {
        self.capabilities.push(capability);
        self
    }

    /// Drops a rule's findings. [`verify`](Self::verify) still enforces a rule that [is binding](Rule::is_binding).
    #[must_use]
    pub fn allow(self, rule: Rule) -> Self {
        self.with_severity(rule, None)
    }

    /// Makes a rule's findings warnings. [`verify`](Self::verify) still enforces a binding rule.
    #[must_use]
    pub fn warn(self, rule: Rule) -> Self {
        self.with_severity(rule, Some(Severity::Warning))
    }

    /// Makes a rule's findings errors.
    #[must_use]
    pub fn deny(self, rule: Rule) -> Self {
        self.with_severity(rule, Some(Severity::Error))
    }

    /// Makes all warnings errors, but for rules that are given a severity by name.
    #[must_use]
    pub fn deny_warnings(mut self) -> Self {
        self.severities.deny_warnings = true;
        self
    }

    fn with_severity(mut self, rule: Rule, severity: Option<Severity>) -> Self {
        self.severities.of_rule.insert(rule, severity);
        self
    }

    pub(crate) fn collector(&self, purpose: Purpose, within: &[String]) -> Collector<'_> {
        let mut report = Report::default();
        report.within = within.into();
        Collector::new(&self.severities, purpose, report)
    }

    /// Checks one code object. Bad input is a finding, so this cannot fail.
    pub fn check(&self, object: &[u8]) -> Report {
        examine(self, self.collector(Purpose::Offline, &[]), object, None).0
    }

    /// Checks something that [`scan`] found, and that its bundle labels it rightly.
    pub fn check_entry(&self, entry: &Entry) -> Report {
        let mut collector = self.collector(Purpose::Offline, entry.within());
        if entry.kind() == ObjectKind::CodeObject {
            return examine(self, collector, entry.bytes(), entry.label.as_ref()).0;
        }
        (collector.report.kind, collector.report.target) = (Some(entry.kind()), entry.target());
        collector.not_checked(format!("everything: {} is not checked", entry.kind()));
        collector.report
    }

    /// Reports a damaged container that [`scan`] met, under this verifier's severities.
    pub fn check_damage(&self, damage: &Damage) -> Report {
        self.report_on_container(Purpose::Offline, damage.within(), damage.finding().clone())
    }

    /// Checks everything that a file holds: a report for each object and each damaged container, or one that
    /// says that there is no device code.
    pub fn check_all(&self, file: &[u8]) -> Vec<Report> {
        let check = |found: Result<Entry, Damage>| match found {
            Ok(entry) => self.check_entry(&entry),
            Err(damage) => self.check_damage(&damage),
        };
        let reports: Vec<_> = scan(file).map(check).collect();
        if reports.is_empty() {
            vec![self.report_on_container(Purpose::Offline, &[], no_device_code(file))]
        } else {
            reports
        }
    }

    pub(crate) fn report_on_container(
        &self,
        purpose: Purpose,
        within: &[String],
        finding: Finding,
    ) -> Report {
        let mut collector = self.collector(purpose, within);
        let is_unread = finding.rule() != Rule::NO_DEVICE_CODE;
        collector.add(finding);
        if is_unread {
            collector.not_checked("whatever the damaged part holds");
        }
        collector.report
    }

    /// Copies one code object and checks the copy, for loading. In non-strict mode the result holds the coerced
    /// bytes, which were then verified strictly.
    pub fn verify(&self, object: &[u8]) -> Result<Verified> {
        self.verify_copy(object.to_vec(), &[], None).map_err(Error::rejected)
    }

    /// As [`verify`](Self::verify), for something that [`scan`] found.
    pub fn verify_entry(&self, entry: &Entry) -> Result<Verified> {
        self.verify_copy(entry.bytes().to_vec(), entry.within(), entry.label.as_ref())
            .map_err(Error::rejected)
    }

    fn verify_copy(
        &self,
        bytes: Vec<u8>,
        within: &[String],
        label: Option<&Label>,
    ) -> Result<Verified, Report> {
        let passes = |verifier: &Self, bytes: &[u8]| -> Result<(Report, Contents), Report> {
            let (report, contents) =
                examine(verifier, verifier.collector(Purpose::Loading, within), bytes, label);
            if report.is_ok() { Ok((report, contents)) } else { Err(report) }
        };
        let (report, contents) = passes(self, &bytes)?;
        let object = match (!self.strict).then(|| contents.metadata.coerce(&bytes)).flatten() {
            Some(coerced) => CodeObject {
                contents: passes(&self.clone().strict(true), &coerced)?.1,
                bytes: coerced.into(),
            },
            None => CodeObject { bytes: bytes.into(), contents },
        };
        log::debug!("verified {object:?} with {} warnings", report.warning_count());
        Ok(Verified::new(object, report))
    }
}
