//! A kernel's steps, which are made as runs first come to its instructions. A run sees little of a large kernel.

use std::collections::HashMap;
use std::fmt;

use super::entry::Entry;
use super::execute::Stop;
use super::lower::Lowering;
use super::region::Region;
use super::step::{LinkId, Step};
use crate::decoder::Decoder;
use crate::instruction::Instruction;

/// A longer run of instructions with no branch is cut into several.
const LONGEST_BLOCK: usize = 64;
/// Past this many, the next run starts with none.
const MOST_STEPS: usize = 1 << 15;

/// One kernel, ready to be run by an [`Interpreter`](super::Interpreter).
pub struct Program {
    pub(super) decoder: &'static Decoder,
    pub(super) entry: Entry,
    pub(super) steps: Vec<Step>,
    pub(super) links: Links,
    /// By the word of the branch.
    pub(super) regions: HashMap<u32, Region>,
}

/// The words that jumps lead to, each with its first step once it has one.
#[derive(Default)]
pub(super) struct Links {
    targets: Vec<(usize, Option<u32>)>,
    by_word: HashMap<usize, LinkId>,
}

impl Links {
    pub(super) fn to(&mut self, word: usize) -> LinkId {
        *self.by_word.entry(word).or_insert_with(|| {
            self.targets.push((word, None));
            LinkId(self.targets.len() as u32 - 1)
        })
    }
}

/// The words of a kernel's segment.
#[derive(Clone, Copy)]
pub(super) struct Code<'a> {
    pub(super) decoder: &'static Decoder,
    start: usize,
    words: &'a [[u8; 4]],
}

impl Code<'_> {
    pub(super) fn instruction(&self, at: usize) -> Option<Instruction> {
        let rest = self.words.get(at..).filter(|_| at >= self.start)?;
        self.decoder.decode(rest).filter(|instruction| instruction.length() <= rest.len())
    }
}

impl Program {
    /// It reads no code yet.
    pub fn new(decoder: &'static Decoder, entry: Entry) -> Self {
        Self { decoder, entry, steps: Vec::new(), links: Links::default(), regions: HashMap::new() }
    }

    /// 32 or 64.
    pub fn wave_size(&self) -> u32 {
        self.decoder.wave_size()
    }

    pub(super) fn code<'a>(&self, words: &'a [[u8; 4]]) -> Code<'a> {
        let words = &words[..self.entry.code.end.min(words.len()).min(u32::MAX as usize)];
        Code { decoder: self.decoder, start: self.entry.code.start, words }
    }

    /// The link to the entry, which is the first.
    pub(super) fn start(&mut self) -> LinkId {
        if self.steps.is_empty() || self.steps.len() > MOST_STEPS {
            *self = Self::new(self.decoder, self.entry.clone());
            self.links.to(self.entry.at);
        }
        LinkId(0)
    }

    /// The number of the step that it leads to.
    #[inline]
    pub(super) fn follow(&mut self, link: LinkId, code: Code) -> usize {
        match self.links.targets[link.0 as usize] {
            (_, Some(step)) => step as usize,
            (word, None) => self.add_block(link, word, code),
        }
    }

    #[cold]
    fn add_block(&mut self, link: LinkId, mut at: usize, code: Code) -> usize {
        let first = self.steps.len();
        self.links.targets[link.0 as usize].1 = Some(first as u32);
        for _ in 0..LONGEST_BLOCK {
            let Some(instruction) = code.instruction(at) else {
                self.steps.push(Step::Stop(Stop::Unmodelled));
                return first;
            };
            if !Lowering::new(code, at, instruction, &mut self.steps).add(&mut self.links) {
                return first;
            }
            at += instruction.length();
        }
        self.steps.push(Step::Jump(self.links.to(at)));
        first
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("entry", &self.entry).finish_non_exhaustive()
    }
}
