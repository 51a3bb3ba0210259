//! Where each kernel's code starts, and what it must not run into. Places are counted in words of the file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::scratch::Scratch;

/// What assemblers and linkers fill the gaps in code with: zeros, `s_nop 0` and `s_code_end`.
pub(super) const FILLERS: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    At(usize),
    /// Compilers give no code to a kernel that must not be launched.
    Empty,
    /// Its descriptor is missing, or does not lead to code.
    Missing,
    /// Nothing tells whether the code there is its own.
    Shared,
}

#[derive(Debug, Default)]
pub(crate) struct CodeMap {
    /// In the order of [`Contents::kernels`].
    pub(crate) starts: Vec<Start>,
    pub(super) segments: Vec<Range<usize>>,
    /// Where kernels and sized functions start, in order, but for those that lie inside a function.
    pub(super) fences: Vec<usize>,
    /// Kept between walkers. It grows with the object, and each kernel's first use has a walker of its own.
    pub(super) scratch: Mutex<Scratch>,
}

impl CodeMap {
    pub(super) fn swap_scratch(&self, scratch: Scratch) -> Scratch {
        std::mem::replace(&mut self.scratch.lock().unwrap_or_else(PoisonError::into_inner), scratch)
    }

    /// Empty if the word is in none.
    pub(super) fn segment_of(&self, word: usize) -> Range<usize> {
        self.segments.iter().find(|segment| segment.contains(&word)).cloned().unwrap_or(word..word)
    }

    /// The start of the next kernel or function.
    pub(super) fn fence_after(&self, word: usize) -> usize {
        self.fences.get(self.fences.partition_point(|fence| *fence <= word)).copied().unwrap_or(usize::MAX)
    }
}
