//! kpack archives, and the references to them that libraries have in place of their fat binary.

use std::ops::Range;

use super::expand::{Checksum, Compressed, Method};
use super::kpack_reference::Reference;
use super::label::Label;
use super::member::{Content, Member};
use super::members::Members;
use crate::base::bytes::{number, part};
use crate::base::limits;
use crate::base::name::{Name, Span};
use crate::format::msgpack::{Defect, Malformed, Reader, Value};
use crate::report::ContainerKind;

pub(super) const MAGIC: &[u8] = b"KPAK";

/// The document at the start of `bytes`, or nil if it is corrupt.
fn decode(what: &str, bytes: &[u8], limit: usize, members: &mut Members) -> Option<Value> {
    let length = bytes.len().min(limit);
    // Each byte may be a value.
    members.spend((length * size_of::<Value>()) as u64)?;
    match Value::read(&mut Reader::new(bytes, Span::new(0, length))) {
        Err(Malformed { defect: Defect::Truncated, .. }) if bytes.len() > limit => {
            members.stop(format!("{what} is past the limit of {limit} bytes"))
        }
        outcome => Some(outcome.unwrap_or(Value::Nil)),
    }
}

fn integer(map: &Value, key: &str) -> Option<u64> {
    if let Value::Integer(number) = map.get(key)? { u64::try_from(*number).ok() } else { None }
}

fn text(value: &Value) -> Option<&str> {
    if let Value::String(text) = value { Some(text) } else { None }
}

fn items(value: &Value) -> Option<&[Value]> {
    if let Value::Array(items) = value { Some(items) } else { None }
}

fn entries(value: &Value) -> Option<&[(Value, Value)]> {
    if let Value::Map(entries) = value { Some(entries) } else { None }
}

/// An archive's objects, each named for its library and bundle: `lib/libfoo.so#0`.
pub(super) fn members(bytes: &[u8], members: &mut Members) -> Option<()> {
    let unsupported = |how: String| Member::unnamed(Content::unsupported(format!("the kpack archive {how}")));
    let damaged = || {
        Member::unnamed(Content::damaged("the kpack archive's table of contents is cut short or corrupt", 8))
    };
    let stored = match number::<4>(bytes, 4) {
        Some(1) => number::<8>(bytes, 8)
            .and_then(|start| bytes.get(usize::try_from(start).ok()?..))
            .unwrap_or_default(),
        Some(version @ 2..16) => {
            return members.push(unsupported(format!("has version {version}, and the known one is 1")));
        }
        _ => return members.push(damaged()),
    };
    let table = decode("the kpack archive's table of contents", stored, limits::KPACK_TABLE_BYTES, members)?;
    let (blobs, is_compressed): (Option<Vec<_>>, _) =
        match table.get("compression_scheme").and_then(text).unwrap_or("none") {
            "none" => {
                let place = |blob| part(bytes, integer(blob, "offset")?, integer(blob, "size")?);
                (table.get("blobs").and_then(items).map(|blobs| blobs.iter().map(place).collect()), false)
            }
            "zstd-per-kernel" => {
                // The table cannot name more frames than it has bytes.
                let most = stored.len().min(limits::KPACK_TABLE_BYTES);
                (
                    integer(&table, "zstd_offset")
                        .map(|start| frames(bytes, start).take(most).map(Some).collect()),
                    true,
                )
            }
            other => {
                return members
                    .push(unsupported(format!("is compressed with {}", Name::from(other).quoted())));
            }
        };
    let Some((blobs, toc)) = blobs.zip(table.get("toc").and_then(entries)) else {
        return members.push(damaged());
    };
    let content = |about: &Value| {
        let payload = blobs.get(usize::try_from(integer(about, "ordinal")?).ok()?)?.clone()?;
        Some(match is_compressed {
            true => Content::Compressed(Compressed {
                payload,
                method: Method::Zstd,
                expanded_size: integer(about, "original_size")?,
                checksum: Checksum::None,
            }),
            false => Content::Stored(payload),
        })
    };
    for (name, targets) in toc {
        let Some((name, targets)) = text(name).zip(entries(targets)) else { return members.push(damaged()) };
        let name = Name::from(name).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy();
        for (target, about) in targets {
            let Some(target) = text(target) else { return members.push(damaged()) };
            let content = content(about).unwrap_or_else(|| Content::cut_short("object", bytes));
            let member = Member::labelled(Label::new(target.into()), content);
            members.push(Member { step: Some(name.to_string()), ..member }.inside(ContainerKind::Kpack))?;
        }
    }
    Some(())
}

/// A count, and then each frame after its size.
fn frames(bytes: &[u8], start: u64) -> impl Iterator<Item = Range<usize>> {
    let mut at = part(bytes, start, 4).map_or(bytes.len(), |count| count.end);
    (0..number::<4>(bytes, at.saturating_sub(4)).unwrap_or(0)).map_while(move |_| {
        part(bytes, at as u64 + 4, number::<4>(bytes, at)?).inspect(|frame| at = frame.end)
    })
}

/// Whether any of a library's wrappers still points to a bundle in the library itself.
pub(super) fn registers_fat_binary(wrappers: &[u8]) -> bool {
    wrappers.as_chunks::<24>().0.iter().any(|wrapper| wrapper.starts_with(b"FPIH"))
}

/// `wrappers` is the section through which the library registers its bundles.
pub(super) fn reference(section: &[u8], wrappers: &[u8], members: &mut Members) -> Option<()> {
    const WRAPPER_MAGIC: u64 = 0x4b50_4948;
    const WHAT: &str = "the library's reference to its kpack archives";
    let about = decode(WHAT, section, limits::KPACK_REFERENCE_BYTES, members)?;
    let Some((library, paths)) =
        about.get("kernel_name").and_then(text).zip(about.get("kpack_search_paths").and_then(items))
    else {
        return members.push(Member::unnamed(Content::damaged(format!("{WHAT} is corrupt"), 0)));
    };
    if paths.len() > limits::KPACK_SEARCH_PATHS {
        return members
            .stop(format!("{WHAT} is past the limit of {} search paths", limits::KPACK_SEARCH_PATHS));
    }
    let library = Name::from(library).prefix(limits::MEMBER_NAME_BYTES).to_string_lossy();
    let wrappers =
        wrappers.as_chunks::<24>().0.iter().filter(|wrapper| number::<4>(*wrapper, 0) == Some(WRAPPER_MAGIC));
    members.spend(wrappers.clone().count() as u64 * limits::MEMBER_COST)?;
    let indexes = wrappers.filter_map(|wrapper| number::<4>(wrapper, 16));
    let mut wanted: Vec<_> = indexes.map(|index| format!("{library}#{index}")).collect();
    wanted.extend(wanted.is_empty().then(|| format!("{library}#0")));
    wanted.sort();
    wanted.dedup();
    let search_paths = paths.iter().filter_map(text).map(String::from).collect();
    members.push(Member::unnamed(Content::KpackReference(Reference { search_paths, wanted, only_for: None })))
}
