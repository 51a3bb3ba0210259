use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, Result};
use crate::limits;

/// Reads a whole file into memory, and gives up on a device or pipe that never ends.
pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let read = |path| {
        let file = File::open(path)?;
        let about = file.metadata()?;
        let limit = if about.is_file() { limits::FILE_BYTES } else { limits::STREAM_BYTES };
        let mut bytes = Vec::new();
        if about.len() <= limit {
            bytes.try_reserve_exact(about.len() as usize)?;
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        if about.len().max(bytes.len() as u64) > limit {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it is past the limit of {limit} bytes"),
            ));
        }
        Ok(bytes)
    };
    read(path.as_ref()).map_err(|source| Error::io(path.as_ref(), source))
}
