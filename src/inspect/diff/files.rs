//! Pairs the files of two builds, whose names and folders may have different versions in them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::base::group::grouped;
use crate::inspect::{KernelInfo, ObjectInfo};

type Object = (ObjectInfo, Vec<Arc<KernelInfo>>);

/// Paths that differ only above so many of their last parts are told apart by the whole path alone.
const MOST_PARTS: usize = 16;
/// As short as git and auditwheel make one.
const HASH_DIGITS: usize = 7;

/// A file of a build, which may lie in an archive.
pub(super) struct File<'a> {
    /// Its way from the build's root. It is empty if the build is this one file.
    pub(super) name: String,
    /// The folders, archives and name of its path, as they are, without versions, and without any number.
    parts: [Vec<String>; 3],
    pub(super) objects: Vec<&'a Object>,
}

/// Files that stand for each other: the old build's, then the new one's.
pub(super) type Counterparts<'a> = [Vec<&'a File<'a>>; 2];

pub(super) fn files_of<'a>(objects: &'a [Object]) -> Vec<File<'a>> {
    let file = |((_, members), objects): ((_, Vec<&str>), Vec<&'a Object>)| {
        let ObjectInfo { input, source, .. } = &objects[0].0;
        let root_name = input.file_name().filter(|_| input == source).map(|name| name.to_string_lossy());
        let path = source.strip_prefix(input).unwrap_or(source).to_string_lossy();
        let steps: Vec<_> = [&*path].into_iter().chain(members).filter(|step| !step.is_empty()).collect();
        let parts =
            root_name.as_deref().into_iter().chain(steps.iter().flat_map(|step| step.split(['/', '\\'])));
        let parts: Vec<_> = parts.map(String::from).collect();
        let unversioned = parts.iter().map(|part| without_versions(part)).collect();
        let unnumbered = parts.iter().map(|part| without_numbers(&without_versions(part))).collect();
        File { name: steps.join(" › "), parts: [parts, unversioned, unnumbered], objects }
    };
    let file_of = |(object, _): &'a Object| (&object.source, object.subject.library_behind_kpack());
    grouped(objects.iter().map(|object| (file_of(object), object))).into_iter().map(file).collect()
}

/// Drops what follows `.so`, dotted numbers and hashes. A lone number stays, since it often tells two files apart.
fn without_versions(name: &str) -> String {
    let name = name
        .find(".so.")
        .filter(|at| is_number(&name[at + 4..].replace('.', "")))
        .map_or(name, |at| &name[..at + 3]);
    let is_hash = |word: &str| {
        word.len() >= HASH_DIGITS
            && word.bytes().all(|it| it.is_ascii_hexdigit())
            && word.bytes().any(|it| it.is_ascii_digit())
    };
    let plain = |word: &str| {
        let pieces: Vec<_> = word.split('.').collect();
        let plain_piece = |(index, piece): (usize, &&str)| {
            let follows_digit = index > 0 && pieces[index - 1].ends_with(|it: char| it.is_ascii_digit());
            let precedes_number = pieces.get(index + 1).is_some_and(|next| is_number(next));
            match *piece {
                _ if is_hash(piece) || (follows_digit && is_number(piece)) => String::new(),
                _ if precedes_number && !piece.contains("gfx") => {
                    piece.trim_end_matches(|it: char| it.is_ascii_digit()).into()
                }
                _ => piece.to_string(),
            }
        };
        pieces.iter().enumerate().map(plain_piece).collect::<String>()
    };
    name.split(['-', '_', '+']).map(plain).collect()
}

/// For `_v2` and `cpython-312`. A processor keeps its number.
fn without_numbers(name: &str) -> String {
    let mut kept = String::new();
    for piece in name.split_inclusive(|it: char| !it.is_ascii_digit()) {
        let is_processor = kept.ends_with("gfx");
        kept += if is_processor { piece } else { piece.trim_start_matches(|it: char| it.is_ascii_digit()) };
    }
    kept
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The longest common end of a path wins, and at each length an exact one before one without versions. Then the
/// same is tried without any number. The files that are left over come last, all together, so that one that was
/// renamed, split or merged still meets its kernels.
pub(super) fn pair<'a>(builds: [&'a [File<'a>]; 2]) -> Vec<Counterparts<'a>> {
    let mut left: Counterparts = builds.map(|files| files.iter().collect());
    let mut pairs = BTreeMap::new();
    let lengths = || [usize::MAX].into_iter().chain((1..=MOST_PARTS).rev());
    let by_name = lengths().flat_map(|length| [(length, 0), (length, 1)]);
    for (length, form) in by_name.chain(lengths().map(|length| (length, 2))) {
        let key = |file: &'a File| &file.parts[form][file.parts[form].len().saturating_sub(length)..];
        let mut by_key = HashMap::<_, Counterparts>::new();
        for (side, files) in left.iter().enumerate() {
            files.iter().for_each(|file| by_key.entry(key(file)).or_default()[side].push(file));
        }
        by_key.retain(|_, sides| sides.iter().all(|files| !files.is_empty()));
        left.iter_mut().for_each(|files| files.retain(|file| !by_key.contains_key(key(file))));
        pairs.extend(by_key.into_values().map(|sides| (&sides[0][0].name, sides)));
    }
    pairs.into_values().chain([left]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_processor_keeps_its_number() {
        assert_eq!(without_numbers("a_v2.cpython-312-gfx90a-gfx1100"), "a_v.cpython--gfx90a-gfx1100");
    }

    #[test]
    fn versions_and_hashes_do_not_count_but_targets_and_lone_numbers_do() {
        for (one, other, is_same) in [
            ("librocblas.so.4.3.60303", "librocblas.so.5", true),
            ("librocblas.so", "librocblas.so.5", true),
            ("libfoo-1a2b3c4d.so.1", "libfoo-99e0f1aa.so.2", true),
            ("torch-2.9.1+rocm6.4.whl", "torch-2.10.0+rocm7.2.1.whl", true),
            ("python3.11", "python3.12", true),
            ("kernel_1.co", "kernel_2.co", false),
            ("k.gfx942.1.co", "k.gfx950.1.co", false),
            ("Kernels.so-000-gfx1100.hsaco", "Kernels.so-000-gfx1101.hsaco", false),
            ("liba.so.1", "libb.so.1", false),
        ] {
            assert_eq!(without_versions(one) == without_versions(other), is_same, "{one} {other}");
        }
    }
}
