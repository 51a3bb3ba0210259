//! Lists what lies below a directory.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use walkdir::{DirEntry, WalkDir};

use super::entry::Damage;
use super::place::Place;
use super::unopened;
use crate::base::name::Name;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::rule::Rule;

/// The regular files below a directory, in the order of their names. Among them, with the reason, is whatever else
/// might lead to device code and cannot be opened.
///
/// A link to a file counts only if nothing else leads there, so a library is not taken once for each of its names.
pub fn files_below(directory: impl AsRef<Path>) -> Result<Vec<(PathBuf, Option<Damage>)>> {
    let root = directory.as_ref();
    let real_root = root.canonicalize().map_err(|error| Error::io(root, error))?;
    let (mut linked, mut files) = (HashSet::default(), Vec::new());
    for entry in WalkDir::new(root).sort_by_file_name() {
        let (path, obstacle) = match entry {
            Ok(entry) if entry.file_type().is_file() => (entry.into_path(), None),
            Ok(entry) if entry.path_is_symlink() => match follow(&entry, &real_root, &mut linked) {
                Link::ToNothingNew => continue,
                Link::ToFile => (entry.into_path(), None),
                Link::Unfollowed(finding) => (entry.into_path(), Some(finding)),
            },
            Ok(_) => continue,
            Err(error) => {
                let (path, depth) = (error.path().unwrap_or(root).to_owned(), error.depth());
                let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
                match Error::io(&path, cause) {
                    error if depth == 0 => return Err(error),
                    error => (path, Some(unreadable(&error))),
                }
            }
        };
        files.push((path, obstacle.map(|finding| Damage::new(Place::default(), finding))));
    }
    Ok(files)
}

enum Link {
    ToNothingNew,
    ToFile,
    Unfollowed(Finding),
}

fn follow(link: &DirEntry, root: &Path, linked: &mut HashSet<PathBuf>) -> Link {
    match link.path().canonicalize() {
        Ok(target) if target.starts_with(root) || !linked.insert(target.clone()) => Link::ToNothingNew,
        Ok(target) if target.is_file() => Link::ToFile,
        Ok(target) if target.is_dir() => {
            let target = Name(target.as_os_str().as_encoded_bytes()).quoted();
            let message = format!("this is a link to the folder {target}, which hsa-loader does not follow");
            let finding = Finding::new(Rule::CONTAINER_UNSUPPORTED, message);
            Link::Unfollowed(finding.with_help("name that folder too"))
        }
        Ok(_) => Link::ToNothingNew,
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Link::Unfollowed(unreadable(&Error::io(link.path(), error)))
        }
        Err(_) => unopened::dangling_link(&link.file_name().to_string_lossy())
            .map_or(Link::ToNothingNew, Link::Unfollowed),
    }
}

pub(super) fn unreadable(why: &impl std::fmt::Display) -> Finding {
    Finding::new(Rule::FILE_UNREADABLE, why.to_string())
}

/// For a file that the caller reads by itself, and could not.
pub fn unreadable_file(why: &impl std::fmt::Display) -> Damage {
    Damage::new(Place::default(), unreadable(why))
}
