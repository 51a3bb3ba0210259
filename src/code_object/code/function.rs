//! Follows every path through one kernel or function. Each instruction is decoded once.

use std::ops::Range;

use super::address::Addresses;
use super::inputs::Effect;
use super::root::{Callee, Root};
use super::trace::{Event, Trace};
use crate::code_object::code_map::{CodeMap, FILLERS};
use crate::code_object::scratch::{Edge, Scratch};
use amdgpu_isa::{Class, Decoder, Instruction, InstructionSet, Watch, target_of};

/// Firmware that preloads arguments starts a kernel this many words past its entry.
const PRELOAD_PROLOGUE: usize = 64;

pub(super) struct Walk<'w> {
    /// The file up to the end of the segment.
    pub(super) code: &'w [[u8; 4]],
    segment: Range<usize>,
    map: &'w CodeMap,
    set: &'w InstructionSet,
    pub(super) decoder: &'w Decoder,
    pub(super) root: Root,
    /// For each word of `code`, the length of the instruction that was reached there, or 0.
    pub(super) lengths: &'w mut [u8],
    pub(super) edges: &'w mut Vec<Edge>,
    /// The stretches of `lengths` that were written.
    pub(super) runs: &'w mut Vec<Range<usize>>,
    skimmed_branches: &'w mut Vec<(usize, u16)>,
    pub(super) trace: Trace,
    pub(super) calls: Vec<Callee>,
    /// The words that were decoded, with repeats.
    pub(super) work: usize,
    watch: Watch,
    /// From the start to the next kernel or function, where nearly every path stays.
    body: Range<usize>,
    /// Whether some path misuses the kernel's inputs. That all do is yet to be proven.
    doubts_inputs: bool,
    returns: bool,
    searches: &'w mut usize,
}

impl<'w> Walk<'w> {
    pub(super) fn through(
        root: Root,
        object: &'w [u8],
        map: &'w CodeMap,
        set: &'w InstructionSet,
        scratch: &'w mut Scratch,
        searches: &'w mut usize,
    ) -> Self {
        let segment = map.segment_of(root.start);
        let code = &object.as_chunks().0[..segment.end];
        let Scratch { lengths, edges, runs, skimmed_branches } = scratch;
        if lengths.len() <= 2 * segment.end {
            *lengths = vec![0; 2 * (object.len() / 4).min(2 * segment.end) + 1];
        }
        // Every walk starts in the middle of the buffer, so that they all touch the same few pages.
        let middle = lengths.len() / 2;
        let lengths = &mut lengths[middle - root.start..][..=segment.end];
        let (trace, calls, work, doubts_inputs, returns) = Default::default();
        let watch = Watch {
            limits: root.floor,
            load_offsets: root.inputs.kernarg_end(),
            unset: root.inputs.unset(),
            written: 0,
        };
        let mut walk = Self {
            code,
            body: root.start..map.fence_after(root.start).min(segment.end),
            segment,
            map,
            set,
            decoder: set.decoder(root.wave_size),
            root,
            lengths,
            edges,
            runs,
            skimmed_branches,
            trace,
            calls,
            work,
            watch,
            doubts_inputs,
            returns,
            searches,
        };
        walk.follow_all();
        walk
    }

    fn follow_all(&mut self) {
        let (start, past_prologue) = (self.root.start, self.root.start + PRELOAD_PROLOGUE);
        self.edges.push(Edge { from: None, to: start, written: 0 });
        if self.root.inputs.preloads && past_prologue < self.end_after(start) {
            self.edges.push(Edge { from: None, to: past_prologue, written: 0 });
        }
        let mut next = 0;
        while let Some(edge) = self.edges.get(next).copied() {
            if self.lengths[edge.to] == 0 && !self.is_inside_instruction(edge.to) {
                let end = self.run(edge);
                self.runs.push(edge.to..end);
                self.work += end - edge.to;
            }
            next += 1;
        }
        self.check_targets();
        if self.doubts_inputs {
            self.prove_inputs();
        }
        if self.root.link.is_some() && (!self.returns || self.trace.has(Event::Ends)) {
            self.trace.note(Event::MayNotReturn, start);
        }
        self.runs.drain(..).for_each(|run| self.lengths[run].fill(0));
        self.edges.clear();
    }

    pub(super) fn end_after(&self, word: usize) -> usize {
        if self.body.contains(&word) {
            self.body.end
        } else {
            self.map.fence_after(word).min(self.segment.end)
        }
    }

