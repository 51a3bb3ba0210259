//! Tells the findings that a baseline knows from the new ones.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::baseline::{Extent, Key};
use super::place::Place;
use super::scope::{Scope, Unread};
use super::{Baseline, Identities};
use crate::base::name::Name;
use crate::base::text::with_commas;
use crate::input::Outcome;
use crate::report::{BaselineUse, Finding, Report, StaleEntry};
use crate::rule::{Attribute, Rule};

/// The findings of an outcome, counted as a baseline counts them.
pub(super) struct Tally {
    identities: Identities,
    /// Where the paths of the files start.
    folders: Vec<Place>,
    has_code: bool,
    /// Files that differ only in a version share their identities, as do the wheels for each Python. They are counted
    /// apart, so that one more such copy is nothing new.
    in_each_copy: HashMap<(Key, FileCopy), Extent>,
}

/// An index into the outcome's files, and the steps to a file in that one.
type FileCopy = (usize, Vec<String>);

impl Tally {
    pub(super) fn of(outcome: &Outcome) -> Self {
        let (identities, has_code) = (Identities::of(outcome), has_code(outcome));
        let folders = identities.folders().into_iter().cloned().collect();
        let mut tally = Self { identities, folders, has_code, in_each_copy: HashMap::new() };
        for (index, (source, reports)) in outcome.files.iter().enumerate() {
            for report in reports {
                for finding in report.findings().iter().chain(report.known()) {
                    if let Some(key) = tally.key(index, source, report, finding) {
                        let nothing =
                            Extent { count: 0, lacking: Some(BTreeSet::new()), unread: Unread::new() };
                        let extent = tally.in_each_copy.entry(key).or_insert(nothing);
                        let parts = (!finding.parts.is_empty())
                            .then(|| finding.parts.iter().map(ToString::to_string));
                        let count = extent.count + finding.weight();
                        extent.widen(&Extent {
                            count,
                            lacking: parts.map(Iterator::collect),
                            unread: Unread::new(),
                        });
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
    ) -> Option<(Key, FileCopy)> {
        let rule = finding.rule();
        let is_never_known = [Rule::FILE_UNREADABLE, Rule::OUT_OF_MEMORY, Rule::NO_DEVICE_CODE]
            .contains(&rule)
            || (rule.has(Attribute::HidesCode) && !self.has_code);
        let steps = report.subject.library_behind_kpack().into_iter().map(String::from);
        (!is_never_known).then(|| {
            let identity = self.identities.of_finding(source, report, finding);
            (Key { folder: self.identities.folder_of(source), identity }, (index, steps.collect()))
        })
    }

    pub(super) fn most(&self) -> BTreeMap<Key, Extent> {
        let mut entries = BTreeMap::new();
        for ((key, _), extent) in &self.in_each_copy {
            extent.add_to(&mut entries, key.clone());
        }
        entries
    }

    fn stale(&self, outcome: &Outcome, baseline: &Baseline) -> Vec<StaleEntry> {
        let (scope, files) = (Scope::of(outcome, &baseline.home), self.identities.files());
        let mut now = BTreeMap::new();
        for ((key, _), extent) in &self.in_each_copy {
            extent.add_to(&mut now, key.located());
            extent.add_to(&mut now, key.named());
        }
        let stale = baseline.entries.iter().filter_map(|(key, Extent { count, unread, .. })| {
            let found = now.get(&key.located()).map_or(0, |extent| extent.count);
            let is_looked_for = || match key.place() {
                Some(place) => scope.has(&place, &key.identity, unread),
                None => {
                    let mut paths = Path::new(&key.identity.file).ancestors().filter_map(Path::to_str);
                    (found > 0 || paths.any(|path| files.contains(path))) && self.would_see(&scope, key)
                }
            };
            (found < *count && is_looked_for()).then(|| StaleEntry {
                identity: key.identity.clone(),
                count: *count,
                found,
                is_of_version_1: key.folder.is_none(),
            })
        });
        stale.collect()
    }

    /// Whether nothing would hide an entry of version 1, if it were from one of these inputs.
    pub(super) fn would_see(&self, scope: &Scope, Key { identity, .. }: &Key) -> bool {
        let is_hidden =
            |folder: &Place| scope.unread(&folder.join(&identity.file), identity) != Some(Unread::new());
        !self.folders.iter().any(is_hidden)
    }
}

/// Why what is `known` does not cover what there is `now`.
pub(super) fn excess(known: &Extent, now: &Extent) -> Option<String> {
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

pub(super) fn has_code(outcome: &Outcome) -> bool {
    outcome.objects().next().is_some()
}

impl Outcome {
    /// Moves the findings that the baseline has to [`Report::known`], where they no longer count. If there are more of
    /// an entry than it has, nothing tells which are new, so they all stay. So does one on a lacking
    /// bundle, file or kernel that the entry does not name.
    pub fn apply_baseline(&mut self, baseline: &Baseline) {
        let tally = Tally::of(self);
        let (by_place, by_name) = (baseline.by(Key::located), baseline.by(Key::named));
        // What the baseline was written for has its own entries. Anything else may be a copy of any of that.
        let entry = |key: &Key| {
            let is_listed =
                key.place().is_some_and(|it| it.and_above().any(|it| baseline.inputs.contains(it)));
            by_name.get(&key.named()).filter(|_| !is_listed).or_else(|| by_place.get(&key.located()))
        };
        for (index, (source, reports)) in self.files.iter_mut().enumerate() {
            for report in reports {
                let verdict = |finding: &Finding| {
                    let key = tally.key(index, source, report, finding).ok_or(None)?;
                    let known = entry(&key.0).ok_or(None)?;
                    excess(known, &tally.in_each_copy[&key]).map_or(Ok(()), |why| Err(Some(why)))
                };
                let verdicts: Vec<_> = report.findings().iter().map(verdict).collect();
                report.set_aside(verdicts);
            }
        }
        let known = self.reports().map(|(_, report)| report.known().len()).sum();
        let stale = tally.stale(self, baseline);
        self.baseline = Some(BaselineUse { file: baseline.file.clone(), known, stale, rewrite: None });
    }
}
