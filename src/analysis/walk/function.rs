//! Follows every path through one kernel or function. Each instruction is read once.

use std::ops::Range;

use amdgpu_isa::flow::{Mark, Paths, Run};
use amdgpu_isa::{ControlFlow, Decoder, Field, Instruction, Registers, branch_target};

use super::address::{Addresses, SignedJump};
use super::reached::{Buffers, Edge, Reached};
use super::root::{Call, Root};
use super::{Event, Summary};
use crate::code_object::{CodeMap, FILLERS};

/// The executable segment that a function lies in.
pub(super) struct Text<'t> {
    /// The object up to the end of the segment.
    pub(super) code: &'t [[u8; 4]],
    pub(super) decoder: &'static Decoder,
    map: &'t CodeMap,
    object_words: usize,
    segment: Range<usize>,
    /// From the function's start to the next kernel or function, where nearly every path stays.
    body: Range<usize>,
}

impl<'t> Text<'t> {
    pub(super) fn new(
        object: &'t [[u8; 4]],
        map: &'t CodeMap,
        decoder: &'static Decoder,
        start: usize,
    ) -> Self {
        let segment = map.segment_of(start);
        let body = start..map.next_function(start).min(segment.end);
        Self { code: &object[..segment.end], decoder, map, object_words: object.len(), segment, body }
    }

    /// How far a path through this word can go straight on.
    pub(super) fn end_after(&self, word: usize) -> usize {
        if self.body.contains(&word) {
            self.body.end
        } else {
            self.map.next_function(word).min(self.segment.end)
        }
    }

    /// Whether the word is in any executable segment.
    fn is_code(&self, word: usize) -> bool {
        !self.map.segment_of(word).is_empty()
    }
}

/// What a walk has found in the function itself.
#[derive(Default)]
pub(super) struct Found {
    pub(super) summary: Summary,
    pub(super) calls: Vec<Call>,
    /// Where paths end at words that are no instruction of this processor.
    pub(super) undecodable: Vec<usize>,
    /// The calls whose target is not known. The summary does not have them yet.
    pub(super) unknown_calls: Vec<usize>,
    pub(super) reads_pc: bool,
    marks: Vec<(usize, Mark)>,
    /// The words that were read, with repeats.
    pub(super) words: usize,
}

impl Found {
    /// What the walk counts for in a budget of words.
    pub(super) fn cost(&self) -> usize {
        1 + self.words + self.calls.len()
    }
}

pub(super) struct Walk<'t, 'b> {
    pub(super) text: Text<'t>,
    root: Root,
    /// How many SGPRs, VGPRs and AGPRs the skim passes.
    limits: [u32; 3],
    /// On gfx125x, the high bits of VGPRs on the path that is being followed.
    vgpr_msb: u8,
    pub(super) reached: Reached<'b>,
    pub(super) found: Found,
}

impl<'t, 'b> Walk<'t, 'b> {
    pub(super) fn through(text: Text<'t>, root: Root, buffers: &'b mut Buffers) -> Self {
        let reached = buffers.lend(root.start, text.segment.end, text.object_words);
        let mut walk = Self { text, root, limits: root.floor, vgpr_msb: 0, reached, found: Found::default() };
        walk.follow_all();
        walk
    }

