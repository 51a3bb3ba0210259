//! Reads files and streams into memory, within the limits.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::blob::Blob;
use super::buffer::populate_if_large;
use super::format::{Format, START_BYTES, needs_more_than};
use super::package::{Extent, Packing};
use super::spool::spooled;
use crate::base::limits;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::rule::sources::UNCHECKED;
use crate::rule::{Rule, rules};

rules! {
    FILE_UNREADABLE {
        name: "file-unreadable",
        severity: Error,
        attributes: [AlwaysStopsLoading, HidesCode],
        problem: "A file or a folder in a directory, or an archive that a library refers to, cannot be read, \
            or it changed while it was read. It may well be sound, but it is not checked.",
        help: "make the file readable, or name only the files that are wanted",
        reference: "hsa-loader, docs/formats.md",
        evidence: UNCHECKED,
        example: Shell ["hsa-loader verify kernel.hsaco deleted.hsaco"],
        cases: [
            findings("", "sound", |path| {
                let folder = Folder::with(&[("sound/kernel", &sample().0)]);
                unreadable_file(&folder, "closed");
                on_disk(Verifier::new(), folder, path)
            })
            .alone(),
        ],
    }
}

/// Reads a whole file into memory. Unlike [`std::fs::read`], it gives up on a device or a pipe that never ends, and a
/// lack of memory is an error.
pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let read = |file: File| match file.metadata()? {
        about if about.is_file() => read_up_to(file, about.len(), limits::FILE_BYTES),
        _ => read_up_to(file, 0, limits::STREAM_BYTES),
    };
    File::open(&path).and_then(read).map_err(|source| Error::io(path.as_ref(), source))
}

/// Reads a stream into memory, and gives up on one that never ends. An error calls it `name`.
pub fn read_stream(name: impl AsRef<Path>, stream: impl Read) -> Result<Vec<u8>> {
    read_up_to(stream, 0, limits::STREAM_BYTES).map_err(|source| Error::io(name.as_ref(), source))
}

/// A package may be larger than memory, so it goes into a temporary file.
pub(super) fn read_stream_or_package(mut stream: impl Read) -> io::Result<Blob<'static>> {
    let mut start = Vec::new();
    stream.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    if !matches!(Format::of(&start), Format::Packed(_)) {
        return Ok(read_up_to(start.chain(stream), 0, limits::STREAM_BYTES)?.into());
    }
    package_up_to(start, stream, limits::PIPED_PACKAGE_BYTES)
}

fn package_up_to(start: Vec<u8>, rest: impl Read, limit: u64) -> io::Result<Blob<'static>> {
    let rest = rest.take((limit + 1).saturating_sub(start.len() as u64));
    let package = spooled(start, rest, None)?;
    if package.len() as u64 > limit { Err(too_large(limit)) } else { Ok(package) }
}

/// As much of a regular file as a scan needs to begin with.
pub(super) enum Opened {
    Bytes(Vec<u8>),
    Package { packing: Packing, start: Vec<u8>, stored: Extent<'static> },
}

impl Opened {
    /// Unless it `is_named` by the user, a file that cannot hold device code is read only as far as shows that.
    pub(super) fn file(path: &Path, is_named: bool) -> Result<Self> {
        let open = || {
            let (mut file, mut start) = (File::open(path)?, Vec::with_capacity(START_BYTES as usize));
            let is_whole = (&mut file).take(START_BYTES).read_to_end(&mut start)? < START_BYTES as usize;
            Ok(match Format::of(&start) {
                _ if is_whole => Self::Bytes(start),
                Format::Packed(packing) => Self::Package { packing, start, stored: Extent::of_file(file)? },
                _ if !is_named && !needs_more_than(&start, &path.to_string_lossy()) => Self::Bytes(start),
                _ => {
                    let size = file.metadata()?.len();
                    Self::Bytes(read_up_to(start.chain(file), size, limits::FILE_BYTES)?)
                }
            })
        };
        open().map_err(|error| Error::io(path, error))
    }
}

pub(crate) fn unreadable(why: &Error) -> Finding {
    Finding::new(Rule::FILE_UNREADABLE, why.to_string())
}

fn read_up_to(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= limit {
        bytes.try_reserve_exact(expected as usize)?;
        populate_if_large(bytes.spare_capacity_mut());
        source.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is past the limit of {limit} bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piped_package_may_meet_its_limit_and_one_without_end_is_refused() {
        let read =
            |rest| package_up_to(vec![1; 10], io::repeat(2).take(rest), 100).map(|package| package.len());
        assert_eq!(read(90).unwrap(), 100);
        for rest in [91, u64::MAX] {
            assert_eq!(read(rest).unwrap_err().to_string(), "it is past the limit of 100 bytes");
        }
    }
}
