//! The files below `SIMULATED_ROOT`, which take the place of the machine's.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::settings::SETTINGS;

/// A folder stands in only through a link to it, so that those on the way to a file hide nothing.
pub(crate) fn of(path: &str) -> Option<PathBuf> {
    let root = SETTINGS.root.as_ref().filter(|root| !std::path::Path::new(path).starts_with(root))?;
    let other = root.join(path.strip_prefix('/')?);
    fs::symlink_metadata(&other).is_ok_and(|it| !it.is_dir()).then_some(other)
}

pub(crate) fn for_c(path: &str) -> Option<CString> {
    CString::new(of(path)?.into_os_string().into_vec()).ok()
}
