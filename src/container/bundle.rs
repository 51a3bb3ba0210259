//! Plain offload bundles: Clang Offload Bundler, "Bundled Binary File Layout".

use std::ops::Range;

use super::label::Label;
use super::member::{Content, Member};
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    BUNDLE_HEADER_TOO_LONG {
        name: "bundle-header-too-long",
        severity: Error,
        problem: "A plain bundle's list of entries ends past the 4,096 bytes that HIP reads, so HIP finds no \
            code in it.",
        help: "build for fewer targets, use generic ones, or compress the bundle with --offload-compress",
        reference: "HIP, hip_fatbin.cpp",
        evidence: "HIP 6.4.3 and 7.2.4 refuse the bundle, and 6.3.3 finds only the entries in those bytes \
            (run). hsa-loader's own loader reads it all, so there it is no error.",
        example: Text [
            "# Each target takes 55 bytes of the list or more, so 74 are always too many.",
            "hipcc --genco --offload-arch=gfx900:xnack-,gfx900:xnack+,gfx906:xnack-,… kernel.hip",
        ],
        cases: [
            // The list takes 32 bytes, and 55 for each of these entries.
            file(74, 73, |count| Object(bundle(&vec![("gfx90a", &sample().0[..]); count]))),
        ],
    }
}

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The most that a bundler or linker aligns to.
const PAGE: usize = 4096;

/// A bundle's header, as far as it can be read.
pub(super) struct Bundle {
    pub(super) members: Vec<Member>,
    /// Where the header or the last entry that lies inside the bytes ends.
    pub(super) end: usize,
    /// The same, were the bytes long enough for every entry.
    stated_end: u64,
    header_end: usize,
    /// Every entry, also those for the host and for other vendors.
    rows: Vec<Row>,
}

struct Row {
    /// Where the entry's offset and size stand in the header.
    at: usize,
    contents: Option<Range<usize>>,
    /// The index among the members.
    member: Option<usize>,
}

impl Bundle {
    /// For a bundle that HIP gets as it stands. Of one that was compressed, it has the whole header.
    pub(super) fn into_members_for_hip(mut self) -> Vec<Member> {
        const READ_BY_HIP: usize = 4096;
        if self.header_end > READ_BY_HIP && !self.members.is_empty() {
            let message =
                format!("the bundle's header has {} bytes, and HIP reads {READ_BY_HIP}", self.header_end);
            self.members.push(Member::unnamed(Content::Damaged(
                Finding::new(Rule::BUNDLE_HEADER_TOO_LONG, message).at(READ_BY_HIP),
            )));
        }
        self.members
    }

    /// The bundle with new bytes for some of its members. The ids, their order and the alignment stay.
    pub(super) fn write(&self, bytes: &[u8], replacements: &[Option<&[u8]>]) -> Option<Vec<u8>> {
        let mut rows =
            self.rows.iter().map(|row| Some((row, row.contents.clone()?))).collect::<Option<Vec<_>>>()?;
        if rows.iter().map(|(_, old)| old.len()).sum::<usize>() / limits::OVERLAP_FACTOR > self.end {
            return None;
        }
        rows.sort_by_key(|(_, old)| (old.start, old.end));
        let alignment = rows.iter().map(|(_, old)| alignment_of(old.start)).min()?;
        let mut output = bytes[..self.header_end].to_vec();
        for (row, old) in rows {
            let replacement = row.member.and_then(|index| replacements[index]);
            let new = place(&mut output, old.start, alignment, replacement.unwrap_or(&bytes[old]));
            let fields = [new.start, new.len()].map(|number| (number as u64).to_le_bytes()).concat();
            output[row.at..][..fields.len()].copy_from_slice(&fields);
        }
        Some(output)
    }
}

/// Reads the bundle at the start of `bytes`, which may go on past it.
pub(super) fn read(bytes: &[u8]) -> Bundle {
    let mut bundle =
        Bundle { members: Vec::new(), end: MAGIC.len(), stated_end: 0, header_end: 0, rows: Vec::new() };
    if let Err(damage) = read_entries(bytes, &mut bundle) {
        bundle.members.push(Member::unnamed(Content::Damaged(damage)));
    }
    bundle
}

/// The size that the bundle at the start of `head` has by its list of entries.
pub(super) fn stated_size(head: &[u8]) -> u64 {
    let bundle = read(head);
    let is_list_whole = number::<8>(head, MAGIC.len()) == Some(bundle.rows.len() as u64);
    bundle
        .stated_end
        .max(if is_list_whole { bundle.header_end.max(MAGIC.len() + 8) } else { head.len() } as u64)
}

fn read_entries(bytes: &[u8], bundle: &mut Bundle) -> Result<(), Finding> {
    let cut_short = |at: usize, what: String| {
        let message = format!("the bundle ends at byte {}, inside {what}", bytes.len());
        Finding::new(Rule::CONTAINER_DAMAGED, message).at(at)
    };
    let mut at = MAGIC.len();
    let count = number::<8>(bytes, at).ok_or_else(|| cut_short(at, "its count of entries".into()))?;
    if count > limits::BUNDLE_ENTRIES {
        let message =
            format!("the bundle claims {count} entries, and the limit is {}", limits::BUNDLE_ENTRIES);
        return Err(Finding::new(Rule::LIMIT_EXCEEDED, message).at(at));
    }
    at += 8;
    for index in 0..count {
        let header = || {
            let [offset, size, id_size] = [0, 8, 16].map(|field| number::<8>(bytes, at + field));
            Some((offset?, size?, part(bytes, at as u64 + 24, id_size?)?))
        };
        let (offset, size, id) =
            header().ok_or_else(|| cut_short(at, format!("the header of entry {index}")))?;
        let (name, range) = (Name(&bytes[id.clone()]), part(bytes, offset, size));
        bundle.end = bundle.end.max(id.end).max(range.as_ref().map_or(0, |range| range.end));
        bundle.stated_end = bundle.stated_end.max(offset.saturating_add(size));
        let label = Label::new(name);
        let member = label.is_amdgpu().then_some(bundle.members.len());
        bundle.rows.push(Row { at, contents: range.clone(), member });
        if member.is_some() {
            let content = range.map(Content::Stored).unwrap_or_else(|| {
                let (end, length) = (u128::from(offset) + u128::from(size), bytes.len());
                Content::damaged(
                    format!("entry {} ends at byte {end}, but the bundle has {length}", name.quoted()),
                    at,
                )
            });
            bundle.members.push(Member::labelled(label, content));
        }
        (at, bundle.header_end) = (id.end, id.end);
    }
    Ok(())
}

/// What a part that starts here may have been aligned to.
pub(super) fn alignment_of(offset: usize) -> usize {
    1 << (offset | PAGE).trailing_zeros()
}

/// Adds a part at its old offset or, if that is taken, at the next aligned one.
pub(super) fn place(output: &mut Vec<u8>, old_offset: usize, alignment: usize, part: &[u8]) -> Range<usize> {
    let start = old_offset.max(output.len().next_multiple_of(alignment));
    output.resize(start, 0);
    output.extend_from_slice(part);
    start..output.len()
}
