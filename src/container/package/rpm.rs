//! RPM packages: a lead, a signature, a header, and then the files as a cpio archive.

use std::io;

use foldhash::HashMap;

use super::corrupt;
use super::cpio::Record;
use super::extent::Extent;
use super::sequence::{Layout, Volume};
use crate::base::limits;
use crate::container::budget::SharedBudget;

pub(super) const MAGIC: &[u8] = b"\xed\xab\xee\xdb";
const LEAD_BYTES: u64 = 96;
const INDEX_ENTRY_BYTES: u64 = 16;

const FILE_MODES: u32 = 1030;
const FILE_FLAGS: u32 = 1037;
const FILE_INODES: u32 = 1096;
const DIR_INDEXES: u32 = 1116;
const BASE_NAMES: u32 = 1117;
const DIR_NAMES: u32 = 1118;
const LONG_FILE_SIZES: u32 = 5008;

/// The flag of a file that the package owns and does not hold.
const GHOST: u64 = 1 << 6;

/// A list of tags, each with the place of its values in the data.
#[derive(Clone)]
pub(super) struct Tags<'a> {
    index: Extent<'a>,
    data: Extent<'a>,
}

pub(super) fn payload(mut rest: Extent) -> io::Result<Volume> {
    rest.split_off(LEAD_BYTES)?;
    // The signature has the form of a header, and is padded.
    let padding = Tags::take(&mut rest)?.data.size().wrapping_neg() % 8;
    rest.split_off(padding)?;
    let tags = Tags::take(&mut rest)?;
    Volume::new(rest, Layout::Cpio(Some(tags)))
}

impl<'a> Tags<'a> {
    fn take(rest: &mut Extent<'a>) -> io::Result<Self> {
        let intro = rest.split_off(16)?.first(16)?;
        let [[0x8e, 0xad, 0xe8, 1], _, entries, data] = intro.as_chunks::<4>().0 else {
            return Err(corrupt("a header lacks its magic number"));
        };
        let index = rest.split_off(number(entries) * INDEX_ENTRY_BYTES)?;
        Ok(Self { index, data: rest.split_off(number(data))? })
    }

    /// A payload of RPM 6, or one with a file of 4 GiB, gives only each file's number in this list.
    pub(super) fn files(&self, budget: &SharedBudget) -> io::Result<Vec<Record>> {
        budget.spend(self.index.size() + self.data.size())?;
        let (index, data) = (self.index.first(self.index.size())?, self.data.first(self.data.size())?);
        let incomplete = || corrupt("its header's list of files is incomplete");
        let values = |tag: u32| -> io::Result<(&[u8], usize)> {
            let entry = index.as_chunks::<16>().0.iter().find(|entry| entry.starts_with(&tag.to_be_bytes()));
            let entry = entry.ok_or_else(incomplete)?;
            let (offset, count) = (number(&entry[8..12]), number(&entry[12..]));
            budget.spend(count * limits::PATH_STEP_COST)?;
            Ok((data.get(offset as usize..).ok_or_else(incomplete)?, count as usize))
        };
        let names =
            |tag| values(tag).map(|(data, count)| Vec::from_iter(data.split(|it| *it == 0).take(count)));
        let numbers = |tag, size| {
            values(tag).map(|(data, count)| Vec::from_iter(data.chunks_exact(size).take(count).map(number)))
        };
        let (folders, in_folder, names) = (names(DIR_NAMES)?, numbers(DIR_INDEXES, 4)?, names(BASE_NAMES)?);
        let (modes, flags) = (numbers(FILE_MODES, 2)?, numbers(FILE_FLAGS, 4)?);
        let (inodes, sizes) = (numbers(FILE_INODES, 4)?, numbers(LONG_FILE_SIZES, 8)?);
        budget.spend((names.len() * limits::MEMBER_NAME_BYTES) as u64)?;
        let record = |at: usize| {
            let folder = *folders.get(*in_folder.get(at)? as usize)?;
            let name = folder.iter().chain(names[at]).take(limits::MEMBER_NAME_BYTES).copied().collect();
            let (mode, size, file) = (*modes.get(at)?, *sizes.get(at)?, [0, 0, *inodes.get(at)?]);
            let is_stored = flags.get(at)? & GHOST == 0;
            Some((Record { name, mode, size, file, has_other_names: false }, is_stored))
        };
        let mut records: Vec<_> =
            (0..names.len()).map(record).collect::<Option<_>>().ok_or_else(incomplete)?;
        // Of a file's several names, the last has the data.
        let mut last_names = HashMap::default();
        for (at, (record, is_stored)) in records.iter_mut().enumerate().rev() {
            if record.is_file() && *is_stored && *last_names.entry(record.file).or_insert(at) != at {
                (record.size, record.has_other_names) = (0, true);
            } else if !record.is_file() && !record.is_symlink() {
                record.size = 0;
            }
        }
        Ok(records.into_iter().map(|(record, _)| record).collect())
    }
}

fn number(big_endian: &[u8]) -> u64 {
    big_endian.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
