//! What the `spirv` crate does not tell: which words of an instruction are ids, and what a capability implies.

use std::sync::LazyLock;

use super::newer::{IMAGE_GATHER_QCOM, IMPLIES_NOTHING};
use super::reader::Instruction;

/// LLVM's SPIR-V writers follow drafts of these vendors' extensions, whose layouts differ from the grammar's.
pub(super) fn may_follow_a_draft(instruction: Instruction) -> bool {
    let name = instruction.to_string();
    name.ends_with("INTEL") || name.ends_with("ALTERA")
}

/// The layout of an opcode's words.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub(super) shortest: u16,
    pub(super) longest: u16,
    /// The index of the word that it defines, or 0. Where that is 2, word 1 is the result's type.
    result: u8,
    /// Bit `n` tells whether word `n` refers to an id. The highest bit stands for all later words too.
    references: u32,
}

impl Shape {
    /// `None` for an unknown opcode.
    pub(super) fn of(instruction: Instruction) -> Option<Self> {
        static SHAPES: LazyLock<Vec<Option<Shape>>> = LazyLock::new(|| {
            let mut shapes = Vec::new();
            let newer = [("iRiiii|ni*", vec![IMAGE_GATHER_QCOM])];
            for (letters, opcodes) in rows(include_str!("shapes.txt")).chain(newer) {
                for opcode in opcodes {
                    shapes.resize(shapes.len().max(opcode as usize + 1), None);
                    shapes[opcode as usize] = Some(Shape::parse(letters));
                }
            }
            shapes
        });
        *SHAPES.get(instruction.opcode() as usize)?
    }

    /// The head of `shapes.txt` explains the letters.
    fn parse(letters: &str) -> Self {
        let (mut shape, mut words, mut required) = (Self::default(), 1, None);
        for letter in letters.chars() {
            match letter {
                'R' => shape.result = words,
                'i' => shape.references |= 1 << words,
                '*' => shape.references |= u32::MAX << words,
                '|' => required = Some(words),
                _ => {}
            }
            words += u8::from(letter.is_alphabetic());
        }
        shape.shortest = required.unwrap_or(words).into();
        shape.longest = if letters.ends_with(['*', '+']) { u16::MAX } else { words.into() };
        shape
    }

    pub(super) fn result(self, instruction: Instruction) -> Option<u32> {
        (self.result != 0).then(|| instruction.word(self.result.into()))
    }

    pub(super) fn result_type(self, instruction: Instruction) -> Option<u32> {
        (self.result == 2).then(|| instruction.word(1))
    }

    /// The ids that the instruction uses, up to its first operand of varying length.
    pub(super) fn references(self, instruction: Instruction) -> impl Iterator<Item = u32> {
        (1..instruction.len())
            .filter(move |index| self.references >> index.min(&31) & 1 == 1)
            .map(move |index| instruction.word(index))
    }
}

/// The capabilities that a module declares by declaring this one, not counting what those imply in turn.
pub(super) fn implied_by(capability: u32) -> impl Iterator<Item = u32> {
    static IMPLIED: LazyLock<Vec<(u32, Vec<u32>)>> = LazyLock::new(|| {
        rows(include_str!("implied.txt")).filter_map(|(first, by)| Some((first.parse().ok()?, by))).collect()
    });
    IMPLIED
        .iter()
        .filter(move |(_, by)| by.contains(&capability) && capability != IMPLIES_NOTHING)
        .map(|(implied, _)| *implied)
}

/// Each line's first field, and the numbers after it.
pub(super) fn rows(table: &str) -> impl Iterator<Item = (&str, Vec<u32>)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut fields = line.split_whitespace();
        Some((fields.next()?, fields.flat_map(str::parse).collect()))
    })
}
