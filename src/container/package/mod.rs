//! Compressed files, packages and container images: what is read from front to back, and may be larger than memory.

mod codec;
mod cpio;
mod deb;
mod extent;
mod files;
mod header;
mod image;
mod overlay;
mod reader;
mod rpm;
mod sequence;
mod sparse;
mod tar;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use codec::Codec;
pub(super) use extent::Extent;
use files::Files;
pub(super) use header::normal_path;
use reader::Reader;
use sequence::{Layout, Volume};

use super::aks2;
use super::format::{Format, START_BYTES, needs_more_than};
use super::member::{Content, Member};
use super::open::Node;
use super::place::Place;
use super::spool::spooled;
use super::stream::Stream;
use super::unopened::is_named_like_tar;
use crate::base::limits;
use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Compressed(Codec),
    Tar,
    Cpio,
    Deb,
    Rpm,
    Aks2,
    /// It starts as a tar file.
    Image,
}

impl Packing {
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        Some(match Codec::of(start) {
            Some(codec) => Self::Compressed(codec),
            None if start.starts_with(deb::MAGIC) => Self::Deb,
            None if start.starts_with(rpm::MAGIC) => Self::Rpm,
            None if tar::is_tar(start) => Self::Tar,
            None if start.starts_with(aks2::MAGIC) => Self::Aks2,
            None if cpio::is_cpio(&start[..start.len().min(START_BYTES as usize)]) => Self::Cpio,
            None => return None,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Compressed(codec) => codec.name(),
            Self::Tar => "tar file",
            Self::Cpio => "cpio archive",
            Self::Deb => "Debian package",
            Self::Rpm => "RPM package",
            Self::Aks2 => "AOTriton archive",
            Self::Image => "container image",
        }
    }
}

impl Place {
    pub(super) fn open_package<'a>(&self, packing: Packing, stored: Extent<'a>) -> Vec<Node<'a>> {
        if let Some(finding) = self.too_deep() {
            return vec![self.damage(finding)];
        }
        let is_in_archive = self.within.len() > usize::from(self.origin.file_in_directory.is_some());
        if is_in_archive && self.file_name.as_deref().is_some_and(image::is_layers_path) {
            let message =
                "this is a layer of an image that is a folder inside an archive, which is not put together";
            return vec![self.damage(Finding::new(Rule::CONTAINER_UNSUPPORTED, message))];
        }
        let opened = match packing {
            Packing::Compressed(codec) => self.open_compressed(codec, stored),
            Packing::Tar | Packing::Image => {
                stored.first(START_BYTES).and_then(|start| self.open_tar(stored, None, &start))
            }
            Packing::Cpio => {
                Ok(self.files(packing, Volume { stored, codec: None, layout: Layout::Cpio(None) }))
            }
            Packing::Deb => deb::data(stored).map(|volume| self.files(packing, volume)),
            Packing::Rpm => rpm::payload(stored).map(|volume| self.files(packing, volume)),
            Packing::Aks2 => self.open_aks2(stored),
        };
        opened.unwrap_or_else(|error| vec![failure(self, packing, &error, false)])
    }

    fn reader<'a>(&self, codec: Codec, stored: Extent<'a>) -> io::Result<Reader<'a>> {
        Reader::new(stored, Some(codec), self.shared_budget.clone())
    }

    fn files<'a>(&self, packing: Packing, volume: Volume<'a>) -> Vec<Node<'a>> {
        vec![Node::Stream(Stream::new(Files::new(packing, vec![volume], self.clone())))]
    }

    /// What it holds takes its place, and adds no step to the way.
    fn open_compressed<'a>(&self, codec: Codec, stored: Extent<'a>) -> io::Result<Vec<Node<'a>>> {
        let (mut reader, mut bytes) = (self.reader(codec, stored.clone())?, Vec::new());
        // All that had to be decoded is taken, so that the budget pays for it.
        let most = codec.block_bytes().max(START_BYTES);
        let is_whole = (reader.by_ref().take(most).read_to_end(&mut bytes)? as u64) < most;
        let start = &bytes[..bytes.len().min(START_BYTES as usize)];
        let name = self.file_name.as_deref().unwrap_or_default();
        let has_binary = Format::of(start).is_binary();
        let bytes = match Packing::of(start) {
            Some(Packing::Tar) => return self.open_tar(stored, Some(codec), start),
            Some(Packing::Cpio) => {
                return Ok(self.files(
                    Packing::Cpio,
                    Volume { stored, codec: Some(codec), layout: Layout::Cpio(None) },
                ));
            }
            // An empty tar file is nothing but zeros.
            _ if is_named_like_tar(name) && start.iter().all(|byte| *byte == 0) => return Ok(Vec::new()),
            _ if is_whole || !needs_more_than(start, name) => bytes.into(),
            _ => match spooled(bytes, reader, None) {
                Ok(bytes) => bytes,
                Err(error) => return Ok(vec![failure(self, Packing::Compressed(codec), &error, has_binary)]),
            },
        };
        Ok(self.decompressed(stored.size(), bytes.len()).open_by_format(bytes))
    }

    fn open_tar<'a>(
        &self,
        stored: Extent<'a>,
        codec: Option<Codec>,
        start: &[u8],
    ) -> io::Result<Vec<Node<'a>>> {
        if !image::may_be_image(start) {
            return Ok(self.files(Packing::Tar, Volume { stored, codec, layout: Layout::Tar }));
        }
        // Its layers are read in another order than they are stored in.
        let stored = match codec {
            Some(codec) => spooled(Vec::new(), self.reader(codec, stored)?, None)?.into(),
            None => stored,
        };
        let (images, paths) = match image::images(stored.clone(), &self.shared_budget) {
            Ok((images, _)) if images.is_empty() => {
                return Ok(self.files(Packing::Tar, Volume { stored, codec: None, layout: Layout::Tar }));
            }
            Ok(images) => images,
            Err(error) => return Ok(vec![failure(self, Packing::Image, &error, false)]),
        };
        let beside =
            Files::new(Packing::Tar, vec![Volume { stored, codec: None, layout: Layout::Tar }], self.clone());
        let mut nodes = self.open_images(images)?;
        nodes.push(Node::Stream(Stream::new(beside.without(paths))));
        Ok(nodes)
    }

    fn open_images<'a>(&self, images: Vec<image::Image<'a>>) -> io::Result<Vec<Node<'a>>> {
        let is_alone = images.len() == 1;
        let stream = |(image, number): (image::Image<'a>, usize)| {
            self.shared_budget.spend(limits::MEMBER_COST + self.way_cost())?;
            let name = image.tag.unwrap_or_else(|| format!("image {number}"));
            let place = match is_alone {
                true => self.clone(),
                false => self.enter_stream(Member::file(name, Content::Stored(0..0))).1,
            };
            Ok(Node::Stream(Stream::new(Files::new(Packing::Image, image.layers, place))))
        };
        images.into_iter().zip(1..).map(stream).collect()
    }

    fn open_aks2<'a>(&self, mut stored: Extent<'a>) -> io::Result<Vec<Node<'a>>> {
        let header =
            aks2::Header::read(&stored.first(aks2::HEADER_BYTES)?).ok_or(io::ErrorKind::UnexpectedEof)?;
        stored.split_off(aks2::HEADER_BYTES)?;
        let mut reader = self.reader(Codec::Xz, stored.clone())?;
        reader.expect(header.expanded_size)?;
        let expanded = reader.completed(Vec::new(), header.expanded_size)?;
        if reader.read(&mut [0])? > 0 {
            return Err(corrupt(format!(
                "it expands past the {} bytes that it claims",
                header.expanded_size
            )));
        }
        Ok(self
            .decompressed(stored.size(), expanded.len())
            .open_with(expanded, |bytes, members| header.members(bytes, members)))
    }
}

