//! Holds what comes out of a stream: in memory, or if it is large in a temporary file that has no name.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;

use super::blob::Blob;
use super::mapping::Mapping;
use crate::base::limits;

const CHUNK_BYTES: u64 = 1 << 20;

/// `bytes`, and then all of `rest`. The caller bounds that, and gives the `size` of both together if it is known.
pub(super) fn spooled(
    mut bytes: Vec<u8>,
    mut rest: impl Read,
    size: Option<u64>,
) -> io::Result<Blob<'static>> {
    if size.is_none_or(|size| size <= limits::HELD_IN_MEMORY_BYTES) {
        bytes.try_reserve_exact((size.unwrap_or(0) as usize).saturating_sub(bytes.len()))?;
        let room = limits::HELD_IN_MEMORY_BYTES.saturating_sub(bytes.len() as u64);
        let mut first = rest.by_ref().take(room);
        first.read_to_end(&mut bytes)?;
        if first.limit() > 0 {
            return Ok(bytes.into());
        }
    }
    // A container may have no folder that it can write to, and plenty of memory.
    let Some(mut file) = temporary_file() else {
        rest.read_to_end(&mut bytes)?;
        return Ok(bytes.into());
    };
    loop {
        file.write_all(&bytes).map_err(not_stored)?;
        bytes.clear();
        bytes.shrink_to(CHUNK_BYTES as usize);
        if rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)? == 0 {
            return Ok(Arc::new(Mapping::of_temporary_file(file).map_err(not_stored)?).into());
        }
    }
}

fn temporary_file() -> Option<File> {
    // A write past this limit ends the process.
    #[cfg(unix)]
    if rustix::process::getrlimit(rustix::process::Resource::Fsize).current.is_some() {
        return None;
    }
    tempfile::tempfile().ok()
}

fn not_stored(cause: io::Error) -> io::Error {
    let message =
        format!("a temporary file cannot be written; set TMPDIR to a folder with more room ({cause})");
    io::Error::new(io::ErrorKind::StorageFull, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_large_leaves_memory_and_no_byte_is_lost() {
        let large = limits::HELD_IN_MEMORY_BYTES + 3;
        for (size, is_known) in [(5, false), (5, true), (large, false), (large, true)] {
            let rest = io::repeat(1).take(size - 3).chain(&b"z"[..]);
            let blob = spooled(b"ab".into(), rest, is_known.then_some(size)).unwrap();
            assert_eq!(matches!(blob, Blob::Mapped(..)), size == large);
            assert!(blob.len() as u64 == size && blob.starts_with(b"ab\x01") && blob.ends_with(b"\x01z"));
        }
    }
}
