//! Follows glibc's dynamic loader through a process, without running anything: ld.so(8), and `dl-load.c`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::file::{HostFile, Probe, folder_of};
use super::search::Search;
use crate::base::limits;
use crate::base::text::{escaped, escaped_path};

/// How a library was found. The searches are in the loader's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Via {
    Preload,
    Rpath,
    /// With the number of its entry.
    LibraryPath(usize),
    Runpath,
    Cache,
    DefaultFolder,
    Path,
    /// A Python package has loaded it beforehand.
    Package,
    /// Only a guess that one has.
    Elsewhere,
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Preload => "LD_PRELOAD",
            Self::Rpath => "an RPATH",
            Self::LibraryPath(_) => "LD_LIBRARY_PATH",
            Self::Runpath => "a RUNPATH",
            Self::Cache => "ld.so.cache",
            Self::DefaultFolder => "the loader's default folders",
            Self::Path => "its path",
            Self::Package | Self::Elsewhere => "a Python package",
        })
    }
}

/// The paths of some libraries.
pub(super) type BySoname = Arc<HashMap<String, PathBuf>>;

/// A library that a program opens after its start, or the program itself.
#[derive(Clone, Debug, Default)]
pub(super) struct Root {
    pub(super) path: PathBuf,
    /// What its package loads first, so that the search is never asked.
    pub(super) preloaded: BySoname,
    /// What other code may have loaded, for when the search finds nothing.
    pub(super) elsewhere: BySoname,
}

#[derive(Debug)]
pub(super) struct Loaded {
    /// As it was found, with its links.
    pub(super) path: PathBuf,
    pub(super) file: Arc<HostFile>,
    pub(super) via: Via,
    /// The first to ask for it.
    pub(super) parent: Option<usize>,
    /// Whether `dlopen` brought it in, and not the program's start.
    pub(super) is_opened: bool,
}

