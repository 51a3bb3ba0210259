//! The files of one input by their paths, so that they can be looked up as a library opens them. It has only those that
//! the walk has told of. An archive counts as a folder.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::{Candidate, Companion, Facts};
use crate::base::limits;
use crate::format::tensile::{Library, Unread};
use crate::report::{ContainerKind, Report, Subject};
use crate::rule::Rule;

/// Linux follows as many in one path.
const LINKS_FOLLOWED: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(usize);

const ROOT: NodeId = NodeId(0);

/// A file or a folder.
#[derive(Default)]
pub(super) struct Node<'r> {
    pub(super) name: &'r str,
    pub(super) parent: NodeId,
    depth: usize,
    pub(super) children: BTreeMap<&'r str, NodeId>,
    /// That of a file at or below it.
    subject: Option<&'r Subject>,
    pub(super) code: Vec<Candidate<'r>>,
    pub(super) library: Option<&'r Result<Library, Unread>>,
    /// Its target, and the root of the archive that it is in.
    pub(super) link: Option<(&'r str, NodeId)>,
    /// Whether it is proved to hold nothing that loads.
    pub(super) is_unusable: bool,
    /// Whether some or all of it was not looked at.
    pub(super) is_unopened: bool,
}

/// Why a path leads to no node. Of several paths, the greatest reason counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NotFound {
    Absent,
    /// It may be there: the way leads out of the input, or through what was not opened.
    Unknown,
}

pub(super) struct FileTree<'r> {
    nodes: Vec<Node<'r>>,
    steps_left: Cell<usize>,
}

impl<'r> std::ops::Index<NodeId> for FileTree<'r> {
    type Output = Node<'r>;

    fn index(&self, id: NodeId) -> &Node<'r> {
        &self.nodes[id.0]
    }
}

impl<'r> FileTree<'r> {
    /// `unopened` are the reports on what was not opened.
    pub(super) fn new(
        code: impl Iterator<Item = Candidate<'r>>,
        companions: &'r [Companion],
        unopened: impl Iterator<Item = &'r Report>,
    ) -> Self {
        let mut tree = Self { nodes: vec![Node::default()], steps_left: Cell::new(limits::TENSILE_STEPS) };
        for object in code.filter(|it| it.subject.origin.container == ContainerKind::File) {
            tree.file(object.subject).into_iter().for_each(|file| file.code.push(object));
        }
        for Companion { subject, facts, .. } in companions {
            match facts {
                Facts::TensileLibrary(read) => {
                    tree.file(subject).into_iter().for_each(|it| it.library = Some(read))
                }
                Facts::Link(target) => {
                    let archive = tree.insert(subject.archive_names(), subject).unwrap_or(ROOT);
                    tree.file(subject).into_iter().for_each(|file| file.link = Some((target, archive)));
                }
                Facts::Excluded => tree.file(subject).into_iter().for_each(|it| it.is_unopened = true),
                _ => _ = tree.file(subject),
            }
        }
        for report in unopened {
            let is_proof = |rule| matches!(rule, Rule::KERNEL_FILE_UNUSABLE | Rule::CONTAINER_DAMAGED);
            let Some(file) = tree.file(&report.subject) else { continue };
            file.is_unopened = true;
            file.is_unusable |= report.findings().iter().any(|finding| is_proof(finding.rule()));
        }
        tree
    }

    fn file(&mut self, subject: &'r Subject) -> Option<&mut Node<'r>> {
        self.insert(subject.file_names(), subject).map(|id| &mut self.nodes[id.0])
    }

    fn insert(&mut self, names: impl Iterator<Item = &'r str>, subject: &'r Subject) -> Option<NodeId> {
        let mut at = ROOT;
        self.nodes[0].subject.get_or_insert(subject);
        for (depth, name) in (1..).zip(names) {
            if depth > limits::TENSILE_DEPTH {
                self.nodes[at.0].is_unopened = true;
                return None;
            }
            let (parent, new) = (at, NodeId(self.nodes.len()));
            at = *self.nodes[parent.0].children.entry(name).or_insert(new);
            if at == new {
                self.nodes.push(Node { name, parent, depth, subject: Some(subject), ..Node::default() });
            }
        }
        Some(at)
    }

    /// All but the root, each after its parent.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node<'r>)> {
        self.nodes.iter().enumerate().skip(1).map(|(index, node)| (NodeId(index), node))
    }

    /// Where a finding on a folder belongs.
    pub(super) fn place(&self, folder: NodeId) -> Subject {
        let Node { subject, depth, .. } = self[folder];
        let path = |subject: &Subject| subject.file_names().take(depth).collect::<Vec<_>>().join("/");
        subject.map(|subject| subject.folder(&path(subject))).unwrap_or_default()
    }

    /// Links let a small input name the same files without end, so the work on each question is limited.
    pub(super) fn start_question(&self) {
        self.steps_left.set(limits::TENSILE_STEPS);
    }

    pub(super) fn spend(&self, steps: usize) -> Result<(), NotFound> {
        let left = self.steps_left.get().checked_sub(steps);
        self.steps_left.set(left.unwrap_or(0));
        left.map(drop).ok_or(NotFound::Unknown)
    }

    /// The node of a file that the walk has told of. A link is not followed.
    pub(super) fn node_of(&self, subject: &Subject) -> Option<NodeId> {
        subject.file_names().try_fold(ROOT, |at, name| self[at].children.get(name).copied())
    }

    /// Follows a relative path, and the links on it.
    pub(super) fn find(&self, from: NodeId, path: &str) -> Result<NodeId, NotFound> {
        self.follow(from, path, &mut 0)
    }

    fn follow(&self, mut at: NodeId, path: &str, links: &mut usize) -> Result<NodeId, NotFound> {
        self.spend(1 + path.len() / 16)?;
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            at = match (name, self[at].children.get(name)) {
                ("..", _) if at != ROOT => self[at].parent,
                ("..", _) if *links > 0 => return Err(NotFound::Unknown),
                ("..", _) | (_, None) => return Err(self.nothing_in(at)),
                (_, Some(child)) => *child,
            };
            let Some((target, archive)) = self[at].link else { continue };
            *links += 1;
            at = match target.starts_with('/') {
                _ if *links > LINKS_FOLLOWED => return Err(NotFound::Absent),
                // Nothing says that the input is the root of a file system.
                true => self.follow(archive, target, links).or(Err(NotFound::Unknown))?,
                // Its target may be in another package.
                false => self.follow(self[at].parent, target, links).or(Err(NotFound::Unknown))?,
            };
        }
        Ok(at)
    }

    /// Why a name that a folder is not known to have leads nowhere.
    pub(super) fn nothing_in(&self, folder: NodeId) -> NotFound {
        let mut around = std::iter::successors(Some(folder), |at| (*at != ROOT).then(|| self[*at].parent));
        if around.any(|at| self[at].is_unopened) { NotFound::Unknown } else { NotFound::Absent }
    }
}
