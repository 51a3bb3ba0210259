//! Which of a baseline's entries a check has looked for. Only those can be said to be gone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Identities;
use super::entries::{Key, Unread, View};
use super::place::Place;
use crate::base::group::grouped;
use crate::base::path_pattern::InputPath;
use crate::base::stable_names::stable_path;
use crate::input::Outcome;
use crate::report::Identity;

pub(super) struct Scope<'o> {
    outcome: &'o Outcome,
    pub(super) inputs: BTreeSet<Place>,
    /// The files that were read, each with the Pythons of its builds.
    files: HashMap<Place, BTreeSet<Option<String>>>,
    /// The folders above those.
    folders: HashSet<String>,
    unread_at: HashMap<Place, Unread>,
    /// What is unread at a place or anywhere below it. A verdict on a folder depends on all its files.
    unread_in: HashMap<String, Unread>,
    /// The inputs and the steps in them that a place stands for, since patterns see real names. Only `per-path` needs them.
    real_paths: HashMap<Place, BTreeSet<(&'o Path, String)>>,
}

impl<'o> Scope<'o> {
    /// `home` is the baseline's folder.
    pub(super) fn of(outcome: &'o Outcome, identities: &Identities, home: &Place) -> Self {
        let mut files = HashMap::<_, BTreeSet<_>>::new();
        for (source, place) in identities.places() {
            files.entry(place).or_default().insert(python_of(source));
        }
        let folders = HashSet::<_>::from_iter(files.keys().flat_map(|file| file.and_above().skip(1)));
        let folders = folders.into_iter().map(String::from).collect();
        let excluded = outcome.left_out.causes.iter().map(|(path, text)| (Place::of(path), text.clone()));
        let unopened = outcome.not_opened().map(|(file, report, _)| {
            let place = Place::of(file).join(&stable_path(&report.subject.library().join("/")));
            let name = place.names().last().unwrap_or_default().to_owned();
            (place, name)
        });
        let (mut unread_at, mut unread_in) = (HashMap::<_, Unread>::new(), HashMap::<_, Unread>::new());
        for (place, why) in excluded.chain(unopened).chain(other_versions(outcome, home)) {
            for folder in place.and_above() {
                unread_in.entry(folder.to_owned()).or_default().insert(why.clone());
            }
            unread_at.entry(place).or_default().insert(why);
        }
        let inputs = outcome.inputs.iter().map(|input| Place::of(input)).collect();
        let real_paths = if outcome.verifier.varies_by_path() { real_paths(outcome) } else { HashMap::new() };
        Self { outcome, inputs, files, folders, unread_at, unread_in, real_paths }
    }

    /// Whether it has seen as much of an entry's file as the check that recorded it. Version 1 does not say.
    pub(super) fn has(&self, key: &Key) -> bool {
        let (Some(place), View { python, unread }) = (key.place(), &key.view) else { return false };
        self.is_in_an_input(&place)
            && (python.is_none() || self.pythons_at(&place).is_none_or(|all| all.contains(python)))
            && self.unread(&place, &key.identity).is_some_and(|now| now.is_subset(unread))
    }

    /// The ways in which it has looked for such a finding at `place`: none unless it has read something there.
    pub(super) fn views_of(&self, place: &Place, identity: &Identity) -> Vec<View> {
        let is_read =
            self.is_in_an_input(place) && !place.and_above().any(|it| self.unread_at.contains_key(it));
        let Some(unread) = is_read.then(|| self.unread(place, identity)).flatten() else { return Vec::new() };
        let of_a_folder = self.folders.contains(place.as_str()).then_some(None);
        let pythons = self.pythons_at(place).into_iter().flatten().cloned().chain(of_a_folder);
        pythons.map(|python| View { python, unread: unread.clone() }).collect()
    }

    fn is_in_an_input(&self, place: &Place) -> bool {
        place.and_above().any(|it| self.inputs.contains(it))
    }

    fn pythons_at(&self, place: &Place) -> Option<&BTreeSet<Option<String>>> {
        place.and_above().find_map(|it| self.files.get(it))
    }

