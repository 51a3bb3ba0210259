//! A tar member that is stored without its holes: the GNU tar manual, "Storing Sparse Files".

use std::io::{self, Read};
use std::ops::Range;

use super::corrupt;
use super::tar::BLOCK_BYTES;

pub(super) struct Sparse {
    /// Of the whole file.
    pub(super) size: u64,
    /// Where the stored bytes belong. The next is the last.
    parts: Vec<Range<u64>>,
    position: u64,
}

impl Sparse {
    /// `map` has each part's offset and size in turn.
    pub(super) fn new(size: u64, map: &[u64], stored_size: u64) -> io::Result<Self> {
        let (mut parts, mut end, mut total) = (Vec::new(), 0, 0);
        for [offset, length] in map.as_chunks::<2>().0 {
            end =
                offset.checked_add(*length).filter(|it| *offset >= end && *it <= size).ok_or_else(bad_map)?;
            total += length;
            parts.push(*offset..end);
        }
        parts.reverse();
        if total == stored_size { Ok(Self { size, parts, position: 0 }) } else { Err(bad_map()) }
    }

    /// The next bytes of the whole file.
    pub(super) fn filled<'s>(&'s mut self, stored: impl Read + 's) -> impl Read + 's {
        Filled { file: self, stored }
    }
}

struct Filled<'s, R> {
    file: &'s mut Sparse,
    stored: R,
}

impl<R: Read> Read for Filled<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Sparse { size, parts, position } = &mut *self.file;
        while parts.pop_if(|part| part.end <= *position).is_some() {}
        let next = parts.last().cloned().unwrap_or(*size..*size);
        let is_stored = next.contains(position);
        let count =
            (if is_stored { next.end } else { next.start } - *position).min(into.len() as u64) as usize;
        match is_stored {
            true => self.stored.read_exact(&mut into[..count])?,
            false => into[..count].fill(0),
        }
        *position += count as u64;
        Ok(count)
    }
}

fn bad_map() -> io::Error {
    corrupt("a sparse member's map does not fit its sizes")
}

pub(super) fn decimal(digits: &[u8]) -> io::Result<u64> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or_else(bad_map)
}

/// The old GNU format has the map in the member's header block, and in the `extensions` after it.
pub(super) fn gnu_map(header: &tar::GnuHeader, extensions: &[u8]) -> io::Result<Vec<u64>> {
    let mut map = Vec::new();
    let mut add = |parts: &[tar::GnuSparseHeader]| {
        parts.iter().filter(|part| !part.is_empty()).try_for_each(|part| {
            map.extend([part.offset()?, part.length()?]);
            io::Result::Ok(())
        })
    };
    add(&header.sparse)?;
    for block in extensions.as_chunks().0 {
        let mut extension = tar::GnuExtSparseHeader::new();
        *extension.as_mut_bytes() = *block;
        add(extension.sparse())?;
    }
    Ok(map)
}

/// Version 1.0 of the pax format has it in whole blocks before the data: a count, and then the numbers, one a line.
pub(super) fn leading_map(mut data: impl Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut digits, mut block) = (Vec::new(), Vec::new(), [0; BLOCK_BYTES as usize]);
    loop {
        data.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte);
                continue;
            }
            numbers.push(decimal(&std::mem::take(&mut digits))?);
            if numbers[0].checked_mul(2) == Some(numbers.len() as u64 - 1) {
                return Ok(numbers.split_off(1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_read_as_zeros_and_a_map_must_fit() {
        let mut bytes = Vec::new();
        Sparse::new(8, &[1, 2, 4, 0, 5, 1], 3).unwrap().filled(&b"abc"[..]).read_to_end(&mut bytes).unwrap();
        assert_eq!(bytes, b"\0ab\0\0c\0\0");
        for map in [&[1, 2][..], &[6, 3], &[1, 2, 2, 1], &[u64::MAX, 3]] {
            assert!(Sparse::new(8, map, 3).is_err(), "{map:?}");
        }
    }
}
