use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use tempfile::TempPath;

use crate::failure::Failure;

/// A file that is written under a temporary name, so that a failed write leaves the old one whole.
pub struct Staged(TempPath);

impl Staged {
    pub fn write(folder: &Path, bytes: &[u8]) -> Result<Self, Failure> {
        let write = || {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            file.write_all(bytes).map(|()| Self(file.into_temp_path()))
        };
        write().map_err(|error| Failure::writing(folder, error))
    }

    pub fn keep_as(self, path: &Path) -> Result<(), Failure> {
        self.0.persist(path).map_err(|error| Failure::writing(path, error.error))
    }
}
