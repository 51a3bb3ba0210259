//! LLVM's OffloadBinary: images with their triples and processors. `llvm/Object/OffloadBinary.h` has the layout.
//!
//! Version 1 holds one image. Version 2 holds any number, and gives each string its length. Version 3 may compress
//! all that follows its header.

use std::ffi::CStr;
use std::ops::Range;

use foldhash::HashSet;

use super::expand::{Checksum, Compressed, Method};
use super::label::Label;
use super::member::{Content, Member};
use super::members::Members;
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::base::name::Name;

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const NEWEST_VERSION: u64 = 3;
const ENTRY_BYTES: u64 = 40;
/// The flag of an entry that has strings and no image.
const ONLY_METADATA: u64 = 1;

/// Offsets count from the start of the header.
#[derive(Clone, Copy)]
pub(super) struct Header {
    version: u64,
    length: u64,
    entries: u64,
    count: u64,
}

/// What follows a header, and where that lies in the container.
struct Body<'b> {
    header: Header,
    bytes: &'b [u8],
    start: usize,
}

impl Header {
    /// For the bytes that a compressed binary expands to.
    pub(super) fn members(self, expanded: &[u8], members: &mut Members) -> Option<()> {
        let images = Body { header: self, bytes: expanded, start: 0 }.images();
        members.extend(images.unwrap_or_else(|| vec![corrupt(0)]))
    }
}

impl Body<'_> {
    fn range(&self, offset: u64, size: u64) -> Option<Range<usize>> {
        part(self.bytes, offset.checked_sub(self.header.length)?, size)
    }

    /// The images for AMD GPUs. `None` if not even the first entry makes sense.
    fn images(&self) -> Option<Vec<Member>> {
        let Header { entries, count, .. } = self.header;
        let entries = &self.bytes[self.range(entries, count.checked_mul(ENTRY_BYTES)?)?];
        let mut images = Vec::new();
        for (index, entry) in entries.chunks(ENTRY_BYTES as usize).enumerate() {
            let image = match self.image(entry) {
                None if index == 0 => return None,
                _ if index as u64 == limits::BUNDLE_ENTRIES => {
                    Some(past_limit(count, "entries", index as u64))
                }
                None => Some(corrupt(self.start)),
                Some(image) => image,
            };
            images.extend(image);
            if images.last().is_some_and(|image| image.label.is_none()) {
                break;
            }
        }
        Some(images)
    }

    /// The inner `None` is for an entry that holds nothing for an AMD GPU.
    fn image(&self, entry: &[u8]) -> Option<Option<Member>> {
        let is_first_version = self.header.version == 1;
        if !is_first_version && number::<4>(entry, 4)? & ONLY_METADATA != 0 {
            return Some(None);
        }
        let [strings, count, image, image_size] = [8, 16, 24, 32].map(|field| number::<8>(entry, field));
        let (count, pair_bytes) = (count?, if is_first_version { 16 } else { 24 });
        let pairs =
            self.bytes[self.range(strings?, count.checked_mul(pair_bytes)?)?].chunks(pair_bytes as usize);
        if count > limits::OFFLOAD_STRINGS {
            return Some(Some(past_limit(count, "strings", limits::OFFLOAD_STRINGS)));
        }
        let terminated = |pair: &[u8], field| {
            let rest = &self.bytes[self.range(number::<8>(pair, field)?, 0)?.start..];
            CStr::from_bytes_until_nul(Name(rest).prefix(limits::LABEL_BYTES).0).ok().map(CStr::to_bytes)
        };
        let value = |key: &[u8]| {
            let pair = pairs.clone().find(|pair| terminated(pair, 0) == Some(key))?;
            if is_first_version {
                return terminated(pair, 8);
            }
            let text = &self.bytes[self.range(number::<8>(pair, 8)?, number::<8>(pair, 16)?)?];
            Some(Name(text).prefix(limits::LABEL_BYTES).0)
        };
        let label =
            Label::new(Name(&[value(b"triple")?, b"--", value(b"arch").unwrap_or_default()].concat()));
        let image = self.range(image?, image_size?)?;
        let content = Content::Stored(self.start + image.start..self.start + image.end);
        Some(label.is_amdgpu().then(|| Member::labelled(label, content)))
    }
}

