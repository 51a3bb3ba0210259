//! Opens one container.

use std::path::Path;
use std::sync::Arc;

use super::blob::Blob;
use super::companion::{self, CompanionFile, CompanionKind};
use super::entry::{Damage, Entry};
use super::expand::{Checksum, Compressed, Expansion, Method};
use super::file::{Opened, read_file, unreadable};
use super::filter::Filter;
use super::format::Format;
use super::kpack_reference::{NamedArchives, Reference};
use super::mapping::Mapping;
use super::member::{Content, Member};
use super::members::Members;
use super::place::Place;
use super::stream::Stream;
use super::{brig, bundle, fat_binary, host, kpack, offload_binary, static_archive, unopened, zip};
use crate::base::limits;
use crate::format::elf::{Elf, HEADER_BYTES, Identity, Notes};
use crate::report::{Compression, ContainerKind, Finding, ObjectKind};
use crate::rule::Rule;
use crate::target::Target;

/// One part of an input.
#[derive(Clone)]
pub(crate) enum Node<'a> {
    Closed(Box<Closed<'a>>),
    Stream(Stream<'a>),
    Entry(Box<Entry<'a>>),
    Damage(Damage),
    Companion(Box<CompanionFile<'a>>),
    /// The stream's node of this number is gone once the archive is unpacked. The damage says so, to whoever cannot take
    /// that node back.
    Replaces(usize, Damage),
}

#[derive(Clone)]
pub(crate) struct Closed<'a> {
    pub(super) container: Blob<'a>,
    pub(super) content: Content,
    pub(super) place: Place,
}

/// The settings with which one scan opens its containers.
#[derive(Clone, Default)]
pub(crate) struct Opener {
    /// The path of the input, if references to other files are to be followed from it.
    pub(super) location: Option<Arc<Path>>,
    pub(super) named_archives: NamedArchives,
    pub(super) expansion: Expansion,
    pub(super) maps_files: bool,
    pub(super) filter: Filter,
    /// If there are any, code for other devices need not be decompressed.
    pub(super) only_for: Vec<Target>,
}

impl Node<'_> {
    /// The bytes of code and containers in it, as far as that is known before it is opened.
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Closed(closed) => closed.size(),
            Self::Entry(entry) => entry.bytes().len() as u64,
            Self::Stream(_) | Self::Damage(_) | Self::Companion(_) | Self::Replaces(..) => 0,
        }
    }

    /// The memory that it takes to decompress it.
    pub(crate) fn expansion(&self) -> u64 {
        let is_compressed =
            |content: &_| matches!(content, Content::Compressed(_) | Content::CompressedOffloadBinary(..));
        if matches!(self, Self::Closed(closed) if is_compressed(&closed.content)) { self.size() } else { 0 }
    }

    /// The memory that a stream has filled to yield it.
    pub(crate) fn memory_held(&self) -> u64 {
        if matches!(self, Self::Closed(closed) if matches!(closed.container, Blob::Shared(..))) {
            self.size()
        } else {
            0
        }
    }
}

impl Closed<'_> {
    fn size(&self) -> u64 {
        match &self.content {
            Content::File(path) => path.metadata().map_or(0, |about| about.len()),
            content => content.size(),
        }
    }

    /// The memory that what it holds will take. A compressed file does not say, so it is taken to shrink as code does.
    pub(crate) fn memory_to_open(&self) -> u64 {
        const USUAL_RATIO: u64 = 10;
        match &self.content {
            Content::Compressed(Compressed { method: Method::Stored, .. }) => 0,
            Content::Compressed(_) | Content::CompressedOffloadBinary(..) => self.size(),
            _ if self.place.file_name.as_deref().is_some_and(unopened::is_named_like_compressed_file) => {
                self.size().saturating_mul(USUAL_RATIO).min(limits::HELD_IN_MEMORY_BYTES)
            }
            _ => 0,
        }
    }
}

impl Opener {
    /// The memory that it may take to read a node from disk.
    pub(crate) fn bytes_to_read(&self, node: &Node) -> u64 {
        let is_file = matches!(node, Node::Closed(closed) if matches!(closed.content, Content::File(_)));
        if is_file && !self.maps_files { node.size() } else { 0 }
    }