    /// What could hide such a finding at `place`. `None` if the flags or the settings do not look for it there at all.
    pub(super) fn unread(&self, place: &Place, identity: &Identity) -> Option<Unread> {
        let around = place.and_above().filter_map(|it| self.unread_at.get(it));
        let mut unread: Unread =
            around.chain(self.unread_in.get(place.as_str())).flatten().cloned().collect();
        let Ok(rule) = identity.rule.parse() else { return Some(unread) };
        let target = identity.target.as_ref().and_then(|target| target.parse().ok());
        let verifier = &self.outcome.verifier;
        let Some((nearest, paths)) = place.and_above().find_map(|it| Some((it, self.real_paths.get(it)?)))
        else {
            return verifier.looks_for(rule, target, identity.warning).then_some(unread);
        };
        let rest = &place.as_str()[nearest.len()..];
        let looking = paths.iter().filter(|(input, steps)| {
            let there = verifier.at_path(&InputPath::of(input), &[steps.as_str(), rest]);
            there.looks_for(rule, target, identity.warning)
        });
        let looking = looking.count();
        // As for one member of a static library.
        unread.extend((looking < paths.len()).then(|| "per-path".into()));
        (looking > 0).then_some(unread)
    }
}

/// The tag of a wheel that is for one Python. That of its ABI comes last, and tells a free-threaded build too.
pub(super) fn python_of(file: &Path) -> Option<String> {
    let tags = file.file_name()?.to_str()?.strip_suffix(".whl")?.split('-').skip(2);
    tags.filter(|tag| tag.starts_with("cp3") || tag.starts_with("pypy")).last().map(String::from)
}

fn real_paths(outcome: &Outcome) -> HashMap<Place, BTreeSet<(&Path, String)>> {
    let mut paths = HashMap::<_, BTreeSet<_>>::new();
    for (input, source, reports) in outcome.files_by_input() {
        let (top, file) = (Place::of(input), source.strip_prefix(input).unwrap_or(source));
        let steps = |inner: Vec<&str>| format!("{}/{}", file.to_string_lossy(), inner.join("/"));
        let subjects = reports.iter().map(|report| &report.subject);
        let files = subjects.map(|it| (steps(it.library_behind_kpack()), steps(it.file_steps())));
        for (library, member) in BTreeSet::from_iter(files) {
            paths.entry(top.join(&stable_path(&library))).or_default().insert((input, member));
            for folder in Path::new(library.trim_matches('/')).ancestors().skip(1).filter_map(Path::to_str) {
                paths.entry(top.join(&stable_path(folder))).or_default().insert((input, folder.into()));
            }
        }
    }
    paths
}

/// The inputs that have a namesake on the disk which is no input, such as the wheel for another Python. They share
/// their entries. The folders above the baseline do not count: another checkout has its own.
fn other_versions(outcome: &Outcome, home: &Place) -> Vec<(Place, String)> {
    let inputs = BTreeSet::from_iter(outcome.inputs.iter().map(|input| InputPath::of(input).0));
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for input in &inputs {
        let place = Place::of(input);
        for path in input.ancestors().take(place.names().count() - place.shared_with(home)) {
            let (Some(folder), Some(name), Ok(rest)) =
                (path.parent(), path.file_name(), input.strip_prefix(path))
            else {
                continue;
            };
            let name = name.to_string_lossy();
            versions.entry((folder, stable_path(&name), rest)).or_default().insert(name);
        }
    }
    let read: HashSet<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let is_unread =
        |path: PathBuf| path.canonicalize().is_ok_and(|it| !it.ancestors().any(|it| read.contains(it)));
    let (mut listings, mut found) = (HashMap::new(), Vec::new());
    for ((folder, stable, rest), names) in versions {
        let listing = listings.entry(folder).or_insert_with(|| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let named = entries.map(|it| (stable_path(&it.file_name().to_string_lossy()), it.path()));
            HashMap::<_, _>::from_iter(grouped(named))
        });
        let whole = |path: &PathBuf| path.iter().chain(rest).collect::<PathBuf>();
        if listing.get(&stable).is_some_and(|paths| paths.iter().map(whole).any(is_unread)) {
            let place = Place::of(folder).join(&stable).join(&stable_path(&rest.to_string_lossy()));
            found.push((place, format!("all but {}", Vec::from_iter(names).join(", "))));
        }
    }
    found
}
