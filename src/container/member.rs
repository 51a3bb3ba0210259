//! What each container format says of its contents. The formats only locate; `open` opens and `members` and
//! `place` limit.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::expand::Compressed;
use super::kpack_reference::Reference;
use super::label::Label;
use super::offload_binary;
use super::package::{Extent, Packing};
use super::zip_links::ZipLinks;
use crate::report::{ContainerKind, Finding};
use crate::rule::sources::{BUNDLER, UNCHECKED};
use crate::rule::{Rule, rules};

rules! {
    CONTAINER_DAMAGED {
        name: "container-damaged",
        severity: Error,
        attributes: [HidesCode],
        problem: "A host file, bundle or package is cut short or corrupt, so some of its device code cannot \
            be reached.",
        help: "fetch or build the file again, and check any step that copies, strips or patches it",
        reference: BUNDLER,
        evidence: "HIP 6.3.3 and 7.2.4 refuse a bundle that does not expand, and read past the end of one \
            that is cut short. glibc refuses a library whose segments cannot be mapped (run).",
        example: Shell [
            "head -c 4096 kernels.hipfb >copy.hipfb  # as after an interrupted download",
            "hsa-loader verify copy.hipfb",
        ],
        cases: [file(1, 0, |lost| labelled("gfx90a").cut(labelled("gfx90a").0.len() - lost))],
    }

    CONTAINER_UNSUPPORTED {
        name: "container-unsupported",
        severity: Warning,
        attributes: [HidesCode],
        problem: "Something may hold device code, and was not opened: a container that is encrypted, of a \
            newer version or of a kind that hsa-loader does not read, or a damaged archive that shows no sign \
            of device code. No verdict covers what it holds.",
        help: "unpack or link it and check the result, or update hsa-loader",
        reference: BUNDLER,
        example: Shell [
            "mkdir dist && cp kernel.hsaco dist",
            "ar rc --thin dist/libkernels.a kernel.hsaco",
            "hsa-loader verify dist",
        ],
        cases: [file(2, 1, |version| Object(kpack("gfx90a", &[0], false)).put(4, (0, 4), version))],
    }

    LIMIT_EXCEEDED {
        name: "limit-exceeded",
        severity: Error,
        attributes: [AlwaysStopsLoading, HidesCode],
        problem: "The input is past one of the limits that bound time and memory. They lie far above real \
            files.",
        help: "the file is most likely corrupt; build it again",
        reference: "hsa-loader, docs/formats.md",
        evidence: UNCHECKED,
        example: Shell [
            "truncate --size=5G kernel.hsaco",
            "hsa-loader verify kernel.hsaco",
        ],
        cases: [
            file(65, 64, |depth| sample().set("custom", (0..depth).fold(Value::Nil, |inner, _| list([inner])))),
            file(16, 14, overlapping_sections),
            file(18, 16, declarations_of_one_long_name),
        ],
    }
}

#[derive(Clone)]
pub(super) struct Member {
    /// What the member adds to the way to its contents, if anything.
    pub(super) step: Option<String>,
    pub(super) role: Role,
    pub(super) label: Option<Label>,
    /// `None` if it is held as its container is.
    pub(super) container_kind: Option<ContainerKind>,
    pub(super) content: Content,
}

/// What a member's step names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A section, a bundle or an entry.
    Part,
    /// An object file in a static library or an AOTriton archive.
    LibraryMember,
    /// A file in a directory or a package.
    File,
}

#[derive(Clone)]
pub(super) enum Content {
    /// Bytes of the container, whose format their start tells.
    Stored(Range<usize>),
    /// A section that holds offload bundles, one after another.
    Bundles(Range<usize>),
    /// One plain bundle, with its members.
    Bundle(Range<usize>, Vec<Member>),
    OffloadBinaries(Range<usize>),
    /// A section that holds BRIG modules, one after another.
    BrigModules(Range<usize>),
    /// What must be a BRIG module, whatever it starts with.
    Brig(Range<usize>),
    /// The data, code and operands of one BRIG module, kept apart.
    BrigSections([Range<usize>; 3]),
    Compressed(Compressed),
    /// What follows the header of an offload binary.
    CompressedOffloadBinary(Compressed, offload_binary::Header),
    KpackReference(Reference),
    File(PathBuf),
    /// A file that is read as it is needed.
    Package(Packing, Extent<'static>),
    /// A link, with its target.
    Link(Vec<u8>),
    ZipLinks(Arc<ZipLinks>),
    Damaged(Finding),
}

impl Member {
    pub(super) fn unnamed(content: Content) -> Self {
        Self { step: None, role: Role::Part, label: None, container_kind: None, content }
    }

    pub(super) fn named(step: impl Into<String>, content: Content) -> Self {
        Self { step: Some(step.into()), ..Self::unnamed(content) }
    }

    pub(super) fn file(name: impl Into<String>, content: Content) -> Self {
        Self { role: Role::File, ..Self::named(name, content) }
    }

    pub(super) fn labelled(label: Label, content: Content) -> Self {
        Self { label: Some(label), ..Self::unnamed(content) }
    }

    pub(super) fn inside(self, container_kind: ContainerKind) -> Self {
        Self { container_kind: Some(container_kind), ..self }
    }
}

impl Content {
    pub(super) fn damaged(message: impl Into<String>, at: usize) -> Self {
        Self::Damaged(Finding::new(Rule::CONTAINER_DAMAGED, message).at(at))
    }

    pub(super) fn cut_short(what: &str, container: &[u8]) -> Self {
        Self::damaged(format!("the {what} reaches past its container's {} bytes", container.len()), 0)
    }

    pub(super) fn unsupported(message: impl Into<String>) -> Self {
        Self::Damaged(Finding::new(Rule::CONTAINER_UNSUPPORTED, message))
    }

    pub(super) fn past_limit(message: String) -> Self {
        Self::Damaged(Finding::new(Rule::LIMIT_EXCEEDED, message))
    }

    pub(super) fn is_past_a_limit(&self) -> bool {
        matches!(self, Self::Damaged(finding) if finding.rule() == Rule::LIMIT_EXCEEDED)
    }

    /// The bytes of the container that opening the member reads.
    pub(super) fn stored_size(&self) -> u64 {
        match self {
            Self::Compressed(compressed) | Self::CompressedOffloadBinary(compressed, _) => {
                compressed.payload.len() as u64
            }
            _ => self.size(),
        }
    }

    /// The bytes that opening the member brings to light.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Stored(range)
            | Self::Bundles(range)
            | Self::Bundle(range, _)
            | Self::BrigModules(range)
            | Self::Brig(range)
            | Self::OffloadBinaries(range) => range.len() as u64,
            Self::BrigSections(ranges) => ranges.iter().map(|range| range.len() as u64).sum(),
            Self::Compressed(compressed) | Self::CompressedOffloadBinary(compressed, _) => {
                compressed.expanded_size
            }
            Self::Package(_, stored) => stored.size(),
            Self::KpackReference(_)
            | Self::File(_)
            | Self::Link(_)
            | Self::ZipLinks(_)
            | Self::Damaged(_) => 0,
        }
    }
}
