//! Static archives, zip files and wheels.

use std::io::Cursor;

use foldhash::HashMap;
use object::read::archive::ArchiveFile;
use zip::{CompressionMethod, ZipArchive};

use super::companion::CompanionKind;
use super::expand::{Checksum, Compressed, Method};
use super::member::{Content, Member, Role};
use super::members::Members;
use super::unopened::is_named_like_container;
use crate::base::bytes::part;
use crate::base::limits;
use crate::base::name::Name;

pub(super) fn static_members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let damaged = |error: object::Error| {
        Member::unnamed(Content::damaged(format!("the archive cannot be read: {error}"), 0))
    };
    let archive = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive,
        Err(error) => return members.push(damaged(error)),
    };
    // Members may have the same name, and their bundles must not be taken for one.
    let mut counts = HashMap::<String, usize>::default();
    for member in archive.members() {
        let member = match member {
            Ok(member) => member,
            Err(error) => return members.push(damaged(error)),
        };
        // Any number of members may share one long name.
        members.spend(member.name().len() as u64)?;
        let (name, (offset, size)) =
            (Name(member.name()).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy(), member.file_range());
        let count = *counts.entry(name.to_string()).and_modify(|count| *count += 1).or_insert(1);
        let content =
            part(bytes, offset, size).map_or_else(|| Content::cut_short("member", bytes), Content::Stored);
        let name = if count == 1 { name.into() } else { format!("{name} ({count})") };
        members.push(Member { role: Role::LibraryMember, ..Member::named(name, content) })?;
    }
    Some(())
}

pub(super) fn zip_members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let damaged =
        |error| Member::unnamed(Content::damaged(format!("the zip file cannot be read: {error}"), 0));
    let mut archive = match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) => archive,
        Err(error) => return members.push(damaged(error)),
    };
    let count = archive.len();
    let member = |index| {
        let file = match archive.by_index_raw(index) {
            Ok(file) => file,
            Err(error) => return Some(damaged(error)),
        };
        let name = Name(file.name_raw()).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy();
        let method = match file.compression() {
            _ if file.size() == 0 => {
                let matters = is_named_like_container(&name) || CompanionKind::named(&name).is_some();
                return matters.then(|| Member::file(name, Content::Stored(0..0)));
            }
            _ if file.encrypted() => None,
            CompressionMethod::STORE => Some(Method::Stored),
            CompressionMethod::DEFLATE => Some(Method::Deflate),
            CompressionMethod::ZSTD => Some(Method::Zstd),
            _ => None,
        };
        let content =
            match (method, file.data_start().and_then(|start| part(bytes, start, file.compressed_size()))) {
                (None, _) => Content::unsupported(
                    "the member is encrypted, or compressed with neither deflate nor zstd",
                ),
                (_, None) => Content::cut_short("member", bytes),
                (Some(method), Some(payload)) => Content::Compressed(Compressed {
                    expanded_size: if let Method::Stored = method {
                        payload.len() as u64
                    } else {
                        file.size()
                    },
                    payload,
                    method,
                    checksum: Checksum::Crc32(file.crc32()),
                }),
            };
        Some(Member::file(name, content))
    };
    members.extend((0..count).filter_map(member))
}
