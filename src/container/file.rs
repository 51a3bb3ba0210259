//! Reads files and streams into memory, within the limits.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::format::{Format, is_script};
use super::unopened::{COMPRESSED_START_BYTES, START_BYTES};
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

/// All of a file that we can open, and of any other only the start, which is enough to say what it is.
pub(super) fn read_if_openable(path: &Path) -> Result<Vec<u8>> {
    let only_start = || -> io::Result<Option<Vec<u8>>> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        (&mut file).take(START_BYTES).read_to_end(&mut start)?;
        let is_enough = match Format::of(&start) {
            _ if start.len() < START_BYTES as usize => true,
            // What these are may show only further on.
            _ if is_script(&start) || start.starts_with(b"MZ") || start.starts_with(b"BC") => false,
            Format::Unopened(_) => {
                file.take(COMPRESSED_START_BYTES).read_to_end(&mut start)?;
                true
            }
            Format::Other => true,
            _ => false,
        };
        Ok(is_enough.then_some(start))
    };
    only_start().map_err(|error| Error::io(path, error))?.map_or_else(|| read_file(path), Ok)
}

pub(crate) fn unreadable(why: &Error) -> Finding {
    Finding::new(Rule::FILE_UNREADABLE, why.to_string())
}

fn read_up_to(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= limit {
        bytes.try_reserve_exact(expected as usize)?;
        source.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if expected.max(bytes.len() as u64) > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is past the limit of {limit} bytes"),
        ));
    }
    Ok(bytes)
}
