//! Finds the kpack archives that a library refers to.

use std::fs;
use std::path::{Path, PathBuf};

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

const PLACEHOLDER: &str = "@GFXARCH@";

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
    pub(super) fn archives(&self, library: &Path) -> Vec<PathBuf> {
        let folder = fs::canonicalize(library)
            .ok()
            .and_then(|library| Some(library.parent()?.to_owned()))
            .unwrap_or_default();
        let candidates = self.search_paths.iter().flat_map(|pattern| expand(&folder, pattern));
        let mut archives: Vec<_> =
            candidates.filter(|path| path.is_file()).filter_map(|path| fs::canonicalize(path).ok()).collect();
        archives.sort();
        archives.dedup();
        archives
    }

    pub(super) fn unresolved(&self) -> Finding {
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
