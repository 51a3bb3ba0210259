//! The first pass: checks each instruction's length, and notes what the module defines and declares.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use spirv::{Capability, Op};

use super::grammar::{self, Shape};
use super::newer;
use super::reader::{Instruction, Words};
use crate::report::{Collector, Finding};
use crate::rule::Rule;

/// Unknown opcodes or capabilities that a report names.
const UNKNOWN_NAMED: usize = 8;

pub(super) struct Module<'a> {
    pub(super) words: &'a Words<'a>,
    /// For each id, the word at which its instruction starts, or 0. The bound is only a claim, so this is no
    /// longer than the module, and `far_starts` has the ids beyond it.
    starts: Vec<u32>,
    far_starts: HashMap<u32, u32>,
    /// With the implied ones.
    capabilities: HashSet<u32>,
    unknown_capabilities: BTreeSet<u32>,
    unknown_opcodes: BTreeSet<u32>,
    pub(super) capability_declarations: Vec<Instruction<'a>>,
    pub(super) extensions: HashSet<&'a [u8]>,
    pub(super) memory_models: Vec<Instruction<'a>>,
    pub(super) entry_points: Vec<Instruction<'a>>,
}

impl<'a> Module<'a> {
    /// `None` if an instruction is malformed, since later checks would then only echo that. `visit` sees each
    /// instruction, which saves another pass.
    pub(super) fn read(
        words: &'a Words<'a>,
        found: &mut Collector,
        mut visit: impl FnMut(Instruction),
    ) -> Option<Self> {
        let mut module = Self {
            words,
            starts: vec![0; words.len().min(words.bound() as usize)],
            far_starts: HashMap::default(),
            capabilities: HashSet::default(),
            unknown_capabilities: BTreeSet::new(),
            unknown_opcodes: BTreeSet::new(),
            capability_declarations: Vec::new(),
            extensions: HashSet::default(),
            memory_models: Vec::new(),
            entry_points: Vec::new(),
        };
        for instruction in words.instructions() {
            let instruction = instruction
                .map_err(|first_word| undelimited(words, first_word))
                .inspect(|whole| visit(*whole));
            if let Err(finding) = instruction.and_then(|instruction| module.take(instruction, found)) {
                found.add(finding);
                return None;
            }
        }
        for (what, numbers) in
            [("opcodes", &module.unknown_opcodes), ("capabilities", &module.unknown_capabilities)]
        {
            if !numbers.is_empty() {
                let named: Vec<_> = numbers.iter().take(UNKNOWN_NAMED).map(u32::to_string).collect();
                let more = if numbers.len() > UNKNOWN_NAMED { ", …" } else { "" };
                found.not_checked(format!("what rests on unknown SPIR-V {what}: {}{more}", named.join(", ")));
            }
        }
        Some(module)
    }

    fn take(&mut self, instruction: Instruction<'a>, found: &mut Collector) -> Result<(), Finding> {
        let shape = match Shape::of(instruction) {
            Some(shape) if self.fits(shape, instruction) => shape,
            Some(shape) if !grammar::may_follow_a_draft(instruction) => {
                return Err(wrong_length(shape, instruction));
            }
            _ => {
                self.unknown_opcodes.insert(instruction.opcode());
                return Ok(());
            }
        };
        if let Some(id) = shape.result(instruction) {
            self.define(id, instruction, found);
        } else if instruction.is(Op::Capability) {
            self.declare(instruction.word(1));
            self.capability_declarations.push(instruction);
        } else if instruction.is(Op::Extension) {
            self.extensions.extend(instruction.string(1).map(|name| name.0));
        } else if instruction.is(Op::MemoryModel) {
            self.memory_models.push(instruction);
        } else if instruction.is(Op::EntryPoint) {
            self.entry_points.push(instruction);
        }
        Ok(())
    }

    fn fits(&self, shape: Shape, instruction: Instruction) -> bool {
        instruction.len() >= shape.shortest.into()
            && (instruction.len() <= shape.longest.into() || self.has_unknown_capabilities())
    }

    fn define(&mut self, id: u32, instruction: Instruction, found: &mut Collector) {
        if let Some(finding) = self.out_of_bound(instruction, "defines", id) {
            found.add(finding);
        }
        let start = match self.starts.get_mut(id as usize) {
            Some(start) => start,
            None => self.far_starts.entry(id).or_default(),
        };
        if *start == 0 {
            *start = instruction.start as u32;
        } else {
            let message = format!("{instruction} defines %{id} again, after byte {:#x}", *start * 4);
            found.add(instruction.finding(Rule::SPIRV_ID_INVALID, message));
        }
    }

    pub(super) fn out_of_bound(&self, instruction: Instruction, verb: &str, id: u32) -> Option<Finding> {
        let bound = self.words.bound();
        (id == 0 || id >= bound).then(|| {
            let message =
                format!("{instruction} {verb} %{id}, but ids lie above 0 and below the bound, {bound}");
            instruction.finding(Rule::SPIRV_ID_INVALID, message)
        })
    }

    fn declare(&mut self, capability: u32) {
        let newer = [newer::IMAGE_GATHER_LINEAR_QCOM, newer::IMAGE_GATHER_EXTENDED_MODES_QCOM];
        if Capability::from_u32(capability).is_none() && !newer.contains(&capability) {
            self.unknown_capabilities.insert(capability);
        } else if self.capabilities.insert(capability) {
            grammar::implied_by(capability).for_each(|implied| self.declare(implied));
        }
    }

    pub(super) fn has(&self, capability: Capability) -> bool {
        self.has_numbered(capability as u32)
    }

    pub(super) fn has_numbered(&self, capability: u32) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Those may bring new operands and enumerants to known instructions.
    pub(super) fn has_unknown_capabilities(&self) -> bool {
        !self.unknown_capabilities.is_empty()
    }

    /// Those may define any id.
    pub(super) fn has_unknown_opcodes(&self) -> bool {
        !self.unknown_opcodes.is_empty()
    }

    /// Whether the module is SPIR-V 1.`minor` or later.
    pub(super) fn is_at_least(&self, minor: u8) -> bool {
        self.words.version() >= u32::from_be_bytes([0, 1, minor, 0])
    }

    pub(super) fn start_of(&self, id: u32) -> Option<usize> {
        let start = *self.starts.get(id as usize).or_else(|| self.far_starts.get(&id))?;
        (start != 0).then_some(start as usize)
    }

    #[inline(always)]
    pub(super) fn definition(&self, id: u32) -> Option<Instruction<'a>> {
        self.words.instruction(self.start_of(id)?)
    }

    /// The known instructions.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (Instruction<'a>, Shape)> {
        self.words.instructions().flatten().filter_map(|instruction| {
            Some((instruction, Shape::of(instruction).filter(|shape| self.fits(*shape, instruction))?))
        })
    }
}

fn undelimited(words: &Words, first_word: Instruction) -> Finding {
    let message = match first_word.word(0) >> 16 {
        0 => format!("{first_word} has a length of 0 words"),
        length => {
            let left = words.len() - first_word.start;
            format!("{first_word} has a length of {length} words, but the module ends after {left}")
        }
    };
    first_word.finding(Rule::SPIRV_INSTRUCTION_MALFORMED, message)
}

fn wrong_length(shape: Shape, instruction: Instruction) -> Finding {
    let length = instruction.len();
    let (side, limit) =
        if length < shape.shortest.into() { ("least", shape.shortest) } else { ("most", shape.longest) };
    let message = format!("{instruction} has a length of {length}, but takes at {side} {limit} words");
    instruction.finding(Rule::SPIRV_INSTRUCTION_MALFORMED, message)
}
