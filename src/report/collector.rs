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
    pub(crate) report: Report,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(severities: &'a Severities, purpose: Purpose, report: Report) -> Self {
        Self { severities, purpose, counts: HashMap::default(), report }
    }

    pub(crate) fn severity(&self, rule: Rule) -> Option<Severity> {
        if self.purpose == Purpose::Loading && rule.is_binding() {
            return Some(Severity::Error);
        }
        let default = if self.severities.deny_warnings { Severity::Error } else { rule.severity() };
        self.severities.of_rule.get(&rule).copied().unwrap_or(Some(default))
    }

    #[cold]
    pub(crate) fn add(&mut self, mut finding: Finding) {
        let Some(severity) = self.severity(finding.rule) else { return };
        finding.severity = severity;
        let count = self.counts.entry(finding.rule).or_default();
        *count += 1;
        if *count > limits::FINDINGS_PER_RULE {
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
