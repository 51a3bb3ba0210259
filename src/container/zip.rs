//! Zip files, and so wheels and conda packages.

use std::io::{Cursor, Read};
use std::sync::Arc;

use foldhash::HashMap;
use zip::{CompressionMethod, ZipArchive};

use super::companion::CompanionKind;
use super::expand::{Checksum, Compressed, Method};
use super::format::{Format, START_BYTES, needs_more_than};
use super::link::is_exact;
use super::member::{Content, Member};
use super::members::Members;
use super::package::normal_path;
use super::unopened::is_named_like_container;
use super::zip_links::ZipLinks;
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::base::name::Name;

const END_RECORD: &[u8] = b"PK\x05\x06";
const END_RECORD_BYTES: usize = 22;

/// A larger member is decompressed only if its start shows that it can hold device code. So much of it is enough to
/// get at its start.
const SAMPLED_BYTES: usize = 192 << 10;

/// Where a zip file starts that ends these bytes: behind a script, or the program of a self-extracting archive.
pub(super) fn start_behind_stub(bytes: &[u8]) -> Option<usize> {
    let tail = &bytes[bytes.len().saturating_sub(END_RECORD_BYTES + usize::from(u16::MAX))..];
    let record = &tail[memchr::memmem::rfind(tail, END_RECORD)?..];
    number::<2>(record, 20).filter(|comment| END_RECORD_BYTES + *comment as usize == record.len())?;
    let start = ZipArchive::new(Cursor::new(bytes)).ok()?.by_index_raw(0).ok()?.header_start();
    usize::try_from(start).ok().filter(|start| (1..bytes.len()).contains(start))
}

pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let damaged =
        |error| Member::unnamed(Content::damaged(format!("the zip file cannot be read: {error}"), 0));
    let mut archive = match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) => archive,
        Err(error) => return members.push(damaged(error)),
    };
    // pip writes a wheel's link as a file that holds the target's name.
    let keeps_links = !archive.file_names().flatten().any(|name| name.contains(".dist-info/"));
    // A later member replaces one of the same path, however that is spelt.
    let paths = archive
        .file_names()
        .enumerate()
        .filter_map(|(index, name)| Some((normal_path(name.ok()?.as_bytes()), index)));
    let last: HashMap<_, _> = paths.filter(|(path, _)| is_exact(path)).collect();
    let mut all = Vec::new();
    for index in 0..archive.len() {
        // The system maps the pages around the member's header.
        members.went_through(128 << 10);
        let file = match archive.by_index_raw(index) {
            Ok(file) => file,
            Err(error) => {
                members.push(damaged(error))?;
                continue;
            }
        };
        let name = Name(file.name_raw()).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy();
        if last.get(&normal_path(name.as_bytes())).is_some_and(|last| *last > index) {
            continue;
        }
        let is_promising = is_named_like_container(&name) || CompanionKind::named(&name).is_some();
        let method = match file.compression() {
            _ if file.encrypted() => None,
            CompressionMethod::STORE => Some(Method::Stored),
            CompressionMethod::DEFLATE => Some(Method::Deflate),
            CompressionMethod::ZSTD => Some(Method::Zstd),
            _ => None,
        };
        let payload = file.data_start().and_then(|start| part(bytes, start, file.compressed_size()));
        let mut is_listed = file.size() > 0 || is_promising;
        let content = match (method, payload) {
            _ if file.size() == 0 => Content::Stored(0..0),
            (None, _) => {
                Content::unsupported("the member is encrypted, or compressed with neither deflate nor zstd")
            }
            (_, None) => Content::cut_short("member", bytes),
            (Some(method), Some(payload))
                if keeps_links && file.is_symlink() && file.size() <= limits::MEMBER_NAME_BYTES as u64 =>
            {
                members.spend(limits::MEMBER_COST)?;
                let (stored, mut target) = (&bytes[payload], vec![0; file.size() as usize]);
                let stored = &stored[..stored.len().min(limits::MEMBER_COST as usize)];
                match method.decoder(stored).and_then(|mut decoder| decoder.read_exact(&mut target)) {
                    Ok(()) => Content::Link(target),
                    Err(error) => Content::damaged(format!("the link cannot be read: {error}"), 0),
                }
            }
            (Some(method), Some(payload)) => {
                let expanded_size =
                    if let Method::Stored = method { payload.len() as u64 } else { file.size() };
                if expanded_size > SAMPLED_BYTES as u64 && !is_promising {
                    members.spend(SAMPLED_BYTES as u64)?;
                    is_listed = !is_of_no_use(method, &bytes[payload.clone()], &name);
                }
                let checksum = Checksum::Crc32(file.crc32());
                Content::Compressed(Compressed { payload, method, expanded_size, checksum })
            }
        };
        all.extend(keeps_links.then(|| (name.to_string(), content.clone())));
        if is_listed && !matches!(content, Content::Link(_)) {
            members.push(Member::file(name, content))?;
        }
    }
    members.extend(ZipLinks::among(all).map(|links| Member::unnamed(Content::ZipLinks(Arc::new(links)))))
}

fn is_of_no_use(method: Method, payload: &[u8], name: &str) -> bool {
    let (sample, mut start) = (&payload[..payload.len().min(SAMPLED_BYTES)], [0; START_BYTES as usize]);
    method.decoder(sample).and_then(|mut decoder| decoder.read_exact(&mut start)).is_ok()
        && !needs_more_than(&start, name)
        && Format::of(&start) == Format::Other
}
