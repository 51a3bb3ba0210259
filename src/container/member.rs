//! What each container format says of its contents. The formats only locate; `open` opens and `members` and
//! `place` limit.

use std::ops::Range;
use std::path::PathBuf;

use super::expand::Compressed;
use super::kpack_reference::Reference;
use super::label::Label;
use super::offload_binary;
use crate::report::{ContainerKind, Finding};
use crate::rule::Rule;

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
    /// An object file in a static library.
    LibraryMember,
    /// A file in a directory or a zip file.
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
            Self::KpackReference(_) | Self::File(_) | Self::Damaged(_) => 0,
        }
    }
}
