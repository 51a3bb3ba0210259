//! The files of a package or an image, as a stream.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use foldhash::{HashMap, HashSet};

use super::header::{Header, Kind};
use super::overlay::{Overlay, WHITEOUT};
use super::sequence::{Sequence, Volume};
use super::{Packing, failure};
use crate::base::limits;
use crate::container::archive_tree::{ArchiveTree, Data, Followed, Item};
use crate::container::blob::Blob;
use crate::container::budget::SharedBudget;
use crate::container::companion::CompanionKind;
use crate::container::entry::Damage;
use crate::container::filter::Filter;
use crate::container::format::Format;
use crate::container::link::{is_exact, split_name};
use crate::container::member::{Content, Member};
use crate::container::open::{Closed, Node};
use crate::container::place::Place;
use crate::container::stream::Source;
use crate::container::unopened::may_stand_for_code;
use crate::report::Finding;
use crate::rule::Rule;

/// Reads each layer from the top down, and then follows the links. By then their data has gone by, so a layer that has
/// any which is needed under another name is read a second time.
pub(super) struct Files<'a> {
    packing: Packing,
    /// From the bottom up. Only an image has several.
    layers: Vec<Volume<'a>>,
    place: Place,
    budget_at_start: u64,
    filter: Filter,
    /// The layers below this one are yet to be read.
    layer: usize,
    pass: Option<Pass<'a>>,
    overlay: Option<Overlay>,
    /// Files and folders that are read as the layers of an image.
    read_elsewhere: HashSet<String>,
    /// It is emptied when its links are followed.
    tree: ArchiveTree,
    needed_again: BTreeMap<Data, Vec<String>>,
    has_binaries: bool,
    ready: VecDeque<Node<'static>>,
    /// How many nodes have left `ready`.
    given: usize,
}

/// One reading of a layer.
struct Pass<'a> {
    members: Sequence<'a>,
    next: Data,
    /// What the layers above have deleted or replaced. A hard link keeps it.
    hidden: HashMap<String, Item>,
    /// The number of the node of each file that may count for something.
    nodes: HashMap<String, usize>,
}

impl<'a> Files<'a> {
    pub(super) fn new(packing: Packing, layers: Vec<Volume<'a>>, place: Place) -> Self {
        let is_image = packing == Packing::Image;
        Self {
            packing,
            layer: layers.len(),
            layers,
            budget_at_start: place.shared_budget.left(),
            place,
            filter: Filter::default(),
            pass: None,
            overlay: is_image.then(Overlay::default),
            read_elsewhere: HashSet::default(),
            tree: ArchiveTree {
                is_image,
                is_at_root: is_image || matches!(packing, Packing::Deb | Packing::Rpm),
                ..ArchiveTree::default()
            },
            needed_again: BTreeMap::new(),
            has_binaries: false,
            ready: VecDeque::new(),
            given: 0,
        }
    }

    pub(super) fn without(self, read_elsewhere: HashSet<String>) -> Self {
        Self { read_elsewhere, ..self }
    }

    /// `None` at the end.
    fn step(&mut self) -> Option<io::Result<()>> {
        Some(match (self.pass.take(), self.needed_again.keys().next().copied()) {
            (Some(pass), Some(data)) if pass.next.layer == data.layer => self.read_again(pass, data),
            (_, Some(data)) => self.start_pass(data.layer),
            (Some(pass), None) => self.read_next(pass),
            (None, None) if self.layer > 0 => {
                self.layer -= 1;
                self.overlay.iter_mut().for_each(Overlay::go_down);
                self.start_pass(self.layer)
            }
            (None, None) if self.tree.items.is_empty() => return None,
            (None, None) => self.follow_links(),
        })
    }

    fn start_pass(&mut self, layer: usize) -> io::Result<()> {
        let (members, next) =
            (self.layers[layer].members(&self.place.shared_budget)?, Data { layer, member: 0 });
        self.pass = Some(Pass { members, next, hidden: HashMap::default(), nodes: HashMap::default() });
        Ok(())
    }

    fn read_next(&mut self, mut pass: Pass<'a>) -> io::Result<()> {
        let Some(header) = pass.members.next_header()? else { return Ok(()) };
        self.read(header, &mut pass)?;
        pass.next.member += 1;
        self.pass = Some(pass);
        Ok(())
    }

