//! Basic blocks and the edges between them.

use std::iter;
use std::ops::{Index, Range};

use crate::{ControlFlow, Decoder, Instruction};

/// What a walk through one function found. The lists may be in any order.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// Where execution can start.
    pub entries: Vec<usize>,
    /// Where each instruction that was reached starts.
    pub instructions: Vec<usize>,
    /// Each branch, jump and call whose target is known, with that target.
    pub targets: Vec<(usize, usize)>,
    /// The indirect jumps that return to the caller.
    pub returns: Vec<usize>,
}

/// An instruction and its place.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The word at which it starts.
    pub at: usize,
    /// The instruction, decoded.
    pub instruction: Instruction,
}

/// A block of one [`Graph`]. Blocks are numbered in the order of their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);

impl BlockId {
    /// Its position in a vector that has an element for each block.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Instructions that always run one after the other. A call does not end a block.
#[derive(Clone, Debug)]
pub struct Block {
    /// The word at which its first instruction starts.
    pub start: usize,
    /// How many instructions it has, which is at least one.
    pub length: usize,
    /// Where execution can go from its last instruction, other than to its successors.
    pub exit: Exit,
    /// Its part of [`Graph::edges`].
    edges: Range<u32>,
}

/// How a path can leave the graph at the end of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It cannot: every path goes on to a successor.
    None,
    /// The wave ends.
    End,
    /// The function returns.
    Return,
    /// It jumps to an address that is not known, which may be that of any block.
    UnknownJump,
    /// It leads to no instruction of the function: to padding, to words that cannot be decoded, or out of the code.
    Lost,
}

/// A call, after which the graph goes on with the next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The block that it lies in.
    pub block: BlockId,
    /// The word at which it starts.
    pub at: usize,
    /// The word at which the callee starts, if that is known.
    pub target: Option<usize>,
}

/// The control-flow graph of one function. Instructions are decoded on demand, so its size goes with its blocks.
pub struct Graph<'c> {
    decoder: &'static Decoder,
    code: &'c [[u8; 4]],
    blocks: Vec<Block>,
    /// The successors of all blocks, one block after the other.
    edges: Vec<BlockId>,
    entries: Vec<BlockId>,
    calls: Vec<Call>,
    unknown_jumps: Vec<BlockId>,
}

impl<'c> Graph<'c> {
    /// Cuts the paths into blocks. A place that holds no instruction of this processor counts as not reached.
    ///
    /// # Panics
    /// With 2<sup>31</sup> instructions or more.
    pub fn new(decoder: &'static Decoder, code: &'c [[u8; 4]], paths: Paths) -> Self {
        let function = Function::new(decoder, code, paths);
        assert!(function.instructions.len() < 1 << 31, "the function has too many instructions");
        let leaders = function.leaders();
        let block_of = |index: usize| BlockId(leaders.partition_point(|leader| *leader <= index) as u32 - 1);
        let (mut blocks, mut edges) = (Vec::with_capacity(leaders.len()), Vec::new());
        let ends = leaders.iter().copied().skip(1).chain([function.instructions.len()]);
        for (first, end) in leaders.iter().copied().zip(ends) {
            let ((successors, exit), first_edge) = (function.ways_on(end - 1), edges.len() as u32);
            edges.extend(successors.into_iter().flatten().map(block_of));
            let start = function.instructions[first].at;
            blocks.push(Block { start, length: end - first, exit, edges: first_edge..edges.len() as u32 });
        }
        let calls = (function.instructions.iter().enumerate())
            .filter(|(_, it)| matches!(it.flow, ControlFlow::Call | ControlFlow::IndirectCall))
            .map(|(index, it)| Call { block: block_of(index), at: it.at, target: function.target_of(it.at) })
            .collect();
        let unknown_jumps = (0..).zip(&blocks).filter(|(_, block)| block.exit == Exit::UnknownJump);
        let unknown_jumps = unknown_jumps.map(|(id, _)| BlockId(id)).collect();
        let entries = function.entries().map(block_of).collect();
        Self { decoder, code, blocks, edges, entries, calls, unknown_jumps }
    }

    /// All blocks, in the order of their addresses.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The blocks at which execution can start.
    pub fn entries(&self) -> &[BlockId] {
        &self.entries
    }

