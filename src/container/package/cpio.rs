//! The headers of cpio archives in the "new ASCII" format, which RPM packages hold.

use std::io;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::header::{Header, Kind, kept_name, normal_path};
use super::reader::Reader;
use super::rpm::Tags;
use super::{corrupt, header_too_long};
use crate::base::limits;

pub(super) const ALIGNMENT: u64 = 4;
const HEADER_BYTES: u64 = 110;

/// The second has checksums.
const MAGICS: [&[u8]; 2] = [b"070701", b"070702"];

/// RPM's own header, which has only the file's number, and is padded.
const NUMBERED_MAGIC: &[u8] = b"07070X";
const NUMBERED_BYTES: u64 = 16;

pub(super) fn is_cpio(start: &[u8]) -> bool {
    MAGICS.iter().any(|magic| start.starts_with(magic)) && fields(start).is_some() && start.contains(&0)
}

fn fields(header: &[u8]) -> Option<Vec<u64>> {
    header.get(6..HEADER_BYTES as usize)?.chunks(8).map(field).collect()
}

fn field(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Its device and inode.
type FileId = [u64; 3];

#[derive(Clone)]
pub(super) struct Record {
    pub(super) name: Vec<u8>,
    pub(super) mode: u64,
    /// Of the data that follows.
    pub(super) size: u64,
    pub(super) file: FileId,
    pub(super) has_other_names: bool,
}

impl Record {
    pub(super) fn is_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    pub(super) fn is_symlink(&self) -> bool {
        self.mode & 0o170_000 == 0o120_000
    }
}

/// Of a file's several names only one has the data, mostly the last. The others are given after it, as in a tar file.
#[derive(Default)]
pub(super) struct Cpio<'a> {
    rpm_header: Option<Tags<'a>>,
    /// What that lists, once it is needed.
    rpm_files: Vec<Record>,
    names_without_data: IndexMap<FileId, Vec<String>>,
    names_with_data: HashMap<FileId, String>,
    /// The next is the last.
    waiting: Vec<Header>,
    has_ended: bool,
}

impl<'a> Cpio<'a> {
    pub(super) fn new(rpm_header: Option<Tags<'a>>) -> Self {
        Self { rpm_header, ..Self::default() }
    }

    /// Reads up to the member's data. `None` at the archive's end.
    pub(super) fn header(&mut self, reader: &mut Reader) -> io::Result<Option<Header>> {
        while self.waiting.is_empty() && !self.has_ended {
            let record = self.record(reader)?;
            let (path, file) = (normal_path(&record.name), record.file);
            if record.name == b"TRAILER!!!" {
                // What has had no data is empty.
                let empty = self.names_without_data.drain(..).flat_map(|(_, names)| names).rev();
                self.waiting.extend(empty.map(|path| Header::new(path, Kind::File, 0)));
                self.has_ended = true;
            } else if record.is_symlink() {
                let target = kept_name(&text(reader, record.size, 0)?);
                self.waiting.push(Header::new(path, Kind::Symlink(target), 0));
            } else if !record.is_file() {
                self.waiting.push(Header::new(path, Kind::Special, record.size));
            } else if record.size > 0 || !record.has_other_names {
                let others = self.names_without_data.swap_remove(&file).into_iter().flatten().rev();
                self.waiting.extend(others.map(|other| Header::new(other, Kind::HardLink(path.clone()), 0)));
                self.names_with_data.extend(record.has_other_names.then(|| (file, path.clone())));
                self.waiting.push(Header::new(path, Kind::File, record.size));
            } else if let Some(first) = self.names_with_data.get(&file) {
                self.waiting.push(Header::new(path, Kind::HardLink(first.clone()), 0));
            } else {
                reader.budget.spend(limits::MEMBER_COST)?;
                self.names_without_data.entry(file).or_default().push(path);
            }
        }
        Ok(self.waiting.pop())
    }

    fn record(&mut self, reader: &mut Reader) -> io::Result<Record> {
        let not_cpios = || corrupt("a member's header is not cpio's");
        let mut header = reader.exactly(NUMBERED_BYTES)?;
        if header.starts_with(NUMBERED_MAGIC) {
            if let Some(tags) = self.rpm_header.take() {
                self.rpm_files = tags.files(&reader.budget)?;
            }
            let listed = field(&header[6..14]).and_then(|number| self.rpm_files.get(number as usize));
            return listed.cloned().ok_or_else(not_cpios);
        }
        header.extend(reader.exactly(HEADER_BYTES - NUMBERED_BYTES)?);
        let fields = fields(&header).filter(|_| MAGICS.contains(&&header[..6]));
        let Some(&[inode, mode, _, _, names, _, size, major, minor, _, _, name_size, _]) = fields.as_deref()
        else {
            return Err(not_cpios());
        };
        let name = text(reader, name_size, HEADER_BYTES)?;
        Ok(Record { name, mode, size, file: [major, minor, inode], has_other_names: names > 1 })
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