    /// Hands what a container holds to `visit`, which must be done with the bytes when it returns. If they are those of
    /// a mapped file that has changed by then, its result is dropped, and it is called again with the reason.
    pub(crate) fn visit<'a, T>(&self, closed: Closed<'a>, visit: impl Fn(Vec<Node<'a>>) -> T) -> T {
        let mapping = match &closed.content {
            _ if self.filter.excludes(&closed.place) => return visit(Vec::new()),
            _ if let Some(stand_in) = closed.unless_for(&self.only_for) => return visit(vec![stand_in]),
            Content::File(path) if self.maps_files && self.named_archives.displacing(path).is_none() => {
                Mapping::of_large_file(path)
            }
            _ => None,
        };
        let Some(mapping) = mapping else {
            let (mapping, size) = (closed.container.mapping().cloned(), closed.content.stored_size());
            let visited = visit(self.filtered(self.contents(closed)));
            mapping.inspect(|mapping| mapping.went_through(size));
            return visited;
        };
        let visited = mapping.map(Arc::new).and_then(|mapping| {
            let (bytes, place) =
                (Blob::from(mapping.clone()), closed.place.of_file(mapping.bytes().len() as u64));
            mapping.unless_changed(|| visit(self.filtered(place.open_by_format(bytes))))
        });
        visited.unwrap_or_else(|error| visit(vec![closed.place.damage(unreadable(&error))]))
    }

    pub(super) fn filter_streams(&self, nodes: &mut [Node]) {
        for node in nodes {
            if let Node::Stream(stream) = node {
                stream.leave_out(&self.filter);
            }
        }
    }

    pub(super) fn filtered<'a>(&self, mut nodes: Vec<Node<'a>>) -> Vec<Node<'a>> {
        self.filter_streams(&mut nodes);
        nodes
    }

    pub(super) fn open<'a>(&self, closed: Closed<'a>) -> Vec<Node<'a>> {
        if self.filter.excludes(&closed.place) { Vec::new() } else { self.filtered(self.contents(closed)) }
    }

    fn contents<'a>(&self, closed: Closed<'a>) -> Vec<Node<'a>> {
        let (Closed { container, content, place }, expansion) = (closed, &self.expansion);
        match content {
            // Only now, so that each clone of a scan has a budget of its own.
            Content::Stored(range) if place.depth == 0 => {
                place.of_file(range.len() as u64).open_by_format(container.slice(range))
            }
            Content::Package(packing, stored) => place.of_file(stored.size()).open_package(packing, stored),
            Content::Stored(range) => place.open_by_format(container.slice(range)),
            Content::Bundles(range) => place.open_with(container.slice(range), fat_binary::members),
            Content::Bundle(range, entries) => {
                place.open_with(container.slice(range), |_, members| members.extend(entries))
            }
            Content::OffloadBinaries(range) => {
                place.open_with(container.slice(range), offload_binary::members)
            }
            Content::BrigModules(range) => place.open_with(container.slice(range), brig::joined),
            Content::Brig(range) => vec![place.entry(container.slice(range), ObjectKind::Brig, None)],
            Content::BrigSections(ranges) => {
                vec![place.entry(brig::assembled(&container, &ranges).into(), ObjectKind::Brig, None)]
            }
            Content::Compressed(compressed) => place.expand(&container, &compressed, expansion),
            Content::CompressedOffloadBinary(compressed, header) => {
                match compressed.expand(&container, &expansion.spare) {
                    Ok(expanded) => Place {
                        packed: Some((compressed.payload.len() as u64, compressed.expanded_size)),
                        ..place
                    }
                    .open_with(expanded, |bytes, members| header.members(bytes, members)),
                    Err(finding) => vec![place.damage(finding)],
                }
            }
            Content::KpackReference(reference) => place.follow(reference, self),
            Content::File(path) if let Some(finding) = self.named_archives.displacing(&path) => {
                vec![place.damage(finding)]
            }
            Content::File(path) => match Opened::file(&path, false) {
                Ok(Opened::Bytes(bytes)) => place.of_file(bytes.len() as u64).open_by_format(bytes.into()),
                Ok(Opened::Package { packing, stored, .. }) => {
                    place.of_file(stored.size()).open_package(packing, stored)
                }
                Err(error) => vec![place.damage(unreadable(&error))],
            },
            Content::Link(target) => vec![place.companion(CompanionKind::Link, target.into())],
            Content::ZipLinks(links) => links.follow(&container, &place, &self.filter),
            Content::Damaged(finding) => vec![place.damage(finding)],
        }
    }
}

impl Place {
    pub(super) fn damage<'a>(&self, finding: Finding) -> Node<'a> {
        Node::Damage(Damage::new(self.clone(), finding))
    }

