//! Finds device code anywhere in a host binary, at any alignment.
//!
//! Programs that read these formats hold the magic numbers too, so a hit counts only if what follows makes sense.

use std::ops::Range;

use memchr::memmem::Finder;

use super::member::{Content, Member};
use super::members::Members;
use super::{bundle, compressed_bundle, offload_binary};
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::format::elf::header_fields::{E_MACHINE, E_SHNUM, E_SHOFF};
use crate::format::elf::{Elf, SECTION_HEADER_BYTES};
use crate::report::ContainerKind;

/// What lies at a hit, and where it ends.
type Hit = Option<(Option<Member>, usize)>;

const MAGICS: [&[u8]; 4] =
    [b"\x7fELF\x02\x01\x01\x40", bundle::MAGIC, offload_binary::MAGIC, compressed_bundle::MAGIC];

/// Each magic number takes a pass. Over this much at a time, all but the first are served from the cache.
const STRETCH: usize = 128 << 10;

pub(super) fn search(file: &[u8], region: Range<usize>, members: &mut Members) -> Option<()> {
    let (bytes, finders) = (&file[..region.end], MAGICS.map(Finder::new));
    // The next hit with `true`, or else the place up to which there is none.
    let find = |kind: usize, from: usize| {
        let stretch_end = region.end.min(from.saturating_add(STRETCH));
        let stretch = &bytes[from..region.end.min(stretch_end.saturating_add(MAGICS[kind].len() - 1))];
        finders[kind].find(stretch).map_or((stretch_end, false), |offset| (from + offset, true))
    };
    let mut next = [(region.start, false); MAGICS.len()];
    while let Some((kind, (start, is_hit))) =
        next.into_iter().enumerate().min_by_key(|(_, place)| *place).filter(|(_, (at, _))| *at < region.end)
    {
        if !is_hit {
            next[kind] = find(kind, start);
            members.went_through((next[kind].0 - start) / MAGICS.len());
            continue;
        }
        let hit = match kind {
            0 => code_object(bytes, start),
            1 => plain_bundle(bytes, start),
            2 => offload_binary::read(bytes, start),
            _ if compressed_bundle::has_payload(&bytes[start..]) => {
                let (content, end) = compressed_bundle::read(bytes, start, members)?;
                Some((Some(Member::unnamed(content)), end))
            }
            _ => None,
        };
        let (member, end) = hit.unwrap_or((None, start + 1));
        if let Some(member) = member {
            members.push_unless_noise(
                Member { step: Some(format!("at {start:#x}")), ..member }.inside(ContainerKind::Embedded),
            )?;
        }
        next = next.map(|place| place.max((end, false)));
    }
    Some(())
}

/// A header alone may be a compiler's template. A null section header where it points shows a real object.
fn code_object(bytes: &[u8], start: usize) -> Hit {
    let rest = &bytes[start..bytes.len().min(start.saturating_add(limits::OBJECT_BYTES))];
    let (table, count) = (number::<8>(rest, E_SHOFF)?, number::<2>(rest, E_SHNUM)?);
    let table =
        part(rest, table, count * SECTION_HEADER_BYTES).filter(|table| table.start > 0 && count > 1)?;
    if number::<2>(rest, E_MACHINE) != Some(224)
        || rest[table.clone()][..SECTION_HEADER_BYTES as usize].iter().any(|byte| *byte != 0)
    {
        return None;
    }
    let ends = Elf::read(rest).into_iter().flat_map(|elf| {
        let sections = elf.sections.iter().filter_map(|section| elf.contents(section));
        sections
            .chain(elf.segments.iter().filter_map(|segment| elf.span(segment.p_offset, segment.p_filesz)))
            .map(|span| span.range().end)
            .max()
    });
    let end = start + ends.fold(table.end, usize::max);
    Some((Some(Member::unnamed(Content::Stored(start..end))), end))
}

/// The first id of a real bundle is a triple.
fn plain_bundle(bytes: &[u8], start: usize) -> Hit {
    let rest = &bytes[start..];
    number::<8>(rest, 24).filter(|count| (1..=limits::BUNDLE_ENTRIES).contains(count))?;
    let id = &rest[part(rest, 56, number::<8>(rest, 48).filter(|size| *size < 256)?)?];
    let bundle = (id.contains(&b'-') && id.iter().all(u8::is_ascii_graphic)).then(|| bundle::read(rest))?;
    let end = start + bundle.end;
    Some((Some(Member::unnamed(Content::Bundle(start..end, bundle.into_members_for_hip()))), end))
}
