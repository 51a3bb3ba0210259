//! Tells the findings that a baseline knows from the new ones.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::entries::{Entries, Entry, Extent, Index, Key, Unread, View};
use super::place::Place;
use super::scope::{Scope, python_of};
use super::{Baseline, Identities};
use crate::input::Outcome;
use crate::report::{BaselineUse, Finding, Report, StaleEntry};
use crate::rule::{Attribute, Rule};

/// The findings of an outcome, counted as a baseline counts them.
pub(super) struct Tally {
    pub(super) identities: Identities,
    /// Where the paths of the files start.
    pub(super) folders: Vec<Place>,
    has_code: bool,
    /// Files that differ only in a version share their identities, as do the wheels for each Python. They are counted
    /// apart, so that one more such copy is nothing new. These keys do not say what is unread.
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
    ) -> Option<(Key, FileCopy)> {
        let rule = finding.rule();
        let is_never_known = [Rule::FILE_UNREADABLE, Rule::OUT_OF_MEMORY, Rule::NO_DEVICE_CODE]
            .contains(&rule)
            || (rule.has(Attribute::HidesCode) && !self.has_code);
        let steps = report.subject.library_behind_kpack().into_iter().map(String::from);
        (!is_never_known).then(|| {
            let identity = self.identities.of_finding(source, report, finding);
            let view = View { python: python_of(source), unread: Unread::new() };
            (Key { folder: self.identities.folder_of(source), identity, view }, (index, steps.collect()))
        })
    }

    /// The entries that a baseline of just these findings has.
    pub(super) fn entries(&self, scope: &Scope) -> Entries {
        let mut entries = Entries::new();
        for ((key, _), extent) in &self.in_each_copy {
            extent.add_to(&mut entries, with_unread(key, scope));
        }
        entries
    }

    fn stale(&self, scope: &Scope, baseline: &Baseline) -> Vec<StaleEntry> {
        let files = self.identities.files();
        let now = Index::of(self.in_each_copy.iter().map(|((key, _), extent)| (key, extent)));
        let stale = baseline.entries.iter().filter_map(|(key, &Extent { count, .. })| {
            let (found, is_of_version_1) =
                (now.most_like(key).map_or(0, |extent| extent.count), key.folder.is_none());
            let is_looked_for = || match is_of_version_1 {
                false => scope.has(key),
                true => {
                    let mut paths = Path::new(&key.identity.file).ancestors().filter_map(Path::to_str);
                    (found > 0 || paths.any(|path| files.contains(path))) && self.would_see(scope, key)
                }
            };
            (found < count && is_looked_for()).then(|| StaleEntry {
                identity: key.identity.clone(),
                count,
                found,
                is_of_version_1,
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

fn with_unread(key: &Key, scope: &Scope) -> Key {
    let mut key = key.clone();
    key.view.unread = key.place().and_then(|it| scope.unread(&it, &key.identity)).unwrap_or_default();
    key
}

impl Baseline {
    /// The entries that a finding is compared with: those whose check was most like this one.
    fn entries_for<'e>(&self, index: &Index<'e>, key: &Key) -> Vec<Entry<'e>> {
        // What the baseline was written for has its own entries. Anything else may be a copy of any of that.
        let place = key.place();
        let is_listed = place.as_ref().is_some_and(|it| it.and_above().any(|it| self.inputs.contains(it)));
        let of_copies = if is_listed { &[] } else { index.under(&key.named()) };
        let mut entries = [index.under(&key.located()), of_copies].concat();
        let preferences: [&dyn Fn(&Key) -> bool; 4] = [
            &|it| it.view.is_for_python_of(&key.view),
            &|it| it.view.unread == key.view.unread,
            &|it| it.view.unread.is_subset(&key.view.unread),
            &|it| it.place() == place,
        ];
        for is_preferred in preferences {
            if entries.iter().any(|(it, _)| is_preferred(it)) {
                entries.retain(|(it, _)| is_preferred(it));
            }
        }
        entries
    }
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
        let (scope, index) =
            (Scope::of(self, &tally.identities, &baseline.home), Index::of(&baseline.entries));
        let verdict = |key: &Key, now: &Extent| {
            let entries = baseline.entries_for(&index, &with_unread(key, &scope));
            match entries.iter().find_map(|(_, known)| known.excess(now)) {
                None if !entries.is_empty() => Ok(()),
                why => Err(why),
            }
        };
        let verdicts: HashMap<_, _> =
            tally.in_each_copy.iter().map(|(key, now)| (key, verdict(&key.0, now))).collect();
        let stale = tally.stale(&scope, baseline);
        for (index, (source, reports)) in self.files.iter_mut().enumerate() {
            for report in reports {
                let verdict = |finding: &Finding| {
                    verdicts[&tally.key(index, source, report, finding).ok_or(None)?].clone()
                };
                let verdicts: Vec<_> = report.findings().iter().map(verdict).collect();
                report.set_aside(verdicts);
            }
        }
        let known = self.reports().map(|(_, report)| report.known().len()).sum();
        self.baseline = Some(BaselineUse { file: baseline.file.clone(), known, stale, rewrite: None });
    }
}
