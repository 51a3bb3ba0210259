//! Writes files whole or not at all, and changes nothing about them but their contents.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod spool;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::portable as system;
pub use self::spool::{Spool, Staged};
use crate::escape::shown_path;
use crate::failure::Failure;
use crate::output::style;

/// As in Linux.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Anew,
    /// The file had these bytes already.
    NotAtAll,
}

/// For a path that the user gave: a symbolic link stays one, and a pipe or a device takes the bytes.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<Written, Failure> {
    let write = || match path.metadata() {
        Ok(old) if !old.is_file() => fs::write(path, bytes).map(|()| Written::Anew),
        _ => put(&behind_links(path)?, bytes),
    };
    write().map_err(|error| Failure::writing(path, error))
}

/// Unlike `canonicalize`, it follows a link to a file that is not there yet.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// Whatever has the name and is no regular file is replaced, not followed.
fn put(path: &Path, bytes: &[u8]) -> io::Result<Written> {
    let path = &path::absolute(path)?;
    let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
        return system::create(path, bytes).map(|()| Written::Anew);
    };
    if old.len() == bytes.len() as u64 && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(Written::NotAtAll);
    }
    if let links @ 1.. = system::replace(path, &old, bytes)? {
        let (colour, path) = (style::of(hsa_loader::Severity::Warning), shown_path(path));
        let others = format!("{links} other hard link{}", if links == 1 { "" } else { "s" });
        // There is nowhere left to report a failure to write this.
        let _ = writeln!(
            anstream::stderr(),
            "{colour}warning{colour:#}: {path} had {others}, where the old contents stay"
        );
    }
    Ok(Written::Anew)
}

/// Has `fill` write a file under a temporary name, and renames it.
fn by_renaming(
    path: &Path,
    options: &fs::OpenOptions,
    fill: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let open = |path: &Path| options.clone().create_new(true).open(path);
    let file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), open)?;
    fill(file.as_file())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
