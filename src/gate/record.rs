//! Writes a baseline over an earlier one, and loses nothing that the check has not looked for.

use std::collections::BTreeSet;
use std::path::Path;

use super::entries::{Entries, Entry, Index, Key};
use super::known::{Tally, has_code};
use super::place::Place;
use super::scope::Scope;
use super::{Baseline, check_size};
use crate::base::limits;
use crate::base::text::escaped_path;
use crate::error::{Error, Result};
use crate::input::Outcome;
use crate::report::{Finding, Rewrite};

impl Baseline {
    /// Records the findings, except that a file cannot be read, that memory ran out, or that there is no device code.
    /// Its paths start from the working folder. [`Outcome::record_baseline`] makes one for a file anywhere.
    pub fn of(outcome: &Outcome) -> Self {
        Self::empty(None).rewritten(outcome).0
    }

    fn rewritten(&self, outcome: &Outcome) -> (Self, Rewrite) {
        let tally = Tally::of(outcome);
        let scope = Scope::of(outcome, &tally.identities, &self.home);
        let found = tally.entries(&scope);
        let mut new = Self { entries: found.clone(), ..Self::empty(self.file.as_deref()) };
        let (now, mut rewrite, mut kept) = (Index::of(&found), Rewrite::default(), Vec::new());
        for (key, old) in &self.entries {
            let most = now.most_like(key);
            // Nothing tells which input an entry of version 1 is from, so it only ever makes way for the same finding.
            let is_all_found = most.as_ref().is_some_and(|now| match key.folder {
                Some(_) => now.excess(old).is_none(),
                None => now.count >= old.count,
            });
            if !is_all_found && !scope.has(key) {
                kept.push((key, old));
            } else if most.is_none() && old.count > 0 {
                rewrite.dropped.push(self.shown(key));
            } else if key.folder.is_some() {
                // It is from a folder further up, and a copy of that folder still needs that name.
                for (own, extent) in now.like(key).filter(|(own, _)| key.folder < own.folder) {
                    new.entries.remove(own);
                    extent.add_to(&mut new.entries, Key { view: own.view.clone(), ..key.clone() });
                }
            }
        }
        let (absences, kept): (Vec<_>, Vec<_>) = kept.into_iter().partition(|(_, extent)| extent.count == 0);
        kept.iter().for_each(|(key, extent)| extent.add_to(&mut new.entries, (*key).clone()));
        rewrite.kept = kept.iter().map(|(key, _)| self.shown(key)).collect();
        let absences = still_needed(absences, &kept, &new.entries);
        let of_kept = kept
            .iter()
            .flat_map(|(key, _)| tally.folders.iter().chain(&key.folder).map(move |it| (*key, it)));
        // A wheel with no entry of its own would take that of another Python's.
        let of_wheels = found
            .keys()
            .filter(|key| key.view.python.is_some())
            .flat_map(|key| Some((key, key.folder.as_ref()?)));
        for key in absences.into_iter().chain(absent(of_kept.chain(of_wheels), &scope, &now)) {
            new.entries.entry(key).or_default();
        }
        let hides_version_1 =
            kept.iter().any(|(key, _)| key.folder.is_none() && !tally.would_see(&scope, key));
        // Once an input is listed, the entries of version 1 no longer cover it.
        let added = scope.inputs.iter().filter(|_| !hides_version_1);
        let inputs = BTreeSet::from_iter(self.inputs.iter().chain(added).cloned());
        let outermost = inputs
            .iter()
            .filter(|input| !input.and_above().any(|it| it != input.as_str() && inputs.contains(it)));
        new.inputs = outermost.cloned().collect();
        (new, rewrite)
    }
}

/// Where in its folder this check has looked for the like of each entry and found none. The entry must not cover a
/// finding there.
fn absent<'e>(entries: impl Iterator<Item = (&'e Key, &'e Place)>, scope: &Scope, now: &Index) -> Vec<Key> {
    let mut keys = Vec::new();
    for (Key { identity, .. }, folder) in entries {
        let views = scope.views_of(&folder.join(&identity.file), identity).into_iter();
        keys.extend(views.map(|view| Key { folder: Some(folder.clone()), identity: identity.clone(), view }));
    }
    keys.retain(|key| now.like(key).next().is_none());
    keys
}

/// Those of an earlier write's entries with a count of 0 that still hold another entry back.
fn still_needed(absences: Vec<Entry>, kept: &[Entry], all: &Entries) -> Vec<Key> {
    let (kept, all) = (Index::of(kept.iter().copied()), Index::of(all));
    let is_needed =
        |key: &&Key| !kept.under(&key.named()).is_empty() || !all.under(&key.located()).is_empty();
    absences.into_iter().map(|(key, _)| key).filter(is_needed).cloned().collect()
}

impl Outcome {
    /// Makes the baseline that `--write-baseline` stores in `file`, and applies it. Of a baseline that is in the file
    /// now, it keeps the entries that this check has not looked for.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if a file could not be read, if no code was checked, or if it would be too large to read.
    /// Also as for [`Baseline::check_replaceable`].
    pub fn record_baseline(&mut self, file: impl AsRef<Path>) -> Result<Baseline> {
        let (file, no_code) = (file.as_ref(), (!has_code(self)).then_some("no device code was checked"));
        if let Some(why) = self.unreadable().map(Finding::message).or(no_code) {
            return Err(Error::invalid_input(format!("{} was not written: {why}", escaped_path(file))));
        }
        let (baseline, rewrite) = Baseline::to_replace(file)?.rewritten(self);
        check_size(file, baseline.to_json().len(), "baseline", limits::BASELINE_BYTES)?;
        self.apply_baseline(&baseline);
        if let Some(used) = &mut self.baseline {
            used.rewrite = Some(rewrite);
        }
        Ok(baseline)
    }
}
