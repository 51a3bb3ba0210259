//! The control-flow graph of a function, and a solver for data-flow analyses over it.
//!
//! The caller finds the [`Paths`] through a function, since only it knows where functions start and end. A [`Graph`]
//! cuts them into basic blocks. An [`Analysis`] says what it wants to know at each instruction, and [`solve`] works
//! that out over all paths, loops included.
//!
//! A place in the code is the index of a 32-bit word.

mod graph;
mod solver;

pub use graph::{Block, BlockId, Call, Exit, Graph, Paths, Step};
pub use solver::{Analysis, GaveUp, Solution, solve};

/// Programs for the tests, in the words that LLVM assembles for gfx900.
#[cfg(test)]
mod testing {
    use super::{Graph, Paths};
    use crate::{Decoder, InstructionSet};

    pub(super) const NOP: u32 = 0xbf80_0000;
    pub(super) const END: u32 = 0xbf81_0000;
    /// `s_setpc_b64 s[0:1]`
    pub(super) const INDIRECT_JUMP: u32 = 0xbe80_1d00;

    /// `s_branch`, by so many words from the next instruction.
    pub(super) fn jump(distance: i16) -> u32 {
        0xbf82_0000 | u32::from(distance as u16)
    }

    /// `s_cbranch_scc0`
    pub(super) fn branch(distance: i16) -> u32 {
        0xbf84_0000 | u32::from(distance as u16)
    }

    pub(super) fn decoder() -> &'static Decoder {
        InstructionSet::of("gfx900").unwrap().decoder(64)
    }

    pub(super) fn assemble(words: &[u32]) -> Vec<[u8; 4]> {
        words.iter().map(|word| word.to_le_bytes()).collect()
    }

    /// Each word is an instruction, and the first is the entry.
    pub(super) fn paths(code: &[[u8; 4]]) -> Paths {
        let target = |at| Some((at, decoder().decode(&code[at..])?.branch_target(at)?));
        Paths {
            entries: vec![0],
            instructions: (0..code.len()).collect(),
            targets: (0..code.len()).filter_map(target).collect(),
            returns: Vec::new(),
        }
    }

    pub(super) fn graph(code: &[[u8; 4]]) -> Graph<'_> {
        Graph::new(decoder(), code, paths(code))
    }
}
