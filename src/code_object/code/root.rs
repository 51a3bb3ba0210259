//! The kernels and functions that are walked.

use super::inputs::Inputs;

/// Where a walk starts, and what it knows there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Root {
    pub(super) start: usize,
    pub(super) wave_size: u32,
    /// For a function, the first SGPR of its return address.
    pub(super) link: Option<u32>,
    pub(super) inputs: Inputs,
    pub(super) is_compiled: bool,
    /// For each register file, how many registers are of no interest.
    pub(super) floor: [u32; 3],
}

/// A call's target. It is small because every word of the code may be a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Callee {
    pub(super) start: u32,
    pub(super) link: u32,
}

impl Root {
    /// A function knows nothing of the inputs and the allocation, so that all its callers can share one walk.
    pub(super) fn calling(self, Callee { start, link }: Callee) -> Self {
        Self { start: start as usize, link: Some(link), inputs: Inputs::default(), floor: [0; 3], ..self }
    }
}
