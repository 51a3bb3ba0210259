//! A run of offload bundles, one for each translation unit, with zeros between them.

use super::member::{Content, Member};
use super::members::Members;
use super::{bundle, compressed_bundle};

pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let (mut at, mut after_damage) = (0, false);
    while let Some(start) = bytes[at..].iter().position(|byte| *byte != 0).map(|zeros| at + zeros) {
        let step = format!("bundle {}", members.list.len());
        let (content, end, damaged) = if bytes[start..].starts_with(bundle::MAGIC) {
            let bundle = bundle::read(&bytes[start..]);
            let damaged = bundle.members.iter().any(|member| matches!(member.content, Content::Damaged(_)));
            let end = start + bundle.end;
            (Content::Bundle(start..end, bundle.into_members_for_hip()), end, damaged)
        } else if bytes[start..].starts_with(compressed_bundle::MAGIC) {
            let (content, end) = compressed_bundle::read(bytes, start, members)?;
            let damaged = matches!(content, Content::Damaged(_));
            (content, end, damaged)
        } else {
            at = next_magic(bytes, start);
            if !after_damage && at - start >= bundle::MAGIC.len() {
                let message = format!("the {} bytes at {start:#x} are not an offload bundle", at - start);
                members.push(Member::named(step, Content::damaged(message, start)))?;
            }
            continue;
        };
        members.push_unless_noise(Member::named(step, content))?;
        (at, after_damage) = (end, damaged);
    }
    Some(())
}

fn next_magic(bytes: &[u8], from: usize) -> usize {
    let mut candidates = memchr::memchr2_iter(b'_', b'C', &bytes[from..]).map(|offset| from + offset);
    candidates.find(|at| super::is_bundle(&bytes[*at..])).unwrap_or(bytes.len())
}
