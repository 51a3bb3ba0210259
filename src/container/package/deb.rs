//! Debian packages: an `ar` archive, whose member `data.tar` has the files.

use std::io;

use super::corrupt;
use super::extent::Extent;
use super::sequence::{Layout, Volume};

pub(super) const MAGIC: &[u8] = b"!<arch>\ndebian-binary";
const HEADER_BYTES: u64 = 60;

/// The version and the control files come before the data, and signatures may.
const MOST_MEMBERS: usize = 16;

pub(super) fn data(mut rest: Extent) -> io::Result<Volume> {
    rest.split_off(b"!<arch>\n".len() as u64)?;
    for _ in 0..MOST_MEMBERS {
        let header = rest.split_off(HEADER_BYTES)?.first(HEADER_BYTES)?;
        let size = str::from_utf8(&header[48..58]).ok().and_then(|size| size.trim().parse::<u64>().ok());
        let size = size.ok_or_else(|| corrupt("a member has no size"))?;
        let member = rest.split_off(size)?;
        if header.starts_with(b"data.tar") {
            return Volume::new(member, Layout::Tar);
        }
        rest.split_off(size % 2)?;
    }
    Err(corrupt("it has no member `data.tar`"))
}
