//! The files of a package or an image, as a stream.

use std::collections::VecDeque;
use std::io;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::header::{Header, Kind, split_name};
use super::overlay::{Overlay, WHITEOUT};
use super::sequence::{Sequence, Volume};
use super::{Packing, failure};
use crate::base::limits;
use crate::container::blob::Blob;
use crate::container::budget::SharedBudget;
use crate::container::companion::CompanionKind;
use crate::container::filter::Filter;
use crate::container::format::Format;
use crate::container::link::relative;
use crate::container::member::{Content, Member};
use crate::container::open::{Closed, Node};
use crate::container::place::Place;
use crate::container::stream::Source;
use crate::container::unopened::{dangling_link, may_stand_for_code};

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
    /// An image's links that are named like libraries or kernels.
    links_to_code: Vec<String>,
    has_binaries: bool,
    ready: VecDeque<Node<'static>>,
}

/// One reading of a layer. A hard link comes after its data has gone by, so where that is needed, there is a second.
struct Pass<'a> {
    members: Sequence<'a>,
    is_second: bool,
    /// Files that count in each folder that has them. A library counts once, whatever names it has.
    side_files: HashSet<String>,
    /// The hard links to each file that is needed again.
    needed_again: IndexMap<String, Vec<String>>,
}

impl<'a> Files<'a> {
    pub(super) fn new(packing: Packing, layers: Vec<Volume<'a>>, place: Place) -> Self {
        Self {
            packing,
            layer: layers.len(),
            layers,
            budget_at_start: place.shared_budget.left(),
            place,
            filter: Filter::default(),
            pass: None,
            overlay: (packing == Packing::Image).then(Overlay::default),
            links_to_code: Vec::new(),
            has_binaries: false,
            ready: VecDeque::new(),
        }
    }

    fn step(&mut self) -> io::Result<()> {
        let Some(mut pass) = self.pass.take() else {
            self.layer -= 1;
            self.overlay.iter_mut().for_each(Overlay::go_down);
            return self.start_pass(IndexMap::new());
        };
        match pass.members.next_header()? {
            Some(header) if pass.is_second => self.read_again(&header, &mut pass)?,
            Some(header) => self.read(header, &mut pass)?,
            None if pass.is_second => {
                let mut dangling = pass.needed_again.into_values().flatten();
                return dangling.try_for_each(|link| self.add_dangling(&link));
            }
            None if pass.needed_again.is_empty() => return Ok(()),
            None => return self.start_pass(pass.needed_again),
        }
        self.pass = (!pass.is_second || !pass.needed_again.is_empty()).then_some(pass);
        Ok(())
    }

    fn start_pass(&mut self, needed_again: IndexMap<String, Vec<String>>) -> io::Result<()> {
        let members = self.layers[self.layer].members(&self.place.shared_budget)?;
        let is_second = !needed_again.is_empty();
        self.pass = Some(Pass { members, is_second, side_files: HashSet::default(), needed_again });
        Ok(())
    }

    fn read(&mut self, header: Header, pass: &mut Pass) -> io::Result<()> {
        let is_present = match &mut self.overlay {
            Some(overlay) => {
                // It may bring a new folder with each of its names.
                let names = header.path.split('/').count() as u64;
                self.place.shared_budget.spend(names * limits::IMAGE_FOLDER_COST)?;
                overlay.add(&header)
            }
            None => !split_name(&header.path).1.starts_with(WHITEOUT),
        };
        if !is_present || matches!(header.kind, Kind::Folder | Kind::Special) || self.excludes(&header.path) {
            return Ok(());
        }
        let (Header { path, kind, .. }, nothing) = (header, Blob::Borrowed(&[]));
        match kind {
            Kind::File => {
                if pass.side_files.contains(&path) {
                    let message = "the archive has this path twice, and the copy that unpacking replaces was counted too";
                    self.add(&path, nothing, Content::unsupported(message))?;
                }
                let data = pass.members.data(&path)?;
                let format = Format::of(&data);
                self.has_binaries |= format.is_binary();
                if !matches!(format, Format::Host | Format::Other) || CompanionKind::named(&path).is_some() {
                    pass.side_files.insert(path.clone());
                }
                self.add_file(&path, data)
            }
            Kind::HardLink(target) if pass.side_files.contains(&target) || self.left_out(&target) => {
                pass.needed_again.entry(target).or_default().push(path);
                Ok(())
            }
            Kind::HardLink(target) => {
                self.add(&path, nothing, Content::Link(relative(&path, &target).into()))
            }
            Kind::Symlink(target) => {
                if self.overlay.is_some() && may_stand_for_code(split_name(&path).1) {
                    self.links_to_code.push(path.clone());
                }
                self.add(&path, nothing, Content::Link(target.into()))
            }
            _ => {
                let message = "the member is stored as a sparse file, which hsa-loader does not open";
                self.add(&path, nothing, Content::unsupported(message))
            }
        }
    }

    fn read_again(&mut self, header: &Header, pass: &mut Pass) -> io::Result<()> {
        let links = (header.kind == Kind::File).then(|| pass.needed_again.swap_remove(&header.path));
        let Some(links) = links.flatten() else { return Ok(()) };
        let data = pass.members.data(&links[0])?;
        links.iter().try_for_each(|link| {
            self.place.shared_budget.spend(data.len() as u64)?;
            self.add_file(link, data.clone())
        })
    }

    fn excludes(&self, path: &str) -> bool {
        self.filter.excludes_member(&self.place, path)
    }

    fn left_out(&self, path: &str) -> bool {
        self.excludes(path) || self.overlay.as_ref().is_some_and(|overlay| overlay.hides(path))
    }

    fn add_file(&mut self, path: &str, data: Blob<'static>) -> io::Result<()> {
        let content = Content::Stored(0..data.len());
        self.add(path, data, content)
    }

    fn add_dangling(&mut self, link: &str) -> io::Result<()> {
        let finding = dangling_link(split_name(link).1);
        finding.map_or(Ok(()), |finding| self.add(link, Blob::Borrowed(&[]), Content::Damaged(finding)))
    }

    fn add(&mut self, path: &str, container: Blob<'static>, content: Content) -> io::Result<()> {
        self.place.shared_budget.spend(self.place.way_cost())?;
        let (content, place) = self.place.enter_stream(Member::file(path, content));
        self.ready.push_back(Node::Closed(Box::new(Closed { container, content, place })));
        Ok(())
    }

    /// A package's link may lead into another package, but an image is all that there is.
    fn check_link(&mut self, link: &str) -> io::Result<()> {
        let resolves = self.overlay.as_ref().is_none_or(|overlay| overlay.resolves(link));
        if resolves { Ok(()) } else { self.add_dangling(link) }
    }
}

impl Iterator for Files<'_> {
    type Item = Node<'static>;

    fn next(&mut self) -> Option<Node<'static>> {
        while self.ready.is_empty() {
            let outcome = if self.pass.is_some() || self.layer > 0 {
                self.step()
            } else {
                let link = self.links_to_code.pop()?;
                self.check_link(&link)
            };
            if let Err(error) = outcome {
                // What the rest of this layer deletes is unknown, so the layers below it are not read either.
                (self.layer, self.pass, self.links_to_code) = (0, None, Vec::new());
                self.ready.push_back(failure(&self.place, self.packing, &error, self.has_binaries));
            }
        }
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
            ..Files::new(self.packing, self.layers.clone(), place)
        })
    }

    fn leave_out(&mut self, filter: &Filter) {
        self.filter = filter.clone();
    }
}
