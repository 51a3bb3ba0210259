use std::ops::{Deref, Range};
use std::sync::Arc;

use super::buffer::{Buffer, populate_if_large};
use super::mapping::Mapping;

/// Bytes of the caller's file, or of something that was decompressed from it and lives as long as it is needed.
#[derive(Clone)]
pub(crate) enum Blob<'a> {
    Borrowed(&'a [u8]),
    /// The caller's too, but never freed or changed.
    Static(&'static [u8]),
    Shared(Arc<Buffer>, Range<usize>),
    /// Part of a large file.
    Mapped(Arc<Mapping>, Range<usize>),
}

impl Blob<'_> {
    /// The same bytes, without holding on to the rest of what was decompressed with them.
    pub(super) fn detached(&self) -> Self {
        match self {
            Self::Shared(buffer, range) if range.len() < buffer.bytes.len() => Blob::copy_of(self),
            Self::Mapped(..) => Blob::copy_of(self),
            _ => self.clone(),
        }
    }

    /// Bytes that nobody can change. They are copied unless they are static, or ours and fill their buffer.
    pub(crate) fn to_private(&self) -> Blob<'static> {
        match self.detached() {
            Self::Static(bytes) => Blob::Static(bytes),
            Self::Shared(buffer, range) => Blob::Shared(buffer, range),
            others => Blob::copy_of(&others),
        }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Vec::with_capacity(bytes.len());
        populate_if_large(copy.spare_capacity_mut());
        copy.extend_from_slice(bytes);
        copy.into()
    }

    /// The same bytes, unless they are only borrowed.
    pub(super) fn into_shared(self) -> Option<Blob<'static>> {
        match self {
            Self::Borrowed(_) => None,
            Self::Static(bytes) => Some(Blob::Static(bytes)),
            Self::Shared(buffer, range) => Some(Blob::Shared(buffer, range)),
            Self::Mapped(mapping, range) => Some(Blob::Mapped(mapping, range)),
        }
    }

    pub(super) fn mapping(&self) -> Option<&Arc<Mapping>> {
        if let Self::Mapped(mapping, _) = self { Some(mapping) } else { None }
    }

    /// As [`Mapping::went_through`], if they are mapped.
    pub(super) fn went_through(&self, count: u64) {
        self.mapping().inspect(|mapping| mapping.went_through(count));
    }

    pub(super) fn slice(&self, part: Range<usize>) -> Self {
        let of = |whole: &Range<usize>| whole.start + part.start..whole.start + part.end;
        match self {
            Self::Borrowed(bytes) => Self::Borrowed(&bytes[part]),
            Self::Static(bytes) => Self::Static(&bytes[part]),
            Self::Shared(buffer, range) => Self::Shared(buffer.clone(), of(range)),
            Self::Mapped(mapping, range) => Self::Mapped(mapping.clone(), of(range)),
        }
    }
}

impl From<Vec<u8>> for Blob<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Buffer::from(bytes).into()
    }
}

impl From<Buffer> for Blob<'_> {
    fn from(buffer: Buffer) -> Self {
        let range = 0..buffer.bytes.len();
        Self::Shared(Arc::new(buffer), range)
    }
}

impl From<Arc<Mapping>> for Blob<'_> {
    fn from(mapping: Arc<Mapping>) -> Self {
        let range = 0..mapping.bytes().len();
        Self::Mapped(mapping, range)
    }
}

impl Deref for Blob<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Static(bytes) => bytes,
            Self::Shared(buffer, range) => &buffer.bytes[range.clone()],
            Self::Mapped(mapping, range) => &mapping.bytes()[range.clone()],
        }
    }
}
