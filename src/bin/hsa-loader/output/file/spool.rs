//! Holds files until their numbers are known. It has no name itself, so an interruption leaves nothing of it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::{put, system};
use crate::failure::Failure;

/// It is made at the first write, in that write's folder.
pub struct Spool(Mutex<Option<File>>);

pub struct Staged<'a> {
    spool: &'a Spool,
    range: Range<u64>,
}

impl Spool {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn stage(&self, folder: &Path, bytes: &[u8]) -> Result<Staged<'_>, Failure> {
        let write = || -> io::Result<_> {
            match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(file) => append(file, bytes),
                place => {
                    fs::create_dir_all(folder)?;
                    append(place.insert(tempfile::tempfile_in(folder)?), bytes)
                }
            }
        };
        Ok(Staged { spool: self, range: write().map_err(|error| Failure::writing(folder, error))? })
    }
}

fn append(file: &mut File, bytes: &[u8]) -> io::Result<Range<u64>> {
    let start = file.seek(SeekFrom::End(0))?;
    file.write_all(bytes).map(|()| start..start + bytes.len() as u64)
}

impl Staged<'_> {
    pub fn keep_as(self, path: &Path) -> Result<(), Failure> {
        let keep = || {
            let mut bytes = vec![0; (self.range.end - self.range.start) as usize];
            if let Some(file) = &mut *self.spool.0.lock().unwrap_or_else(PoisonError::into_inner) {
                file.seek(SeekFrom::Start(self.range.start))?;
                file.read_exact(&mut bytes)?;
                system::release(file, self.range);
            }
            put(path, &bytes)
        };
        keep().map(drop).map_err(|error| Failure::writing(path, error))
    }
}
