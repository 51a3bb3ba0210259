//! The paths that an archive has once it is unpacked. Its links are followed as those of a directory are.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Bound;

use foldhash::{HashMap, HashSet};

use super::budget::SharedBudget;
use super::companion::CompanionKind;
use super::link::{is_side_file, is_side_folder, relative, split_name};
use super::member::Content;
use super::unopened::dangling_link;
use crate::base::limits;
use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::Rule;

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Where a file's bytes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Data {
    pub(super) layer: usize,
    pub(super) member: usize,
}

#[derive(Clone)]
pub(super) enum Item {
    /// Or anything else that has no bytes.
    Folder,
    File {
        data: Data,
        is_hard_link: bool,
        /// Whether its content showed that it counts in each folder that has it. A library counts once.
        is_side_file: bool,
    },
    /// With its target, as `readlink` gives it.
    Symlink(String),
}

/// What a path adds to the files that were read under their first names.
#[allow(clippy::large_enum_variant, reason = "most links only say where they lead")]
pub(super) enum Followed {
    Copy(Data),
    Said(Content),
}

#[derive(Default)]
pub(super) struct ArchiveTree {
    pub(super) items: BTreeMap<String, Item>,
    /// An image is all that there is, but a package's link may lead into another package.
    pub(super) is_image: bool,
    /// Whether it is known to be unpacked at `/`, where its absolute links start.
    pub(super) is_at_root: bool,
}

impl ArchiveTree {
    pub(super) fn follow_links(
        &self,
        excludes: &dyn Fn(&str) -> bool,
        budget: &SharedBudget,
    ) -> io::Result<Vec<(String, Followed)>> {
        let is_symlink = |(_, item): &(&String, &Item)| matches!(item, Item::Symlink(_));
        let links = self.items.iter().filter(is_symlink).map(|(path, _)| (path.clone(), path.as_str()));
        let pending = links.filter(|(path, _)| !excludes(path)).collect();
        let mut links = Links {
            tree: self,
            excludes,
            budget,
            pending,
            reached: HashMap::default(),
            side_files: HashMap::default(),
            followed: Vec::new(),
        };
        links.follow_hard_links()?;
        while let Some((path, link)) = links.pending.pop_front() {
            links.follow(path, link)?;
        }
        Ok(links.followed)
    }

    /// An archive need not list a folder to have it.
    fn below<'t>(&'t self, folder: &str) -> impl Iterator<Item = (&'t String, &'t Item)> + use<'t> {
        let start = format!("{folder}/");
        let from = self.items.range::<str, _>((Bound::Included(&*start), Bound::Unbounded));
        from.take_while(move |(path, _)| path.starts_with(&start))
    }

    /// Where a member is unpacked to, if an earlier one has made a link of a folder on its way.
    pub(super) fn destination(&self, path: String, budget: &SharedBudget) -> io::Result<String> {
        let (folder, name) = split_name(&path);
        if folder.is_empty() || matches!(self.items.get(folder), Some(Item::Folder)) {
            return Ok(path);
        }
        Ok(match self.resolve(folder, budget)? {
            Some((real, _)) if real.is_empty() => name.into(),
            Some((real, _)) => format!("{real}/{name}"),
            None => path,
        })
    }

    /// The path with no link on the way, if it leads to anything, and whether any of those links was absolute.
    fn resolve(&self, path: &str, budget: &SharedBudget) -> io::Result<Option<(String, bool)>> {
        let mut is_absolute = false;
        let (mut real, mut names, mut links) = (String::new(), Vec::from_iter(path.rsplit('/')), 0);
        while let Some(name) = names.pop() {
            let next = if real.is_empty() { name.into() } else { format!("{real}/{name}") };
            budget.spend(limits::PATH_STEP_COST + next.len() as u64)?;
            match (name, self.items.get(&next)) {
                ("" | ".", _) => {}
                ("..", _) if real.is_empty() && !self.is_image => return Ok(None),
                ("..", _) => real.truncate(split_name(&real).0.len()),
                (_, Some(Item::Symlink(_))) if links == MOST_LINKS => return Ok(None),
                (_, Some(Item::Symlink(target))) => {
                    budget.spend(target.len() as u64 * size_of::<&str>() as u64)?;
                    if target.starts_with('/') {
                        real.clear();
                        is_absolute = true;
                    }
                    names.extend(target.rsplit('/'));
                    links += 1;
                }
                (_, None) if self.below(&next).next().is_none() => return Ok(None),
                (_, Some(Item::File { .. })) if !names.is_empty() => return Ok(None),
                _ => real = next,
            }
        }
        Ok(Some((real, is_absolute)))
    }
}

