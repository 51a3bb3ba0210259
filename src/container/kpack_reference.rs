//! Finds the kpack archives that a library refers to.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::sources::KPACK;
use crate::rule::{Rule, rules};
use crate::target::Target;

rules! {
    KPACK_ARCHIVE_MISSING {
        name: "kpack-archive-missing",
        severity: Warning,
        attributes: [HidesCode],
        problem: "A library keeps its device code in kpack archives, and none of it was found, so none was \
            checked.",
        help: "install the package with the archives, and check the library where it is installed",
        reference: KPACK,
        example: Shell [
            "# The library's code is in rocm/.kpack, which is not copied along.",
            "mkdir app && cp -r rocm/lib app",
            "hsa-loader verify app/lib/libk.so",
        ],
        cases: [
            findings(&[][..], &[("gfx90a", &[0, 1][..])], |archives| {
                on_disk(Verifier::new(), split_library(archives), "lib/libk.so")
            })
            .alone(),
        ],
    }
}

const ONLY_VARIABLE: &str = "ROCM_KPACK_PATH";
const ONLY_HELP: &str = "unset ROCM_KPACK_PATH, or list every archive in it: the files, not their folder. \
    ROCM_KPACK_PATH_PREFIX adds archives to a library's own";

const PLACEHOLDER: &str = "@GFXARCH@";

/// The archives that kpack's loader takes from the environment.
#[derive(Clone, Debug, Default)]
pub(super) struct NamedArchives {
    /// Their real paths.
    pub(super) archives: Vec<PathBuf>,
    /// Whether they replace each library's own search paths, rather than add to them.
    pub(super) are_the_only_ones: bool,
}

impl NamedArchives {
    pub(super) fn from_environment() -> Self {
        let paths = |variable| {
            let list = env::var_os(variable).unwrap_or_default();
            env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect::<Vec<_>>()
        };
        let only = paths(ONLY_VARIABLE);
        let are_the_only_ones = !only.is_empty();
        let paths = if are_the_only_ones { only } else { paths("ROCM_KPACK_PATH_PREFIX") };
        Self { archives: real_files(paths.into_iter()), are_the_only_ones }
    }

    /// What to say of an archive in a directory, if ROCm would not look at it.
    pub(super) fn displacing(&self, file: &Path) -> Option<Finding> {
        let is_displaced = self.are_the_only_ones
            && file.extension().is_some_and(|ending| ending == "kpack")
            && fs::canonicalize(file).is_ok_and(|file| !self.archives.contains(&file));
        is_displaced.then(|| {
            let message =
                format!("{ONLY_VARIABLE} is set and does not name this archive, so ROCm will not open it");
            Finding::new(Rule::CONTAINER_UNSUPPORTED, message).with_help(ONLY_HELP)
        })
    }
}

fn real_files(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        paths.filter(|path| path.is_file()).filter_map(|path| fs::canonicalize(path).ok()).collect();
    files.sort();
    files.dedup();
    files
}

/// What a library says of where its code went.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub(super) search_paths: Vec<String>,
    /// The names of its bundles in the archives.
    pub(super) wanted: Vec<String>,
    /// In a running program: the GPUs whose objects are wanted, or none for all.
    pub(super) only_for: Option<Vec<Target>>,
}

impl Reference {
    /// The archives that exist for any processor. Paths start from the library's own folder.
    pub(super) fn archives(&self, library: &Path, named: &NamedArchives) -> Vec<PathBuf> {
        if named.are_the_only_ones {
            return named.archives.clone();
        }
        let folder = fs::canonicalize(library)
            .ok()
            .and_then(|library| Some(library.parent()?.to_owned()))
            .unwrap_or_default();
        let candidates = self.search_paths.iter().flat_map(|pattern| expand(&folder, pattern));
        real_files(candidates.chain(named.archives.iter().cloned()))
    }

    /// `is_displaced` says that the environment has replaced its search paths.
    pub(super) fn unresolved(&self, is_displaced: bool) -> Finding {
        if is_displaced {
            let message = format!(
                "the library's code is in kpack archives, and none that {ONLY_VARIABLE} names has it"
            );
            return Finding::new(Rule::KPACK_ARCHIVE_MISSING, message).with_help(ONLY_HELP);
        }
        let place =
            self.search_paths.first().map(|path| Name::from(path.as_str()).quoted()).unwrap_or_default();
        Finding::new(
            Rule::KPACK_ARCHIVE_MISSING,
            format!("the library's code is in kpack archives such as {place}, and none of it was found"),
        )
    }
}

fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once(PLACEHOLDER) else { return vec![folder.join(pattern)] };
    let (parent, prefix) = before.split_at(before.rfind('/').map_or(0, |slash| slash + 1));
    let (suffix, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let names = fs::read_dir(folder.join(parent))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let fits = |name: &String| {
        name.strip_prefix(prefix)
            .and_then(|name| name.strip_suffix(suffix))
            .is_some_and(|target| target.starts_with("gfx"))
    };
    names.filter(fits).map(|name| folder.join(format!("{parent}{name}{rest}"))).collect()
}
