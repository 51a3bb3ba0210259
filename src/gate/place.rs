//! Where a file lies, in a form that outlasts a new version and another checkout folder.

use std::path::Path;

use crate::base::path_pattern::InputPath;
use crate::base::stable_names::stable_path;

/// The stable names from the root down, with `/` between them. They go on through archives.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place(String);

impl Place {
    pub(super) fn of(path: &Path) -> Self {
        Self(stable_path(&InputPath::of(path).0.to_string_lossy()))
    }

    pub(super) fn from_names<'n>(names: impl Iterator<Item = &'n str>) -> Self {
        Self(Vec::from_iter(names.filter(|name| !["", "."].contains(name))).join("/"))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|name| !name.is_empty())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// `path` is stable already.
    pub(super) fn join(&self, path: &str) -> Self {
        Self::from_names(self.names().chain(path.split('/')))
    }

    /// Itself, and then each folder above it.
    pub(super) fn and_above(&self) -> impl Iterator<Item = &str> {
        let folders = self.0.rmatch_indices('/').map(|(end, _)| &self.0[..end]);
        [&*self.0].into_iter().chain(folders).chain([""])
    }

    /// How many of their first names are the same.
    pub(super) fn shared_with(&self, other: &Self) -> usize {
        self.names().zip(other.names()).take_while(|(own, others)| own == others).count()
    }

    /// As a baseline in `folder` stores it. What shares only the root with that does not move with the checkout.
    pub(super) fn seen_from(&self, folder: &Self) -> String {
        let shared = self.shared_with(folder);
        let up = folder.names().skip(shared).map(|_| "..");
        match Vec::from_iter(up.chain(self.names().skip(shared))) {
            _ if shared == 0 => format!("/{}", self.0),
            names if names.is_empty() => ".".into(),
            names => names.join("/"),
        }
    }

    /// The reverse of [`seen_from`](Self::seen_from).
    pub(super) fn resolve(&self, stored: &str) -> Self {
        let mut names = Vec::from_iter(self.names().filter(|_| !stored.starts_with('/')));
        for name in stored.split('/') {
            match name {
                ".." => drop(names.pop()),
                "" | "." => {}
                name => names.push(name),
            }
        }
        Self::from_names(names.into_iter())
    }
}

impl std::borrow::Borrow<str> for Place {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_stored_from_the_baselines_folder_unless_they_share_only_the_root() {
        let folder = Place::of(Path::new("/src/demo-1.2/ci"));
        for (path, stored) in [
            ("/src/demo-1.2/ci", "."),
            ("/src/demo-1.2/ci/../dist/", "../dist"),
            ("/src/demo-1.2/ci/out-2.0", "out-*"),
            ("/opt/rocm/lib", "/opt/rocm/lib"),
        ] {
            let place = Place::of(Path::new(path));
            assert_eq!((&*place.seen_from(&folder), folder.resolve(stored)), (stored, place));
        }
    }
}
