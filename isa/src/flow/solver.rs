//! The solver for forward data-flow analyses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::{fmt, mem};

use super::{BlockId, Graph, Step};

/// A question whose answer at an instruction depends on the paths that lead there.
///
/// The solver ends if the states form a lattice of finite height, and `transfer` is monotonic. If they do not, it
/// gives up.
pub trait Analysis {
    /// What is known between two instructions. The solver keeps one for each block.
    type State: Clone;

    /// Whether a missing edge would make the answer wrong, and not merely incomplete. That is so for a claim about
    /// every path. The solver then gives up on a graph that has an unknown jump.
    const NEEDS_EVERY_EDGE: bool;

    /// What is known where execution starts.
    fn entry(&self) -> Self::State;

    /// Merges what is known on another path into `state`, and tells whether that has changed it.
    fn join(&self, state: &mut Self::State, other: &Self::State) -> bool;

    /// Turns the state before an instruction into the state after it. This may be called many times for one
    /// instruction, and with states that are not final, so findings belong in [`Solution::visit`].
    fn transfer(&self, state: &mut Self::State, step: &Step);
}

/// Why there is no solution. Nothing is then known, at any instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// The analysis [needs every edge](Analysis::NEEDS_EVERY_EDGE), and this block ends in an unknown jump.
    UnknownJump(BlockId),
    /// The states were still changing after as much work as this many passes over the function.
    TooManyPasses(usize),
}

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownJump(_) => f.write_str("the target of a jump is not known"),
            Self::TooManyPasses(passes) => write!(f, "the analysis has not settled after {passes} passes"),
        }
    }
}

impl std::error::Error for GaveUp {}

/// The final states of an analysis.
pub struct Solution<'s, A: Analysis> {
    graph: &'s Graph<'s>,
    analysis: &'s A,
    /// At the start of each block, unless no path leads there.
    states: Vec<Option<A::State>>,
}

impl<A: Analysis> Solution<'_, A> {
    /// The state at the start of a block, or `None` if no path leads there.
    pub fn before(&self, block: BlockId) -> Option<&A::State> {
        self.states[block.index()].as_ref()
    }

    /// The reporting pass: shows each instruction that can be reached, with the state before it. Each is shown once,
    /// in the order of their addresses.
    pub fn visit(&self, mut visit: impl FnMut(&Step, &A::State)) {
        for block in self.graph.blocks() {
            let Some(mut state) = self.before(block).cloned() else { continue };
            for step in self.graph.steps(block) {
                visit(&step, &state);
                self.analysis.transfer(&mut state, &step);
            }
        }
    }

    /// Adds a path to a block, and tells whether the block must be looked at again.
    fn reach(&mut self, block: BlockId, incoming: &A::State) -> bool {
        match &mut self.states[block.index()] {
            Some(state) => self.analysis.join(state, incoming),
            unreached => {
                *unreached = Some(incoming.clone());
                true
            }
        }
    }
}

/// Runs an analysis to its fixed point. `transfer` is called at most `passes` times as often as the graph has
/// instructions.
///
/// Code without loops takes one pass. An analysis that only sets and clears bits takes at most one more for each level
/// of nested loops, and then another.
pub fn solve<'s, A: Analysis>(
    graph: &'s Graph<'s>,
    analysis: &'s A,
    passes: usize,
) -> Result<Solution<'s, A>, GaveUp> {
    if let Some(block) = graph.unknown_jumps().first().filter(|_| A::NEEDS_EVERY_EDGE) {
        return Err(GaveUp::UnknownJump(*block));
    }
    let mut solution = Solution { graph, analysis, states: vec![None; graph.blocks().len()] };
    let mut worklist = Worklist::new(graph);
    for entry in graph.entries() {
        solution.reach(*entry, &analysis.entry());
        worklist.push(*entry);
    }
    let mut steps_left =
        graph.blocks().map(|block| graph[block].length).sum::<usize>().saturating_mul(passes);
    while let Some(block) = worklist.pop() {
        steps_left = steps_left.checked_sub(graph[block].length).ok_or(GaveUp::TooManyPasses(passes))?;
        let mut state = solution.before(block).expect("only blocks that were reached are listed").clone();
        graph.steps(block).for_each(|step| analysis.transfer(&mut state, &step));
        for next in graph.successors(block) {
            if solution.reach(*next, &state) {
                worklist.push(*next);
            }
        }
    }
    Ok(solution)
}

