//! Numbers and ranges that a file states, read without trust.

use std::ops::Range;

/// A little-endian number of `N` bytes.
#[inline]
pub(crate) fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let mut digits = [0; 8];
    digits[..N].copy_from_slice(bytes.get(at..)?.first_chunk::<N>()?);
    Some(u64::from_le_bytes(digits))
}

/// The given part of `bytes`, if it lies inside them.
pub(crate) fn part(bytes: &[u8], offset: u64, size: u64) -> Option<Range<usize>> {
    let end = offset.checked_add(size).filter(|end| *end <= bytes.len() as u64)?;
    Some(offset as usize..end as usize)
}

/// Brings the bytes into the cache, for a reader that will hop through them. Each hop would wait for memory, whereas
/// these reads overlap.
pub(crate) fn read_ahead(bytes: &[u8]) {
    const CACHE_LINE: usize = 64;
    std::hint::black_box(bytes.as_chunks::<CACHE_LINE>().0.iter().fold(0, |all, line| all | line[0]));
}