    fn entry<'a>(&self, bytes: Blob<'a>, kind: ObjectKind, elf: Option<&Elf>) -> Node<'a> {
        let built = elf.map(|elf| Identity::read(elf, &Notes::read(elf))).unwrap_or_default();
        Node::Entry(Box::new(Entry::new(bytes, kind, built, self.clone())))
    }

    fn companion<'a>(&self, kind: CompanionKind, bytes: Blob<'a>) -> Node<'a> {
        Node::Companion(Box::new(CompanionFile { kind, bytes, place: self.clone() }))
    }

    pub(super) fn open_with<'a>(
        &self,
        container: Blob<'a>,
        read: impl FnOnce(&[u8], &mut Members) -> Option<()>,
    ) -> Vec<Node<'a>> {
        let close = |(content, place)| {
            Node::Closed(Box::new(Closed { container: container.clone(), content, place }))
        };
        self.divide(&container, |members| read(&container, members)).into_iter().map(close).collect()
    }

    pub(super) fn open_by_format<'a>(&self, bytes: Blob<'a>) -> Vec<Node<'a>> {
        let format = Format::of(&bytes);
        let is_deflated = self.file_name.as_ref().is_some_and(|name| name.ends_with(".zlib"));
        let companion =
            match self.companion_by_name() {
                Some(kind) if is_deflated => {
                    let inflated = companion::inflated(&bytes, self);
                    Some(inflated.map_or_else(
                        |finding| self.damage(finding),
                        |bytes| self.companion(kind, bytes.into()),
                    ))
                }
                Some(kind) => Some(self.companion(kind, bytes.clone())),
                None => (format == Format::Host && self.is_file_of_its_own())
                    .then(|| self.companion(CompanionKind::Host, bytes.clone())),
            };
        let mut nodes = self.open_as(format, bytes);
        nodes.splice(..0, companion);
        nodes
    }

    fn open_as<'a>(&self, format: Format, bytes: Blob<'a>) -> Vec<Node<'a>> {
        let kind = match format {
            // Bitcode that no bundle vouches for is as likely the host's.
            Format::Code(ObjectKind::Bitcode)
                if self.label.is_none()
                    && ["amdgcn", "-amd-amdhsa"]
                        .iter()
                        .all(|triple| memchr::memmem::find(&bytes, triple.as_bytes()).is_none()) =>
            {
                return Vec::new();
            }
            Format::Code(kind) => kind,
            Format::Bundles => return self.open_with(bytes, fat_binary::members),
            _ if self.origin.is_portable => ObjectKind::Spirv,
            // HIP will hand the entry to ROCr whatever it holds.
            _ if self.label.is_some() => ObjectKind::CodeObject,
            Format::Host if bytes.len() < HEADER_BYTES && self.file_name.is_some() => {
                return self.pass_over(&bytes);
            }
            _ if let Some(start) = self.zip_behind_stub(format, &bytes) => {
                return self.open_with(bytes, |bytes, members| {
                    if format == Format::Host {
                        host::members(&bytes[..start], members)?;
                    }
                    zip::members(bytes, members)
                });
            }
            Format::Host => return self.open_with(bytes, host::members),
            Format::OffloadBinaries => return self.open_with(bytes, offload_binary::members),
            Format::StaticArchive => return self.open_with(bytes, static_archive::members),
            Format::Zip => return self.open_zip(bytes),
            Format::Packed(packing) => return self.open_package(packing, bytes.into()),
            Format::Kpack => return self.open_with(bytes, kpack::members),
            Format::ScriptWithData => return self.leave_closed("a script with files packed into it"),
            Format::Unopened(what) => return self.leave_closed(what),
            Format::Other => return self.pass_over(&bytes),
        };
        let elf = Elf::read(&bytes).ok();
        let mut nodes = vec![self.entry(bytes.clone(), kind, elf.as_ref())];
        if let Some(sections) = elf.as_ref().map(brig::in_code_object).filter(|sections| !sections.is_empty())
        {
            nodes.extend(self.open_with(bytes, |object, members| {
                sections.members(object, Some(ContainerKind::CodeObject), members)
            }));
        }
        nodes
    }

    fn zip_behind_stub(&self, format: Format, bytes: &[u8]) -> Option<usize> {
        let may_be_stub = match format {
            Format::Host | Format::ScriptWithData => true,
            Format::Other => self.file_name.as_deref().is_none_or(unopened::is_named_like_zip),
            _ => false,
        };
        may_be_stub.then(|| zip::start_behind_stub(bytes))?
    }

    fn open_zip<'a>(&self, bytes: Blob<'a>) -> Vec<Node<'a>> {
        self.open_with(bytes, |bytes, members| {
            let outcome = zip::members(bytes, members);
            if let [Member { step: None, content: Content::Damaged(finding), .. }] = &mut members.list[..] {
                *finding = self.excusing(finding.clone());
            }
            outcome
        })
    }

    fn leave_closed<'a>(&self, what: &str) -> Vec<Node<'a>> {
        let message = format!("this is {what}, which hsa-loader does not open");
        vec![self.damage(Finding::new(Rule::CONTAINER_UNSUPPORTED, message))]
    }

    fn pass_over<'a>(&self, file: &[u8]) -> Vec<Node<'a>> {
        let finding = self.file_name.as_ref().and_then(|name| unopened::unusable_file(name, file));
        finding.map(|finding| self.damage(finding)).into_iter().collect()
    }

    fn expand<'a>(
        &self,
        container: &Blob<'a>,
        compressed: &Compressed,
        expansion: &Expansion,
    ) -> Vec<Node<'a>> {
        let expanded = match compressed.expand(container, &expansion.spare) {
            Ok(expanded) => expanded,
            Err(finding) => return vec![self.damage(finding)],
        };
        let is_unhashed = expansion.skips_hashes && matches!(compressed.checksum, Checksum::Bundle { .. });
        let mismatch = if is_unhashed { None } else { compressed.checksum.mismatch(&expanded) };
        let mut nodes = self.open_expanded(compressed, expanded, is_unhashed);
        nodes.splice(..0, mismatch.map(|finding| self.damage(finding)));
        nodes
    }

    pub(super) fn open_expanded<'a>(
        &self,
        compressed: &Compressed,
        expanded: Blob<'a>,
        is_unhashed: bool,
    ) -> Vec<Node<'a>> {
        let mut place = self.clone();
        place.origin.is_unhashed |= is_unhashed;
        if !matches!(compressed.checksum, Checksum::Crc32(_)) {
            place.packed = Some((compressed.payload.len() as u64, compressed.expanded_size));
        }
        if let Checksum::Bundle { version, .. } = compressed.checksum {
            let is_zstd = matches!(compressed.method, Method::Zstd);
            place.origin.compression = Some(Compression { version, is_zstd });
        }
        match compressed.checksum {
            // A compressed bundle and the plain one inside it are one step of the way.
            Checksum::Bundle { .. } if expanded.starts_with(bundle::MAGIC) => {
                place.open_with(expanded, |bytes, members| members.extend(bundle::read(bytes).members))
            }
            _ => place.open_by_format(expanded),
        }
    }

    /// The reference itself comes last, for whoever gathers the entries to compare with them.
    fn follow<'a>(&self, reference: Reference, opener: &Opener) -> Vec<Node<'a>> {
        let (named, is_in_directory) = (&opener.named_archives, self.origin.file_in_directory.is_some());
        let is_installed = self.origin.file_depth == usize::from(is_in_directory);
        let archives =
            opener.location.as_deref().filter(|_| is_installed).map(|input| match is_in_directory {
                // The scan comes to the directory's own archives by itself.
                true => {
                    let root = input.canonicalize().unwrap_or_default();
                    named.archives.iter().filter(|archive| !archive.starts_with(&root)).cloned().collect()
                }
                false => reference.archives(input, named),
            });
        let is_wanted = |member: &Member| {
            let (code, devices) =
                (member.label.as_ref().and_then(|it| it.target), reference.only_for.as_deref());
            let is_run = |(code, devices): (Target, &[Target])| {
                devices.is_empty() || devices.iter().any(|device| code.runs_on(*device))
            };
            member.step.as_ref().is_none_or(|name| reference.wanted.binary_search(name).is_ok())
                && code.zip(devices).is_none_or(is_run)
        };
        let open_archive = |path: &std::path::PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let (_, place) = self.enter(0, Member::file(name, Content::File(path.clone())));
            // A running program wants one small part of a large archive at a time.
            let bytes = match reference.only_for.as_ref().and_then(|_| Mapping::of_installed_file(path)?.ok())
            {
                Some(mapping) => Blob::from(Arc::new(mapping)),
                None => match read_file(path) {
                    Ok(bytes) => bytes.into(),
                    Err(error) => return vec![place.damage(unreadable(&error))],
                },
            };
            place.of_file(bytes.len() as u64).open_with(bytes, |bytes, members| {
                let outcome = kpack::members(bytes, members);
                members.list.retain(is_wanted);
                outcome
            })
        };
        let mut nodes: Vec<_> = archives.iter().flatten().flat_map(open_archive).collect();
        let mut place = self.clone();
        place.origin.kpack_bundles = reference.wanted[..].into();
        nodes.push(place.damage(reference.unresolved(archives.is_some() && named.are_the_only_ones)));
        nodes
    }
}
