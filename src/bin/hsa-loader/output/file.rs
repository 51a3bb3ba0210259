use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

use crate::failure::Failure;

/// A file that is written under a temporary name, so that a failed write leaves the old one whole.
pub struct Staged(TempPath);

impl Staged {
    pub fn write(folder: &Path, bytes: &[u8]) -> Result<Self, Failure> {
        let write = || {
            fs::create_dir_all(folder)?;
            let mut file = temporary_in(folder)?;
            file.write_all(bytes).map(|()| Self(file.into_temp_path()))
        };
        write().map_err(|error| Failure::writing(folder, error))
    }

    pub fn keep_as(self, path: &Path) -> Result<(), Failure> {
        self.0.persist(path).map_err(|error| Failure::writing(path, error.error))
    }
}

/// Unlike the usual temporary file, it gets the permissions of any new file.
fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |path| File::create_new(path))
}

/// Writes a file whole or not at all. One that is there keeps its permissions, and a link to it stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let write = || {
        let old = path.metadata().ok();
        // Renaming would put a plain file in the place of a pipe or of /dev/null.
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(path, bytes);
        }
        let real = if old.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
        let mut file = temporary_in(real.parent().unwrap_or(&real))?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(real).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Failure::writing(path, error))
}
