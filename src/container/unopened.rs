//! Files that might hold device code, or should, and in which we see none. A verdict must not pass over them.

use super::format::START_BYTES;
use crate::report::{Finding, Report};
use crate::rule::{Rule, rules};

rules! {
    KERNEL_FILE_UNUSABLE {
        name: "kernel-file-unusable",
        severity: Warning,
        attributes: [HidesCode],
        problem: "A file is named like device code, and holds none: it is empty, a Git LFS pointer, a link \
            to nothing, or in no known format. Whatever loads it by that name fails. No verdict covers what \
            it should hold.",
        help: "fetch or build the file again, or remove it",
        reference: "hsa-loader, docs/formats.md",
        example: Shell [
            "# What a clone without Git LFS has in place of a kernel:",
            "mkdir kernels && cp kernel.hsaco kernels",
            "echo 'version https://git-lfs.github.com/spec/v1' >kernels/gemm.co",
            "hsa-loader verify kernels",
        ],
        cases: [
            findings("b.co", "b.txt", |name| {
                on_disk(Verifier::new(), Folder::with(&[("a.co", &sample().0), (name, b"")]), "")
            })
            .alone(),
        ],
    }
}

/// What a file is, if it is of a format that can hold device code and that we have no reader for.
pub(super) fn format_of(bytes: &[u8]) -> Option<&'static str> {
    let start = &bytes[..bytes.len().min(START_BYTES as usize)];
    let has_table = |name: &[u8]| memchr::memmem::find(start, name).is_some();
    Some(match bytes {
        _ if bytes.starts_with(b"!<thin>\n") => "a thin archive",
        [0x04, 0x22, 0x4d, 0x18, ..] => "compressed with LZ4",
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive",
        [b'R', b'a', b'r', b'!', 0x1a, 0x07, ..] => "a RAR archive",
        [b'h', b's', b'q', b's', ..] if bytes.get(28..30) == Some(&[4, 0]) => "a SquashFS image",
        // The first page has the names of the tables: MIOpen's, and rocFFT's.
        _ if bytes.starts_with(b"SQLite format 3\0") && (has_table(b"kern_db") || has_table(b"cache_v1")) => {
            "a database of kernels"
        }
        _ => return None,
    })
}

pub(super) fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs.github.com/spec/")
}

pub(super) const LFS_HELP: &str = "run `git lfs pull` in the checkout, and build the package again";

pub(super) fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().take(1024).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// The endings of a file's name, in lower case and without a library's version: `so` for `libk.so.1`.
fn endings(name: &str) -> impl Iterator<Item = String> {
    let parts = name.rsplit('/').next().unwrap_or(name).split('.').skip(1).collect::<Vec<_>>();
    let is_version = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = parts.into_iter().rev().skip_while(is_version).map(str::to_ascii_lowercase).collect();
    let compressed = parts
        .first()
        .is_some_and(|last| ["gz", "xz", "zst", "bz2", "lz4", "lzma", "zlib", "br"].contains(&&last[..]));
    parts.into_iter().take(1 + usize::from(compressed))
}

pub(super) fn is_named_like_device_code(name: &str) -> bool {
    let known = ["co", "hsaco", "hipfb", "kpack", "aks2", "kdb", "brig"];
    endings(name).any(|ending| known.contains(&&ending[..]))
}

/// The same, or like the bundle that Blender has for each processor.
pub(super) fn is_named_like_kernels(name: &str) -> bool {
    is_named_like_device_code(name) || endings(name).any(|ending| ending == "fatbin")
}

/// Whether it is named like a single file that is decompressed as a whole.
pub(super) fn is_named_like_compressed_file(name: &str) -> bool {
    let known = ["gz", "xz", "zst", "bz2", "lzma", "aks2"];
    name.rsplit_once('.').is_some_and(|(rest, ending)| known.contains(&ending) && !rest.ends_with(".tar"))
}

