//! Finds the change to the search that mends a fault, by following the loader again under each that might.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use indexmap::IndexSet;

use super::file::{entries, file_name, folder_of};
use super::process::{Job, Via};
use super::search::{Glibc, Search};
use crate::base::text::{escaped, shell_word};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mend {
    /// An entry of `LD_LIBRARY_PATH` must go.
    DropFolder(String),
    DropPreload(String),
    PutFirst(PathBuf),
    /// The loader of a tree that has a glibc of its own.
    StartBehind(PathBuf),
    /// Nothing else beats an RPATH.
    Preload(PathBuf),
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

impl Mend {
    fn applied(&self, search: &Search) -> Search {
        let mut search = search.clone();
        match self {
            Self::DropFolder(entry) => search.library_path.retain(|it| it != entry),
            Self::DropPreload(entry) => search.preload.retain(|it| it != entry),
            Self::PutFirst(folder) => {
                search.library_path.retain(|it| Path::new(it) != folder);
                search.library_path.insert(0, text(folder));
            }
            Self::StartBehind(loader) => {
                (search.glibc, search.library_path) =
                    (Glibc::at(loader).into(), vec![text(folder_of(loader))]);
                (search.is_launched, search.has_path_option) = (true, true);
            }
            Self::Preload(library) => search.preload.push(text(library)),
        }
        search
    }

    /// Whether a script that starts the program may well do it already.
    pub(super) fn adds_to_search(&self) -> bool {
        matches!(self, Self::PutFirst(_) | Self::StartBehind(_))
    }

    pub(super) fn help(&self, search: &Search) -> String {
        let mended = self.applied(search);
        let set = |name, values: &[String]| match values {
            [] => format!("`unset {name}`"),
            _ => format!("`export {name}={}`", shell_word(&values.join(":"))),
        };
        let library_path = match mended.has_path_option {
            true => {
                let (loader, path) = (text(&mended.glibc.loader), mended.library_path.join(":"));
                format!("`{} --library-path {} PROGRAM`", shell_word(&loader), shell_word(&path))
            }
            false => set("LD_LIBRARY_PATH", &mended.library_path),
        };
        let preload = set("LD_PRELOAD", &mended.preload);
        match self {
            Self::DropFolder(entry) => format!("take {} out of the search: {library_path}", escaped(entry)),
            Self::DropPreload(entry) => format!("do not preload {}: {preload}", escaped(entry)),
            Self::PutFirst(folder) => {
                format!("have {} searched first: {library_path}", escaped(&text(folder)))
            }
            Self::StartBehind(_) => {
                format!("start programs with the glibc that it was built for: {library_path}")
            }
            Self::Preload(library) => format!("have {} loaded first: {preload}", escaped(&text(library))),
        }
    }

    /// The gentlest change after which the most of these jobs have no fault, while none loses a library and the `sound`
    /// ones stay so. `folders` have more of
    /// ROCm's libraries, and the `culprit` is the library that is in the way.
    pub(super) fn find(
        search: &Search,
        jobs: &[&Job],
        sound: &[&Job],
        folders: &[PathBuf],
        culprit: Option<&Path>,
    ) -> Option<Self> {
        const JOBS: usize = 8;
        const FOLDERS: usize = 32;
        let process = jobs.first()?.load(search);
        let mut candidates = IndexSet::new();
        candidates.extend(search.preload.iter().cloned().map(Self::DropPreload));
        let own_loader = search.glibc.loader.canonicalize().ok();
        // A loader works only with its own libc.
        let has_own_libc = |entry: &str| {
            let is_beside =
                Path::new(entry).canonicalize().ok().as_deref() == own_loader.as_deref().map(folder_of);
            is_beside
                && (search.is_launched
                    || !search.glibc.default_folders.iter().any(|it| it == Path::new(entry)))
        };
        candidates.extend(process.loaded.iter().filter_map(|it| match it.via {
            Via::LibraryPath(index) if !has_own_libc(&search.library_path[index]) => {
                Some(Self::DropFolder(search.library_path[index].clone()))
            }
            _ => None,
        }));

        let in_use = process
            .loaded
            .iter()
            .filter(|it| it.file.stem.is_some())
            .map(|it| folder_of(&it.file.real).into());
        let folders = IndexSet::<PathBuf>::from_iter(
            in_use.chain(folders.iter().cloned()).chain(search.installed_folders()),
        );
        for folder in folders.iter().take(FOLDERS) {
            let is_loader = |path: &PathBuf| {
                file_name(path).starts_with("ld-linux") && path.canonicalize().ok() != own_loader
            };
            // A libc works only under its own loader.
            let loader = entries(folder).into_iter().find(is_loader);
            candidates.insert(loader.map_or(Self::PutFirst(folder.clone()), Self::StartBehind));
        }
        if let Some(soname) = culprit.and_then(|path| search.files.get(path)?.elf.soname.clone()) {
            let copies = folders.iter().map(|folder| folder.join(&soname));
            let copies = copies.chain(process.places(&soname, None).into_iter().map(|(path, _)| path));
            let may_preload = |path: &PathBuf| soname != "libc.so.6" && search.files.get(path).is_some();
            candidates.extend(copies.filter(may_preload).take(FOLDERS).map(Self::Preload));
        }

        // Whether it has a fault, and every library that it lacks.
        let state = |job: &Job, search: &Search| {
            let mut process = job.load(search);
            let lacking = HashSet::from_iter(process.missing.iter().map(|it| it.name.clone()));
            (process.fault(job).is_some() || process.is_cut_short(), lacking)
        };
        let before = Vec::from_iter(jobs.iter().take(JOBS).map(|job| (*job, state(job, search))));
        let sound = Vec::from_iter(sound.iter().take(JOBS).map(|job| (*job, state(job, search))));
        let mended = |mend: &Self| {
            let (search, mut count) = (mend.applied(search), 0);
            for (job, (had_fault, lacked)) in &before {
                let (has_fault, lacks) = state(job, &search);
                if !lacks.is_subset(lacked) {
                    return 0;
                }
                count += usize::from(!has_fault && (*had_fault || lacks.is_empty()));
            }
            let is_harmed = |(job, (had_fault, lacked)): &(&Job, (bool, HashSet<String>))| {
                let (has_fault, lacks) = state(job, &search);
                has_fault && !had_fault || !lacks.is_subset(lacked)
            };
            if count == 0 || sound.iter().any(is_harmed) { 0 } else { count }
        };
        let mut best = None;
        for mend in candidates {
            let count = mended(&mend);
            if count == jobs.len().min(JOBS) {
                return Some(mend);
            } else if count > best.as_ref().map_or(0, |(count, _)| *count) {
                best = Some((count, mend));
            }
        }
        best.map(|(_, mend)| mend)
    }
}
