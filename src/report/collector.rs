//! Gathers findings into a report, under the user's severities.

use foldhash::HashMap;

use super::{Finding, Report};
use crate::limits;
use crate::rule::{Rule, Severity};

/// The user's changes to the rules' severities.
#[derive(Clone, Debug, Default)]
pub(crate) struct Severities {
    /// `None` allows the rule.
    pub(crate) of_rule: HashMap<Rule, Option<Severity>>,
    pub(crate) deny_warnings: bool,
    /// Whether the loader is a program that calls ROCr itself, and so is spared what only HIP fails on.
    pub(crate) plain_hsa: bool,
}

/// What a report is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Offline,
    /// Binding rules are errors whatever the severities say.
    Loading,
}

pub(crate) struct Collector<'a> {
    severities: &'a Severities,
    pub(crate) purpose: Purpose,
    counts: HashMap<Rule, usize>,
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

    pub(crate) fn severity(&self, rule: Rule) -> Option<Severity> {
        if self.purpose == Purpose::Loading && rule.is_binding() {
            return Some(Severity::Error);
        }
        let default = match self.severities {
            Severities { deny_warnings: true, .. } => Severity::Error,
            Severities { plain_hsa: true, .. } if rule.spares_plain_hsa() => Severity::Warning,
            _ => rule.severity(),
        };
        self.severities.of_rule.get(&rule).copied().unwrap_or(Some(default))
    }

    #[cold]
    pub(crate) fn add(&mut self, mut finding: Finding) {
        let Some(severity) = self.severity(finding.rule) else { return };
        finding.severity = severity;
        let count = self.counts.entry(finding.rule).or_default();
        *count += 1;
        let texts = [finding.kernel(), finding.path(), Some(finding.message()), Some(finding.help())];
        let size = size_of::<Finding>() + texts.into_iter().flatten().map(str::len).sum::<usize>();
        self.room = self.room.saturating_sub(size as u64);
        if *count > limits::FINDINGS_PER_RULE || (self.room == 0 && *count > 1) {
            self.report.count(severity);
            return;
        }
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
