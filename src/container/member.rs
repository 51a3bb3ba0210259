//! What each container format says of its contents. The formats only locate; `scan` opens and limits.

use std::ops::Range;

use super::entry::Label;
use super::expand::Compressed;
use crate::report::Finding;
use crate::rule::Rule;

pub(super) struct Member {
    /// What the member adds to the way to its contents, if anything.
    pub(super) step: Option<String>,
    pub(super) label: Option<Label>,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// Bytes of the container, whose format their start tells.
    Stored(Range<usize>),
    /// A section that holds offload bundles, one after another.
    Bundles(Range<usize>),
    /// One plain bundle, with its members.
    Bundle(Range<usize>, Vec<Member>),
    Compressed(Compressed),
    Damaged(Finding),
}

impl Member {
    pub(super) fn named(step: impl Into<String>, content: Content) -> Self {
        Self { step: Some(step.into()), label: None, content }
    }

    pub(super) fn unnamed(content: Content) -> Self {
        Self { step: None, label: None, content }
    }
}

impl Content {
    pub(super) fn damaged(message: impl Into<String>, at: usize) -> Self {
        Self::Damaged(Finding::new(Rule::CONTAINER_DAMAGED, message).at(at))
    }

    pub(super) fn is_past_a_limit(&self) -> bool {
        matches!(self, Self::Damaged(finding) if finding.rule() == Rule::LIMIT_EXCEEDED)
    }

    /// The bytes that opening the member brings to light.
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Stored(range) | Self::Bundles(range) | Self::Bundle(range, _) => range.len() as u64,
            Self::Compressed(compressed) => compressed.expanded_size,
            Self::Damaged(_) => 0,
        }
    }
}

/// A little-endian number of `N` bytes.
pub(super) fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let digits = bytes.get(at..)?.first_chunk::<N>()?;
    Some(digits.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

/// The given part of `bytes`, if it lies inside them.
pub(super) fn part(bytes: &[u8], offset: u64, size: u64) -> Option<Range<usize>> {
    let end = offset.checked_add(size).filter(|end| *end <= bytes.len() as u64)?;
    Some(offset as usize..end as usize)
}
