//! What a kernel does on every path, and so in every launch: whether it traps, and whether it uses LDS.
//!
//! Each launch checker asks, and the answer is nearly always no. So this builds no graph. It looks for one path that
//! gets to the end without such an instruction, takes branches that skip code first, and stops at the first it finds.

use amdgpu_isa::{Class, ControlFlow, Decoder, Field, Instruction, InstructionSet, RegisterFile};
use foldhash::{HashMap, HashSet};

use super::walk::Addresses;
use crate::code_object::{CodeMap, Kernel, Start};

/// In instructions, for one question.
const MOST_STEPS: usize = 1 << 20;
const DEEPEST_CALL: usize = 16;
const DEEPEST_MASK: u8 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EveryPath {
    pub(crate) trap: Option<Met>,
    pub(crate) lds_access: Option<Met>,
    /// Whether a search was too long, so that `None` above may be wrong.
    pub(crate) gave_up: bool,
}

/// What one of the paths comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Met {
    pub(crate) at: usize,
    /// The kernel's own call that leads there.
    pub(crate) call: Option<usize>,
}

impl Kernel<'_> {
    /// A kernel that is sure to have LDS is not asked whether it uses some.
    pub(crate) fn on_every_path(&self, has_lds: bool) -> EveryPath {
        let mut gave_up = false;
        let mut meets = |goal| {
            let outcome = self.search(goal);
            gave_up |= outcome == Some(Outcome::GaveUp);
            if let Some(Outcome::Meets(met)) = outcome { Some(met) } else { None }
        };
        let trap = meets(Goal::Trap);
        let lds_access = if trap.is_none() && !has_lds { meets(Goal::Lds) } else { None };
        EveryPath { trap, lds_access, gave_up }
    }

    fn search(&self, goal: Goal) -> Option<Outcome> {
        let map = CodeMap::of(self.object, self.contents);
        let Start::At(start) = *map.starts.get(self.index())? else { return None };
        let descriptor = self.descriptor()?;
        // Some compilers put a trap before that entry, for firmware that cannot preload.
        let start = start + descriptor.preload_prologue();
        let decoder = InstructionSet::of(self.contents.facts()?.name)?.decoder(descriptor.wavefront_size());
        let (code, functions) = (map.words(self.object), HashMap::default());
        Some(Search { goal, decoder, code, map, functions, steps_left: MOST_STEPS }.function(start, 0))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Trap,
    Lds,
}

/// What the paths through a function come to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// All that end meet the goal first, and there is one.
    Meets(Met),
    /// One returns, or jumps to an unknown address.
    Leaves,
    /// One ends the wave or cannot be followed, or none meets the goal.
    Ends,
    GaveUp,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    at: usize,
    /// How many `s_or` it takes to bring all lanes back. EXEC may be empty unless this is 0.
    masks: u8,
}

struct Search<'s> {
    goal: Goal,
    decoder: &'static Decoder,
    code: &'s [[u8; 4]],
    map: &'s CodeMap,
    functions: HashMap<usize, Outcome>,
    steps_left: usize,
}

