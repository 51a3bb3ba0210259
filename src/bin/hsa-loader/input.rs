use std::fs::File;
use std::path::Path;

use hsa_loader::internal::*;
use hsa_loader::{Scan, scan};

use crate::failure::Failure;
use crate::mapped;

/// Reading is cheaper than mapping below this size.
const MAPPED_FROM: u64 = 1 << 20;

/// The bytes of a file, or of standard input for `-`, in memory of our own.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    if path == "-" {
        return read_stream(std::io::stdin().lock()).map_err(|error| Failure::reading(path, error));
    }
    Ok(read_file(path)?)
}

/// Runs `work` on the bytes of a file or of standard input. A large file is mapped, and must not change meanwhile.
pub fn with_bytes<T>(path: &Path, work: impl FnOnce(&[u8]) -> T) -> Result<T, Failure> {
    if path == "-" || !path.metadata().is_ok_and(|about| about.is_file() && about.len() >= MAPPED_FROM) {
        return Ok(work(&read(path)?));
    }
    File::open(path)
        .and_then(|file| mapped::with_bytes(&file, work))
        .map_err(|error| Failure::reading(path, error))
}

/// A file that the user named is followed to its kpack archives.
pub fn scan_named<'a>(path: &Path, bytes: &'a [u8]) -> Scan<'a> {
    if path == "-" { scan(bytes) } else { scan(bytes).located_at(path) }
}

/// Runs `work` on the scan of a file, a directory or standard input.
pub fn with_scan<T>(path: &Path, work: impl FnOnce(Scan) -> T) -> Result<T, Failure> {
    if path.is_dir() {
        return Ok(work(hsa_loader::scan_path(path)?));
    }
    with_bytes(path, |bytes| work(scan_named(path, bytes)))
}
