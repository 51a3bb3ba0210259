//! Static archives.

use foldhash::HashMap;
use object::read::archive::ArchiveFile;

use super::member::{Content, Member, Role};
use super::members::Members;
use crate::base::bytes::part;
use crate::base::limits;
use crate::base::name::Name;

pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let damaged = |error: object::Error| {
        Member::unnamed(Content::damaged(format!("the archive cannot be read: {error}"), 0))
    };
    let archive = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive,
        Err(error) => return members.push(damaged(error)),
    };
    // Members may have the same name, and their bundles must not be taken for one.
    let mut counts = HashMap::<String, usize>::default();
    for member in archive.members() {
        let member = match member {
            Ok(member) => member,
            Err(error) => return members.push(damaged(error)),
        };
        // Any number of members may share one long name.
        members.spend(member.name().len() as u64)?;
        let (name, (offset, size)) =
            (Name(member.name()).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy(), member.file_range());
        let count = *counts.entry(name.to_string()).and_modify(|count| *count += 1).or_insert(1);
        let content =
            part(bytes, offset, size).map_or_else(|| Content::cut_short("member", bytes), Content::Stored);
        let name = if count == 1 { name.into() } else { format!("{name} ({count})") };
        members.push(Member { role: Role::LibraryMember, ..Member::named(name, content) })?;
    }
    Some(())
}
