//! Where each kernel's code starts, and what it must not run into. Places are counted in words of the file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// What assemblers and linkers fill the gaps in code with: zeros, `s_nop 0` and `s_code_end`.
pub(crate) const FILLERS: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];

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
    pub(super) functions: Vec<usize>,
    pub(super) zeros: Mutex<Vec<u8>>,
}

impl CodeMap {
    /// Keeps a buffer of zeros for whoever marks words of the code. It grows with the object, so each kernel's first
    /// use cannot afford one of its own.
    pub(crate) fn swap_zeros(&self, zeros: Vec<u8>) -> Vec<u8> {
        std::mem::replace(&mut self.zeros.lock().unwrap_or_else(PoisonError::into_inner), zeros)
    }

    /// Empty if the word is in none.
    pub(crate) fn segment_of(&self, word: usize) -> Range<usize> {
        self.segments.iter().find(|segment| segment.contains(&word)).cloned().unwrap_or(word..word)
    }

    /// The start of the next kernel or function, or `usize::MAX`.
    pub(crate) fn next_function(&self, word: usize) -> usize {
        self.functions
            .get(self.functions.partition_point(|start| *start <= word))
            .copied()
            .unwrap_or(usize::MAX)
    }
}
