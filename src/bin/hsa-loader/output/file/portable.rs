//! Of a file's attributes, `std` can keep only its permissions.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use super::by_renaming;

pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    by_renaming(path, File::options().write(true), |mut file| file.write_all(bytes))
}

pub fn replace(path: &Path, old: &Metadata, bytes: &[u8]) -> io::Result<usize> {
    by_renaming(path, File::options().write(true), |mut file| {
        file.set_permissions(old.permissions())?;
        file.write_all(bytes)?;
        file.sync_all()
    })?;
    Ok(0)
}

pub fn release(_: &File, _: Range<u64>) {}