impl Loaded {
    /// Its path, and how the loader came to it.
    pub(super) fn shown(&self, search: &Search) -> String {
        let path = escaped_path(&self.file.real);
        match self.via {
            Via::Path => path,
            Via::LibraryPath(_) if search.has_path_option => format!("{path} (by --library-path)"),
            via => format!("{path} (by {via})"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Missing {
    pub(super) name: String,
    pub(super) needer: Option<usize>,
    /// The file of the `needer`.
    pub(super) needed_by: Option<PathBuf>,
    /// A file of that name which the loader cannot use, and why.
    pub(super) obstacle: Option<(PathBuf, String)>,
}

pub(super) struct Process<'s> {
    pub(super) search: &'s Search,
    pub(super) loaded: Vec<Loaded>,
    pub(super) missing: Vec<Missing>,
    program: Option<usize>,
    /// Every name that a library was asked for by, and its soname.
    by_name: HashMap<String, usize>,
    /// How many of `loaded` have what they need.
    done: usize,
    has_started: bool,
    probes: usize,
}

type Found = (PathBuf, Arc<HostFile>, Via);

impl<'s> Process<'s> {
    /// With no `program`, it stands for one that has no search path and needs nothing.
    pub(super) fn start(search: &'s Search, program: Option<&Path>) -> Self {
        let (loaded, missing, by_name) = Default::default();
        let mut process =
            Self { search, loaded, missing, program: None, by_name, done: 0, has_started: false, probes: 0 };
        if let Some((path, file)) = program.and_then(|path| Some((path, search.files.get(path)?))) {
            // The kernel tells the loader the real path.
            let path = if search.is_launched { path.into() } else { file.real.clone() };
            process.program = Some(process.add((path, file, Via::Path), None));
        }
        if let Some(loader) = search.files.get(&search.glibc.loader) {
            process.add((search.glibc.loader.clone(), loader, Via::Path), None);
        }
        for name in search.preload.iter().chain(&search.other_preload) {
            let count = process.loaded.len();
            process.ask(name, process.program, &Root::default());
            process.loaded[count..].iter_mut().for_each(|it| it.via = Via::Preload);
        }
        // The loader goes on without those.
        process.missing.clear();
        process.load_needs(&Root::default());
        process.has_started = true;
        process
    }

    /// As `dlopen` does for the `caller`, or else for the program.
    pub(super) fn open(&mut self, name: &str, caller: Option<usize>, root: &Root) -> Option<usize> {
        let index = self.ask(name, caller.or(self.program), root);
        self.load_needs(root);
        index
    }

    pub(super) fn by_name(&self, name: &str) -> Option<&Loaded> {
        self.by_name.get(name).map(|index| &self.loaded[*index])
    }

    /// A library, the one that asked for it, and so on up.
    pub(super) fn chain(&self, from: Option<usize>) -> impl Iterator<Item = &Loaded> {
        std::iter::successors(from, |index| self.loaded[*index].parent).map(|index| &self.loaded[index])
    }

    /// The files that need one of these, be it through others.
    pub(super) fn depending_on(&self, missing: &[Missing], culprit: Option<&Path>) -> Vec<&HostFile> {
        let mut needers = HashMap::<usize, Vec<usize>>::default();
        for (index, it) in self.loaded.iter().enumerate() {
            let needed = it.file.elf.needed.iter().filter_map(|name| self.by_name.get(name));
            needed.for_each(|needed| needers.entry(*needed).or_default().push(index));
        }
        let culprit = self.loaded.iter().position(|it| Some(&*it.file.real) == culprit);
        let mut all = IndexSet::<_>::from_iter(missing.iter().filter_map(|it| it.needer));
        all.extend(culprit.and_then(|index| needers.remove(&index)).unwrap_or_default());
        let mut done = 0;
        while let Some(&index) = all.get_index(done) {
            all.extend(needers.remove(&index).unwrap_or_default());
            done += 1;
        }
        all.into_iter().map(|index| &*self.loaded[index].file).collect()
    }

    /// Whether a limit ended the search early.
    pub(super) fn is_cut_short(&self) -> bool {
        self.probes > limits::LIBRARY_PROBES
            || self.loaded.len() + self.missing.len() > limits::LOADED_LIBRARIES
    }

    /// Breadth first, so that the name goes to whoever is nearest to the program.
    fn load_needs(&mut self, root: &Root) {
        while let Some(file) = self.loaded.get(self.done).map(|it| it.file.clone()) {
            for name in &file.elf.needed {
                self.ask(name, Some(self.done), root);
            }
            self.done += 1;
        }
    }

    fn ask(&mut self, name: &str, needer: Option<usize>, root: &Root) -> Option<usize> {
        if self.by_name.contains_key(name) || self.is_cut_short() {
            return self.by_name.get(name).copied();
        }
        let among = |libraries: &BySoname, via| {
            let path = libraries.get(name)?;
            Some((path.clone(), self.search.files.get(path)?, via))
        };
        // A package loads what it needs itself, and leaves the rest to the search.
        let is_inner = self.chain(needer).any(|it| it.via == Via::Package);
        let (preloaded, elsewhere) =
            (among(&root.preloaded, Via::Package), among(&root.elsewhere, Via::Elsewhere));
        let found = match preloaded.clone().filter(|_| !is_inner) {
            Some(found) => Ok(found),
            None => self.find(name, needer).or_else(|obstacle| preloaded.or(elsewhere).ok_or(obstacle)),
        };
        match found {
            Ok(found) => {
                let index = self.add(found, needer);
                Some(*self.by_name.entry(name.into()).or_insert(index))
            }
            Err(obstacle) => {
                let needed_by = needer.map(|index| self.loaded[index].file.real.clone());
                self.missing.push(Missing { name: name.into(), needer, needed_by, obstacle });
                None
            }
        }
    }

    fn add(&mut self, (path, file, via): Found, parent: Option<usize>) -> usize {
        if let Some(same) = self.loaded.iter().position(|it| it.file.id == file.id) {
            return same;
        }
        if let Some(soname) = &file.elf.soname {
            self.by_name.entry(soname.clone()).or_insert(self.loaded.len());
        }
        self.loaded.push(Loaded { path, file, via, parent, is_opened: self.has_started });
        self.loaded.len() - 1
    }

    fn find(&mut self, name: &str, needer: Option<usize>) -> Result<Found, Option<(PathBuf, String)>> {
        let (mut obstacle, places) = (None, self.places(name, needer));
        self.probes += places.len();
        for (path, via) in places {
            match self.search.files.probe(&path) {
                Probe::File(file) => return Ok((path, file, via)),
                Probe::Unusable(why) => return Err(Some((path, why))),
                Probe::Unreadable(why) => obstacle = obstacle.or(Some((path, why))),
                Probe::Absent | Probe::Foreign => {}
            }
        }
        Err(obstacle)
    }

    /// All that the loader would try, in its order.
    pub(super) fn places(&self, name: &str, needer: Option<usize>) -> Vec<(PathBuf, Via)> {
        let (asking, glibc) = (needer.map(|index| &self.loaded[index]), &self.search.glibc);
        if name.contains('/') {
            return Vec::from_iter(self.expanded(name, asking).map(|path| (path, Via::Path)));
        }
        let mut folders = Vec::new();
        let mut add = |list: &Option<String>, owner, via| {
            let entries = list.iter().filter(|list| !list.is_empty()).flat_map(|list| list.split(':'));
            let room = limits::SEARCH_FOLDERS.saturating_sub(folders.len());
            folders.extend(
                entries.take(room).filter_map(|entry| Some((self.expanded(entry, Some(owner))?, via))),
            );
        };
        match asking {
            Some(asking) if asking.file.elf.runpath.is_some() => {
                add(&asking.file.elf.runpath, asking, Via::Runpath)
            }
            _ => self.chain(needer).for_each(|owner| add(&owner.file.elf.rpath, owner, Via::Rpath)),
        }
        let program = self.program.map(|index| &self.loaded[index]);
        let library_path = self.search.library_path.iter().enumerate();
        folders.extend(
            library_path
                .filter_map(|(at, entry)| Some((self.expanded(entry, program)?, Via::LibraryPath(at)))),
        );
        folders.extend(glibc.default_folders.iter().map(|folder| (folder.clone(), Via::DefaultFolder)));

        let mut places = Vec::from_iter(folders.into_iter().map(|(folder, via)| (folder.join(name), via)));
        places.extend(glibc.cache.get(name).into_iter().flatten().map(|path| (path.clone(), Via::Cache)));
        if asking.is_some_and(|it| it.file.elf.skips_default_folders) {
            places.retain(|(path, via)| {
                *via < Via::Cache || !glibc.default_folders.iter().any(|it| path.starts_with(it))
            });
        }
        places.sort_by_key(|(_, via)| *via);
        places
    }

    /// `None` if it has an `$ORIGIN` and no owner.
    fn expanded(&self, entry: &str, owner: Option<&Loaded>) -> Option<PathBuf> {
        let mut parts = entry.split('$');
        let mut path = std::ffi::OsString::from(parts.next()?);
        for part in parts {
            let after = |token: &str| {
                let braced =
                    part.strip_prefix('{').and_then(|rest| rest.strip_prefix(token)?.strip_prefix('}'));
                let goes_on = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
                braced.or(part.strip_prefix(token).filter(|rest| !rest.starts_with(goes_on)))
            };
            let (value, rest) = if let Some(rest) = after("ORIGIN") {
                (folder_of(&std::path::absolute(&owner?.path).ok()?).into(), rest)
            } else if let Some(rest) = after("LIB") {
                (self.search.glibc.lib().into(), rest)
            } else {
                after("PLATFORM")
                    .map_or((PathBuf::from("$"), part), |rest| (std::env::consts::ARCH.into(), rest))
            };
            path.extend([value.as_os_str(), rest.as_ref()]);
        }
        Some(path.into())
    }
}

/// A program, and the libraries that it then opens.
#[derive(Clone, Debug, Default)]
pub(super) struct Job {
    pub(super) program: Option<PathBuf>,
    pub(super) opened: Vec<Root>,
    /// Python's `import` looks up every symbol at once.
    pub(super) is_python: bool,
}

impl Job {
    pub(super) fn load<'s>(&self, search: &'s Search) -> Process<'s> {
        let mut process = Process::start(search, self.program.as_deref());
        for root in &self.opened {
            match search.files.get(&root.path).filter(|_| root.path.is_absolute()) {
                Some(file) => {
                    process.add((root.path.clone(), file, Via::Path), process.program);
                    process.load_needs(root);
                }
                None => _ = process.open(&root.path.to_string_lossy(), None, root),
            }
            process.open_comgr(root);
        }
        if self.opened.is_empty() {
            process.open_comgr(&Root::default());
        }
        process
    }
}

impl Process<'_> {
    /// Most builds of HIP open it themselves as they start.
    fn open_comgr(&mut self, root: &Root) {
        for index in 0..self.loaded.len() {
            let file = self.loaded[index].file.clone();
            let is_linked = file.elf.needed.iter().any(|name| name.starts_with("libamd_comgr"));
            let is_hip = file.stem == Some(super::HIP) && !is_linked;
            if let Some(name) = is_hip.then(|| file.rocm()?.comgr_soname.as_ref()).flatten() {
                self.open(name, Some(index), root);
            }
        }
    }
}

impl Missing {
    pub(super) fn obstacle_note(&self) -> Option<String> {
        let (path, why) = self.obstacle.as_ref()?;
        Some(format!("the loader cannot use {}: {}", escaped_path(path), escaped(why)))
    }
}
