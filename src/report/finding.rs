use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::{Part, Site};
use crate::base::limits;
use crate::base::name::Name;
use crate::rule::{Rule, Severity};
use crate::target::Target;

/// One defect: its rule, its place, the values found and expected, and how to mend it.
///
/// ```
/// use hsa_loader::{Rule, Severity, Verifier};
///
/// let report = Verifier::new().check(&std::fs::read("examples/fill.hsaco")?);
/// let [finding] = report.findings() else { panic!("{report}") };
/// assert_eq!((finding.rule(), finding.severity()), (Rule::METADATA_MISSING, Severity::Error));
/// println!("{}: {}; {}", report.locate(finding), finding.message(), finding.help());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(super) rule: Rule,
    pub(super) severity: Severity,
    pub(super) kernel: Option<Arc<str>>,
    path: Option<String>,
    offset: Option<u64>,
    pub(super) message: String,
    help: Cow<'static, str>,
    notes: Vec<String>,
    /// Later findings of its rule and severity that were only counted.
    pub(super) unlisted: usize,
    /// The device that it was demanded for, where that is not its object's target.
    pub(crate) device: Option<Target>,
    /// How many bundles, files or kernels it speaks for.
    extent: usize,
    /// Which those are. It names none where all are lacking.
    pub(crate) parts: Box<[Part]>,
    is_harmless_case: bool,
    /// Its own is the first.
    sites: Vec<Site>,
}

impl Finding {
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        let (severity, help) = (rule.severity(), rule.help().into());
        Self {
            rule,
            severity,
            kernel: None,
            path: None,
            offset: None,
            message: message.into(),
            help,
            notes: Vec::new(),
            unlisted: 0,
            device: None,
            extent: 1,
            parts: Box::default(),
            is_harmless_case: false,
            sites: Vec::new(),
        }
    }

    /// For a case of an error rule that nothing is known to fail on.
    pub(crate) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, is_harmless_case: true, ..self }
    }

    /// Before the user's severities.
    pub(crate) fn is_warning_by_default(&self) -> bool {
        self.is_harmless_case || self.rule.severity() == Severity::Warning
    }

    /// So that a baseline tells it from the same finding for another device.
    pub(crate) fn for_device(self, device: Target) -> Self {
        Self { device: Some(device), ..self }
    }

    /// For one finding on so many bundles, files or kernels, so that a baseline sees when they become more.
    pub(crate) fn standing_for(self, count: usize) -> Self {
        Self { extent: count.max(1), ..self }
    }

    /// The same, so that a baseline also sees when one takes another's place.
    pub(crate) fn standing_for_each(self, mut parts: Vec<Part>) -> Self {
        parts.sort_unstable();
        Self { extent: parts.len().max(1), parts: parts.into(), ..self }
    }

    /// What a baseline counts it as.
    pub(crate) fn weight(&self) -> usize {
        self.extent + self.unlisted
    }

    pub(crate) fn warning_if(self, is_harmless: bool) -> Self {
        if is_harmless { self.into_warning() } else { self }
    }

    pub(crate) fn at(self, offset: impl TryInto<u64>) -> Self {
        Self { offset: offset.try_into().ok(), ..self }
    }

    /// For a finding on a part that lies this far into its object.
    pub(crate) fn moved_by(self, distance: usize) -> Self {
        Self { offset: self.offset.map(|offset| offset + distance as u64), ..self }
    }

    pub(crate) fn in_kernel(self, name: Name) -> Self {
        Self { kernel: Self::kept_name(name), ..self }
    }

    pub(crate) fn kept_name(name: Name) -> Option<Arc<str>> {
        (!name.0.is_empty()).then(|| name.prefix(limits::NAME_BYTES).to_string_lossy().into())
    }

    pub(crate) fn with_path(self, path: String) -> Self {
        Self { path: (!path.is_empty()).then_some(path), ..self }
    }

    /// Replaces the rule's general advice.
    pub(crate) fn with_help(self, help: impl Into<Cow<'static, str>>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub(crate) fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub(crate) fn without_notes(mut self, is_wrong: impl Fn(&str) -> bool) -> Self {
        self.notes.retain(|note| !is_wrong(note));
        self
    }

    /// For a finding on machine code: the words under its own instruction, such as "read here".
    pub(crate) fn labelled(mut self, label: impl Into<Cow<'static, str>>) -> Self {
        self.sites_mut()[0].label = label.into();
        self
    }

    /// For a finding on machine code: another instruction, such as "the load". `at` is the index of its first word.
    pub(crate) fn related(mut self, at: usize, label: impl Into<Cow<'static, str>>) -> Self {
        self.sites_mut().push(Site { offset: Some(4 * at as u64), label: label.into(), ..Site::default() });
        self
    }

    /// It has its own site from now on.
    pub(crate) fn sites_mut(&mut self) -> &mut Vec<Site> {
        if self.sites.is_empty() {
            self.sites.push(Site { offset: self.offset, ..Site::default() });
        }
        &mut self.sites
    }

    /// The rule that was broken.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The severity, after the verifier's settings.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The kernel's name as the file has it, not escaped.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// The key path in the metadata, such as `amdhsa.kernels[0].args[2].size`. In BRIG it is the record and
    /// its field, such as `hsa_code[0x1a4].round`.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// The byte offset from the start of the object, or of the container where that is what is damaged.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// For a finding on machine code or on text, the instruction or the line that it is about. Any others that have a
    /// part in it follow, such as the load that was not awaited.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// What was found and what was expected. Names in it are escaped. The wording may change.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Further facts that may lead to the cause, a line each, such as the dispatches before a memory fault.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// How to mend it.
    pub fn help(&self) -> &str {
        &self.help
    }
}

/// One line: `error[argument-overlap]: …`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]: {}", self.severity, self.rule, self.message)
    }
}
