//! Gathers findings into a report, under the user's severities.

use foldhash::HashMap;

use super::{Finding, Report, Site};
use crate::base::limits;
use crate::rule::{Attribute, Rule, Severity};

/// The user's changes to the rules' severities.
#[derive(Clone, Debug, Default)]
pub(crate) struct Severities {
    /// `None` allows the rule.
    pub(crate) of_rule: HashMap<Rule, Option<Severity>>,
    pub(crate) deny_warnings: bool,
    pub(crate) caller: Caller,
    /// Whether we have written the metadata ourselves.
    pub(crate) is_writing: bool,
    pub(crate) sees_launch_calls: bool,
}

/// Who hands the object to ROCr. What fails for only one of them is an error only there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Caller {
    /// This library's loader, which reads the metadata as HIP does. A file that is only checked is treated the same.
    #[default]
    Library,
    Hip,
    /// A program that calls ROCr itself, and need not read the metadata.
    PlainHsa,
}

impl Severities {
    /// Whether a rule has been given a severity of its own.
    pub(crate) fn names(&self, rule: Rule) -> bool {
        self.of_rule.get(&rule).is_some_and(Option::is_some)
    }
}

/// What a report is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Offline,
    /// Binding rules are errors whatever the severities say.
    Loading,
}

pub(crate) struct Collector<'a> {
    pub(crate) severities: &'a Severities,
    pub(crate) purpose: Purpose,
    /// How many findings there were of each kind, and the index of the last that was kept.
    counts: HashMap<(Rule, Severity), (usize, usize)>,
    /// Bytes that may still be kept in findings, beyond the first of each rule.
    room: u64,
    pub(crate) report: Report,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(severities: &'a Severities, purpose: Purpose, report: Report) -> Self {
        Self { severities, purpose, counts: HashMap::default(), room: u64::MAX, report }
    }

    pub(crate) fn within(self, room: u64) -> Self {
        Self { room, ..self }
    }

    pub(crate) fn caller(&self) -> Caller {
        self.severities.caller
    }

    pub(crate) fn adjusted(&self, rule: Rule, own: Severity) -> Option<Severity> {
        if self.purpose == Purpose::Loading && rule.is_binding() {
            return Some(Severity::Error);
        }
        let default = match self.severities {
            _ if !rule.is_on_by_default() || self.leaves_to_dispatch(rule) => None,
            Severities { is_writing: true, .. } if rule.has(Attribute::StrictWhenWriting) => {
                Some(Severity::Error)
            }
            Severities { deny_warnings: true, .. } => Some(Severity::Error),
            Severities { caller: Caller::PlainHsa, .. } if rule.has(Attribute::OnlyHipFails) => {
                Some(Severity::Warning)
            }
            _ => Some(own),
        };
        self.severities.of_rule.get(&rule).copied().unwrap_or(default)
    }

    /// Denying all warnings asks for the rules that are warnings.
    fn leaves_to_dispatch(&self, rule: Rule) -> bool {
        let is_asked_for = self.severities.deny_warnings && rule.severity() == Severity::Warning;
        self.caller() != Caller::Library && rule.has(Attribute::LeftToDispatch) && !is_asked_for
    }

    /// Another's program may never launch the kernel, and the rest of the object works. A user who has denied the rule,
    /// or all warnings, wants the error at the load.
    fn spares_load(&self, finding: &Finding) -> bool {
        let is_denied = match self.severities.of_rule.get(&finding.rule) {
            Some(severity) => *severity == Some(Severity::Error),
            None => self.severities.deny_warnings,
        };
        self.caller() != Caller::Library
            && finding.severity == Severity::Error
            && finding.kernel.is_some()
            && finding.rule.has(Attribute::FailsAtLaunch)
            && !is_denied
    }

    /// Gives the warning for the load, which is all that is said if the kernel gets no packet.
    fn hold_for_launch(&mut self, error: Finding) -> Finding {
        let is_rechecked = error.rule.has(Attribute::RecheckedInPacket);
        let condition = if is_rechecked { " with that much" } else { "" };
        let mut warning = error.clone().into_warning();
        warning.message += &format!("; the kernel cannot be launched{condition}");
        if !is_rechecked {
            self.report.hold_for_launch(error);
        }
        warning
    }

    #[cold]
    pub(crate) fn add(&mut self, mut finding: Finding) {
        let Some(severity) = self.adjusted(finding.rule, finding.severity) else { return };
        finding.severity = severity;
        if self.spares_load(&finding) {
            finding = self.hold_for_launch(finding);
            if self.severities.sees_launch_calls {
                return;
            }
        }
        let severity = finding.severity;
        let (count, last) = self.counts.entry((finding.rule, severity)).or_default();
        *count += 1;
        let texts = [finding.kernel(), finding.path(), Some(finding.message()), Some(finding.help())];
        let size = size_of::<Finding>() + texts.into_iter().flatten().map(str::len).sum::<usize>();
        let sites: usize = finding.sites().iter().map(Site::size).sum();
        self.room = self.room.saturating_sub((size + sites) as u64);
        if *count > limits::FINDINGS_PER_RULE || (self.room == 0 && *count > 1) {
            self.report.count(severity);
            self.report.findings[*last].unlisted += 1;
            return;
        }
        *last = self.report.findings.len();
        // A long name is kept once for all the findings of its kernel.
        if let Some(previous) = self.report.findings.last().filter(|last| last.kernel == finding.kernel) {
            finding.kernel.clone_from(&previous.kernel);
        }
        self.report.push(finding);
    }

    pub(crate) fn not_checked(&mut self, what: impl Into<String>) {
        let what = what.into();
        if !self.report.not_checked.contains(&what) {
            self.report.not_checked.push(what);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collected(caller: Caller, purpose: Purpose, finding: &Finding) -> Report {
        let severities = Severities { caller, ..Severities::default() };
        let mut collector = Collector::new(&severities, purpose, Report::default());
        collector.add(finding.clone());
        collector.report
    }

    fn with(attribute: Attribute) -> Vec<Rule> {
        let rules = Vec::from_iter(Rule::all().filter(|rule| rule.has(attribute)));
        assert!(!rules.is_empty());
        rules
    }

    #[test]
    fn an_error_that_waits_for_the_launch_is_a_warning_in_the_same_place() {
        for rule in with(Attribute::FailsAtLaunch) {
            let error = Finding::new(rule, "bad")
                .in_kernel("k".into())
                .with_path("a.b".into())
                .at(7)
                .with_help("mend");
            assert!(!collected(Caller::Library, Purpose::Loading, &error).is_ok());
            let report = collected(Caller::Hip, Purpose::Loading, &error);
            let [warning] = report.findings() else { panic!("{report}") };
            assert!(report.is_ok() && warning.message().starts_with("bad; the kernel cannot be launched"));
            let place = (warning.kernel(), warning.path(), warning.offset(), warning.help());
            assert_eq!(place, (Some("k"), Some("a.b"), Some(7), "mend"));
            let repeated = Vec::from_iter((!rule.has(Attribute::RecheckedInPacket)).then_some(error));
            assert_eq!(report.for_launch_of("k".into()).findings(), repeated);
        }
    }

    #[test]
    fn a_binding_warning_is_an_error_only_when_loading() {
        for rule in with(Attribute::AlwaysStopsLoading) {
            let finding = Finding::new(rule, "bad").into_warning();
            let passes = |purpose| collected(Caller::Library, purpose, &finding).is_ok();
            assert_eq!([Purpose::Offline, Purpose::Loading].map(passes), [true, false], "{rule}");
        }
    }
}
