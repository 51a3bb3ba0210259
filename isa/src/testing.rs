//! Instructions for the unit tests.

use crate::instruction::Instruction;
use crate::instruction_set::InstructionSet;
use crate::operand::{Access, Part};

pub(crate) fn code(words: &[u32]) -> Vec<[u8; 4]> {
    words.iter().map(|word| word.to_le_bytes()).collect()
}

/// The words are those that `llvm-mc-22 -show-encoding` gives for the text. Waves have their native size, unless the
/// processor is followed by `/64`.
#[track_caller]
pub(crate) fn assembled(processor: &str, text: &str, words: &[u32]) -> Instruction {
    let (processor, wave_size) = processor.strip_suffix("/64").map_or((processor, 32), |name| (name, 64));
    let instruction = InstructionSet::of(processor).unwrap().decoder(wave_size).decode(&code(words)).unwrap();
    assert_eq!((instruction.to_string().as_str(), instruction.length()), (text, words.len()));
    instruction
}

/// The registers that it touches, each after `r`, `w`, `rw`, or `pw` for a partial write.
pub(crate) fn accesses(instruction: Instruction) -> String {
    let described = instruction.operands().into_iter().filter_map(|operand| {
        let access = match operand.access {
            Access::Read => "r",
            Access::Write => "w",
            Access::ReadWrite => "rw",
            Access::PartialWrite => "pw",
        };
        let half = match operand.part {
            Part::Low16 => ".l",
            Part::High16 => ".h",
            _ => "",
        };
        Some(format!("{access}:{}{half}", operand.accessed_registers()?))
    });
    described.collect::<Vec<_>>().join(" ")
}
