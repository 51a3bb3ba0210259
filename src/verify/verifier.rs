use std::sync::OnceLock;

use super::brig::Sections;
use super::metadata::check_text;
use super::{Capability, RuleSettings, examine, examine_once};
use crate::base::path_pattern::InputPath;
use crate::code_object::CodeObject;
use crate::container::{self, Damage, Entry, Place};
use crate::coverage::{Rocm, check_compression};
use crate::report::{Caller, Collector, Finding, ObjectKind, Purpose, Report, Severities, Subject};
use crate::rule::{Rule, Severity};
use crate::spirv::{self, Consumer, SpirvEnvironment};
use crate::target::Target;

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
    pub(crate) strict: bool,
    pub(super) capabilities: Vec<Capability>,
    pub(crate) targets: Vec<Target>,
    pub(super) rocm: Option<Rocm>,
    pub(super) spirv_environment: SpirvEnvironment,
    pub(super) severities: Severities,
    pub(super) only: Vec<Target>,
    pub(super) by_path: Vec<RuleSettings>,
    /// The input that is being walked, if `by_path` needs it.
    pub(super) input: Option<InputPath>,
    pub(crate) checks_code: bool,
    pub(crate) follows_data: bool,
    pub(super) defers_code: bool,
    pub(crate) takes_text: bool,
    /// Whether the verdict reads the companions: Tensile's indexes, the host's libraries and the lists of packages. A
    /// command that only takes code out of an input does not.
    pub(crate) reads_companions: bool,
}

impl Default for Verifier {
    fn default() -> Self {
        Self::new()
    }
}

impl Verifier {
    /// Strict, with no capabilities, and with every rule at its own severity.
    pub fn new() -> Self {
        Self {
            strict: true,
            capabilities: Vec::new(),
            targets: Vec::new(),
            rocm: None,
            spirv_environment: SpirvEnvironment::default(),
            severities: Severities::default(),
            only: Vec::new(),
            by_path: Vec::new(),
            input: None,
            checks_code: true,
            follows_data: true,
            defers_code: false,
            takes_text: false,
            reads_companions: false,
        }
    }

    /// Strict mode demands well-typed metadata. Non-strict mode reads strings as the numbers and booleans that
    /// they spell, as LLVM does, and warns of each.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether to check the kernels' machine code, which is on by default. Without it, the `check` calls also leave
    /// out the hashes of compressed bundles.
    #[must_use]
    pub fn machine_code(self, checks_code: bool) -> Self {
        Self { checks_code, ..self }
    }

    /// Whether to follow the data through the machine code, which is on by default. Without it, the code is still
    /// walked, but missing waits, unset registers and the like are not looked for.
    #[must_use]
    pub fn data_flow(self, follows_data: bool) -> Self {
        Self { follows_data, ..self }
    }

    /// Whether [`verify`](Self::verify) leaves the machine code out, so that a large object is ready sooner. Check each
    /// kernel's with [`Verified::check_code`](crate::Verified::check_code) before its first launch.
    #[must_use]
    pub fn defer_code(self, defers_code: bool) -> Self {
        Self { defers_code, ..self }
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

    /// Makes all warnings errors, but for rules that are given a severity by name. It turns no rule on.
    #[must_use]
    pub fn deny_warnings(mut self) -> Self {
        self.severities.deny_warnings = true;
        self
    }

    /// For objects that a program hands to ROCr itself. What only HIP fails on is a warning, and a kernel's own
    /// errors wait for its [`check_code`](super::Verified::check_code).
    pub(crate) fn for_plain_hsa(mut self) -> Self {
        self.severities.caller = Caller::PlainHsa;
        self
    }

    /// For objects that HIP hands to ROCr. Strings that it reads rightly are warnings even in strict mode, and a
    /// kernel's own errors wait for its [`check_code`](super::Verified::check_code).
    pub(crate) fn for_hip(mut self) -> Self {
        self.severities.caller = Caller::Hip;
        self
    }

    /// For a tool that sees each launch before HIP can drop it, so that the load need not warn of what waits for one.
    pub(crate) fn seeing_launch_calls(mut self) -> Self {
        self.severities.sees_launch_calls = true;
        self
    }

    /// For metadata that we write: strict, and with the whole schema enforced unless the user has said otherwise.
    pub(crate) fn for_writing(mut self) -> Self {
        self.severities.is_writing = true;
        self.strict(true)
    }

    /// For inputs that may be metadata as text.
    pub(crate) fn taking_text(self) -> Self {
        Self { takes_text: true, ..self }
    }

    pub(crate) fn reading_companions(&self) -> Self {
        Self { reads_companions: true, ..self.clone() }
    }

    /// Sets a rule's severity, unless the user has.
    pub(crate) fn by_default(mut self, rule: Rule, severity: Option<Severity>) -> Self {
        self.severities.of_rule.entry(rule).or_insert(severity);
        self
    }

    /// That of a rule's ordinary findings under these settings, or `None` if it is allowed.
    pub(crate) fn severity_of(&self, rule: Rule) -> Option<Severity> {
        Collector::new(&self.severities, Purpose::Offline, Report::default()).adjusted(rule, rule.severity())
    }

    fn with_severity(mut self, rule: Rule, severity: Option<Severity>) -> Self {
        self.severities.of_rule.insert(rule, severity);
        self.by_path.iter_mut().for_each(|settings| settings.forget(rule));
        self
    }

    /// Demands that every bundle has code that this device would run. Per-target side files must have it between
    /// them, and a Tensile folder all that its index names. A feature that the target leaves out is unknown, and either
    /// setting then serves.
    #[must_use]
    pub fn target(mut self, device: Target) -> Self {
        self.targets.extend((!self.targets.contains(&device)).then_some(device));
        self
    }

    /// Demands that this release can load the code: all of it, or with targets given, what those would take.
    #[must_use]
    pub fn rocm(self, release: Rocm) -> Self {
        Self { rocm: Some(release), ..self }
    }

    /// For where the release is judged apart: by the runtime itself, or for a whole input.
    pub(crate) fn for_any_release(self) -> Self {
        Self { rocm: None, ..self }
    }

    /// Holds SPIR-V modules to this environment's version and image rules.
    #[must_use]
    pub fn spirv_environment(self, environment: SpirvEnvironment) -> Self {
        Self { spirv_environment: environment, ..self }
    }

    pub(crate) fn collector(&self, purpose: Purpose, place: &Place) -> Collector<'_> {
        let mut report = Report::on(place.subject());
        // What we load, we have unpacked ourselves.
        report.subject.origin.compression.take_if(|_| purpose == Purpose::Loading);
        Collector::new(&self.severities, purpose, report).within(place.room_for_findings())
    }

