//! What a check found, and what it left unchecked.

mod cause;
mod collector;
mod diagnostic;
mod excerpt;
mod finding;
mod identity;
mod kernel_id;
mod site;
mod source;
mod subject;

use std::fmt;

pub(crate) use cause::{Cause, Occurrence, causes};
pub(crate) use collector::{Caller, Collector, Purpose, Severities};
pub use diagnostic::Diagnostic;
pub(crate) use diagnostic::Palette;
pub use finding::Finding;
pub(crate) use identity::{BaselineUse, Identity, Part, Rewrite, StaleEntry};
pub(crate) use kernel_id::KernelId;
pub use site::Site;
pub(crate) use site::{Position, Text};
pub(crate) use source::{Quote, SourceFile, SourceText, Sources};
pub(crate) use subject::{Compression, ContainerKind, HasSubject, Origin, Subject};

use crate::base::name::Name;
use crate::rule::{Attribute, Severity};
use crate::target::Target;

/// The form that a piece of device code takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectKind {
    /// An AMDGPU ELF file.
    CodeObject,
    /// A BRIG module: binary HSAIL.
    Brig,
    /// A SPIR-V module.
    Spirv,
    /// LLVM bitcode.
    Bitcode,
    /// Metadata as YAML, alone or in an assembly file. Only [`Verifier::check_inputs`](crate::Verifier::check_inputs)
    /// takes it.
    MetadataText,
}

/// `code-object`, `brig`, `spirv`, `bitcode` or `metadata-text`.
impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CodeObject => "code-object",
            Self::Brig => "brig",
            Self::Spirv => "spirv",
            Self::Bitcode => "bitcode",
            Self::MetadataText => "metadata-text",
        })
    }
}

/// Every finding in one object or container, and a list of what was not checked.
///
/// ```
/// use hsa_loader::{ObjectKind, Verifier};
///
/// let reports = Verifier::new().machine_code(false).check_all(&std::fs::read("examples/saxpy.hsaco")?);
/// let report = &reports[0];
/// assert!(report.is_ok(), "{report}");
/// assert_eq!((report.kind(), report.kernel_count()), (Some(ObjectKind::CodeObject), 1));
/// assert!(report.not_checked().iter().any(|what| what.starts_with("machine code")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(crate) subject: Subject,
    findings: Vec<Finding>,
    /// Errors that are reported only when their kernel is launched.
    held_for_launch: Vec<Finding>,
    known: Vec<Finding>,
    pub(crate) not_checked: Vec<String>,
    not_opened: Option<Box<str>>,
    errors: usize,
    warnings: usize,
}

impl HasSubject for Report {
    fn subject(&self) -> &Subject {
        &self.subject
    }
}

impl Report {
    /// A report with nothing in it yet.
    pub(crate) fn on(subject: Subject) -> Self {
        Self { subject, ..Self::default() }
    }

    /// A report on a container, or on an input as a whole.
    pub(crate) fn of_container(within: Vec<String>, finding: Finding) -> Self {
        let mut report = Self::on(Subject { within: within.into(), ..Subject::default() });
        report.push(finding);
        report
    }

    /// A report on the same object, with nothing in it yet.
    pub(crate) fn blank(&self) -> Self {
        Self::on(self.subject.clone())
    }

    pub(crate) fn push(&mut self, finding: Finding) {
        self.count(finding.severity);
        self.findings.push(finding);
    }

    /// Keeps the fact apart from the finding, which the user may allow.
    pub(crate) fn note_if_not_opened(&mut self, finding: &Finding) {
        if finding.rule.has(Attribute::HidesCode) {
            self.not_opened = Some(finding.message().into());
            self.not_checked.push("whatever lies in a part that was not opened".into());
        }
    }

    /// One finding of each rule is enough to stop a kernel, and keeps their number in proportion to the input.
    fn hold_for_launch(&mut self, finding: Finding) {
        let mut of_kernel =
            self.held_for_launch.iter().rev().take_while(|held| held.kernel == finding.kernel);
        if !of_kernel.any(|held| held.rule == finding.rule) {
            self.held_for_launch.push(finding);
        }
    }

    /// A report on the same object, with the errors that were held for this kernel's launch.
    pub(crate) fn for_launch_of(&self, kernel: Name) -> Self {
        let (mut report, name) = (self.blank(), Finding::kept_name(kernel));
        let held = self.held_for_launch.iter().filter(|held| held.kernel == name);
        held.for_each(|held| report.push(held.clone()));
        report
    }