impl Search<'_> {
    fn function(&mut self, start: usize, depth: usize) -> Outcome {
        let (mut open, mut seen, mut first) = (Vec::new(), HashSet::default(), None);
        open.push(Place { at: start, masks: 0 });
        while let Some(place) = open.pop() {
            if seen.insert(place) {
                match self.run(place, depth, &mut open) {
                    Some(Outcome::Meets(met)) => first = first.or(Some(met)),
                    Some(other) => return other,
                    None => {}
                }
            }
        }
        first.map_or(Outcome::Ends, Outcome::Meets)
    }

    fn call(&mut self, start: usize, depth: usize) -> Outcome {
        if depth == DEEPEST_CALL {
            return Outcome::Leaves;
        } else if let Some(known) = self.functions.get(&start) {
            return *known;
        }
        // A call of itself counts as one that returns.
        self.functions.insert(start, Outcome::Leaves);
        let outcome = self.function(start, depth + 1);
        self.functions.insert(start, outcome);
        outcome
    }

    /// Reads straight on. `None` if the path goes on at the places that this adds to `open`, or stops where a compiler
    /// took the rest for unreachable.
    fn run(
        &mut self,
        Place { mut at, mut masks }: Place,
        depth: usize,
        open: &mut Vec<Place>,
    ) -> Option<Outcome> {
        let end = self.map.next_function(at).min(self.map.segment_of(at).end);
        let mut addresses = Addresses::default();
        while at < end {
            let Some(steps_left) = self.steps_left.checked_sub(1) else { return Some(Outcome::GaveUp) };
            self.steps_left = steps_left;
            let Some(instruction) = self.decoder.decode(&self.code[at..]) else { return Some(Outcome::Ends) };
            let (next, is_masked) = (at + instruction.length(), masks > 0);
            let mut target = || {
                let pair = instruction.operand(Field::Src0).and_then(|operand| operand.registers());
                let computed = || std::mem::take(&mut addresses).word_in(pair?, self.decoder, self.code, at);
                instruction
                    .branch_target(at)
                    .or_else(computed)
                    .filter(|to| !self.map.segment_of(*to).is_empty() && !self.map.is_unresolved(at))
            };
            match instruction.control_flow() {
                ControlFlow::Next if instruction.reads_pc() => addresses.start_at(at),
                ControlFlow::Next if self.goal == Goal::Lds && !is_masked && accesses_lds(&instruction) => {
                    return Some(Outcome::Meets(Met { at, call: None }));
                }
                ControlFlow::Next => masks = masks_after(&instruction, masks),
                ControlFlow::Trap if !instruction.aborts() => {}
                ControlFlow::Trap => {
                    return (self.goal == Goal::Trap).then_some(Outcome::Meets(Met { at, call: None }));
                }
                ControlFlow::Call | ControlFlow::IndirectCall => {
                    match target().map_or(Outcome::Leaves, |callee| self.call(callee, depth)) {
                        Outcome::Meets(_) if is_masked && self.goal == Goal::Lds => {}
                        Outcome::Meets(met) => return Some(Outcome::Meets(Met { call: Some(at), ..met })),
                        Outcome::Leaves => {}
                        other => return Some(other),
                    }
                }
                flow @ (ControlFlow::Branch | ControlFlow::Jump | ControlFlow::IndirectJump) => {
                    let Some(to) = target() else { return Some(Outcome::Leaves) };
                    let ways: &[_] = match instruction.mnemonic() {
                        _ if flow != ControlFlow::Branch => &[to],
                        "s_cbranch_execz" if !is_masked => &[next],
                        "s_cbranch_execnz" if !is_masked => &[to],
                        _ => &[next.min(to), next.max(to)],
                    };
                    // A branch to the very end leads to what is unreachable, but a tail call to the next function.
                    let is_code = |at: &&usize| **at != end || flow == ControlFlow::IndirectJump;
                    open.extend(ways.iter().filter(is_code).map(|&at| Place { at, masks }));
                    return None;
                }
                ControlFlow::CodeEnd => return None,
                _ => return Some(Outcome::Ends),
            }
            at = next;
        }
        None
    }
}

/// Permutes and swizzles pass through the LDS unit, but need none of its memory.
pub(super) fn accesses_lds(instruction: &Instruction) -> bool {
    instruction.class() == Class::Lds
        && ["ds_read", "ds_write", "ds_load", "ds_store"]
            .iter()
            .any(|it| instruction.mnemonic().starts_with(it))
        && !instruction.modifiers().gds
}

fn masks_after(instruction: &Instruction, masks: u8) -> u8 {
    let name = instruction.mnemonic();
    let writes_exec = || {
        let result = instruction.operand(Field::Dst).and_then(|operand| operand.registers());
        result.is_some_and(|result| result.file == RegisterFile::Exec) || name.contains("exec")
    };
    match instruction.class() {
        Class::Salu if name.starts_with("s_and_saveexec") => DEEPEST_MASK.min(masks + 1),
        Class::Salu if name.starts_with("s_or_") && masks < DEEPEST_MASK => {
            masks.saturating_sub(writes_exec().into())
        }
        Class::Salu => masks.max(writes_exec().into()),
        _ => masks.max(name.starts_with("v_cmpx").into()),
    }
}
