//! The stored bytes of a package, which need not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::container::blob::Blob;

/// Reading takes bytes off its front.
#[derive(Clone)]
pub(in crate::container) struct Extent<'a> {
    storage: Storage<'a>,
    start: u64,
    end: u64,
}

#[derive(Clone)]
enum Storage<'a> {
    Blob(Blob<'a>),
    File(Arc<Mutex<File>>),
    /// It is opened when it is read, since an image can have more layers than a process can have open files.
    Path(Arc<Path>),
}

impl<'a> From<Blob<'a>> for Extent<'a> {
    fn from(bytes: Blob<'a>) -> Self {
        Self { start: 0, end: bytes.len() as u64, storage: Storage::Blob(bytes) }
    }
}

impl Extent<'_> {
    pub(in crate::container) fn of_file(file: File) -> io::Result<Self> {
        Ok(Self { start: 0, end: file.metadata()?.len(), storage: Storage::File(Arc::new(file.into())) })
    }

    /// `None` unless it is a regular file.
    pub(super) fn of_path(path: &Path) -> Option<Self> {
        let end = path.metadata().ok().filter(|about| about.is_file())?.len();
        Some(Self { start: 0, end, storage: Storage::Path(path.into()) })
    }

    pub(in crate::container) fn size(&self) -> u64 {
        self.end - self.start
    }

    /// Its first bytes, or all if it has fewer.
    pub(super) fn first(&self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count.min(self.size()) as usize];
        self.clone().read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Takes so many bytes off its front, without reading them.
    pub(super) fn split_off(&mut self, count: u64) -> io::Result<Self> {
        if count > self.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.start += count;
        Ok(Self { storage: self.storage.clone(), start: self.start - count, end: self.start })
    }

    /// Its bytes, if they can outlive it with no copy.
    pub(super) fn shared(&self) -> Option<Blob<'static>> {
        let Storage::Blob(bytes) = &self.storage else { return None };
        bytes.slice(self.start as usize..self.end as usize).into_shared()
    }
}

impl Read for Extent<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.size().min(into.len() as u64) as usize;
        match &self.storage {
            Storage::Blob(bytes) => {
                into[..count].copy_from_slice(&bytes[self.start as usize..][..count]);
                // The system maps the pages around those that are read.
                bytes.went_through(count.max(128 << 10) as u64);
            }
            Storage::Path(path) => {
                self.storage = Storage::File(Arc::new(File::open(path)?.into()));
                return self.read(into);
            }
            Storage::File(file) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(self.start))?;
                file.read_exact(&mut into[..count])?;
            }
        }
        self.start += count as u64;
        Ok(count)
    }
}
