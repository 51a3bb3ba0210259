//! What a check found, and what it left unchecked.

mod cause;
mod collector;
mod file_names;
mod finding;
mod origin;

use std::fmt;

pub use cause::{Cause, Occurrence, causes};
pub(crate) use collector::{Caller, Collector, Purpose, Severities};
pub use finding::Finding;
pub(crate) use origin::{Compression, Holder, Origin};

use crate::base::name::Name;
use crate::rule::{Rule, Severity};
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
}

/// `code-object`, `brig`, `spirv` or `bitcode`.
impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CodeObject => "code-object",
            Self::Brig => "brig",
            Self::Spirv => "spirv",
            Self::Bitcode => "bitcode",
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
    pub(crate) within: Vec<String>,
    pub(crate) origin: Origin,
    pub(crate) kind: Option<ObjectKind>,
    pub(crate) target: Option<Target>,
    pub(crate) version: Option<u32>,
    pub(crate) kernels: usize,
    pub(crate) keeps_linker_relocations: bool,
    findings: Vec<Finding>,
    /// Errors that are reported only when their kernel is launched.
    held_for_launch: Vec<Finding>,
    not_checked: Vec<String>,
    not_opened: Option<Box<str>>,
    errors: usize,
    warnings: usize,
}

impl Report {
    /// A report on a container, or on an input as a whole.
    pub(crate) fn of_container(within: Vec<String>, finding: Finding) -> Self {
        let mut report = Self { within, ..Self::default() };
        report.push(finding);
        report
    }

    /// A report on the same object, with nothing in it yet.
    pub(crate) fn blank(&self) -> Self {
        let Self { kind, target, version, kernels, keeps_linker_relocations, .. } = *self;
        Self {
            within: self.within.clone(),
            origin: self.origin.clone(),
            kind,
            target,
            version,
            kernels,
            keeps_linker_relocations,
            ..Self::default()
        }
    }

    pub(crate) fn push(&mut self, finding: Finding) {
        self.count(finding.severity);
        self.findings.push(finding);
    }

    /// Keeps the fact apart from the finding, which the user may allow.
    pub(crate) fn note_if_not_opened(&mut self, finding: &Finding) {
        let hide_code = [
            Rule::CONTAINER_DAMAGED,
            Rule::CONTAINER_UNSUPPORTED,
            Rule::KERNEL_FILE_UNUSABLE,
            Rule::KPACK_ARCHIVE_MISSING,
            Rule::LIMIT_EXCEEDED,
            Rule::FILE_UNREADABLE,
            Rule::OUT_OF_MEMORY,
        ];
        if hide_code.contains(&finding.rule) {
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

    /// For a report from a directory's scan: the file's name, and the report as if that file had been scanned.
    pub(crate) fn split_off_file(mut self) -> (Option<String>, Self) {
        self.origin.file_steps = self.origin.file_steps.saturating_sub(1);
        self.origin.library_steps = self.origin.library_steps.saturating_sub(1);
        ((!self.within.is_empty()).then(|| self.within.remove(0)), self)
    }

    /// Whether no error was found. There may be warnings, and parts that were not checked.
    pub fn is_ok(&self) -> bool {
        self.errors == 0
    }

    /// The findings, errors and warnings alike. Past 20,000 of one rule they are only counted.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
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

    /// The way to the innermost file around the object that is built and shipped by itself.
    pub(crate) fn file_steps(&self) -> &[String] {
        &self.within[..self.origin.library_steps.min(self.within.len())]
    }

    /// The containers around the object, outermost first: `[".hip_fatbin", "bundle 3"]`. Not escaped.
    pub fn within(&self) -> &[String] {
        &self.within
    }

    /// What was checked, or `None` where the report is on a container or on the input as a whole.
    pub fn kind(&self) -> Option<ObjectKind> {
        self.kind
    }

    /// What the object was built for.
    pub fn target(&self) -> Option<Target> {
        self.target
    }

    /// Whether the object is a bundle's `amdgcnspirv` entry, which HIP compiles for any device.
    pub(crate) fn is_portable(&self) -> bool {
        self.origin.is_portable && self.origin.holder != Holder::Kpack
    }

    /// The code object version.
    pub fn code_object_version(&self) -> Option<u32> {
        self.version
    }

    /// The number of kernels in the object.
    pub fn kernel_count(&self) -> usize {
        self.kernels
    }

    /// The way to one of this report's findings, escaped for a terminal:
    /// `.hip_fatbin › bundle 3 › gfx942 › amdhsa.kernels[0].args[2].offset › byte 0x32c`.
    pub fn locate(&self, finding: &Finding) -> String {
        let steps = (self.within.iter().map(|step| Name::from(step.as_str()).to_string()))
            .chain(self.target.map(|target| target.to_string()))
            .chain(finding.path().map(String::from))
            .chain(finding.offset().map(|offset| format!("byte {offset:#x}")));
        steps.collect::<Vec<_>>().join(" › ")
    }

    /// One of its findings as a compiler would print it.
    pub(crate) fn render(&self, finding: &Finding) -> String {
        let place = self.locate(finding);
        let arrow = if place.is_empty() { "" } else { "\n  --> " };
        format!("{finding}{arrow}{place}\n  help: {}", finding.help())
    }
}

/// Each cause as a compiler would print it, with its count, then what was not checked.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Cause { first, count, .. } in causes([((), self)], true) {
            writeln!(f, "{}", self.render(first.finding))?;
            if count > 1 {
                writeln!(f, "  also: {} more", count - 1)?;
            }
        }
        self.not_checked.iter().try_for_each(|what| writeln!(f, "not checked: {what}"))
    }
}
