//! The headers of tar files: V7, ustar, GNU and pax.

use std::io::{self, Read};

use tar::EntryType;

use super::header::{Header, Kind, kept_name, normal_path};
use super::sparse::{self, Sparse, decimal};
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
    let mut reader = Kept { reader: reader.take(limits::PACKAGE_HEADER_BYTES), bytes: Vec::new() };
    let header = first_header(&mut reader);
    if header.is_err() && reader.reader.limit() == 0 {
        return Err(super::header_too_long());
    }
    header
}

/// Keeps what is read, since the crate reads a sparse member's map and does not tell it.
struct Kept<R> {
    reader: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Kept<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(into)?;
        self.bytes.extend(&into[..count]);
        Ok(count)
    }
}

fn first_header(reader: &mut Kept<impl Read>) -> io::Result<Option<Header>> {
    // The crate's iterator borrows its archive, so it cannot be kept between members. It reads nothing ahead.
    let mut archive = tar::Archive::new(&mut *reader);
    let Some(mut entry) = archive.entries()?.next().transpose()? else { return Ok(None) };
    let (block, extensions_at) = (entry.header().clone(), entry.raw_header_position() + BLOCK_BYTES);
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let kind = match block.entry_type() {
        EntryType::Directory => Kind::Folder,
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Folder,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File,
        EntryType::Symlink => Kind::Symlink(kept_name(&target)),
        EntryType::Link => Kind::HardLink(normal_path(&target)),
        _ => Kind::Special,
    };
    let mut header = Header::new(normal_path(&entry.path_bytes()), kind, entry.size());
    if let Some(gnu) = block.as_gnu().filter(|_| block.entry_type() == EntryType::GNUSparse) {
        let map = sparse::gnu_map(gnu, reader.bytes.get(extensions_at as usize..).unwrap_or_default())?;
        // The crate has checked that this is the size of the data.
        let stored_size = map.iter().skip(1).step_by(2).sum();
        (header.sparse, header.size) = (Some(Sparse::new(header.size, &map, stored_size)?), stored_size);
    } else if header.kind == Kind::File {
        let (mut size, mut map, mut has_leading_map) = (None, Vec::new(), false);
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value_bytes();
            match record.key_bytes().strip_prefix(b"GNU.sparse.").unwrap_or_default() {
                b"name" => header.path = normal_path(value),
                b"size" | b"realsize" => size = Some(decimal(value)?),
                b"offset" | b"numbytes" | b"map" => {
                    value.split(|it| *it == b',').try_for_each(|it| decimal(it).map(|it| map.push(it)))?
                }
                b"major" => has_leading_map = value != b"0",
                _ => {}
            }
        }
        if has_leading_map {
            let mut data = reader.take(header.size);
            map = sparse::leading_map(&mut data)?;
            header.size = data.limit();
        }
        header.sparse = size.map(|size| Sparse::new(size, &map, header.size)).transpose()?;
    }
    Ok(Some(header))
}