    /// Drops the other findings, and their share of the counts.
    pub(crate) fn retain(&mut self, is_kept: impl Fn(&Finding) -> bool) {
        let dropped: Vec<_> = self.findings.extract_if(.., |finding| !is_kept(finding)).collect();
        dropped.iter().for_each(|finding| self.uncount(finding));
    }

    /// `reword` must leave each finding's severity as it is.
    pub(crate) fn reworded(self, reword: impl Fn(Finding) -> Finding) -> Self {
        Self { findings: self.findings.into_iter().map(reword).collect(), ..self }
    }

    /// Takes a baseline's verdict on each finding: it is known, or it stays, perhaps with a note on why.
    pub(crate) fn set_aside(&mut self, verdicts: Vec<Result<(), Option<String>>>) {
        let findings = std::mem::take(&mut self.findings);
        for (finding, verdict) in findings.into_iter().zip(verdicts) {
            match verdict {
                Ok(()) => {
                    self.uncount(&finding);
                    self.known.push(finding);
                }
                Err(note) => self.findings.push(finding.with_notes(note)),
            }
        }
    }

    fn uncount(&mut self, finding: &Finding) {
        let count = if finding.severity == Severity::Error { &mut self.errors } else { &mut self.warnings };
        *count -= 1 + finding.unlisted;
    }

    fn count(&mut self, severity: Severity) {
        match severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
        }
    }

    /// Adds another report's findings, such as those on a launch of one of this object's kernels.
    #[must_use]
    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.held_for_launch.extend(other.held_for_launch);
        self.not_checked.extend(other.not_checked);
        Self { errors: self.errors + other.errors, warnings: self.warnings + other.warnings, ..self }
    }

    /// Whether no error was found. There may be warnings, and parts that were not checked.
    pub fn is_ok(&self) -> bool {
        self.errors == 0
    }

    /// The findings, errors and warnings alike. Past 20,000 of one rule they are only counted.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The findings that a [`Baseline`](crate::Baseline) has. They count as neither errors nor warnings.
    pub fn known(&self) -> &[Finding] {
        &self.known
    }

    /// The number of errors.
    pub fn error_count(&self) -> usize {
        self.errors
    }

    /// The number of warnings.
    pub fn warning_count(&self) -> usize {
        self.warnings
    }

    /// What was not checked and why, a phrase each.
    pub fn not_checked(&self) -> &[String] {
        &self.not_checked
    }

    /// For a report on something that might hold device code and was not opened, the reason. Allowing the rule
    /// drops the finding, but not this.
    pub fn not_opened(&self) -> Option<&str> {
        self.not_opened.as_deref()
    }

    /// The containers around the object, outermost first: `[".hip_fatbin", "bundle 3"]`. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.subject.within
    }

    /// What was checked, or `None` where the report is on a container or on the input as a whole.
    pub fn kind(&self) -> Option<ObjectKind> {
        self.subject.kind
    }

    /// What the object was built for.
    pub fn target(&self) -> Option<Target> {
        self.subject.target
    }

    /// The code object version.
    pub fn code_object_version(&self) -> Option<u32> {
        self.subject.version
    }

    /// The number of kernels in the object.
    pub fn kernel_count(&self) -> usize {
        self.subject.kernels
    }

    /// The way to one of this report's findings, escaped for a terminal:
    /// `.hip_fatbin › bundle 3 › gfx942 › amdhsa.kernels[0].args[2].offset › byte 0x32c`.
    pub fn locate(&self, finding: &Finding) -> String {
        let steps = (self.subject.within.iter().map(|step| Name::from(step.as_str()).to_string()))
            .chain(self.subject.target.map(|target| target.to_string()))
            .chain(finding.path().map(String::from))
            .chain(finding.offset().map(|offset| format!("byte {offset:#x}")))
            .chain(finding.sites().first().and_then(Site::address).map(|at| format!("address {at:#x}")));
        steps.collect::<Vec<_>>().join(" › ")
    }
}

/// Each cause as a compiler would print it, with its count, then what was not checked.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = Sources::default();
        for Cause { first, count, .. } in causes([((), self)], true) {
            let mut diagnostic = self.diagnostic(first.finding);
            diagnostic.also = (count > 1).then(|| format!("{} more", count - 1));
            writeln!(f, "{}", diagnostic.quoting(&sources))?;
        }
        self.not_checked.iter().try_for_each(|what| writeln!(f, "not checked: {what}"))
    }
}
