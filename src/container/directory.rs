//! The files below a directory, as a stream.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use walkdir::{DirEntry, WalkDir};

use super::blob::Blob;
use super::companion::CompanionKind;
use super::file::unreadable;
use super::filter::Filter;
use super::member::Content;
use super::open::{Closed, Node};
use super::place::Place;
use super::stream::Source;
use super::{link, unopened};
use crate::base::name::Name;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::rule::Rule;

/// The kernel's own folders. They hold no device code, and some of their files never end.
const NEVER_ENTERED: [&str; 2] = ["/proc", "/sys"];

/// Yields the regular files in the order of their names. Among them, with the reason, is whatever else might lead to
/// device code and cannot be opened. A link is followed only if nothing else leads there, so each file is read once.
pub(super) struct Directory {
    root: PathBuf,
    real_root: PathBuf,
    /// That of the root, and one for each link to a folder on the way to the current file.
    walks: Vec<Walk>,
    /// By its real path, the root and the target of each link that was followed, with the path that it is read under.
    reached: HashMap<PathBuf, PathBuf>,
    filter: Filter,
}

struct Walk {
    folder: PathBuf,
    real_folder: PathBuf,
    entries: walkdir::IntoIter,
}

impl Walk {
    fn new(folder: PathBuf, real_folder: PathBuf) -> Self {
        let entries = WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter();
        Self { folder, real_folder, entries }
    }

    fn real_path(&self, entry: &DirEntry) -> PathBuf {
        self.real_folder.join(entry.path().strip_prefix(&self.folder).unwrap_or(entry.path()))
    }
}

impl Directory {
    pub(super) fn open(root: &Path) -> Result<Self> {
        let real_root = root.read_dir().and_then(|_| root.canonicalize());
        Ok(Self::at_start(root.into(), real_root.map_err(|error| Error::io(root, error))?))
    }

    fn at_start(root: PathBuf, real_root: PathBuf) -> Self {
        let walks = vec![Walk::new(root.clone(), real_root.clone())];
        let reached = [(real_root.clone(), root.clone())].into_iter().collect();
        Self { root, real_root, walks, reached, filter: Filter::default() }
    }

    fn node(&self, path: PathBuf, content: Content) -> Node<'static> {
        let place = Place::in_directory(&self.root, path);
        Node::Closed(Box::new(Closed { container: Blob::Borrowed(&[]), content, place }))
    }

    fn content(&mut self, entry: &DirEntry) -> Option<Content> {
        let kind = entry.file_type();
        // An earlier link may have led to a part of the folder that this one leads to.
        let is_read = self.walks.len() > 1 && self.reached.contains_key(&self.walks.last()?.real_path(entry));
        let is_excluded = || self.filter.excludes_member(&Place::default(), &self.inside(entry.path()));
        if kind.is_file() {
            let as_link = || self.link_to(entry.path(), &self.walks.last()?.real_path(entry));
            return if is_read { as_link() } else { Some(Content::File(entry.path().into())) };
        }
        if is_read || is_excluded() {
            if kind.is_dir() {
                self.walks.last_mut()?.entries.skip_current_dir();
            }
            return None;
        }
        if kind.is_symlink() { self.follow(entry.path()) } else { None }
    }

    /// Its path inside the root, with `/` between the names.
    fn inside(&self, path: &Path) -> String {
        let names = path.strip_prefix(&self.root).unwrap_or(path).iter().map(|name| name.to_string_lossy());
        names.collect::<Vec<_>>().join("/")
    }

    /// If the target is read under another name, a link to that name.
    fn link_to(&self, link: &Path, real_target: &Path) -> Option<Content> {
        let (real, read_as) = real_target.ancestors().find_map(|real| self.reached.get_key_value(real))?;
        let target = self.inside(&read_as.join(real_target.strip_prefix(real).ok()?));
        Some(Content::Link(link::relative(&self.inside(link), &target).into()))
    }

    fn follow(&mut self, link: &Path) -> Option<Content> {
        let target = match link.canonicalize() {
            Ok(target) => target,
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                return Some(Content::Damaged(unreadable(&Error::io(link, error))));
            }
            Err(_) => {
                return unopened::dangling_link(&link.file_name()?.to_string_lossy()).map(Content::Damaged);
            }
        };
        // A side file counts in each folder that has it, and its name says what it is.
        let name = link.file_name()?.to_string_lossy();
        let is_side_file =
            CompanionKind::named(&name).is_some() || unopened::is_named_like_device_code(&name);
        if is_side_file
            && target.is_file()
            && link.parent()?.canonicalize().ok().as_deref() != target.parent()
        {
            return Some(Content::File(link.into()));
        }
        if let Some(content) = self.link_to(link, &target) {
            return Some(content);
        }
        if target.is_file() {
            self.reached.insert(target, link.into());
            return Some(Content::File(link.into()));
        }
        if self.real_root.starts_with(&target) || target.parent().is_none() {
            let target = Name(target.as_os_str().as_encoded_bytes()).quoted();
            let message =
                format!("this is a link to {target}, which is not followed since it lies above the input");
            let finding = Finding::new(Rule::CONTAINER_UNSUPPORTED, message);
            return Some(Content::Damaged(finding.with_help("name that folder, or leave the link out")));
        }
        if target.is_dir() && !NEVER_ENTERED.iter().any(|folder| target.starts_with(folder)) {
            self.reached.insert(target.clone(), link.into());
            self.walks.push(Walk::new(link.into(), target));
        }
        None
    }
}

impl Iterator for Directory {
    type Item = Node<'static>;

    fn next(&mut self) -> Option<Node<'static>> {
        loop {
            match self.walks.last_mut()?.entries.next() {
                None => drop(self.walks.pop()),
                Some(Ok(entry)) => {
                    if let Some(content) = self.content(&entry) {
                        return Some(self.node(entry.into_path(), content));
                    }
                }
                Some(Err(error)) => {
                    let path = error.path().unwrap_or(&self.root).to_owned();
                    let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
                    let finding = unreadable(&Error::io(&path, cause));
                    return Some(self.node(path, Content::Damaged(finding)));
                }
            }
        }
    }
}

impl Source for Directory {
    fn restarted<'s>(&self) -> Box<dyn Source + 's> {
        Box::new(Self {
            filter: self.filter.clone(),
            ..Self::at_start(self.root.clone(), self.real_root.clone())
        })
    }

    fn leave_out(&mut self, filter: &Filter) {
        self.filter = filter.clone();
    }
}