fn corrupt(at: usize) -> Member {
    Member::unnamed(Content::damaged("an offload binary is cut short or corrupt", at))
}

fn past_limit(count: u64, what: &str, limit: u64) -> Member {
    Member::unnamed(Content::past_limit(format!(
        "the offload binary has {count} {what}, and the limit is {limit}"
    )))
}

/// The members of the binary at `start`, and where it ends. `None` if the header makes no sense.
fn read_members(bytes: &[u8], start: usize) -> Option<(Vec<Member>, usize)> {
    let version = number::<4>(bytes, start + 4).filter(|version| (1..=NEWEST_VERSION).contains(version))?;
    let length = if version < 3 { 32 } else { 40 };
    let whole = part(bytes, start as u64, number::<8>(bytes, start + 8).filter(|size| *size >= length)?)?;
    let field = |offset| number::<8>(bytes, start + offset);
    let count = if version == 1 { 1 } else { field(24)? };
    let header = Header { version, length, entries: field(16)?, count };
    let payload = start + length as usize..whole.end;
    let body = Body { header, bytes: &bytes[payload.clone()], start: payload.start };
    let inflated_size = if version < 3 { 0 } else { field(32)? };
    if inflated_size == 0 {
        return Some((body.images()?, whole.end));
    }
    let method = match body.bytes {
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Method::Zstd,
        [0x78, ..] => Method::Zlib,
        _ => return None,
    };
    let expanded_size = inflated_size.checked_sub(length)?;
    let compressed = Compressed { payload, method, expanded_size, checksum: Checksum::None };
    Some((vec![Member::unnamed(Content::CompressedOffloadBinary(compressed, header))], whole.end))
}

/// For a binary that is found among other data: one member for all that it holds, and where it ends.
pub(super) fn read(bytes: &[u8], start: usize) -> Option<(Option<Member>, usize)> {
    let (mut members, end) = read_members(bytes, start)?;
    let several = (members.len() > 1).then(|| Member::unnamed(Content::OffloadBinaries(start..end)));
    Some((several.or(members.pop()), end))
}

/// A section, or a file, of one image after another.
pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let outcome = locate(bytes, members);
    separate_translation_units(&mut members.list);
    outcome
}

fn locate(bytes: &[u8], members: &mut Members) -> Option<()> {
    let mut at = 0;
    while let Some(start) = memchr::memmem::find(&bytes[at..], MAGIC).map(|offset| at + offset) {
        let (found, end) = read_members(bytes, start).unwrap_or_else(|| {
            let member = match number::<4>(bytes, start + 4) {
                Some(version) if (NEWEST_VERSION + 1..16).contains(&version) => Member::unnamed(Content::unsupported(
                    format!("the offload binary has version {version}, and the known ones are 1 to {NEWEST_VERSION}"),
                )),
                _ => corrupt(start),
            };
            (vec![member], start + MAGIC.len())
        });
        found.into_iter().try_for_each(|member| members.push_unless_noise(member))?;
        at = end;
    }
    Some(())
}

/// `ld -r` joins the sections of several translation units, and only a target that comes again shows where one ends.
fn separate_translation_units(members: &mut [Member]) {
    let (mut seen, mut unit) = (HashSet::default(), 0);
    for Member { label, step, .. } in members {
        let Some(label) = label else { continue };
        if seen.contains(&label.id) {
            (seen, unit) = (HashSet::default(), unit + 1);
        }
        seen.insert(label.id.clone());
        *step = (unit > 0).then(|| format!("unit {unit}"));
    }
}
