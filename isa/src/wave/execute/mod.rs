//! Runs a wave's steps.

mod buffer;
mod memory;
mod scalar;
mod scratch;
mod vector;

use std::fmt;

use super::access::MemoryAccess;
use super::dispatch::{Dispatch, WaveId};
use super::entry::Entry;
use super::invented;
use super::program::{Code, Program};
use super::region::Region;
use super::state::{Cell, NUDGE, Row, SCC, State};
use super::step::{Branch, LinkId, Source, Step, Word};
use crate::decoder::Decoder;

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stop {
    /// The wave ended.
    End,
    /// It ran out of steps.
    Budget,
    /// It came to a branch or a jump on an unknown, and there is no place where all ways meet again.
    UnknownBranch,
    /// It came to an instruction after which nothing is certain.
    Unmodelled,
    /// It came to a trap.
    Trap,
}

/// The registers for runs of any kernel. Keep one for each thread, so that a run allocates nothing.
pub struct Interpreter {
    state: State,
    /// The sources of a step that are the same in all lanes, each copied into a row.
    repeated: Box<[Row; 6]>,
}

impl Default for Interpreter {
    fn default() -> Self {
        Self { state: State::default(), repeated: Box::new([[0; 64]; 6]) }
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter").finish_non_exhaustive()
    }
}

struct Run<'a> {
    state: &'a mut State,
    repeated: &'a mut [Row; 6],
    decoder: &'static Decoder,
    dispatch: &'a Dispatch<'a>,
    visit: &'a mut dyn FnMut(&MemoryAccess),
    /// The lanes that have a work-item.
    work_items: u64,
    constant: Option<(i64, u32)>,
    rounds_to_nearest: bool,
}

impl Interpreter {
    /// Shows `visit` each access that the wave is sure to make, apart from those to its arguments, its packet, its
    /// scratch and its code object. `code` must be the same in all runs of a program.
    pub fn run(
        &mut self,
        program: &mut Program,
        code: &[[u8; 4]],
        dispatch: &Dispatch,
        wave: WaveId,
        visit: &mut dyn FnMut(&MemoryAccess),
    ) -> Stop {
        self.run_nudged(program, code, dispatch, wave, visit, 0)
    }

    /// Whether a lane's access is also made if the GPU's reciprocals are a unit too low, and if they are a unit too high.
    /// A run takes the exact ones, so ask this before an access counts as proof.
    #[allow(clippy::too_many_arguments)]
    pub fn confirm(
        &mut self,
        program: &mut Program,
        code: &[[u8; 4]],
        dispatch: &Dispatch,
        wave: WaveId,
        at: usize,
        lane: u32,
        address: u64,
    ) -> bool {
        [-1, 1].into_iter().all(|nudge| {
            let mut is_made = false;
            let visit = &mut |access: &MemoryAccess| {
                is_made |= access.at == at
                    && access.lanes >> (lane % 64) & 1 == 1
                    && access.address(lane) == address;
            };
            self.run_nudged(program, code, dispatch, wave, visit, nudge);
            is_made
        })
    }

    fn run_nudged(
        &mut self,
        program: &mut Program,
        code: &[[u8; 4]],
        dispatch: &Dispatch,
        wave: WaveId,
        visit: &mut dyn FnMut(&MemoryAccess),
        nudge: i32,
    ) -> Stop {
        let Self { state, repeated } = self;
        state.reset(program.wave_size());
        state[NUDGE] = Cell::constant(nudge as u32);
        let work_items = program.entry.fill(state, dispatch, wave);
        let (decoder, Entry { constant, rounds_to_nearest, .. }) = (program.decoder, &program.entry);
        let (constant, rounds_to_nearest) = (*constant, *rounds_to_nearest);
        let code = program.code(code);
        Run { state, repeated, decoder, dispatch, visit, work_items, constant, rounds_to_nearest }
            .until_it_stops(program, code)
    }
}

/// How a block of steps ends.
enum Exit {
    To(LinkId),
    ToWord(usize),
    EitherWay(u32),
    Stop(Stop),
}

