//! Tells the findings that a baseline knows from the new ones.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Baseline, Identities};
use crate::base::text::escaped_path;
use crate::error::{Error, Result};
use crate::input::Outcome;
use crate::report::{BaselineUse, Finding, Identity, Report, StaleEntry};
use crate::rule::{Attribute, Rule};
use crate::target::Target;

/// The findings of an outcome, counted as a baseline counts them.
struct Tally {
    identities: Identities,
    has_code: bool,
    /// Files that differ only in a version share their identities, as do the wheels for each Python. They are counted
    /// apart, so that one more such copy is nothing new.
    in_each_copy: HashMap<(Identity, FileCopy), usize>,
}

/// An index into the outcome's files, and the steps to a file in that one.
type FileCopy = (usize, Vec<String>);

impl Tally {
    fn of(outcome: &Outcome) -> Self {
        let (identities, has_code) = (Identities::of(outcome), has_code(outcome));
        let mut tally = Self { identities, has_code, in_each_copy: HashMap::new() };
        for (index, (source, reports)) in outcome.files.iter().enumerate() {
            for report in reports {
                for finding in report.findings().iter().chain(report.known()) {
                    if let Some(key) = tally.key(index, source, report, finding) {
                        *tally.in_each_copy.entry(key).or_default() += finding.weight();
                    }
                }
            }
        }
        tally
    }

    /// `None` for a finding that no baseline may cover: it is about this machine, or says that nothing was checked.
    fn key(
        &self,
        index: usize,
        source: &Path,
        report: &Report,
        finding: &Finding,
    ) -> Option<(Identity, FileCopy)> {
        let rule = finding.rule();
        let is_never_known = [Rule::FILE_UNREADABLE, Rule::OUT_OF_MEMORY, Rule::NO_DEVICE_CODE]
            .contains(&rule)
            || (rule.has(Attribute::HidesCode) && !self.has_code);
        let steps = report.subject.library_behind_kpack().into_iter().map(String::from);
        (!is_never_known)
            .then(|| (self.identities.of_finding(source, report, finding), (index, steps.collect())))
    }

    fn most(&self) -> BTreeMap<Identity, usize> {
        let mut counts = BTreeMap::<_, usize>::new();
        for ((identity, _), count) in &self.in_each_copy {
            let most = counts.entry(identity.clone()).or_default();
            *most = (*count).max(*most);
        }
        counts
    }
}

fn has_code(outcome: &Outcome) -> bool {
    outcome.objects().next().is_some()
}

impl Baseline {
    /// Records the findings, except that a file cannot be read, that memory ran out, or that there is no device code.
    pub fn of(outcome: &Outcome) -> Self {
        Self { file: None, counts: Tally::of(outcome).most() }
    }
}

impl Outcome {
    /// Moves the findings that the baseline has to [`Report::known`], where they no longer count. If there are more of
    /// an entry than it has, nothing tells which are new, so they all stay.
    pub fn apply_baseline(&mut self, baseline: &Baseline) {
        let tally = Tally::of(self);
        for (index, (source, reports)) in self.files.iter_mut().enumerate() {
            for report in reports {
                let verdict = |finding: &Finding| {
                    let key = tally.key(index, source, report, finding).ok_or(None)?;
                    match (*baseline.counts.get(&key.0).ok_or(None)?, tally.in_each_copy[&key]) {
                        (known, now) if now <= known => Ok(()),
                        (known, now) => {
                            Err(Some(format!("the baseline has {known} of these, and now there are {now}")))
                        }
                    }
                };
                let verdicts: Vec<_> = report.findings().iter().map(verdict).collect();
                report.set_aside(verdicts);
            }
        }
        let known = self.reports().map(|(_, report)| report.known().len()).sum();
        let (file, stale) = (baseline.file.clone(), self.stale_entries(baseline, &tally.most()));
        self.baseline = Some(BaselineUse { file, is_new: false, known, stale });
    }

    fn stale_entries(&self, baseline: &Baseline, found: &BTreeMap<Identity, usize>) -> Vec<StaleEntry> {
        let only = &self.left_out.only;
        let was_looked_for = |identity: &Identity| {
            let code = identity.target.as_ref().and_then(|target| target.parse::<Target>().ok());
            only.is_empty() || code.is_none_or(|code| only.iter().any(|device| code.runs_on(*device)))
        };
        let entry = |(identity, &count): (&Identity, _)| {
            let found = found.get(identity).copied().unwrap_or_default();
            (found < count && was_looked_for(identity)).then(|| StaleEntry {
                identity: identity.clone(),
                count,
                found,
            })
        };
        baseline.counts.iter().filter_map(entry).collect()
    }

    /// Makes the baseline that `--write-baseline` stores in `file`, and applies it.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if a file could not be read or no code was checked: a whole baseline would be replaced
    /// with a part of one.
    pub fn record_baseline(&mut self, file: impl AsRef<Path>) -> Result<Baseline> {
        let no_code = (!has_code(self)).then_some("no device code was checked");
        if let Some(why) = self.unreadable().map(Finding::message).or(no_code) {
            return Err(Error::invalid_input(format!(
                "{} was not written: {why}",
                escaped_path(file.as_ref())
            )));
        }
        let baseline = Baseline { file: Some(file.as_ref().into()), ..Baseline::of(self) };
        self.apply_baseline(&baseline);
        self.baseline.iter_mut().for_each(|used| used.is_new = true);
        Ok(baseline)
    }
}