/// The blocks whose state has changed, handed out in sweeps in reverse postorder.
///
/// A change along a loop's back edge waits for the next sweep. Going back at once would run the loop's body again for
/// each of its back edges, which is quadratic.
struct Worklist {
    order: Vec<BlockId>,
    /// For each block, its position in `order`.
    ranks: Vec<u32>,
    is_listed: Vec<bool>,
    /// The least rank that this sweep has yet to pass.
    position: u32,
    this_sweep: BinaryHeap<Reverse<u32>>,
    next_sweep: BinaryHeap<Reverse<u32>>,
}

impl Worklist {
    fn new(graph: &Graph) -> Self {
        let (order, count) = (graph.reverse_postorder(), graph.blocks().len());
        let mut ranks = vec![0; count];
        (0..).zip(&order).for_each(|(rank, block)| ranks[block.index()] = rank);
        let (this_sweep, next_sweep) = Default::default();
        Self { order, ranks, is_listed: vec![false; count], position: 0, this_sweep, next_sweep }
    }

    fn push(&mut self, block: BlockId) {
        if !mem::replace(&mut self.is_listed[block.index()], true) {
            let rank = self.ranks[block.index()];
            let sweep = if rank >= self.position { &mut self.this_sweep } else { &mut self.next_sweep };
            sweep.push(Reverse(rank));
        }
    }

