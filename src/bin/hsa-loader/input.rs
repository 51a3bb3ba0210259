use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use hsa_loader::internal::*;
use hsa_loader::{Scan, scan};
use memmap2::Mmap;

use crate::failure::Failure;

/// Reading is cheaper than mapping below this size.
const MAPPED_FROM: u64 = 1 << 20;

/// The bytes of a file, or of standard input for `-`. Whatever gets loaded from them is copied first.
pub struct Input {
    bytes: Box<dyn Deref<Target = [u8]> + Send + Sync>,
    path: Option<PathBuf>,
}

impl Input {
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let unreadable = |error| Failure::reading(path, error);
        if path == "-" {
            return Ok(Self {
                bytes: Box::new(read_stream(std::io::stdin().lock()).map_err(unreadable)?),
                path: None,
            });
        }
        if !path.metadata().is_ok_and(|about| about.is_file() && about.len() >= MAPPED_FROM) {
            return Ok(Self { bytes: Box::new(read_file(path)?), path: Some(path.into()) });
        }
        // SAFETY: the map is only read. A file that another process changes meanwhile can give a wrong report
        // or end this one, as with any tool that maps its input.
        let map = unsafe { Mmap::map(&File::open(path).map_err(unreadable)?) }.map_err(unreadable)?;
        Ok(Self { bytes: Box::new(map), path: Some(path.into()) })
    }

    pub fn scan(&self) -> Scan<'_> {
        self.path.as_deref().into_iter().fold(scan(self), Scan::located_at)
    }
}

/// Runs `work` on the scan of a file, a directory or standard input.
pub fn with_scan<T>(path: &Path, work: impl FnOnce(Scan) -> T) -> Result<T, Failure> {
    Ok(if path.is_dir() { work(hsa_loader::scan_path(path)?) } else { work(Input::open(path)?.scan()) })
}

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
