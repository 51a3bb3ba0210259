//! The files below a directory, as a stream.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use walkdir::{DirEntry, WalkDir};

use super::blob::Blob;
use super::file::unreadable;
use super::filter::Filter;
use super::member::Content;
use super::open::{Closed, Node};
use super::place::Place;
use super::stream::Source;
use super::{link, package, unopened};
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
    /// The container images in the folder that was entered last, or the side files that the last link leads to.
    ready: VecDeque<Node<'static>>,
    /// Those of each real folder that a link has led to, by their paths below it.
    side_files: HashMap<PathBuf, Vec<PathBuf>>,
    /// Files and folders that are read as parts of an image.
    layers: HashSet<PathBuf>,
}

struct Walk {
    folder: PathBuf,
    real_folder: PathBuf,
    entries: walkdir::IntoIter,
    has_started: bool,
}

impl Walk {
    fn new(folder: PathBuf, real_folder: PathBuf) -> Self {
        let entries = WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter();
        Self { folder, real_folder, entries, has_started: false }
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
        let (filter, ready, side_files, layers) = Default::default();
        Self { root, real_root, walks, reached, filter, ready, side_files, layers }
    }

    fn node(&self, path: PathBuf, content: Content) -> Node<'static> {
        let place = Place::in_directory(&self.root, path);
        Node::Closed(Box::new(Closed { container: Blob::Borrowed(&[]), content, place }))
    }

    fn content(&mut self, entry: &DirEntry) -> Option<Content> {
        let (kind, path, walk) = (entry.file_type(), entry.path(), self.walks.last()?);
        let is_layer = !self.layers.is_empty() && self.layers.contains(path);
        // An earlier link may have led to a part of the folder that this one leads to.
        let is_read = self.walks.len() > 1 && self.reached.contains_key(&walk.real_path(entry));
        if kind.is_file() && !is_layer {
            let as_link = || Some(self.link_to(path, &self.read_as(&walk.real_path(entry))?));
            return if is_read { as_link() } else { Some(Content::File(path.into())) };
        }
        if is_layer || is_read || self.excludes(path) {
            if kind.is_dir() {
                self.walks.last_mut()?.entries.skip_current_dir();
            }
            return None;
        }
        if kind.is_dir() {
            self.look_for_images(path);
        }
        if kind.is_symlink() { self.follow(path) } else { None }
    }

    fn excludes(&self, path: &Path) -> bool {
        self.filter.excludes_member(&Place::default(), &self.inside(path))
    }

    fn look_for_images(&mut self, folder: &Path) {
        let place = || match folder == self.root {
            true => Place::default(),
            false => Place::in_directory(&self.root, folder.into()),
        };
        let (images, layers) = package::images_in_folder(folder, place);
        self.layers.extend(layers);
        for mut image in images {
            if let Node::Stream(files) = &mut image {
                files.leave_out(&self.filter);
            }
            self.ready.push_back(image);
        }
    }

    /// Its path inside the root, with `/` between the names.
    fn inside(&self, path: &Path) -> String {
        let names = path.strip_prefix(&self.root).unwrap_or(path).iter().map(|name| name.to_string_lossy());
        names.collect::<Vec<_>>().join("/")
    }

    /// The path that the walk comes to it by, if there is one.
    fn read_as(&self, real: &Path) -> Option<PathBuf> {
        let (above, read_as) = real.ancestors().find_map(|above| self.reached.get_key_value(above))?;
        Some(read_as.join(real.strip_prefix(above).ok()?))
    }

    fn link_to(&self, link: &Path, target: &Path) -> Content {
        Content::Link(link::relative(&self.inside(link), &self.inside(target)).into())
    }

    /// The folder is read under another name too, so only what counts in each place is wanted.
    fn add_side_files(&mut self, link: &Path, real_folder: PathBuf) {
        let files = self.side_files.entry(real_folder).or_insert_with_key(|folder| {
            let all = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
            let wanted =
                all.filter(|it| link::is_side_file(&it.file_name().to_string_lossy()) && it.path().is_file());
            wanted.filter_map(|it| Some(it.path().strip_prefix(folder).ok()?.into())).collect()
        });
        for path in Vec::from_iter(files.iter().map(|file| link.join(file))) {
            self.ready.push_back(self.node(path.clone(), Content::File(path)));
        }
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
        let (name, folder) = (link.file_name()?.to_string_lossy(), link.parent()?.canonicalize().ok()?);
        // Such a link is only another name, so it neither counts again nor brings back what is excluded.
        let is_beside = target.parent() == Some(&folder);
        if link::is_side_file(&name) && target.is_file() && !is_beside {
            return Some(Content::File(link.into()));
        }
        if let Some(read_as) = self.read_as(&target).filter(|path| is_beside || !self.excludes(path)) {
            if is_beside || !link::is_side_folder(&name) || !target.is_dir() || folder.starts_with(&target) {
                return Some(self.link_to(link, &read_as));
            }
            self.add_side_files(link, target);
            return None;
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
            if let Some(node) = self.ready.pop_front() {
                return Some(node);
            }
            let walk = self.walks.last_mut()?;
            if !std::mem::replace(&mut walk.has_started, true) {
                let folder = walk.folder.clone();
                self.look_for_images(&folder);
                continue;
            }
            match walk.entries.next() {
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
