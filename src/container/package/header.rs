//! What a tar or cpio archive says of one member.

use super::sparse::Sparse;
use crate::base::limits;
use crate::base::name::Name;

pub(super) struct Header {
    /// As [`normal_path`] gives it.
    pub(super) path: String,
    pub(super) kind: Kind,
    /// Of the data that follows.
    pub(super) size: u64,
    /// If that data has the file's holes left out.
    pub(super) sparse: Option<Sparse>,
}

impl Header {
    pub(super) fn new(path: String, kind: Kind, size: u64) -> Self {
        Self { path, kind, size, sparse: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Folder,
    /// With its target, as `readlink` gives it.
    Symlink(String),
    /// With the path of the member that has the data, which comes earlier.
    HardLink(String),
    /// A device, a pipe or the like.
    Special,
}

pub(super) fn kept_name(name: &[u8]) -> String {
    Name(name).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy().into()
}

/// `a/b` for `./a//b/` and for `/a/b`. The root is empty.
pub(in crate::container) fn normal_path(name: &[u8]) -> String {
    kept_name(name).split('/').filter(|name| !matches!(*name, "" | ".")).collect::<Vec<_>>().join("/")
}
