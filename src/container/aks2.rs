//! AOTriton's kernel storage: a header, and then one xz stream with a directory and the code objects.

use super::format::Format;
use super::member::{Content, Member, Role};
use super::members::Members;
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::base::name::Name;

pub(super) const MAGIC: &[u8] = b"AKS2";
pub(super) const HEADER_BYTES: u64 = 16;

/// An entry's LDS size, workgroup size, offset, size and the length of its name, which follows.
const ENTRY_BYTES: usize = 20;

pub(super) struct Header {
    pub(super) expanded_size: u64,
    count: u64,
    directory_size: u64,
}

impl Header {
    pub(super) fn read(file: &[u8]) -> Option<Self> {
        let [expanded_size, count, directory_size] = [4, 8, 12].map(|at| number::<4>(file, at));
        Some(Self { expanded_size: expanded_size?, count: count?, directory_size: directory_size? })
    }

    pub(super) fn members(&self, expanded: &[u8], members: &mut Members) -> Option<()> {
        let mut directory = part(expanded, 0, self.directory_size).map_or(&[][..], |range| &expanded[range]);
        for _ in 0..self.count {
            let Some((name, offset, size)) = take_entry(&mut directory) else {
                let message = "the AOTriton archive's directory is cut short or corrupt";
                return members.push(Member::unnamed(Content::damaged(message, 0)));
            };
            let content = match part(expanded, self.directory_size + offset, size) {
                // A variant that Triton failed to compile. AOTriton expects those.
                _ if size == 0 => continue,
                None => Content::cut_short("object", expanded),
                Some(range) => match Format::of(&expanded[range.start..range.end.min(range.start + 64)]) {
                    Format::Code(_) | Format::Bundles => Content::Stored(range),
                    _ => Content::damaged("the AOTriton archive's entry is no code object", 0),
                },
            };
            let name = Name(name).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy();
            members
                .push_unless_noise(Member { role: Role::LibraryMember, ..Member::named(name, content) })?;
        }
        Some(())
    }
}

fn take_entry<'d>(directory: &mut &'d [u8]) -> Option<(&'d [u8], u64, u64)> {
    let fields = directory.split_off(..ENTRY_BYTES)?;
    let name = directory.split_off(..number::<4>(fields, 16)? as usize)?;
    Some((name.strip_suffix(b"\0").unwrap_or(name), number::<4>(fields, 8)?, number::<4>(fields, 12)?))
}