    /// Decodes straight on until the path ends or joins another, and gives the word at which it stopped.
    #[inline(never)]
    fn run(&mut self, edge: Edge) -> usize {
        let (end, decoder) = (self.end_after(edge.to), self.decoder);
        let (mut at, skimmer) = (edge.to, decoder.skimmer());
        self.watch.written = edge.written;
        let mut addresses = Addresses::default();
        // The last call, which may not return, or trap, which may end the wave. With it, what
        // running off the end then amounts to.
        let mut exit = None;
        loop {
            at =
                skimmer.skim(self.code, &mut self.lengths[..end], at, &mut self.watch, self.skimmed_branches);
            for index in 0..self.skimmed_branches.len() {
                let (from, written) = self.skimmed_branches[index];
                self.near_branch(from, end, written);
            }
            self.skimmed_branches.clear();
            if at >= end {
                break;
            } else if self.lengths[at] != 0 {
                return at;
            }
            let (code, written, mut effect) = (&self.code[at..], self.watch.written, Effect::default());
            let decoded = decoder.decode(code, |registers| {
                effect.add(registers);
                if registers.end() > self.watch.limits[registers.file as usize] {
                    self.watch.limits[registers.file as usize] = registers.end();
                    self.trace.highest[registers.file as usize] = Some((registers, at));
                }
            });
            let Some(instruction) = decoded else {
                self.note_undecodable(at);
                return at;
            };
            self.lengths[at] = instruction.length as u8;
            self.doubts_inputs |= self.root.inputs.unset_reads(&effect, written) != 0;
            match instruction.class() {
                Class::Plain | Class::SignExtend | Class::AddLow | Class::AddHigh => {}
                Class::ScalarLoad => {
                    let load = decoder.scalar_load(instruction, code);
                    self.doubts_inputs |= self.root.inputs.offset_past_kernargs(load, written).is_some();
                }
                Class::GetPc => addresses.start_at(at),
                Class::Branch => self.near_branch(at, end, written),
                Class::Jump => {
                    self.near_branch(at, end, written);
                    return at + 1;
                }
                Class::End => {
                    self.trace.note(Event::Ends, at);
                    return at + 1;
                }
                Class::CodeEnd => {
                    at += 1;
                    break;
                }
                Class::Trap => {
                    self.trace.note(Event::MayNotReturn, at);
                    exit = Some((at, Event::Ends));
                }
                Class::Indexed => self.trace.note(Event::Indexed, at),
                Class::Fork => {
                    self.trace.note(Event::Indirect, at);
                    exit = Some((at, Event::Ends));
                }
                Class::IndirectJump => {
                    self.jump(instruction, at, &mut addresses, written);
                    return at + 1;
                }
                Class::Call | Class::IndirectCall => {
                    self.call(instruction, at, &mut addresses);
                    exit = Some((at, Event::RunsOffAfterCall));
                }
            }
            self.watch.written |= effect.written_by(instruction);
            at += instruction.length;
        }
        self.run_out(edge, at.min(end), exit);
        at.min(end)
    }

    /// A path has come to `end` with nothing to stop it, unless the instruction at `exit` does.
    fn run_out(&mut self, edge: Edge, end: usize, exit: Option<(usize, Event)>) {
        let is_padding = |word: usize| FILLERS.contains(&u32::from_le_bytes(self.code[word]));
        let last = (edge.to..end).rfind(|word| self.lengths[*word] != 0 && !is_padding(*word));
        // Compilers put the tail of a call even after one that does not return.
        let exit = exit.filter(|(at, _)| Some(*at) == last || self.root.is_compiled);
        let event = exit.map_or(Event::RunsOff, |(_, event)| event);
        self.trace.note(event, last.or(edge.from).unwrap_or(edge.to));
    }

    /// Each kind is noted apart, so that a harmless word on one path hides no error on another.
    #[cold]
    fn note_undecodable(&mut self, at: usize) {
        let Some(left) = self.searches.checked_sub(1) else {
            self.trace.note(Event::OverBudget, at);
            return self.trace.note(Event::Unknown, at);
        };
        *self.searches = left;
        let event = match self.set.found_elsewhere(&self.code[at..]).first() {
            None => Event::Unknown,
            Some((mnemonic, _)) if mnemonic.starts_with("image_") => Event::UnsupportedImage,
            Some(_) => Event::Unsupported,
        };
        self.trace.note(event, at);
    }

    /// A compiler's label for what is unreachable may stand at the very end, where the next function starts.
    #[inline(always)]
    fn near_branch(&mut self, from: usize, end: usize, written: u16) {
        let to = target_of(self.code, from);
        if to == end && self.root.is_compiled {
            self.trace.note(Event::RunsOff, from);
        } else {
            self.branch(from, to, written);
        }
    }

    fn branch(&mut self, from: usize, to: usize, written: u16) {
        if self.segment.contains(&to) {
            self.edges.push(Edge { from: Some(from), to, written });
        } else if self.map.segment_of(to).is_empty() {
            self.trace.note(Event::BranchOutside, from);
        } else {
            self.trace.note(Event::Indirect, from);
        }
    }

    /// The target of an indirect call or jump. One outside the code proves nothing, since the path on which it
    /// was worked out may be one that is never taken.
    fn resolve(&mut self, register: u32, at: usize, addresses: &mut Addresses) -> Option<usize> {
        addresses.take(self.decoder, self.code, register, at).filter(|target| self.segment.contains(target))
    }

    fn jump(&mut self, instruction: Instruction, at: usize, addresses: &mut Addresses, written: u16) {
        let (_, register) = instruction.scalar_operands(&self.code[at..]);
        match self.resolve(register, at, addresses) {
            Some(target) => self.branch(at, target, written),
            None if self.root.link == Some(register) => self.returns = true,
            None => self.trace.note(Event::Indirect, at),
        }
    }

    fn call(&mut self, instruction: Instruction, at: usize, addresses: &mut Addresses) {
        let (link, register) = instruction.scalar_operands(&self.code[at..]);
        let is_direct = instruction.class() == Class::Call;
        let resolved = self.resolve(register, at, addresses);
        match if is_direct { Some(target_of(self.code, at)) } else { resolved } {
            Some(start) if !self.map.segment_of(start).is_empty() => {
                self.calls.push(Callee { start: start as u32, link })
            }
            Some(_) => self.trace.note(Event::BranchOutside, at),
            None => self.trace.note(Event::Indirect, at),
        }
    }
}
