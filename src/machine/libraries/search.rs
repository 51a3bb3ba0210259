//! What decides a library's search apart from the files that ask: the dynamic loader, its index and its variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use foldhash::HashMap;

use super::ROCR_SONAME;
use super::file::{Files, file_name};
use crate::base::text::escaped_path;
use crate::container::{read_file, with_mapped_file};
use crate::format::host_symbols::constants;
use crate::format::ld_cache;

/// What is built into a dynamic loader.
#[derive(Clone, Debug, Default)]
pub(super) struct Glibc {
    pub(super) loader: PathBuf,
    /// Of glibc 2.
    pub(super) minor: Option<u32>,
    pub(super) default_folders: Vec<PathBuf>,
    pub(super) cache: HashMap<String, Vec<PathBuf>>,
    /// What could not be read.
    pub(super) doubt: Option<String>,
}

impl Glibc {
    pub(super) fn at(loader: &Path) -> Self {
        let read = |file: &[u8]| {
            let strings = constants(file).unwrap_or(file).split(|byte| *byte == 0);
            let strings = Vec::from_iter(strings.filter_map(|text| str::from_utf8(text).ok()));
            let is_folder =
                |text: &&&str| text.starts_with('/') && text.ends_with('/') && text.contains("/lib");
            let folders =
                indexmap::IndexSet::<_>::from_iter(strings.iter().filter(is_folder).map(PathBuf::from));
            let version = strings.iter().find_map(|text| text.split_once("release version 2."));
            let minor = version.and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
            let cache = strings.iter().find(|text| text.starts_with('/') && text.ends_with("/ld.so.cache"));
            (Vec::from_iter(folders), minor, cache.map(PathBuf::from))
        };
        let (default_folders, minor, cache) = with_mapped_file(loader, false, read).unwrap_or_default();
        let mut glibc = Self { loader: loader.into(), minor, default_folders, ..Self::default() };
        if glibc.default_folders.is_empty() {
            glibc.doubt =
                Some(format!("the dynamic loader {} cannot be read as glibc's", escaped_path(loader)));
        }
        // A machine need not have one.
        if let Some(path) = cache.filter(|path| path.exists()) {
            let file = read_file(&path).unwrap_or_default();
            match ld_cache::entries(&file) {
                Some(all) => {
                    all.for_each(|(name, path)| glibc.cache.entry(name.into()).or_default().push(path.into()))
                }
                None => glibc.doubt = Some(format!("{} cannot be read", escaped_path(&path))),
            }
        }
        glibc
    }