struct Links<'t> {
    tree: &'t ArchiveTree,
    excludes: &'t dyn Fn(&str) -> bool,
    budget: &'t SharedBudget,
    /// Each link, after the path that it is seen under.
    pending: VecDeque<(String, &'t str)>,
    /// Each excluded file or folder that a link has led to, with the path that it is read under.
    reached: HashMap<String, String>,
    /// Those of each folder that a link has led to, by their paths below it.
    side_files: HashMap<String, Vec<(String, Data)>>,
    followed: Vec<(String, Followed)>,
}

impl Links<'_> {
    fn add(&mut self, path: String, followed: Followed) -> io::Result<()> {
        self.budget.spend(limits::MEMBER_COST + path.len() as u64)?;
        self.followed.push((path, followed));
        Ok(())
    }

    fn add_link(&mut self, path: String, target: &str) -> io::Result<()> {
        let content = Content::Link(relative(&path, target).into());
        self.add(path, Followed::Said(content))
    }

    fn follow_hard_links(&mut self) -> io::Result<()> {
        let (tree, excludes) = (self.tree, self.excludes);
        let files = |are_links| {
            tree.items.iter().filter_map(move |(path, item)| match *item {
                Item::File { data, is_hard_link, is_side_file } if is_hard_link == are_links => {
                    Some((path, data, is_side_file))
                }
                _ => None,
            })
        };
        let linked: HashSet<_> = files(true).map(|(_, data, _)| data).collect();
        let first_names = files(false).filter(|(path, data, _)| linked.contains(data) && !excludes(path));
        let mut read_as: HashMap<_, _> = first_names.map(|(path, data, _)| (data, path)).collect();
        for (path, data, has_side_file) in files(true).filter(|(path, ..)| !excludes(path)) {
            match *read_as.entry(data).or_insert(path) {
                first if first == path || has_side_file || is_side_file(path) => {
                    self.add(path.clone(), Followed::Copy(data))?
                }
                first => self.add_link(path.clone(), first)?,
            }
        }
        Ok(())
    }

    fn follow(&mut self, path: String, link: &str) -> io::Result<()> {
        let Some((target, is_absolute)) = self.tree.resolve(link, self.budget)? else {
            return self.add_dangling(path, link);
        };
        if is_absolute && !self.tree.is_at_root && (is_side_file(&path) || is_side_folder(&path)) {
            let message = "this link is absolute, so it holds only if the archive is unpacked at `/`";
            let doubt =
                Finding::new(Rule::CONTAINER_UNSUPPORTED, message).with_help("make the link relative");
            self.add(path.clone(), Followed::Said(Content::Damaged(doubt)))?;
        }
        let is_beside = split_name(link).0 == split_name(&target).0;
        let read_as = self.read_as(&target)?;
        let is_unread = read_as.is_none() && !is_beside && (self.excludes)(&target);
        if is_unread {
            self.reached.insert(target.clone(), path.clone());
        }
        match self.tree.items.get(&target) {
            Some(Item::File { data, .. }) if is_unread || (is_side_file(&path) && !is_beside) => {
                self.add(path, Followed::Copy(*data))
            }
            Some(Item::File { .. }) => self.add_link(path, &read_as.unwrap_or(target)),
            _ if is_unread => self.add_folder(&path, &target),
            _ if is_side_folder(&path) && !is_beside && !is_inside(link, &target) => {
                self.add_side_files(&path, &target)
            }
            _ => self.add_link(path, &read_as.unwrap_or(target)),
        }
    }

    /// The path that something excluded is read under, if an earlier link has led to it.
    fn read_as(&self, real: &str) -> io::Result<Option<String>> {
        if self.reached.is_empty() {
            return Ok(None);
        }
        for end in [real.len()].into_iter().chain(real.rmatch_indices('/').map(|(at, _)| at)) {
            self.budget.spend(end as u64)?;
            if let Some(link) = self.reached.get(&real[..end]) {
                return Ok(Some(format!("{link}{}", &real[end..])).filter(|path| !(self.excludes)(path)));
            }
        }
        Ok(None)
    }

    fn add_folder(&mut self, link: &str, folder: &str) -> io::Result<()> {
        let tree = self.tree;
        for (real, item) in tree.below(folder) {
            let path = format!("{link}{}", &real[folder.len()..]);
            self.budget.spend(limits::MEMBER_COST + path.len() as u64)?;
            match (item, self.read_as(real)?) {
                _ if (self.excludes)(&path) => {}
                (Item::File { .. }, Some(earlier)) if earlier != path => self.add_link(path, &earlier)?,
                (Item::File { data, .. }, _) => self.add(path, Followed::Copy(*data))?,
                (Item::Symlink(_), _) => self.pending.push_back((path, real)),
                (Item::Folder, _) => {}
            }
        }
        Ok(())
    }

    fn add_side_files(&mut self, link: &str, folder: &str) -> io::Result<()> {
        let files = self.side_files.remove(folder).map_or_else(|| self.side_files_in(folder), Ok)?;
        for (rest, data) in &files {
            let path = format!("{link}{rest}");
            self.budget.spend(limits::PATH_STEP_COST + path.len() as u64)?;
            if !(self.excludes)(&path) {
                self.add(path, Followed::Copy(*data))?;
            }
        }
        self.side_files.insert(folder.into(), files);
        Ok(())
    }

    fn side_files_in(&self, folder: &str) -> io::Result<Vec<(String, Data)>> {
        let mut files = Vec::new();
        for (real, _) in self.tree.below(folder) {
            self.budget.spend(limits::PATH_STEP_COST + real.len() as u64)?;
            if is_side_file(real)
                && let Some((file, _)) = self.tree.resolve(real, self.budget)?
                && let Some(Item::File { data, .. }) = self.tree.items.get(&file)
            {
                files.push((real[folder.len()..].into(), *data));
            }
        }
        Ok(files)
    }

    fn add_dangling(&mut self, path: String, link: &str) -> io::Result<()> {
        let Some(Item::Symlink(target)) = self.tree.items.get(link) else { return Ok(()) };
        match dangling_link(split_name(&path).1) {
            Some(finding) if self.tree.is_image => {
                return self.add(path, Followed::Said(Content::Damaged(finding)));
            }
            // What a Tensile folder lacks of its library files is said with the folder.
            Some(_) if is_side_file(&path) && CompanionKind::named(&path).is_none() => {
                let target = Name::from(target.as_str()).quoted();
                let message = format!("this is a link to {target}, which is not in the same archive");
                self.add(path.clone(), Followed::Said(Content::unsupported(message)))?;
            }
            _ => {}
        }
        self.add(path, Followed::Said(Content::Link(target.clone().into())))
    }
}

fn is_inside(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_resolved_inside_the_archive() {
        let members = "opt/rocm>/etc/r etc/r>../opt/r7 a>opt/rocm/k b>/opt/rocm/../r7/k c>opt/r7/gone d>d \
            e>../opt/r7 opt/r7/k";
        let item = |member: &str| match member.split_once('>') {
            Some((path, target)) => (path.to_string(), Item::Symlink(target.into())),
            None => (member.into(), Item::Folder),
        };
        for (is_image, above) in [(true, "opt/r7"), (false, "")] {
            let tree =
                ArchiveTree { items: members.split(' ').map(item).collect(), is_image, is_at_root: is_image };
            let resolved =
                |link| tree.resolve(link, &SharedBudget::new(1 << 20)).unwrap().unwrap_or_default().0;
            assert_eq!(["a", "b", "c", "d", "e"].map(resolved), ["opt/r7/k", "opt/r7/k", "", "", above]);
        }
    }
}