    fn read(&mut self, mut header: Header, pass: &mut Pass) -> io::Result<()> {
        let is_present = match &mut self.overlay {
            Some(overlay) => {
                // It may bring a new folder with each of its names.
                let names = header.path.split('/').count() as u64;
                self.place.shared_budget.spend(names * limits::PATH_STEP_COST)?;
                overlay.add(&header)
            }
            None => {
                header.path = self.tree.destination(header.path, &self.place.shared_budget)?;
                let path = &header.path[..];
                let mut way = path.match_indices('/').take(2).map(|(end, _)| &path[..end]).chain([path]);
                let is_whiteout = header.size == 0 && split_name(path).1.starts_with(WHITEOUT);
                !is_whiteout && !way.any(|path| self.read_elsewhere.contains(path))
            }
        };
        let Header { path, kind, .. } = header;
        let mut item = match kind {
            Kind::File => Item::File { data: pass.next, is_hard_link: false, is_side_file: false },
            // GNU tar writes this for a file that it is given twice.
            Kind::HardLink(target) if target == path => return Ok(()),
            Kind::HardLink(target) => match pass.hidden.get(&target).or(self.tree.items.get(&target)) {
                Some(&Item::File { data, is_side_file, .. }) => {
                    Item::File { data, is_hard_link: true, is_side_file }
                }
                Some(other) => other.clone(),
                None => Item::Symlink(format!("/{target}")),
            },
            Kind::Symlink(target) => Item::Symlink(target),
            Kind::Folder | Kind::Special => Item::Folder,
        };
        if !is_present {
            pass.hidden.insert(path, item);
            return Ok(());
        }
        if let Some(earlier) = pass.nodes.remove(&path).filter(|_| is_exact(&path)) {
            self.replace(&path, earlier);
        }
        if let Item::File { is_hard_link: false, is_side_file, .. } = &mut item
            && !self.filter.excludes_member(&self.place, &path)
        {
            let data = pass.members.data(&path)?;
            let format = Format::of(&data);
            self.has_binaries |= format.is_binary();
            *is_side_file = !matches!(format, Format::Host | Format::Other);
            if format != Format::Other || may_stand_for_code(&path) || CompanionKind::named(&path).is_some() {
                pass.nodes.insert(path.clone(), self.given + self.ready.len());
            }
            self.add_file(&path, data)?;
        }
        self.tree.items.insert(path, item);
        Ok(())
    }

    fn replace(&mut self, path: &str, earlier: usize) {
        let message = "the archive has this path twice, and unpacking replaces the copy that came before";
        let (_, place) = self.place.enter_stream(Member::file(path, Content::Stored(0..0)));
        let damage = Damage::new(place, Finding::new(Rule::CONTAINER_UNSUPPORTED, message));
        self.ready.push_back(Node::Replaces(earlier, damage));
    }

    fn follow_links(&mut self) -> io::Result<()> {
        let (tree, place) = (std::mem::take(&mut self.tree), &self.place);
        let all =
            tree.follow_links(&|path| self.filter.excludes_member(place, path), &place.shared_budget)?;
        for (path, followed) in all {
            match followed {
                Followed::Copy(data) => self.needed_again.entry(data).or_default().push(path),
                Followed::Said(content) => self.add(&path, Blob::Borrowed(&[]), content)?,
            }
        }
        Ok(())
    }

    fn read_again(&mut self, mut pass: Pass<'a>, data: Data) -> io::Result<()> {
        while pass.next <= data {
            pass.members.next_header()?.ok_or(io::ErrorKind::UnexpectedEof)?;
            pass.next.member += 1;
        }
        let links = self.needed_again.remove(&data).unwrap_or_default();
        // Its name can be what makes a file worth reading.
        let name = links.iter().max_by_key(|link| CompanionKind::named(link).is_some());
        let bytes = pass.members.data(name.map_or("", String::as_str))?;
        for link in &links {
            self.place.shared_budget.spend(bytes.len() as u64)?;
            self.add_file(link, bytes.clone())?;
        }
        self.pass = (!self.needed_again.is_empty()).then_some(pass);
        Ok(())
    }

    fn add_file(&mut self, path: &str, data: Blob<'static>) -> io::Result<()> {
        let content = Content::Stored(0..data.len());
        self.add(path, data, content)
    }

    fn add(&mut self, path: &str, container: Blob<'static>, content: Content) -> io::Result<()> {
        self.place.shared_budget.spend(self.place.way_cost())?;
        let (content, place) = self.place.enter_stream(Member::file(path, content));
        self.ready.push_back(Node::Closed(Box::new(Closed { container, content, place })));
        Ok(())
    }
}

impl Iterator for Files<'_> {
    type Item = Node<'static>;

    fn next(&mut self) -> Option<Node<'static>> {
        while self.ready.is_empty() {
            if let Err(error) = self.step()? {
                // What the rest of this layer deletes is unknown, so the layers below it are not read either.
                (self.layer, self.pass) = (0, None);
                self.tree.items.clear();
                self.needed_again.clear();
                self.ready.push_back(failure(&self.place, self.packing, &error, self.has_binaries));
            }
        }
        self.given += 1;
        self.ready.pop_front()
    }
}

impl Source for Files<'_> {
    fn restarted<'s>(&self) -> Box<dyn Source + 's>
    where
        Self: 's,
    {
        let place = Place { shared_budget: SharedBudget::new(self.budget_at_start), ..self.place.clone() };
        Box::new(Files {
            filter: self.filter.clone(),
            read_elsewhere: self.read_elsewhere.clone(),
            ..Files::new(self.packing, self.layers.clone(), place)
        })
    }

    fn leave_out(&mut self, filter: &Filter) {
        self.filter = filter.clone();
    }
}