/// Whether it is named like a package or a library, and not like an archive that may hold anything.
pub(super) fn is_named_for_shipping(name: &str) -> bool {
    let known = ["so", "dll", "pyd", "fatbin", "spv", "whl", "conda", "deb", "rpm"];
    is_named_like_device_code(name) || endings(name).any(|ending| known.contains(&&ending[..]))
}

/// Such a file is often the host's alone, so its name says something only where its contents are lost.
pub(super) fn is_named_like_container(name: &str) -> bool {
    is_named_for_shipping(name) || is_named_like_tar(name) || endings(name).any(|ending| ending == "zip")
}

pub(super) fn is_named_like_tar(name: &str) -> bool {
    endings(name).any(|ending| ending == "tar" || ending == "tgz")
}

/// Whether its end is worth a look, whatever it starts with.
pub(super) fn is_named_like_zip(name: &str) -> bool {
    let known = ["zip", "whl", "conda", "egg", "jar", "pyz", "pex", "par", "exe", "run", "bat", "cmd", "sfx"];
    name.rsplit_once('.')
        .is_some_and(|(_, ending)| known.iter().any(|known| known.eq_ignore_ascii_case(ending)))
}

/// For something that stands in for a file or a folder that is elsewhere.
pub(super) fn may_stand_for_code(name: &str) -> bool {
    is_named_like_container(name)
        || name.contains("gfx")
        || endings(name).any(|ending| ending == "a" || ending == "o")
}

fn unusable(what: &str) -> Finding {
    Finding::new(Rule::KERNEL_FILE_UNUSABLE, format!("the file is {what}"))
}

/// What to say of a file that is in no known format, if its name promises more. Other languages end in `.co` too.
pub(super) fn unusable_file(name: &str, bytes: &[u8]) -> Option<Finding> {
    let start = &bytes[..bytes.len().min(START_BYTES as usize)];
    let (what, is_promised) = match bytes {
        _ if is_lfs_pointer(bytes) => {
            let finding =
                || unusable("a Git LFS pointer, not the code that it stands for").with_help(LFS_HELP);
            return may_stand_for_code(name).then(finding);
        }
        [] => ("empty", is_named_like_container(name)),
        [0x7f, b'E', b'L', b'F', ..] => ("cut short inside its ELF header", is_named_like_container(name)),
        _ if start.iter().all(|byte| *byte == 0) => {
            ("wiped: it starts with zeros", is_named_like_container(name))
        }
        _ if is_text(bytes) && !name.contains("gfx") && !name.ends_with("hsaco") => return None,
        _ => ("named like device code, but in no format that holds any", is_named_like_device_code(name)),
    };
    is_promised.then(|| unusable(what))
}

pub(super) fn dangling_link(name: &str) -> Option<Finding> {
    may_stand_for_code(name).then(|| unusable("a link to nothing"))
}

/// An input of which nothing could be opened must not pass for a sound one, whatever rules are allowed. A library
/// whose kpack archives are elsewhere is known to have code.
pub(crate) fn nothing_opened<T>(found: &[Result<T, Report>]) -> Option<Finding> {
    let passes_unseen = |report: &Report| {
        report.not_opened().is_some() && report.is_ok() && report.subject.origin.kpack_bundles.is_empty()
    };
    (!found.is_empty() && found.iter().all(|it| it.as_ref().is_err_and(passes_unseen))).then(|| {
        Finding::new(Rule::NO_DEVICE_CODE, "no AMDGPU code was found in what could be opened")
            .with_help("name what can be opened: unpack or link the input, or make it readable")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_past_versions_compression_and_letter_case() {
        for name in ["k.co", "a/K.HSACO", "Kernels.so-000-gfx90a.hsaco", "k.co.zst", "k.hsaco.1"] {
            assert!(is_named_like_device_code(name), "{name}");
        }
        for name in ["co", "k.co/", "k.co/notes", "k.co.txt", "k.code", "libk.so.1", "k.gz"] {
            assert!(!is_named_like_device_code(name), "{name}");
        }
        assert!(["libk.so.1.2", "k.tar.gz", "k.DLL"].into_iter().all(is_named_like_container));
    }
}
