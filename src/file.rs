use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::limits;
use crate::error::{Error, Result};

/// Reads a whole file into memory, and gives up on a device or pipe that never ends.
pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let read = |file: File| match file.metadata()? {
        about if about.is_file() => read_up_to(file, about.len(), limits::FILE_BYTES),
        _ => read_stream(file),
    };
    File::open(&path).and_then(read).map_err(|source| Error::io(path.as_ref(), source))
}

/// Reads a stream into memory, and gives up on one that never ends.
pub fn read_stream(stream: impl Read) -> io::Result<Vec<u8>> {
    read_up_to(stream, 0, limits::STREAM_BYTES)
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