    /// The next block, if execution can fall through to it, and then the target of a branch.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        let edges = &self[block].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    /// The instructions of a block.
    pub fn steps(&self, block: BlockId) -> impl Iterator<Item = Step> + use<'c> {
        let (decoder, code, mut next) = (self.decoder, self.code, self[block].start);
        let decode = move || {
            let step = Step { at: next, instruction: decoder.decode(code.get(next..)?)? };
            next += step.instruction.length();
            Some(step)
        };
        iter::from_fn(decode).take(self[block].length)
    }

    /// The calls, in the order of their addresses.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The blocks that end in an [`Exit::UnknownJump`]. If there is one, the graph may lack edges.
    pub fn unknown_jumps(&self) -> &[BlockId] {
        &self.unknown_jumps
    }

    /// The blocks that can be reached, each before its successors unless the edge closes a loop.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let (mut order, mut is_seen) =
            (Vec::with_capacity(self.blocks.len()), vec![false; self.blocks.len()]);
        // The path of a depth-first search, with the successors that each block has left. It starts above the entries.
        let mut path = vec![(None, self.entries.iter())];
        while let Some((block, successors)) = path.last_mut() {
            match successors.find(|next| !is_seen[next.index()]) {
                Some(&next) => {
                    is_seen[next.index()] = true;
                    path.push((Some(next), self.successors(next).iter()));
                }
                None => {
                    order.extend(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

impl Index<BlockId> for Graph<'_> {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

/// What the graph needs to know of an instruction.
struct Outline {
    at: usize,
    length: u8,
    flow: ControlFlow,
}

/// [`Paths`], sorted and decoded. Its methods give instructions as indices into `instructions`.
struct Function {
    instructions: Vec<Outline>,
    paths: Paths,
}

impl Function {
    fn new(decoder: &'static Decoder, code: &[[u8; 4]], mut paths: Paths) -> Self {
        paths.instructions.sort_unstable();
        paths.instructions.dedup();
        paths.targets.sort_unstable();
        paths.returns.sort_unstable();
        let outline = |at: usize| {
            let instruction = decoder.decode(code.get(at..).filter(|rest| !rest.is_empty())?)?;
            Some(Outline { at, length: instruction.length() as u8, flow: instruction.control_flow() })
        };
        let instructions = std::mem::take(&mut paths.instructions).into_iter().filter_map(outline).collect();
        Self { instructions, paths }
    }

    fn index_of(&self, word: usize) -> Option<usize> {
        self.instructions.binary_search_by_key(&word, |instruction| instruction.at).ok()
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        self.paths.entries.iter().filter_map(|entry| self.index_of(*entry))
    }

    fn target_of(&self, at: usize) -> Option<usize> {
        let targets = &self.paths.targets;
        targets.binary_search_by_key(&at, |(from, _)| *from).ok().map(|index| targets[index].1)
    }

    /// The instruction that this one falls through to, the one that it branches to, and where else it can lead.
    fn ways_on(&self, index: usize) -> ([Option<usize>; 2], Exit) {
        let Outline { at, length, flow } = self.instructions[index];
        let end = at + usize::from(length);
        // Instructions overlap where a branch leads into the middle of one, so others may be listed between.
        let next = || {
            (index + 1..self.instructions.len())
                .take(length.into())
                .find(|next| self.instructions[*next].at == end)
        };
        let target = || self.index_of(self.target_of(at)?);
        let (successors, expected) = match flow {
            ControlFlow::End => return ([None; 2], Exit::End),
            ControlFlow::CodeEnd => return ([None; 2], Exit::Lost),
            ControlFlow::Fork => return ([next(), None], Exit::UnknownJump),
            ControlFlow::IndirectJump if self.target_of(at).is_none() => {
                let returns = self.paths.returns.binary_search(&at).is_ok();
                return ([None; 2], if returns { Exit::Return } else { Exit::UnknownJump });
            }
            ControlFlow::Jump | ControlFlow::IndirectJump => ([None, target()], 1),
            ControlFlow::Branch => ([next(), target()], 2),
            _ => ([next(), None], 1),
        };
        (successors, if successors.iter().flatten().count() == expected { Exit::None } else { Exit::Lost })
    }

    /// The instructions that start a block, in order.
    fn leaders(&self) -> Vec<usize> {
        let mut leaders: Vec<_> = self.entries().chain([0]).collect();
        for index in 0..self.instructions.len() {
            let (successors, exit) = self.ways_on(index);
            if (successors, exit) != ([Some(index + 1), None], Exit::None) {
                leaders.extend(successors.into_iter().flatten().chain([index + 1]));
            }
        }
        leaders.retain(|leader| *leader < self.instructions.len());
        leaders.sort_unstable();
        leaders.dedup();
        leaders
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::testing::*;

    /// For each block, the places of its instructions, the starts of its successors, and its exit.
    fn shape(graph: &Graph) -> Vec<(Vec<usize>, Vec<usize>, Exit)> {
        let describe = |block| {
            let successors = graph.successors(block).iter().map(|next| graph[*next].start);
            (graph.steps(block).map(|step| step.at).collect(), successors.collect(), graph[block].exit)
        };
        graph.blocks().map(describe).collect()
    }

    #[test]
    fn blocks_end_at_branches_and_before_their_targets() {
        let code = assemble(&[NOP, NOP, NOP, branch(-3), jump(1), NOP, END]);
        let graph = graph(&code);
        let expected = [
            (vec![0], vec![1], Exit::None),
            (vec![1, 2, 3], vec![4, 1], Exit::None),
            (vec![4], vec![6], Exit::None),
            (vec![5], vec![6], Exit::None),
            (vec![6], vec![], Exit::End),
        ];
        assert_eq!(shape(&graph), expected);
        let order: Vec<_> = graph.reverse_postorder().iter().map(|block| graph[*block].start).collect();
        assert_eq!(order, [0, 1, 4, 6]);
    }

    #[test]
    fn an_indirect_jump_is_an_edge_a_return_or_unknown() {
        let code = assemble(&[INDIRECT_JUMP; 3]);
        let paths = Paths { targets: vec![(0, 2)], returns: vec![1], ..paths(&code) };
        let graph = Graph::new(decoder(), &code, paths);
        let expected = [
            (vec![0], vec![2], Exit::None),
            (vec![1], vec![], Exit::Return),
            (vec![2], vec![], Exit::UnknownJump),
        ];
        assert_eq!(shape(&graph), expected);
        assert_eq!(graph.unknown_jumps(), [BlockId(2)]);
    }

    #[test]
    fn a_call_is_listed_and_does_not_end_its_block() {
        // s_call_b64 s[0:1], 100; s_swappc_b64 s[4:5], s[0:1]
        let code = assemble(&[0xba80_0064, 0xbe84_1e00, END]);
        let graph = graph(&code);
        assert_eq!(shape(&graph), [(vec![0, 1, 2], vec![], Exit::End)]);
        let call = |at, target| Call { block: BlockId(0), at, target };
        assert_eq!(graph.calls(), [call(0, Some(101)), call(1, None)]);
    }

    #[test]
    fn a_path_to_no_instruction_is_lost() {
        let code = assemble(&[branch(100), NOP, u32::MAX]);
        let paths = Paths { entries: vec![0, 2, 9], instructions: vec![9, 2, 1, 0], ..paths(&code[..2]) };
        let graph = Graph::new(decoder(), &code, paths);
        assert_eq!(shape(&graph), [(vec![0], vec![1], Exit::Lost), (vec![1], vec![], Exit::Lost)]);
        assert_eq!(graph.entries(), [BlockId(0)]);
        assert_eq!(Graph::new(decoder(), &code, Paths::default()).blocks().len(), 0);
    }

    #[test]
    fn instructions_that_overlap_lie_in_blocks_of_their_own() {
        // The branch leads to the literal of a `v_mov_b32`.
        let code = assemble(&[branch(1), 0x7e00_02ff, NOP, END]);
        let expected = [
            (vec![0], vec![1, 2], Exit::None),
            (vec![1], vec![3], Exit::None),
            (vec![2], vec![3], Exit::None),
            (vec![3], vec![], Exit::End),
        ];
        assert_eq!(shape(&graph(&code)), expected);
    }
}