    /// What `$LIB` stands for, such as `lib64` or `lib/x86_64-linux-gnu`.
    pub(super) fn lib(&self) -> &str {
        let first = self.default_folders.first().and_then(|folder| folder.to_str()).unwrap_or_default();
        first.rfind("/lib").map_or("lib", |at| first[at..].trim_matches('/'))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    pub(super) glibc: Arc<Glibc>,
    /// Whether programs are started as `ld.so PROGRAM`.
    pub(super) is_launched: bool,
    /// Whether `library_path` is the loader's option, which takes the place of the variable.
    pub(super) has_path_option: bool,
    pub(super) library_path: Vec<String>,
    /// From `LD_PRELOAD`.
    pub(super) preload: Vec<String>,
    /// From the loader's option, and `/etc/ld.so.preload`.
    pub(super) other_preload: Vec<String>,
    /// Whether `GLIBC_TUNABLES` gives every program an executable stack.
    pub(super) has_executable_stack: bool,
    pub(super) rocm_path: Option<PathBuf>,
    /// Where AMD's packages go.
    pub(super) opt: PathBuf,
    /// This process's own.
    pub(super) program: Option<PathBuf>,
    pub(super) files: Arc<Files>,
}

fn preloads(list: &str) -> Vec<String> {
    list.split([':', ' ', '\t', '\n']).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// An empty entry is the current folder, but an empty list has none.
pub(super) fn folders(list: &str) -> Vec<String> {
    list.split([':', ';']).filter(|_| !list.is_empty()).map(String::from).collect()
}

impl Search {
    pub(super) fn of_this_process() -> Self {
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let files = Arc::<Files>::default();
        let own = env::current_exe().unwrap_or_default();
        let is_launched = file_name(&own).starts_with("ld-") && file_name(&own).contains(".so");
        // The loader hides its own arguments from the program, but not from the kernel.
        let line = is_launched.then(|| fs::read("/proc/self/cmdline").ok()).flatten().unwrap_or_default();
        let line = String::from_utf8_lossy(&line);
        let options = loader_options(line.split('\0').skip(1));
        let option = |name| options.iter().rfind(|it| it.0 == name).map(|it| it.1);

        let interpreter = files.get(&own).and_then(|file| file.elf.interpreter.clone());
        let loader = match is_launched {
            true => own.clone(),
            // A static build of this program has none.
            false => interpreter.unwrap_or_else(|| "/lib64/ld-linux-x86-64.so.2".into()).into(),
        };
        let mut glibc = Glibc::at(&loader);
        if option("--inhibit-cache").is_some() {
            glibc.cache.clear();
        }
        let for_all = fs::read_to_string("/etc/ld.so.preload").unwrap_or_default();
        Self {
            glibc: glibc.into(),
            is_launched,
            has_path_option: option("--library-path").is_some(),
            library_path: folders(option("--library-path").unwrap_or(&variable("LD_LIBRARY_PATH"))),
            preload: preloads(&variable("LD_PRELOAD")),
            other_preload: [option("--preload").unwrap_or_default(), &for_all].map(preloads).concat(),
            has_executable_stack: variable("GLIBC_TUNABLES")
                .split(':')
                .any(|it| it == "glibc.rtld.execstack=2"),
            rocm_path: rocm_path(),
            opt: OPT.into(),
            program: (!is_launched).then_some(own),
            files,
        }
    }

    /// A program may name another loader than ours, as those of Nix do.
    pub(super) fn for_program(&self, program: &Path) -> Self {
        let named = self.files.get(program).and_then(|file| file.elf.interpreter.clone()).map(PathBuf::from);
        let is_ours = |loader: &PathBuf| loader.canonicalize().ok() == self.glibc.loader.canonicalize().ok();
        match named.filter(|loader| !self.is_launched && !is_ours(loader)) {
            Some(loader) => Self { glibc: Glibc::at(&loader).into(), ..self.clone() },
            None => self.clone(),
        }
    }

    /// The folders in which ROCr is tried when the loader finds none.
    pub(super) fn usual_folders(&self) -> Vec<PathBuf> {
        usual_folders(self.rocm_path.clone(), &self.opt)
    }

    /// The same, and those of the releases that are installed side by side.
    pub(super) fn installed_folders(&self) -> Vec<PathBuf> {
        let named = |folder: &Path, start| {
            let mut trees = super::file::entries(folder);
            trees.retain(|tree| file_name(tree).starts_with(start));
            trees.into_iter().rev().map(|tree| tree.join("lib"))
        };
        let beside = named(&self.opt, "rocm-").chain(named(&self.opt.join("rocm"), "core-"));
        self.usual_folders().into_iter().chain(beside).filter(|folder| folder.is_dir()).collect()
    }
}

const OPT: &str = "/opt";

fn rocm_path() -> Option<PathBuf> {
    env::var_os("ROCM_PATH").filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// The bare name comes first, so that a process that already uses HSA keeps its own copy of ROCr.
pub(crate) fn usual_places_of_rocr() -> Vec<PathBuf> {
    let in_folders =
        usual_folders(rocm_path(), OPT.as_ref()).into_iter().map(|folder| folder.join(ROCR_SONAME));
    [ROCR_SONAME.into()].into_iter().chain(in_folders).collect()
}

fn usual_folders(rocm_path: Option<PathBuf>, opt: &Path) -> Vec<PathBuf> {
    let roots = rocm_path.into_iter().chain([opt.join("rocm")]);
    roots.flat_map(|root| ["lib", "lib64"].map(|folder| root.join(folder))).collect()
}

/// Each option before the program's name, with its value.
fn loader_options<'w>(mut words: impl Iterator<Item = &'w str>) -> Vec<(&'w str, &'w str)> {
    let mut options = Vec::new();
    while let Some(name) = words.next().filter(|word| word.starts_with("--") && *word != "--") {
        options.push((name, if name == "--inhibit-cache" { "" } else { words.next().unwrap_or_default() }));
    }
    options
}
