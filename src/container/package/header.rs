//! What a tar or cpio archive says of one member.

use crate::base::limits;
use crate::base::name::Name;

pub(super) struct Header {
    /// As [`normal_path`] gives it.
    pub(super) path: String,
    pub(super) kind: Kind,
    /// Of the data that follows.
    pub(super) size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    /// Its data has the holes left out.
    SparseFile,
    Folder,
    /// With its target, as `readlink` gives it.
    Symlink(String),
    /// With the path of the member that has the data, which comes earlier.
    HardLink(String),
    /// A device or a pipe.
    Special,
}

pub(super) fn kept_name(name: &[u8]) -> String {
    Name(name).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy().into()
}

/// `a/b` for `./a//b/` and for `/a/b`. The root is empty.
pub(super) fn normal_path(name: &[u8]) -> String {
    kept_name(name).split('/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/")
}

/// The folder that a path is in, and its last name.
pub(super) fn split_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