    /// What the graph is built from.
    pub(super) fn paths(&self) -> Paths<'_> {
        let entries = self.reached.edges.iter().filter(|edge| edge.from.is_none());
        let calls = self.found.calls.iter().map(|call| (call.at as usize, call.target as usize));
        Paths {
            entries: entries.map(|edge| edge.to).collect(),
            runs: self.reached.runs.clone(),
            lengths: self.reached.lengths,
            targets: self.reached.branches().chain(calls).collect(),
            marks: self.found.marks.clone(),
        }
    }

    fn note(&mut self, event: Event, at: usize) {
        self.found.summary.note(event, at);
    }

    fn follow_all(&mut self) {
        let (start, past_prologue) = (self.root.start, self.root.start + self.root.prologue);
        self.reached.edges.push(Edge { from: None, to: start, vgpr_msb: 0 });
        if past_prologue > start && past_prologue < self.text.end_after(start) {
            self.reached.edges.push(Edge { from: None, to: past_prologue, vgpr_msb: 0 });
        }
        let mut next = 0;
        while let Some(edge) = self.reached.edges.get(next).copied() {
            if self.reached.lengths[edge.to] == 0 && !self.reached.is_inside_instruction(edge.to) {
                let end = self.run(edge);
                self.reached.runs.push(Run { words: edge.to..end, vgpr_msb: edge.vgpr_msb });
                self.found.words += end - edge.to;
            }
            next += 1;
        }
        self.check_targets();
        let returns = || self.found.marks.iter().any(|(_, mark)| *mark == Mark::Returns);
        if !self.root.is_kernel && (!returns() || self.found.summary.has(Event::Ends)) {
            self.note(Event::MayNotReturn, start);
        }
    }

    /// Reads straight on until the path ends or joins another, and gives the word at which it stopped.
    #[inline(never)]
    fn run(&mut self, edge: Edge) -> usize {
        let (end, mut at) = (self.text.end_after(edge.to), edge.to);
        self.vgpr_msb = edge.vgpr_msb;
        let mut addresses = Addresses::default();
        // The last call, which may not return, or trap, which may end the wave. With it, what
        // running off the end then amounts to.
        let mut exit = None;
        loop {
            at = self.skim(at, end);
            if at >= end {
                break;
            } else if self.reached.lengths[at] != 0 {
                return at;
            }
            let Some(instruction) = self.decode(at) else {
                self.found.undecodable.push(at);
                return at;
            };
            match instruction.control_flow() {
                ControlFlow::Next if instruction.reads_pc() => {
                    addresses.start_at(at);
                    self.found.reads_pc = true;
                    let jump = SignedJump::at(self.text.decoder, self.text.code, at);
                    if let Some(jump) =
                        jump.filter(|jump| jump.branch < end && self.text.is_code(jump.target))
                    {
                        return self.signed_jump(at + instruction.length(), jump);
                    }
                }
                ControlFlow::Next if instruction.is_indexed() => self.note(Event::Indexed, at),
                ControlFlow::Next => self.vgpr_msb = instruction.sets_vgpr_msb().unwrap_or(self.vgpr_msb),
                ControlFlow::Branch => self.near_branch(at, end),
                ControlFlow::Jump => {
                    self.near_branch(at, end);
                    return at + 1;
                }
                ControlFlow::IndirectJump => {
                    self.indirect_jump(instruction, at, &mut addresses);
                    return end.min(at + instruction.length());
                }
                ControlFlow::End => {
                    self.note(Event::Ends, at);
                    return at + 1;
                }
                ControlFlow::CodeEnd => {
                    at += 1;
                    break;
                }
                ControlFlow::Trap => {
                    self.note(Event::MayNotReturn, at);
                    exit = Some((at, Event::Ends));
                }
                ControlFlow::Fork => {
                    self.note(Event::Indirect, at);
                    exit = Some((at, Event::Ends));
                }
                ControlFlow::Call | ControlFlow::IndirectCall => {
                    self.call(instruction, at, &mut addresses);
                    exit = Some((at, Event::RunsOffAfterCall));
                }
            }
            at += instruction.length();
        }
        self.run_off(edge, at.min(end), exit);
        at.min(end)
    }

    /// The fast tier. Gives the first word that needs a closer look.
    #[inline(always)]
    fn skim(&mut self, at: usize, end: usize) -> usize {
        let (skimmer, reached) = (self.text.decoder.skimmer(), &mut self.reached);
        // The skim sees only the low bits of a VGPR's number.
        let mut limits = self.limits;
        if self.vgpr_msb != 0 {
            let highest = [0, 2, 4, 6].into_iter().fold(0, |most, pair| most.max(self.vgpr_msb >> pair & 3));
            limits[1] = limits[1].saturating_sub(u32::from(highest) << 8);
        }
        let stop =
            skimmer.skim(self.text.code, &mut reached.lengths[..end], at, limits, reached.skimmed_branches);
        for index in 0..self.reached.skimmed_branches.len() {
            let from = self.reached.skimmed_branches[index];
            self.near_branch(from, end);
        }
        self.reached.skimmed_branches.clear();
        stop
    }

    /// Does for one instruction what the skim does for the others, and notes what the skim may have stopped for.
    #[inline(always)]
    fn decode(&mut self, at: usize) -> Option<Instruction> {
        let instruction = self.text.decoder.decode(&self.text.code[at..])?.with_vgpr_msb(self.vgpr_msb);
        self.reached.lengths[at] = instruction.length() as u8;
        for registers in instruction.operands().iter().filter_map(|operand| operand.registers()) {
            // The files past the SGPRs, VGPRs and AGPRs have no limit.
            if let Some(limit) = self.limits.get_mut(registers.file as usize)
                && registers.end() > *limit
            {
                *limit = registers.end();
                self.found.summary.highest[registers.file as usize] = Some((registers, at));
            }
        }
        Some(instruction)
    }

    /// A path has come to `end` with nothing to stop it, unless the instruction at `exit` does.
    fn run_off(&mut self, edge: Edge, end: usize, exit: Option<(usize, Event)>) {
        let is_padding = |word: usize| FILLERS.contains(&u32::from_le_bytes(self.text.code[word]));
        let last = (edge.to..end).rfind(|word| self.reached.lengths[*word] != 0 && !is_padding(*word));
        // Compilers put the tail of a call even after one that does not return.
        let exit = exit.filter(|(at, _)| Some(*at) == last || self.root.is_compiled);
        let event = exit.map_or(Event::RunsOff, |(_, event)| event);
        self.note(event, last.or(edge.from).unwrap_or(edge.to));
    }

    /// A compiler's label for what is unreachable may stand at the very end, where the next function starts.
    #[inline(always)]
    fn near_branch(&mut self, from: usize, end: usize) {
        let to = branch_target(self.text.code, from);
        if self.text.map.is_unresolved(from) {
            self.leads_elsewhere(from);
        } else if to == end && self.root.is_compiled {
            self.note(Event::RunsOff, from);
        } else {
            self.branch(from, to);
        }
    }

    /// Reads on to the jump's branch, which stands for all of the jump, and gives the word after it.
    fn signed_jump(&mut self, mut at: usize, SignedJump { branch, target }: SignedJump) -> usize {
        while at <= branch {
            if self.reached.lengths[at] != 0 {
                return at;
            }
            at += self.decode(at).map_or(1, |instruction| instruction.length());
        }
        self.found.marks.push((branch, Mark::AlwaysTaken));
        self.branch(branch, target);
        at
    }

    fn branch(&mut self, from: usize, to: usize) {
        if self.text.segment.contains(&to) {
            self.reached.edges.push(Edge { from: Some(from), to, vgpr_msb: self.vgpr_msb });
        } else if self.text.is_code(to) {
            self.leads_elsewhere(from);
        } else {
            self.note(Event::BranchOutside, from);
        }
    }

    #[cold]
    fn leads_elsewhere(&mut self, from: usize) {
        self.note(Event::Indirect, from);
        self.found.marks.push((from, Mark::LeadsElsewhere));
    }

    /// The target of an indirect call or jump. One outside the code proves nothing, since the path on which it
    /// was worked out may be one that is never taken.
    fn resolve(&self, pair: Option<Registers>, at: usize, addresses: &mut Addresses) -> Option<usize> {
        let target = std::mem::take(addresses).word_in(pair?, self.text.decoder, self.text.code, at);
        target.filter(|target| self.text.is_code(*target))
    }

    fn indirect_jump(&mut self, instruction: Instruction, at: usize, addresses: &mut Addresses) {
        let pair = registers_in(&instruction, Field::Src0).filter(|_| !instruction.adds_to_pc());
        match instruction.branch_target(at).or_else(|| self.resolve(pair, at, addresses)) {
            Some(target)
                if target == self.text.end_after(at) && self.root.is_compiled && instruction.adds_to_pc() =>
            {
                self.note(Event::RunsOff, at)
            }
            Some(target) => self.branch(at, target),
            None if pair.is_some() && pair == self.root.link => self.found.marks.push((at, Mark::Returns)),
            None => self.note(Event::Indirect, at),
        }
    }

    fn call(&mut self, instruction: Instruction, at: usize, addresses: &mut Addresses) {
        // A function returns with the high bits of VGPRs clear.
        self.vgpr_msb = 0;
        // This also forgets all addresses, since the callee can change any register.
        let resolved = self.resolve(registers_in(&instruction, Field::Src0), at, addresses);
        match instruction.branch_target(at).or(resolved).filter(|_| !self.text.map.is_unresolved(at)) {
            Some(target) if self.text.is_code(target) => {
                let link = registers_in(&instruction, Field::Dst);
                self.found.calls.push(Call { at: at as u32, target: target as u32, link })
            }
            Some(_) => self.note(Event::BranchOutside, at),
            None => self.found.unknown_calls.push(at),
        }
    }
}

fn registers_in(instruction: &Instruction, field: Field) -> Option<Registers> {
    instruction.operand(field)?.registers()
}
