//! The buffers of a walk.

use std::ops::Range;

/// A branch, or the way in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) from: Option<usize>,
    pub(super) to: usize,
    /// The low SGPRs that were written on the path by which it was found.
    pub(super) written: u16,
}

/// Each walk leaves them empty for the next.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub(super) lengths: Vec<u8>,
    pub(super) edges: Vec<Edge>,
    pub(super) runs: Vec<Range<usize>>,
    pub(super) skimmed_branches: Vec<(usize, u16)>,
}
