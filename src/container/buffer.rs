//! The memory that is decompressed into. Paging in a fresh buffer takes longer than zstd takes to fill it, so a scan
//! hands each large one on to its next container.

use std::collections::TryReserveError;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, Weak};

use super::mapping::{populate_pages, prepare_pages};

/// Allocators reuse smaller blocks themselves.
const KEPT_FROM: usize = 8 << 20;

/// For a buffer that is about to be filled. The allocator mostly has pages at hand for a small one.
pub(super) fn populate_if_large(buffer: &mut [MaybeUninit<u8>]) {
    if buffer.len() >= 1 << 20 {
        populate_pages(buffer);
    }
}

/// The large buffer that was dropped last. Clones share it, and it is freed with the last of them.
#[derive(Clone, Default)]
pub(super) struct Spare {
    last: Arc<Mutex<Vec<u8>>>,
    /// There is no next container, so a buffer's pages are prepared instead. That would keep one from growing in place.
    pub(super) is_for_one_bundle: bool,
}

pub(crate) struct Buffer {
    pub(super) bytes: Vec<u8>,
    returns_to: Weak<Mutex<Vec<u8>>>,
}

impl Spare {
    /// An empty buffer with room for exactly `size` bytes.
    pub(super) fn take(&self, size: usize) -> Result<Buffer, TryReserveError> {
        let mut buffer = Buffer::from(Vec::new());
        if size >= KEPT_FROM && !self.is_for_one_bundle {
            buffer.bytes = self.last.lock().map(|mut spare| std::mem::take(&mut *spare)).unwrap_or_default();
            buffer.returns_to = Arc::downgrade(&self.last);
        }
        buffer.bytes.clear();
        buffer.bytes.shrink_to(size);
        buffer.bytes.try_reserve_exact(size)?;
        if self.is_for_one_bundle {
            prepare_pages(buffer.bytes.spare_capacity_mut());
        }
        Ok(buffer)
    }

    pub(super) fn free(&self) {
        _ = self.last.lock().map(|mut spare| *spare = Vec::new());
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, returns_to: Weak::new() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(spare) = self.returns_to.upgrade()
            && let Ok(mut spare) = spare.lock()
        {
            std::mem::swap(&mut *spare, &mut self.bytes);
        }
    }
}