    /// Checks one code object with any BRIG sections in it, or one bare module. Bad input is a finding, so this cannot
    /// fail. For a bundle, which is what `hipcc --genco` writes, or a library, use [`check_all`](Self::check_all).
    pub fn check(&self, object: &[u8]) -> Report {
        let collector = self.collector(Purpose::Offline, &Place::default());
        self.with_own_verdict(match container::module_kind(object) {
            Some(kind) => self.check_module(kind, object, collector),
            None => examine(self, collector, object, None, Sections::WithTheObject).0,
        })
    }

    /// For code that is not yet machine code.
    fn check_module(&self, kind: ObjectKind, module: &[u8], mut collector: Collector) -> Report {
        collector.report.subject.kind = Some(kind);
        match kind {
            ObjectKind::Brig => {
                collector.report.subject.kernels = crate::brig::check(module, 0, &mut collector)
            }
            ObjectKind::Spirv => {
                let consumer =
                    if collector.report.subject.origin.is_portable { Consumer::Hip } else { Consumer::Other };
                spirv::check(module, self.spirv_environment, consumer, &mut collector);
            }
            ObjectKind::MetadataText => check_text(module, self.strict, &mut collector),
            _ => collector.not_checked(format!("everything: {kind} is not checked")),
        }
        collector.report
    }

    /// Checks something that [`scan`](crate::scan) found, and that its bundle labels it rightly. A code object's
    /// BRIG sections are entries of their own. Whether the [`target`](Self::target)s are covered, and the
    /// [`rocm`](Self::rocm) release knows the versions, is judged only for a whole input.
    pub fn check_entry(&self, entry: &Entry) -> Report {
        self.check_entry_parsed_once(entry, &OnceLock::new())
    }

    /// A code object is parsed into `parsed`, unless it is there already.
    pub(crate) fn check_entry_parsed_once<'a>(
        &self,
        entry: &Entry<'a>,
        parsed: &OnceLock<CodeObject<'a>>,
    ) -> Report {
        let mut collector = self.collector(Purpose::Offline, &entry.place);
        if entry.place.origin.is_unhashed {
            collector
                .not_checked("the hashes of compressed bundles: they are left out with the machine code");
        }
        if let Some(rocm) = self.rocm {
            collector.not_checked(format!(
                "whether ROCm {rocm} supports SPIR-V, and each processor in all its libraries"
            ));
        }
        check_compression(&mut collector, self.rocm);
        if entry.kind() == ObjectKind::CodeObject {
            let label = entry.place.label.as_ref();
            let report = examine_once(self, collector, &entry.bytes, label, Sections::AsEntries, parsed);
            return parsed
                .get()
                .into_iter()
                .fold(report, |report, it| self.with_triton_launch(entry, it, report));
        }
        collector.report.subject.target = entry.target();
        self.check_module(entry.kind(), entry.bytes(), collector)
    }

    /// Reports a damaged container that [`scan`](crate::scan) met, under this verifier's severities.
    pub(crate) fn check_damage(&self, damage: &Damage) -> Report {
        self.report_on(damage.0.0.subject(), Purpose::Offline, [damage.finding().clone()])
    }

    /// A report with findings that were made elsewhere, under this verifier's severities.
    pub(crate) fn report_on(
        &self,
        subject: Subject,
        purpose: Purpose,
        findings: impl IntoIterator<Item = Finding>,
    ) -> Report {
        let verifier = self.at(&subject);
        let mut collector = Collector::new(&verifier.severities, purpose, Report::on(subject));
        for finding in findings {
            collector.report.note_if_not_opened(&finding);
            collector.add(finding);
        }
        collector.report
    }

    /// A report that was made with no verifier, under this one's severities.
    pub(crate) fn with_own_severities(&self, report: &Report, purpose: Purpose) -> Report {
        self.report_on(report.subject.clone(), purpose, report.findings().iter().cloned())
    }
}
