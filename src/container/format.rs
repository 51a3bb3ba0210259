//! Tells formats by their content.

use object::FileKind;

use super::companion::CompanionKind;
use super::package::Packing;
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

/// Enough of a file to tell its format.
pub(super) const START_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Code(ObjectKind),
    Bundles,
    OffloadBinaries,
    Kpack,
    Host,
    StaticArchive,
    Zip,
    Packed(Packing),
    ScriptWithData,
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
            _ if let Some(packing) = Packing::of(bytes) => Self::Packed(packing),
            _ if let Some(what) = unopened::format_of(bytes) => Self::Unopened(what),
            _ if bytes.starts_with(b"!<arch>\n") => Self::StaticArchive,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ => match FileKind::parse(bytes) {
                Ok(FileKind::Pe32 | FileKind::Pe64 | FileKind::CoffBig) => Self::Host,
                // Two bytes are all the magic that a COFF object has. It has sections, and no optional header.
                Ok(FileKind::Coff) if bytes.get(16..18) == Some(&[0, 0]) && bytes[2..4] != [0, 0] => {
                    Self::Host
                }
                // An installer, or a Python program, carries its files behind its text.
                _ if is_script(bytes) && memchr::memchr(0, bytes).is_some() => Self::ScriptWithData,
                _ => Self::Other,
            },
        }
    }

    /// Whether it is compiled code, or holds nothing else.
    pub(super) fn is_binary(self) -> bool {
        use Format::{Bundles, Code, Host, Kpack, OffloadBinaries, Packed};
        matches!(self, Code(_) | Bundles | OffloadBinaries | Kpack | Host | Packed(Packing::Aks2))
    }
}

fn is_script(bytes: &[u8]) -> bool {
    bytes.starts_with(b"#!")
}

/// Whether a file that starts like this has to be read on. Of any other, the start is enough to say what it is.
pub(super) fn needs_more_than(start: &[u8], path: &str) -> bool {
    match Format::of(start) {
        _ if CompanionKind::named(path).is_some() => true,
        // What these are may show only further on.
        _ if is_script(start) || start.starts_with(b"MZ") || start.starts_with(b"BC") => true,
        Format::Other => unopened::is_named_like_zip(path),
        format => !matches!(format, Format::Unopened(_)),
    }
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
        Format::Packed(Packing::Compressed(_)) => {
            finding("is compressed, and what it holds is not AMDGPU code")
        }
        Format::StaticArchive | Format::Zip | Format::Kpack | Format::Packed(_) | Format::ScriptWithData => {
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