/// The images that a folder holds, if any, and the paths in it that they are read from.
pub(super) fn images_in_folder(
    folder: &Path,
    place: impl Fn() -> Place,
) -> (Vec<Node<'static>>, Vec<PathBuf>) {
    let open = || {
        let (images, paths) = image::in_folder(folder)?;
        if images.is_empty() {
            return Ok(Default::default());
        }
        // A layer may be used any number of times, and layers of one size are most likely one.
        let sizes: foldhash::HashSet<_> =
            images.iter().flat_map(|it| &it.layers).map(|it| it.stored.size()).collect();
        Ok((place().of_file(sizes.into_iter().fold(0, u64::saturating_add)).open_images(images)?, paths))
    };
    open().unwrap_or_else(|error| {
        let finding = why_unread(&place(), Packing::Image, &error, false);
        (vec![place().damage(place().excusing(finding))], Vec::new())
    })
}

fn corrupt(how: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, how.into())
}

fn header_too_long() -> io::Error {
    let message = format!("a member's header is past the limit of {} bytes", limits::PACKAGE_HEADER_BYTES);
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

fn failure(place: &Place, packing: Packing, error: &io::Error, has_binaries: bool) -> Node<'static> {
    place.damage(why_unread(place, packing, error, has_binaries))
}

/// Says why the rest of a package cannot be read.
fn why_unread(place: &Place, packing: Packing, error: &io::Error, has_binaries: bool) -> Finding {
    let name = packing.name();
    let unread = |rule| Finding::new(rule, format!("the {name} was not read to its end: {error}"));
    let damaged = |message| {
        let is_ordinary =
            matches!(packing, Packing::Compressed(_) | Packing::Tar | Packing::Cpio) && !has_binaries;
        let finding = Finding::new(Rule::CONTAINER_DAMAGED, message);
        if is_ordinary { place.excusing(finding) } else { finding }
    };
    match error.kind() {
        io::ErrorKind::FileTooLarge => unread(Rule::LIMIT_EXCEEDED),
        io::ErrorKind::OutOfMemory | io::ErrorKind::StorageFull => unread(Rule::OUT_OF_MEMORY),
        io::ErrorKind::Unsupported => unread(Rule::CONTAINER_UNSUPPORTED),
        _ if error.raw_os_error().is_some() => unread(Rule::FILE_UNREADABLE),
        io::ErrorKind::UnexpectedEof => damaged(format!("the {name} is cut short")),
        _ => {
            // The tar crate quotes the header.
            let cause = error.to_string();
            let cause = Name::from(cause.as_str()).prefix(limits::QUOTED_NAME_BYTES);
            damaged(format!("the {name} is cut short or corrupt: {}", cause.to_string_lossy().escape_debug()))
        }
    }
}
