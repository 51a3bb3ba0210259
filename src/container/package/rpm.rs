//! RPM packages: a lead, a signature, a header, and then the files as a cpio archive.

use std::io;

use super::corrupt;
use super::extent::Extent;
use super::sequence::Volume;

pub(super) const MAGIC: &[u8] = b"\xed\xab\xee\xdb";
const LEAD_BYTES: u64 = 96;
const INDEX_ENTRY_BYTES: u64 = 16;

pub(super) fn payload(mut rest: Extent) -> io::Result<Volume> {
    rest.split_off(LEAD_BYTES)?;
    // The signature has the form of a header, and is padded.
    for alignment in [8, 1] {
        let intro = rest.split_off(16)?.first(16)?;
        let [[0x8e, 0xad, 0xe8, 1], _, entries, data] = intro.as_chunks::<4>().0 else {
            return Err(corrupt("a header lacks its magic number"));
        };
        let [entries, data] = [entries, data].map(|number| u64::from(u32::from_be_bytes(*number)));
        rest.split_off((entries * INDEX_ENTRY_BYTES + data).next_multiple_of(alignment))?;
    }
    Volume::new(rest, true)
}
