//! Static archives, zip files and wheels.

use std::io::Cursor;

use foldhash::HashMap;
use object::read::archive::ArchiveFile;
use zip::{CompressionMethod, ZipArchive};

use super::expand::{Checksum, Compressed, Method};
use super::member::{Content, Member};
use crate::bytes::part;
use crate::name::Name;

pub(super) fn static_members(bytes: &[u8]) -> Vec<Member> {
    let damaged = |error: object::Error| {
        Member::unnamed(Content::damaged(format!("the archive cannot be read: {error}"), 0))
    };
    let archive = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive,
        Err(error) => return vec![damaged(error)],
    };
    // Members may have the same name, and their bundles must not be taken for one.
    let mut counts = HashMap::<String, usize>::default();
    let mut located = |member: object::read::archive::ArchiveMember| {
        let (name, (offset, size)) =
            (Name(member.name()).prefix(1024).to_string_lossy(), member.file_range());
        let count = *counts.entry(name.to_string()).and_modify(|count| *count += 1).or_insert(1);
        let content =
            part(bytes, offset, size).map_or_else(|| Content::cut_short("member", bytes), Content::Stored);
        Member::file(if count == 1 { name.into() } else { format!("{name} ({count})") }, content)
    };
    archive.members().map(|member| member.map_or_else(damaged, &mut located)).collect()
}

pub(super) fn zip_members(bytes: &[u8]) -> Vec<Member> {
    let damaged =
        |error| Member::unnamed(Content::damaged(format!("the zip file cannot be read: {error}"), 0));
    let mut archive = match ZipArchive::new(Cursor::new(bytes)) {
        Ok(archive) => archive,
        Err(error) => return vec![damaged(error)],
    };
    let count = archive.len();
    let member = |index| {
        let file = match archive.by_index_raw(index) {
            Ok(file) => file,
            Err(error) => return Some(damaged(error)),
        };
        let method = match file.compression() {
            _ if file.size() == 0 => return None,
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
                    payload,
                    method,
                    expanded_size: file.size(),
                    checksum: Checksum::Crc32(file.crc32()),
                }),
            };
        Some(Member::file(Name(file.name_raw()).prefix(1024).to_string_lossy(), content))
    };
    (0..count).filter_map(member).collect()
}
