//! Which of a baseline's entries a check has looked for. Only those can be said to be gone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Baseline, Identities};
use crate::base::stable_names::stable_path;
use crate::input::Outcome;
use crate::report::Identity;

pub(super) struct Scope<'o> {
    outcome: &'o Outcome,
    /// Whether each input of the baseline was read, if it names them.
    has_all_inputs: Option<bool>,
    files: HashSet<&'o str>,
    /// The last name in each path that was excluded or not wholly opened. The paths of entries start at other depths.
    unread: HashSet<String>,
    /// All the names in those paths. A verdict on such a folder lacks some of its files.
    partly_read: HashSet<String>,
}

/// The stable names of an outcome's inputs, in order. The folders above them differ from machine to machine.
pub(super) fn input_names(outcome: &Outcome) -> Vec<String> {
    let name =
        |input: &PathBuf| input.file_name().map_or(".".into(), |it| stable_path(&it.to_string_lossy()));
    let mut names = Vec::from_iter(outcome.inputs.iter().map(name));
    names.sort_unstable();
    names
}

/// Those of `names` that are not among `others`. The wheels for each Python have one name, so repeats count.
pub(super) fn beyond(names: &[String], others: &[String]) -> Vec<String> {
    let mut left = foldhash::HashMap::<_, usize>::default();
    others.iter().for_each(|name| *left.entry(name).or_default() += 1);
    let mut is_matched =
        |name| left.get_mut(&name).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    let mut rest = Vec::new();
    for name in names {
        rest.extend((!is_matched(name)).then(|| name.clone()));
    }
    rest
}

impl<'o> Scope<'o> {
    pub(super) fn of(outcome: &'o Outcome, identities: &'o Identities, baseline: &Baseline) -> Self {
        let excluded = &outcome.left_out.paths;
        let unopened = outcome.not_opened().map(|(file, report, _)| {
            report.subject.library().iter().fold(file.to_owned(), |path, step| path.join(step))
        });
        let (mut unread, mut partly_read) = (HashSet::new(), HashSet::new());
        for path in excluded.iter().cloned().chain(unopened) {
            let path = stable_path(&path.to_string_lossy());
            unread.extend(path.rsplit('/').next().map(String::from));
            partly_read.extend(path.split('/').chain(["."]).map(String::from));
        }
        let is_excluded_folder = |input: &Path| excluded.contains(input) && input.is_dir();
        let has_all_inputs = match outcome.inputs.iter().any(|input| is_excluded_folder(input)) {
            true => Some(false),
            false => baseline.inputs.as_ref().map(|names| beyond(names, &input_names(outcome)).is_empty()),
        };
        Self { outcome, has_all_inputs, files: identities.files(), unread, partly_read }
    }

    /// `is_found` says whether the outcome has some of it.
    pub(super) fn has(
        &self,
        Identity { file, rule, target, warning, .. }: &Identity,
        is_found: bool,
    ) -> bool {
        let is_in_a_checked_file =
            || Path::new(file).ancestors().filter_map(Path::to_str).any(|path| self.files.contains(path));
        let target = target.as_ref().and_then(|target| target.parse().ok());
        self.has_all_inputs.unwrap_or_else(|| is_found || is_in_a_checked_file())
            && !file.split('/').any(|name| self.unread.contains(name))
            && !file.rsplit('/').next().is_some_and(|name| self.partly_read.contains(name))
            && rule.parse().ok().is_none_or(|rule| self.outcome.verifier.looks_for(rule, target, *warning))
    }
}
