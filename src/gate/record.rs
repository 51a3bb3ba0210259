//! Writes a baseline over an earlier one, and loses nothing that the check has not looked for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::baseline::{Extent, Key};
use super::known::{Tally, excess, has_code};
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
        let (tally, scope) = (Tally::of(outcome), Scope::of(outcome, &self.home));
        let mut new = Self { entries: tally.most(), ..Self::empty(self.file.as_deref()) };
        for (key, extent) in &mut new.entries {
            extent.unread = key.place().and_then(|it| scope.unread(&it, &key.identity)).unwrap_or_default();
        }
        let (by_place, by_name) = (new.by(Key::located), new.by(Key::named));
        let folders: HashMap<_, _> =
            new.entries.keys().map(|key| (key.located(), key.folder.clone())).collect();
        let (mut rewrite, mut carried) = (Rewrite::default(), Vec::<(&Key, &Extent)>::new());
        let (mut renamed, mut hides_version_1) = (HashSet::new(), false);
        for (key, old) in &self.entries {
            let Some(place) = key.place() else {
                // Nothing tells which input it is from, so it only ever makes way for the same finding.
                if by_name.get(&key.named()).is_none_or(|now| now.count < old.count) {
                    hides_version_1 |= !tally.would_see(&scope, key);
                    rewrite.kept.push(self.shown(key));
                    carried.push((key, old));
                }
                continue;
            };
            let (located, now) = (key.located(), by_place.get(&key.located()));
            let is_all_found = now.is_some_and(|now| excess(now, old).is_none());
            match now {
                _ if !is_all_found && !scope.has(&place, &key.identity, &old.unread) => {
                    rewrite.kept.push(self.shown(key));
                    carried.push((key, old));
                }
                None => rewrite.dropped.push(self.shown(key)),
                // It is from a folder further up, and a copy of that folder still needs that name.
                Some(now) if folders.get(&located).is_some_and(|folder| key.folder < *folder) => {
                    carried.push((key, now));
                    renamed.insert(located);
                }
                Some(_) => {}
            }
        }
        new.entries.retain(|key, _| !renamed.contains(&key.located()));
        carried.into_iter().for_each(|(key, extent)| extent.add_to(&mut new.entries, key.clone()));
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
