use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use crate::failure::Failure;

/// Reading is cheaper than mapping below this size.
const MAPPED_FROM: u64 = 1 << 20;

/// The bytes of a file that is only scanned. What gets loaded is read and copied instead.
pub enum Input {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Input {
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> Result<Self, Failure> {
        if !path.metadata().is_ok_and(|about| about.is_file() && about.len() >= MAPPED_FROM) {
            return Ok(Self::Read(hsa_loader::read_file(path)?));
        }
        let file = File::open(path).map_err(|error| Failure::reading(path, error))?;
        // SAFETY: the map is only read. A file that another process changes meanwhile can give a wrong report
        // or end this one, as with any tool that maps its input.
        unsafe { Mmap::map(&file) }.map(Self::Mapped).map_err(|error| Failure::reading(path, error))
    }
}

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Read(bytes) => bytes,
        }
    }
}
