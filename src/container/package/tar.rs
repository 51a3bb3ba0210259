//! The headers of tar files: V7, ustar, GNU and pax.

use std::io::{self, Read};

use tar::EntryType;

use super::header::{Header, Kind, kept_name, normal_path};
use crate::base::limits;

pub(super) const BLOCK_BYTES: u64 = 512;

/// The oldest form has no magic number, only the header's checksum.
pub(super) fn is_tar(start: &[u8]) -> bool {
    let has_checksum = |block: &[u8]| {
        let sum = |bytes: &[u8]| bytes.iter().map(|byte| u32::from(*byte)).sum::<u32>();
        matches!(block[148..156], [b' ' | b'0', .., 0 | b' '])
            && block[99] == 0
            && tar::Header::from_byte_slice(block).cksum().ok()
                == Some(sum(&block[..148]) + sum(b"        ") + sum(&block[156..]))
    };
    matches!(start.get(257..263), Some(b"ustar\0"))
        || matches!(start.get(257..265), Some(b"ustar  \0"))
        || start.get(..BLOCK_BYTES as usize).is_some_and(has_checksum)
}

/// Reads up to the member's data, through any long names and pax records. `None` at the archive's end.
pub(super) fn header(reader: impl Read) -> io::Result<Option<Header>> {
    let mut reader = reader.take(limits::PACKAGE_HEADER_BYTES);
    // The crate's iterator borrows its archive, so it cannot be kept between members. It reads nothing ahead.
    let header = first_header(&mut tar::Archive::new(&mut reader));
    if header.is_err() && reader.limit() == 0 {
        return Err(super::header_too_long());
    }
    header
}

fn first_header(archive: &mut tar::Archive<impl Read>) -> io::Result<Option<Header>> {
    let Some(mut entry) = archive.entries()?.next().transpose()? else { return Ok(None) };
    let (mut path, mut size) = (normal_path(&entry.path_bytes()), entry.size());
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let kind = match entry.header().entry_type() {
        EntryType::Directory => Kind::Folder,
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Folder,
        EntryType::Regular | EntryType::Continuous => {
            let mut kind = Kind::File;
            for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
                if record.key_bytes().starts_with(b"GNU.sparse.") {
                    kind = Kind::SparseFile;
                }
                if record.key_bytes() == b"GNU.sparse.name" {
                    path = normal_path(record.value_bytes());
                }
            }
            kind
        }
        EntryType::GNUSparse => {
            size = entry.header().entry_size()?;
            Kind::SparseFile
        }
        EntryType::Symlink => Kind::Symlink(kept_name(&target)),
        EntryType::Link => Kind::HardLink(normal_path(&target)),
        _ => Kind::Special,
    };
    Ok(Some(Header { path, kind, size }))
}
