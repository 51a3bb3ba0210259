//! Host programs, libraries and objects.

use object::{Object, ObjectSection};

use super::member::{Content, Member, part};

pub(super) fn members(bytes: &[u8]) -> Vec<Member> {
    let file = match object::File::parse(bytes) {
        Ok(file) => file,
        Err(error) => {
            return vec![Member::unnamed(Content::damaged(
                format!("the host file cannot be read: {error}"),
                0,
            ))];
        }
    };
    let fat_binaries = file.sections().filter(|section| section.name() == Ok(".hip_fatbin"));
    let member = |(offset, size)| {
        let cut_short =
            || Content::damaged(format!("the section reaches past the file's {} bytes", bytes.len()), 0);
        Member::named(".hip_fatbin", part(bytes, offset, size).map_or_else(cut_short, Content::Bundles))
    };
    fat_binaries.filter_map(|section| section.file_range()).map(member).collect()
}
