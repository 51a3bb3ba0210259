//! The symbolic links of a zip file. They are followed after its members are listed, when it is known what is excluded.

use std::io;

use super::archive_tree::{ArchiveTree, Data, Followed, Item};
use super::blob::Blob;
use super::filter::Filter;
use super::member::{Content, Member};
use super::open::{Closed, Node};
use super::package::normal_path;
use super::place::Place;
use crate::report::Finding;
use crate::rule::Rule;

pub(super) struct ZipLinks {
    tree: ArchiveTree,
    contents: Vec<Content>,
}

impl ZipLinks {
    /// From all members, if any of them is a link.
    pub(super) fn among(members: Vec<(String, Content)>) -> Option<Self> {
        members.iter().find(|(_, content)| matches!(content, Content::Link(_)))?;
        let item = |(member, (name, content)): (usize, &(String, Content))| {
            let item = match content {
                Content::Link(target) => Item::Symlink(String::from_utf8_lossy(target).into()),
                _ if name.ends_with('/') => Item::Folder,
                _ => Item::File { data: Data { layer: 0, member }, is_hard_link: false, is_side_file: false },
            };
            (normal_path(name.as_bytes()), item)
        };
        let tree =
            ArchiveTree { items: members.iter().enumerate().map(item).collect(), ..ArchiveTree::default() };
        Some(Self { tree, contents: members.into_iter().map(|(_, content)| content).collect() })
    }

    pub(super) fn follow<'a>(&self, zip: &Blob<'a>, place: &Place, filter: &Filter) -> Vec<Node<'a>> {
        let node = |(path, followed): (String, Followed)| -> io::Result<_> {
            let content = match followed {
                Followed::Copy(data) => self.contents[data.member].clone(),
                Followed::Said(content) => content,
            };
            place
                .shared_budget
                .spend(content.size().max(content.stored_size()).saturating_add(place.way_cost()))?;
            let (content, place) = place.enter_stream(Member::file(path, content));
            Ok(Node::Closed(Box::new(Closed { container: zip.clone(), content, place })))
        };
        let followed =
            self.tree.follow_links(&|path| filter.excludes_member(place, path), &place.shared_budget);
        followed.and_then(|all| all.into_iter().map(node).collect()).unwrap_or_else(|error| {
            let message = format!("the zip file's links were not followed: {error}");
            vec![place.damage(Finding::new(Rule::LIMIT_EXCEEDED, message))]
        })
    }
}
