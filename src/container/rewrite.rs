//! Puts changed objects back into the file that a scan took them from.

use super::blob::Blob;
use super::bundle::{self, alignment_of, place};
use super::format::Format;
use super::member::Content;
use super::members::Members;
use super::{compressed_bundle, is_bundle};
use crate::error::{Error, Result};
use crate::report::ObjectKind;

/// For each entry of a scan in turn, its new bytes if it has changed.
type Replacements<'r> = std::slice::Iter<'r, Option<Vec<u8>>>;

/// Only a bare object or a file of bundles can be written. For anything else, says what to do instead.
pub(crate) fn check_rewritable(file: &[u8]) -> Result<()> {
    let advice = match Format::of(file) {
        Format::Code(ObjectKind::CodeObject) | Format::Bundles => return Ok(()),
        Format::Code(kind) => format!("this is {kind}, which has no metadata note; edit the code object made from it"),
        Format::Host => "this is a host binary, whose device code cannot change size in place. Mend the source, or \
            the bundle before it is embedded, and link again; or take the objects out with `hsa-loader extract \
            FILE -o DIR`, edit those, and load them as modules"
            .into(),
        _ => "only code objects and offload bundles can be written. Unpack this file, or take its objects out \
            with `hsa-loader extract FILE -o DIR`, and edit those"
            .into(),
    };
    Err(Error::invalid_input(advice))
}

/// `file` must have been scanned with no part lost, so that it is within the limits.
pub(crate) fn rewrite(file: &[u8], replacements: &[Option<Vec<u8>>]) -> Result<Vec<u8>> {
    let mut left = replacements.iter();
    let rewritten =
        if is_bundle(file) { rewrite_bundles(file, &mut left) } else { left.next().cloned().flatten() };
    rewritten.filter(|_| left.len() == 0).ok_or_else(|| {
        Error::invalid_input(
            "the bundle cannot be written back, since it is nested or not laid out as clang does it; take its \
             objects out with `hsa-loader extract FILE -o DIR`, and edit those"
                .into(),
        )
    })
}

fn rewrite_bundles(file: &[u8], replacements: &mut Replacements) -> Option<Vec<u8>> {
    let (mut output, mut at) = (Vec::new(), 0);
    let next = |at: usize| file[at..].iter().position(|byte| *byte != 0).map(|zeros| at + zeros);
    while let Some(start) = next(at).filter(|start| is_bundle(&file[*start..])) {
        let rest = &file[start..];
        let (rewritten, size) = if rest.starts_with(bundle::MAGIC) {
            rewrite_plain(rest, replacements)?
        } else {
            let (Content::Compressed(old), size) =
                compressed_bundle::read(rest, 0, &mut Members::within(u64::MAX))?
            else {
                return None;
            };
            let plain = old.expand(&Blob::Borrowed(rest), &Default::default()).ok();
            let plain = plain.filter(|plain| plain.starts_with(bundle::MAGIC))?;
            match rewrite_plain(&plain, replacements)?.0 {
                Some(plain) => (Some(compressed_bundle::write(rest, old.method, &plain)?), size),
                None => (None, size),
            }
        };
        place(&mut output, start, alignment_of(start), rewritten.as_deref().unwrap_or(&rest[..size]));
        at = start + size;
    }
    output.extend_from_slice(&file[at..]);
    Some(output)
}

/// The bundle at the start of `bytes` if any entry of it changes, and its old size.
fn rewrite_plain(bytes: &[u8], replacements: &mut Replacements) -> Option<(Option<Vec<u8>>, usize)> {
    let bundle = bundle::read(bytes);
    let own = replacements.by_ref().take(bundle.members.len()).map(Option::as_deref).collect::<Vec<_>>();
    let is_simple =
        |content: &Content| matches!(content, Content::Stored(at) if !is_bundle(&bytes[at.clone()]));
    if own.len() < bundle.members.len() || !bundle.members.iter().all(|member| is_simple(&member.content)) {
        return None;
    }
    let rewritten = if own.iter().any(Option::is_some) { Some(bundle.write(bytes, &own)?) } else { None };
    Some((rewritten, bundle.end))
}
