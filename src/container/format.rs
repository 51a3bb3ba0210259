//! Tells formats by their content.

use object::FileKind;

use super::{brig, bundle, compressed_bundle, kpack, offload_binary, unopened};
use crate::format::elf;
use crate::report::{Finding, ObjectKind};
use crate::rule::sources::{BUNDLER, UNCHECKED};
use crate::rule::{Rule, rules};

rules! {
    NO_DEVICE_CODE {
        name: "no-device-code",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The input holds no AMDGPU code, so there is nothing to check or load.",
        help: "name a code object, an offload bundle, or a program or library that was built with \
            --offload-arch",
        reference: BUNDLER,
        evidence: UNCHECKED,
        example: Shell [
            "echo 'int main() {}' | clang -x c -c - -o main.o",
            "hsa-loader verify main.o",
        ],
        cases: [files(Object(bundle(&[HOST])), labelled("gfx90a"))],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Code(ObjectKind),
    Bundles,
    OffloadBinaries,
    Kpack,
    Host,
    StaticArchive,
    Zip,
    /// Something that may well hold device code, and that we cannot look into.
    Unopened(&'static str),
    Other,
}

pub(crate) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(bundle::MAGIC) || bytes.starts_with(compressed_bundle::MAGIC)
}

/// The form of a bare module that is not yet machine code.
pub(crate) fn module_kind(bytes: &[u8]) -> Option<ObjectKind> {
    match Format::of(bytes) {
        Format::Code(kind @ (ObjectKind::Brig | ObjectKind::Spirv)) => Some(kind),
        _ => None,
    }
}

impl Format {
    pub(super) fn of(bytes: &[u8]) -> Self {
        match bytes {
            _ if elf::is_amdgpu(bytes) => Self::Code(ObjectKind::CodeObject),
            _ if is_bundle(bytes) => Self::Bundles,
            _ if bytes.starts_with(brig::MAGIC) => Self::Code(ObjectKind::Brig),
            [0x7f, b'E', b'L', b'F', ..] => Self::Host,
            [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] => Self::Code(ObjectKind::Spirv),
            [b'B', b'C', 0xc0, 0xde, ..]
                if memchr::memmem::find(bytes, b"__hipRegisterFatBinary").is_some() =>
            {
                Self::Unopened("host bitcode from -flto, with a fat binary in it")
            }
            [b'B', b'C', 0xc0, 0xde, ..] => Self::Code(ObjectKind::Bitcode),
            _ if bytes.starts_with(offload_binary::MAGIC) => Self::OffloadBinaries,
            _ if bytes.starts_with(kpack::MAGIC) && bytes.get(5..8) == Some(&[0; 3]) => Self::Kpack,
            _ if let Some(what) = unopened::format_of(bytes) => Self::Unopened(what),
            _ if bytes.starts_with(b"!<arch>\n") => Self::StaticArchive,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ => match FileKind::parse(bytes) {
                Ok(FileKind::Pe32 | FileKind::Pe64 | FileKind::CoffBig) => Self::Host,
                // Two bytes are all the magic that a COFF object has. It has sections, and no optional header.
                Ok(FileKind::Coff) if bytes.get(16..18) == Some(&[0, 0]) && bytes[2..4] != [0, 0] => {
                    Self::Host
                }
                _ if is_script(bytes) => Self::of_script(bytes),
                _ => Self::Other,
            },
        }
    }

    /// An installer, or a Python program, carries its files behind its text.
    fn of_script(bytes: &[u8]) -> Self {
        match bytes.last_chunk::<22>() {
            // A zip file's last record, if it has no comment.
            Some([b'P', b'K', 5, 6, .., 0, 0]) => Self::Zip,
            _ if memchr::memchr(0, bytes).is_some() => Self::Unopened("a script with files packed into it"),
            _ => Self::Other,
        }
    }
}

pub(super) fn is_script(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!")
}

/// Whether it is a compressed file whose start shows that it holds no device code, as a manual page does.
pub(super) fn is_compressed_other(bytes: &[u8]) -> bool {
    unopened::expanded_start(bytes).is_some_and(|start| Format::of(&start) == Format::Other)
}

/// Says what a file is instead, when a scan finds nothing in it.
pub(super) fn no_device_code(file: Option<&[u8]>) -> Finding {
    let Some(file) = file else {
        return Finding::new(Rule::NO_DEVICE_CODE, "no file in the directory holds AMDGPU code");
    };
    let finding = |what: &str| Finding::new(Rule::NO_DEVICE_CODE, format!("the file {what}"));
    match Format::of(file) {
        _ if file.is_empty() => finding("is empty").with_help("check the step that built or copied it"),
        Format::Bundles => finding("is an offload bundle with no entry for an AMD GPU"),
        Format::StaticArchive | Format::Zip | Format::Kpack => {
            finding("is an archive with no AMDGPU code in it")
        }
        Format::OffloadBinaries | Format::Code(_) => finding("holds code for other processors only"),
        Format::Host => finding("is a host binary with no AMDGPU code in it"),
        Format::Unopened(what) => finding(&format!("is {what}, and what it holds is not AMDGPU code")),
        _ if unopened::is_lfs_pointer(file) => finding("is a Git LFS pointer").with_help(unopened::LFS_HELP),
        _ if unopened::is_text(file) => {
            finding("is text, not compiled code").with_help("compile or assemble it, and name the result")
        }
        _ => finding(&format!(
            "starts with `{}`, which is no format that holds AMDGPU code",
            file[..file.len().min(4)].escape_ascii()
        )),
    }
}