    fn pop(&mut self) -> Option<BlockId> {
        if self.this_sweep.is_empty() {
            mem::swap(&mut self.this_sweep, &mut self.next_sweep);
        }
        let Reverse(rank) = self.this_sweep.pop()?;
        let block = self.order[rank as usize];
        (self.position, self.is_listed[block.index()]) = (rank + 1, false);
        Some(block)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;
    use crate::flow::testing::*;

    fn random(seed: impl std::hash::Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(seed)
    }

    /// Each instruction clears one bit and sets another, chosen by its place.
    #[derive(Default)]
    struct Bits {
        transfers: Cell<usize>,
    }

    fn after(at: usize, bits: u32) -> u32 {
        bits & !(1 << (at * 7 % 31)) | 1 << (at % 32)
    }

    impl Analysis for Bits {
        type State = u32;
        const NEEDS_EVERY_EDGE: bool = true;

        fn entry(&self) -> u32 {
            1 << 31
        }

        fn join(&self, state: &mut u32, other: &u32) -> bool {
            mem::replace(state, *state | other) != *state
        }

        fn transfer(&self, state: &mut u32, step: &Step) {
            self.transfers.update(|count| count + 1);
            *state = after(step.at, *state);
        }
    }

    /// The most instructions on a path, up to a bound.
    struct Longest(u32);

    impl Analysis for Longest {
        type State = u32;
        const NEEDS_EVERY_EDGE: bool = false;

        fn entry(&self) -> u32 {
            0
        }

        fn join(&self, state: &mut u32, other: &u32) -> bool {
            mem::replace(state, *other.max(state)) != *state
        }

        fn transfer(&self, state: &mut u32, _: &Step) {
            *state = self.0.min(*state + 1);
        }
    }

    fn solved<A: Analysis>(
        words: &[u32],
        analysis: &A,
        passes: usize,
    ) -> Result<Vec<(usize, A::State)>, GaveUp> {
        let (code, mut states) = (assemble(words), Vec::new());
        solve(&graph(&code), analysis, passes)?.visit(|step, state| states.push((step.at, state.clone())));
        Ok(states)
    }

    /// Knows no blocks, no order and no decoder: it goes over all words until nothing changes.
    fn naive(
        words: &[u32],
        entry: u32,
        transfer: impl Fn(usize, u32) -> u32,
        join: impl Fn(u32, u32) -> u32,
    ) -> Vec<(usize, u32)> {
        let (mut states, mut previous) = (vec![None; words.len()], Vec::new());
        states[0] = Some(entry);
        while states != previous {
            previous.clone_from(&states);
            for (at, word) in words.iter().enumerate() {
                let Some(state) = states[at].map(|state| transfer(at, state)) else { continue };
                let target = (at + 1).wrapping_add_signed((*word as i16).into());
                let successors = match word & 0xffff_0000 {
                    END => vec![],
                    NOP => vec![at + 1],
                    opcode if opcode == jump(0) => vec![target],
                    _ => vec![at + 1, target],
                };
                for next in successors.into_iter().filter(|next| *next < words.len()) {
                    states[next] = Some(states[next].map_or(state, |known| join(known, state)));
                }
            }
        }
        states.into_iter().enumerate().filter_map(|(at, state)| Some((at, state?))).collect()
    }

    #[test]
    fn it_agrees_with_a_naive_solver_on_random_programs() {
        for seed in 0..500 {
            let word = |at| {
                let distance = (random((seed, at, "distance")) % 31) as i16 - 12;
                match random((seed, at)) % 20 {
                    0 => END,
                    1..3 => jump(distance),
                    3..9 => branch(distance),
                    _ => NOP,
                }
            };
            let words: Vec<_> = (0..=random(seed) % 80).map(word).collect();
            let expected = naive(&words, 1 << 31, after, |ours, theirs| ours | theirs);
            assert_eq!(solved(&words, &Bits::default(), 100), Ok(expected), "seed {seed}");
            let expected = naive(&words, 0, |_, length| 40.min(length + 1), u32::max);
            assert_eq!(solved(&words, &Longest(40), 100), Ok(expected), "seed {seed}");
        }
    }

    #[test]
    fn a_million_blocks_take_a_few_passes() {
        const BLOCKS: usize = 1_000_000;
        let passes = |word: &dyn Fn(usize) -> u32| {
            let (code, bits) = (assemble(&(0..BLOCKS).map(word).collect::<Vec<_>>()), Bits::default());
            let graph = graph(&code);
            assert_eq!(graph.blocks().len(), BLOCKS);
            assert!(solve(&graph, &bits, usize::MAX).is_ok());
            bits.transfers.get().div_ceil(BLOCKS)
        };
        // No loop; one small loop after another; loops of 10,000 blocks that each have an edge back to the head.
        assert_eq!(passes(&|_| branch(1)), 1);
        assert!(passes(&|at| branch(if at % 2 == 0 { 0 } else { -2 })) <= 3);
        assert!(passes(&|at| branch(-1 - (at % 10_000) as i16)) <= 3);
    }

    #[test]
    fn it_gives_up_past_its_limit() {
        let spin = [NOP, branch(-2), END];
        assert_eq!(solved(&spin, &Longest(u32::MAX), 50), Err(GaveUp::TooManyPasses(50)));
        assert_eq!(solved(&spin, &Longest(9), 50), Ok(vec![(0, 9), (1, 9), (2, 9)]));
        assert!(solved(&[NOP, END], &Longest(9), 1).is_ok());
    }

    #[test]
    fn an_unknown_jump_stops_only_an_analysis_that_needs_every_edge() {
        let words = [NOP, INDIRECT_JUMP];
        assert!(matches!(solved(&words, &Bits::default(), 8), Err(GaveUp::UnknownJump(_))));
        assert_eq!(solved(&words, &Longest(9), 8), Ok(vec![(0, 0), (1, 1)]));
    }
}
