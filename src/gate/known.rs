//! Tells the findings that a baseline knows from the new ones.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::baseline::Extent;
use super::scope::{Scope, beyond, input_names};
use super::{Baseline, Identities, check_size};
use crate::base::limits;
use crate::base::name::Name;
use crate::base::text::{escaped_path, with_commas};
use crate::error::{Error, Result};
use crate::input::Outcome;
use crate::report::{BaselineUse, Finding, Identity, Report, StaleEntry};
use crate::rule::{Attribute, Rule};

/// The findings of an outcome, counted as a baseline counts them.
struct Tally {
    identities: Identities,
    has_code: bool,
    /// Files that differ only in a version share their identities, as do the wheels for each Python. They are counted
    /// apart, so that one more such copy is nothing new.
    in_each_copy: HashMap<(Identity, FileCopy), Extent>,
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
                        let nothing = Extent { count: 0, lacking: Some(BTreeSet::new()) };
                        let extent = tally.in_each_copy.entry(key).or_insert(nothing);
                        let parts = (!finding.parts.is_empty())
                            .then(|| finding.parts.iter().map(ToString::to_string));
                        let count = extent.count + finding.weight();
                        extent.widen(&Extent { count, lacking: parts.map(Iterator::collect) });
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

    fn most(&self) -> BTreeMap<Identity, Extent> {
        let mut entries = BTreeMap::new();
        for ((identity, _), extent) in &self.in_each_copy {
            extent.add_to(&mut entries, identity.clone());
        }
        entries
    }
}

/// Why what is `known` does not cover what there is `now`.
fn excess(known: &Extent, now: &Extent) -> Option<String> {
    if now.count > known.count {
        return Some(format!("the baseline has {} of these, and now there are {}", known.count, now.count));
    }
    let known = known.lacking.as_ref()?;
    let Some(now) = &now.lacking else {
        return Some("the baseline knows that some are lacking, and now all are".into());
    };
    let new = Vec::from_iter(now.difference(known));
    let file = Some(new.first()?).filter(|part| !part.starts_with('#'));
    let example = file.map(|name| format!(", such as {}", Name::from(name.as_str()).quoted()));
    let count = with_commas(new.len() as u64);
    Some(format!(
        "the baseline does not have {count} of those that are lacking{}",
        example.unwrap_or_default()
    ))
}

fn has_code(outcome: &Outcome) -> bool {
    outcome.objects().next().is_some()
}

impl Baseline {
    /// Records the findings, except that a file cannot be read, that memory ran out, or that there is no device code.
    pub fn of(outcome: &Outcome) -> Self {
        Self { file: None, inputs: Some(input_names(outcome)), entries: Tally::of(outcome).most() }
    }
}

impl Outcome {
    /// Moves the findings that the baseline has to [`Report::known`], where they no longer count. If there are more of
    /// an entry than it has, nothing tells which are new, so they all stay. So does one on a lacking
    /// bundle, file or kernel that the entry does not name.
    pub fn apply_baseline(&mut self, baseline: &Baseline) {
        let tally = Tally::of(self);
        for (index, (source, reports)) in self.files.iter_mut().enumerate() {
            for report in reports {
                let verdict = |finding: &Finding| {
                    let key = tally.key(index, source, report, finding).ok_or(None)?;
                    let known = baseline.entries.get(&key.0).ok_or(None)?;
                    excess(known, &tally.in_each_copy[&key]).map_or(Ok(()), |why| Err(Some(why)))
                };
                let verdicts: Vec<_> = report.findings().iter().map(verdict).collect();
                report.set_aside(verdicts);
            }
        }
        let known = self.reports().map(|(_, report)| report.known().len()).sum();
        let (scope, found) = (Scope::of(self, &tally.identities, baseline), tally.most());
        let fewer = baseline.entries.iter().filter_map(|(identity, &Extent { count, .. })| {
            let found = found.get(identity).map_or(0, |extent| extent.count);
            (found < count).then(|| StaleEntry { identity: identity.clone(), count, found })
        });
        let (stale, others): (Vec<_>, Vec<_>) = fewer.partition(|it| scope.has(&it.identity, it.found > 0));
        let (file, out_of_scope) = (baseline.file.clone(), others.len());
        self.baseline = Some(BaselineUse { file, is_new: false, known, stale, out_of_scope });
    }

    /// Makes the baseline that `--write-baseline` stores in `file`, and applies it. Of a baseline that is in the file
    /// now, it keeps the entries that this check has not looked for.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if a file could not be read, if no code was checked, or if it would be too large to read.
    pub fn record_baseline(&mut self, file: impl AsRef<Path>) -> Result<Baseline> {
        let (file, no_code) = (file.as_ref(), (!has_code(self)).then_some("no device code was checked"));
        if let Some(why) = self.unreadable().map(Finding::message).or(no_code) {
            return Err(Error::invalid_input(format!("{} was not written: {why}", escaped_path(file))));
        }
        let mut baseline = Baseline { file: Some(file.into()), ..Baseline::of(self) };
        // One that is damaged, as by a merge, is written anew.
        if let Some(Ok(old)) = file.is_file().then(|| Baseline::read(file)) {
            self.keep_what_is_out_of_scope(&old, &mut baseline);
        }
        check_size(file, baseline.to_json().len(), "baseline", limits::BASELINE_BYTES)?;
        self.apply_baseline(&baseline);
        self.baseline.iter_mut().for_each(|used| used.is_new = true);
        Ok(baseline)
    }

    fn keep_what_is_out_of_scope(&self, old: &Baseline, new: &mut Baseline) {
        let (identities, found) = (Identities::of(self), new.entries.clone());
        let scope = Scope::of(self, &identities, old);
        for (identity, extent) in &old.entries {
            if !scope.has(identity, found.contains_key(identity)) {
                extent.add_to(&mut new.entries, identity.clone());
            }
        }
        // So that the next run on the same few inputs keeps them too.
        if new.entries != found {
            new.inputs = old.inputs.as_ref().zip(new.inputs.take()).map(|(old, mut names)| {
                names.extend(beyond(old, &names));
                names.sort_unstable();
                names
            });
        }
    }
}
