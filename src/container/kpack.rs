//! kpack archives, and the references to them that libraries have in place of their fat binary.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::entry::Label;
use super::expand::{Checksum, Compressed, Method};
use super::member::{Content, Member};
use crate::bytes::{number, part};
use crate::limits;
use crate::msgpack::{Reader, Value};
use crate::name::{Name, Span};
use crate::report::{Finding, Holder};
use crate::rule::Rule;

pub(super) const MAGIC: &[u8] = b"KPAK";
const PLACEHOLDER: &str = "@GFXARCH@";

fn decode(bytes: &[u8], limit: usize) -> Option<Value> {
    Value::read(&mut Reader::new(bytes, Span::new(0, bytes.len().min(limit)))).ok()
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
pub(super) fn members(bytes: &[u8]) -> Vec<Member> {
    let content = match number::<4>(bytes, 4) {
        Some(version @ 2..16) => {
            Content::unsupported(format!("the kpack archive has version {version}, and the known one is 1"))
        }
        _ => {
            Content::damaged("the kpack archive's table of contents is cut short, corrupt or over 16 MiB", 8)
        }
    };
    read_members(bytes).unwrap_or_else(|| vec![Member::unnamed(content)])
}

fn read_members(bytes: &[u8]) -> Option<Vec<Member>> {
    let table = number::<8>(bytes, 8).filter(|_| number::<4>(bytes, 4) == Some(1))?;
    let table = decode(bytes.get(usize::try_from(table).ok()?..)?, limits::KPACK_TABLE_BYTES)?;
    let (blobs, is_compressed): (Vec<_>, _) =
        match table.get("compression_scheme").and_then(text).unwrap_or("none") {
            "none" => (
                items(table.get("blobs")?)?
                    .iter()
                    .map(|blob| part(bytes, integer(blob, "offset")?, integer(blob, "size")?))
                    .collect(),
                false,
            ),
            "zstd-per-kernel" => (frames(bytes, integer(&table, "zstd_offset")?).map(Some).collect(), true),
            other => {
                return Some(vec![Member::unnamed(Content::unsupported(format!(
                    "the kpack archive is compressed with {}",
                    Name::from(other).quoted()
                )))]);
            }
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
    let mut members = Vec::new();
    for (name, targets) in entries(table.get("toc")?)? {
        let name = Name::from(text(name)?).prefix(1024).to_string_lossy();
        for (target, about) in entries(targets)? {
            let content = content(about).unwrap_or_else(|| Content::cut_short("object", bytes));
            let member = Member::labelled(Label::new(text(target)?.into()), content);
            members.push(Member { step: Some(name.to_string()), ..member }.held_by(Holder::Kpack));
        }
    }
    Some(members)
}

/// A count, and then each frame after its size.
fn frames(bytes: &[u8], start: u64) -> impl Iterator<Item = Range<usize>> {
    let mut at = part(bytes, start, 4).map_or(bytes.len(), |count| count.end);
    (0..number::<4>(bytes, at.saturating_sub(4)).unwrap_or(0)).map_while(move |_| {
        part(bytes, at as u64 + 4, number::<4>(bytes, at)?).inspect(|frame| at = frame.end)
    })
}

/// What a library says of where its code went.
#[derive(Clone, Debug)]
pub(super) struct Reference {
    search_paths: Vec<String>,
    /// The names of its bundles in the archives.
    pub(super) wanted: Vec<String>,
}

/// `wrappers` is the section through which the library registers its bundles.
pub(super) fn reference(section: &[u8], wrappers: &[u8]) -> Content {
    const WRAPPER_MAGIC: u64 = 0x4b50_4948;
    let read = || {
        let about = decode(section, 1 << 16)?;
        let library = Name::from(text(about.get("kernel_name")?)?).prefix(1000).to_string_lossy();
        let search_paths = items(about.get("kpack_search_paths")?)?
            .iter()
            .filter_map(text)
            .take(64)
            .map(String::from)
            .collect();
        let wrappers = wrappers
            .as_chunks::<24>()
            .0
            .iter()
            .filter(|wrapper| number::<4>(*wrapper, 0) == Some(WRAPPER_MAGIC));
        let indexes = wrappers.filter_map(|wrapper| number::<4>(wrapper, 16));
        let mut wanted: Vec<_> = indexes.map(|index| format!("{library}#{index}")).collect();
        wanted.extend(wanted.is_empty().then(|| format!("{library}#0")));
        wanted.sort();
        wanted.dedup();
        Some(Reference { search_paths, wanted })
    };
    read().map_or_else(
        || Content::damaged("the library's reference to its kpack archives is corrupt", 0),
        Content::KpackReference,
    )
}

impl Reference {
    /// The archives that exist for any processor. Paths start from the library's own folder.
    pub(super) fn archives(&self, library: &Path) -> Vec<PathBuf> {
        let folder = fs::canonicalize(library)
            .ok()
            .and_then(|library| Some(library.parent()?.to_owned()))
            .unwrap_or_default();
        let candidates = self.search_paths.iter().flat_map(|pattern| expand(&folder, pattern));
        let mut archives: Vec<_> =
            candidates.filter(|path| path.is_file()).filter_map(|path| fs::canonicalize(path).ok()).collect();
        archives.sort();
        archives.dedup();
        archives
    }

    pub(super) fn unresolved(&self) -> Finding {
        let place =
            self.search_paths.first().map(|path| Name::from(path.as_str()).quoted()).unwrap_or_default();
        Finding::new(
            Rule::KPACK_ARCHIVE_MISSING,
            format!("the library's code is in kpack archives such as {place}, and none of it was found"),
        )
    }
}

fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once(PLACEHOLDER) else { return vec![folder.join(pattern)] };
    let (parent, prefix) = before.split_at(before.rfind('/').map_or(0, |slash| slash + 1));
    let (suffix, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let names = fs::read_dir(folder.join(parent))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let fits = |name: &String| {
        name.strip_prefix(prefix)
            .and_then(|name| name.strip_suffix(suffix))
            .is_some_and(|target| target.starts_with("gfx"))
    };
    names.filter(fits).map(|name| folder.join(format!("{parent}{name}{rest}"))).collect()
}
