//! The headers of cpio archives in the "new ASCII" format, which RPM packages hold.

use std::io;

use foldhash::HashMap;

use super::header::{Header, Kind, kept_name, normal_path};
use super::reader::Reader;
use super::{corrupt, header_too_long};
use crate::base::limits;

pub(super) const ALIGNMENT: u64 = 4;
const HEADER_BYTES: u64 = 110;

/// The second has checksums.
const MAGICS: [&[u8]; 2] = [b"070701", b"070702"];

pub(super) fn is_cpio(start: &[u8]) -> bool {
    MAGICS.iter().any(|magic| start.starts_with(magic)) && fields(start).is_some() && start.contains(&0)
}

fn fields(header: &[u8]) -> Option<Vec<u64>> {
    let digits = header.get(6..HEADER_BYTES as usize)?.chunks(8);
    digits.map(|digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()).collect()
}

/// Of a file's several names, only the last has the data. The others are given after it, as in a tar file.
#[derive(Default)]
pub(super) struct Cpio {
    /// By device and inode.
    names_without_data: HashMap<[u64; 3], Vec<String>>,
    links: Vec<Header>,
}

impl Cpio {
    /// Reads up to the member's data. `None` at the archive's end.
    pub(super) fn header(&mut self, reader: &mut Reader) -> io::Result<Option<Header>> {
        if let Some(link) = self.links.pop() {
            return Ok(Some(link));
        }
        loop {
            let header = reader.exactly(HEADER_BYTES)?;
            if header.starts_with(b"07070X") {
                let message =
                    "it has the payload of RPM 6 or of a file of 4 GiB, which hsa-loader does not open";
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
            let fields = fields(&header).filter(|_| MAGICS.contains(&&header[..6]));
            let Some(&[inode, mode, _, _, names, _, size, major, minor, _, _, name_size, _]) =
                fields.as_deref()
            else {
                return Err(corrupt("a member's header is not cpio's"));
            };
            let name = text(reader, name_size, HEADER_BYTES)?;
            if name == b"TRAILER!!!" {
                return Ok(None);
            }
            let (path, file) = (normal_path(&name), [major, minor, inode]);
            let kind = match mode & 0o170_000 {
                0o100_000 if names > 1 && size == 0 => {
                    reader.budget.spend(limits::MEMBER_COST)?;
                    self.names_without_data.entry(file).or_default().push(path);
                    continue;
                }
                0o100_000 => Kind::File,
                0o040_000 => Kind::Folder,
                0o120_000 => {
                    let kind = Kind::Symlink(kept_name(&text(reader, size, 0)?));
                    return Ok(Some(Header { path, kind, size: 0 }));
                }
                _ => Kind::Special,
            };
            let others = self.names_without_data.remove(&file).into_iter().flatten().rev();
            self.links.extend(others.map(|other| Header {
                path: other,
                kind: Kind::HardLink(path.clone()),
                size: 0,
            }));
            return Ok(Some(Header { path, kind, size }));
        }
    }
}

/// A name and its padding, which is counted from so many bytes `before` it.
fn text(reader: &mut Reader, size: u64, before: u64) -> io::Result<Vec<u8>> {
    if size > limits::PACKAGE_HEADER_BYTES {
        return Err(header_too_long());
    }
    let mut text = reader.exactly((before + size).next_multiple_of(ALIGNMENT) - before)?;
    text.truncate(memchr::memchr(0, &text).unwrap_or(usize::MAX).min(size as usize));
    Ok(text)
}
