//! The files below a directory, as a stream.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use walkdir::{DirEntry, WalkDir};

use super::blob::Blob;
use super::file::unreadable;
use super::member::Content;
use super::open::{Closed, Node};
use super::place::Place;
use super::stream::Source;
use super::unopened;
use crate::base::name::Name;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::rule::Rule;

/// Yields the regular files in the order of their names. Among them, with the reason, is whatever else might lead to
/// device code and cannot be opened.
pub(super) struct Directory {
    root: PathBuf,
    real_root: PathBuf,
    entries: walkdir::IntoIter,
    /// A link to a file counts only if nothing else leads there, so a library is not taken once for each of its names.
    linked: HashSet<PathBuf>,
}

impl Directory {
    pub(super) fn open(root: &Path) -> Result<Self> {
        let real_root = root.read_dir().and_then(|_| root.canonicalize());
        Ok(Self::at_start(root.into(), real_root.map_err(|error| Error::io(root, error))?))
    }

    fn at_start(root: PathBuf, real_root: PathBuf) -> Self {
        let entries = WalkDir::new(&root).sort_by_file_name().into_iter();
        Self { root, real_root, entries, linked: HashSet::default() }
    }

    fn node(&mut self, entry: Result<DirEntry, walkdir::Error>) -> Option<Node<'static>> {
        let (content, path) = match entry {
            Ok(entry) if entry.file_type().is_file() => {
                (Content::File(entry.path().into()), entry.into_path())
            }
            Ok(entry) if entry.path_is_symlink() && entry.depth() > 0 => {
                (self.follow(&entry)?, entry.into_path())
            }
            Ok(_) => return None,
            Err(error) => {
                let path = error.path().unwrap_or(&self.root).to_owned();
                let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
                (Content::Damaged(unreadable(&Error::io(&path, cause))), path)
            }
        };
        let place = Place::in_directory(&self.root, path);
        Some(Node::Closed(Box::new(Closed { container: Blob::Borrowed(&[]), content, place })))
    }

    fn follow(&mut self, link: &DirEntry) -> Option<Content> {
        let finding = match link.path().canonicalize() {
            Ok(target) if target.starts_with(&self.real_root) || !self.linked.insert(target.clone()) => None,
            Ok(target) if target.is_file() => return Some(Content::File(link.path().into())),
            Ok(target) => target.is_dir().then(|| {
                let target = Name(target.as_os_str().as_encoded_bytes()).quoted();
                let message =
                    format!("this is a link to the folder {target}, which hsa-loader does not follow");
                Finding::new(Rule::CONTAINER_UNSUPPORTED, message).with_help("name that folder too")
            }),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Some(unreadable(&Error::io(link.path(), error)))
            }
            Err(_) => unopened::dangling_link(&link.file_name().to_string_lossy()),
        };
        let as_link =
            || Some(Content::Link(link.path().read_link().ok()?.into_os_string().into_encoded_bytes()));
        finding.map(Content::Damaged).or_else(as_link)
    }
}

impl Iterator for Directory {
    type Item = Node<'static>;

    fn next(&mut self) -> Option<Node<'static>> {
        loop {
            let entry = self.entries.next()?;
            if let Some(node) = self.node(entry) {
                return Some(node);
            }
        }
    }
}

impl Source for Directory {
    fn restarted<'s>(&self) -> Box<dyn Source + 's> {
        Box::new(Self::at_start(self.root.clone(), self.real_root.clone()))
    }
}
