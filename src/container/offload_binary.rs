//! LLVM's OffloadBinary: one image with its triple and processor. Clang's "Offloading Design" has the layout.

use std::ffi::CStr;

use foldhash::HashSet;

use super::label::Label;
use super::member::{Content, Member};
use super::members::Members;
use crate::bytes::{number, part};
use crate::limits;
use crate::name::Name;

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

/// The image at `start`, unless it is for another vendor, and where it ends. `None` if the header makes no sense.
pub(super) fn read(bytes: &[u8], start: usize) -> Option<(Option<Member>, usize)> {
    let size = number::<8>(bytes, start + 8)
        .filter(|size| *size >= 32 && number::<4>(bytes, start + 4) == Some(1))?;
    let whole = part(bytes, start as u64, size)?;
    let binary = &bytes[whole.clone()];
    let entry = &binary[part(binary, number::<8>(binary, 16)?, 40)?];
    let [strings, count, image, image_size] = [8, 16, 24, 32].map(|field| number::<8>(entry, field));
    let (strings, count) = (&binary[part(binary, strings?, count?.checked_mul(16)?)?], count?);
    if count > limits::OFFLOAD_STRINGS {
        let message =
            format!("the offload binary has {count} strings, and the limit is {}", limits::OFFLOAD_STRINGS);
        return Some((Some(Member::unnamed(Content::past_limit(message))), whole.end));
    }
    let text = |pair: &[u8; 16], field| {
        let rest = binary.get(usize::try_from(number::<8>(pair, field)?).ok()?..)?;
        CStr::from_bytes_until_nul(Name(rest).prefix(limits::LABEL_BYTES).0).ok().map(CStr::to_bytes)
    };
    let value = |key: &[u8]| {
        strings.as_chunks().0.iter().find(|pair| text(pair, 0) == Some(key)).and_then(|pair| text(pair, 8))
    };
    let label = Label::new(Name(&[value(b"triple")?, b"--", value(b"arch").unwrap_or_default()].concat()));
    let image = part(binary, image?, image_size?)?;
    let content = Content::Stored(start + image.start..start + image.end);
    Some((label.is_amdgpu().then(|| Member::labelled(label, content)), whole.end))
}

/// A section, or a file, of one image after another.
pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let outcome = locate(bytes, members);
    separate_translation_units(&mut members.list);
    outcome
}

fn locate(bytes: &[u8], members: &mut Members) -> Option<()> {
    let mut at = 0;
    while let Some(start) = memchr::memmem::find(&bytes[at..], MAGIC).map(|offset| at + offset) {
        let (member, end) = read(bytes, start).unwrap_or_else(|| {
            let content = match number::<4>(bytes, start + 4) {
                Some(version @ 2..16) => Content::unsupported(format!(
                    "the offload binary has version {version}, and the known one is 1"
                )),
                _ => Content::damaged("an offload binary is cut short or corrupt", start),
            };
            (Some(Member::unnamed(content)), start + MAGIC.len())
        });
        member.map_or(Some(()), |member| members.push_unless_noise(member))?;
        at = end;
    }
    Some(())
}

/// `ld -r` joins the sections of several translation units, and only a target that comes again shows where one ends.
fn separate_translation_units(members: &mut [Member]) {
    let (mut seen, mut unit) = (HashSet::default(), 0);
    for Member { label, step, .. } in members {
        let Some(label) = label else { continue };
        if seen.contains(&label.id) {
            (seen, unit) = (HashSet::default(), unit + 1);
        }
        seen.insert(label.id.clone());
        *step = (unit > 0).then(|| format!("unit {unit}"));
    }
}