impl Run<'_> {
    fn until_it_stops(mut self, program: &mut Program, code: Code) -> Stop {
        let (mut link, mut steps) = (program.start(), 0_u64);
        while steps < self.dispatch.steps.into() {
            let first = program.follow(link, code);
            let (count, exit) = self.block(&program.steps[first..]);
            steps += count as u64;
            link = match exit {
                Exit::To(link) => link,
                Exit::ToWord(word) => program.links.to(word),
                Exit::Stop(stop) => return stop,
                Exit::EitherWay(at) => {
                    let Program { regions, links, .. } = program;
                    let region = regions.entry(at).or_insert_with(|| Region::after(at as usize, code, links));
                    let Some(end) = region.end else { return Stop::UnknownBranch };
                    region.written.iter().for_each(|cells| self.state.forget(cells.clone()));
                    steps += u64::from(region.cost);
                    end
                }
            };
        }
        Stop::Budget
    }

    /// Gives the number of steps that it has run, too.
    fn block(&mut self, steps: &[Step]) -> (usize, Exit) {
        for (done, step) in steps.iter().enumerate() {
            let exit = match step {
                Step::Jump(link) => Exit::To(*link),
                Step::Branch(branch) => self.branch(branch),
                Step::JumpTo(address) => self.jump(*address),
                Step::Stop(stop) => Exit::Stop(*stop),
                Step::Memory(memory) => match self.memory(memory) {
                    Ok(()) => continue,
                    Err(stop) => Exit::Stop(stop),
                },
                _ => {
                    self.compute(step);
                    continue;
                }
            };
            return (done + 1, exit);
        }
        unreachable!("a block ends with one of the first four")
    }

    #[inline(always)]
    fn compute(&mut self, step: &Step) {
        match step {
            Step::Forget(cells) => self.state.forget(cells.clone()),
            Step::ForgetFloats => self.rounds_to_nearest = false,
            Step::Scalar(scalar) => self.scalar(scalar),
            Step::Logic { logic, sources, to } => self.logic(*logic, sources, *to),
            Step::Copy { from, to } => self.copy(*from, *to),
            Step::Select { sources, to } => self.select(sources, *to),
            Step::Vector(vector) if vector.is_wide => self.vector::<2>(vector),
            Step::Vector(vector) => self.vector::<1>(vector),
            Step::Choose { sources, mask, to } => self.choose(*sources, *mask, *to),
            Step::MoveBits { from, field, to } => self.move_bits(*from, field, *to),
            Step::ReadLane { from, lane, to } => self.read_lane(*from, *lane, *to),
            Step::WriteLane { from, lane, to } => self.write_lane(*from, *lane, *to),
            Step::Jump(_) | Step::Branch(_) | Step::JumpTo(_) | Step::Stop(_) | Step::Memory(_) => {}
        }
    }

    #[inline]
    fn branch(&self, branch: &Branch) -> Exit {
        let is_set = match branch.tested {
            SCC => self.state.condition(),
            mask => self.state.mask(mask).any(!0),
        };
        is_set.map_or(Exit::EitherWay(branch.at), |is_set| Exit::To(branch.ways[usize::from(is_set)]))
    }

    fn jump(&self, [low, high]: Source) -> Exit {
        let address =
            self.known(low).zip(self.known(high)).map(|(low, high)| u64::from(low) | u64::from(high) << 32);
        let offset =
            address.map(|address| address.wrapping_sub(invented::CODE)).filter(|offset| offset % 4 == 0);
        let word = offset.and_then(|offset| u32::try_from(offset / 4).ok());
        word.map_or(Exit::Stop(Stop::UnknownBranch), |word| Exit::ToWord(word as usize))
    }

    #[inline(always)]
    fn read(&self, word: Word) -> Cell {
        let cell = &self.state[word.cell];
        Cell { value: cell.value | word.added, ..*cell }
    }

    /// The value of a scalar.
    #[inline(always)]
    fn known(&self, word: Word) -> Option<u32> {
        let cell = self.read(word);
        (cell.whole_lanes() == !0 && !cell.varies).then_some(cell.value)
    }
}
