//! Cuts a module into words and instructions.

use std::borrow::Cow;
use std::fmt;

use spirv::Op;

use super::newer::IMAGE_GATHER_QCOM;
use crate::base::limits;
use crate::base::name::Name;
use crate::report::Finding;
use crate::rule::sources::SPIRV_VAL;
use crate::rule::{Rule, rules};

const LAYOUT: &str = "SPIR-V, \"Physical Layout of a SPIR-V Module and Instruction\"";

rules! {
    SPIRV_HEADER_INVALID {
        name: "spirv-header-invalid",
        severity: Error,
        problem: "A SPIR-V module's header is cut short, or states a version or an id bound that its \
            consumer need not take.",
        help: "build the module again, for a SPIR-V version that the environment takes",
        reference: LAYOUT,
        evidence: SPIRV_VAL,
        example: Shell [
            "spirv-as --target-env spv1.6 kernel.spvasm -o kernel.spv",
            "hsa-loader verify kernel.spv --spirv-env opencl1.2  # which takes SPIR-V 1.0",
        ],
        cases: [
            spv::cut(|_| 16),
            spv::with_header(1, 0x1_0700),
            spv::with_header(1, 0x2_0000),
            spv::with_header(3, 0x40_0000),
            spv::with_header(3, u32::MAX),
        ],
    }

    SPIRV_INSTRUCTION_MALFORMED {
        name: "spirv-instruction-malformed",
        severity: Error,
        problem: "A SPIR-V instruction's length does not suit its opcode, or the module ends within an \
            instruction or a function. The driver cannot read the module.",
        help: "fetch or build the file again, and check any step that copies or patches it",
        reference: LAYOUT,
        evidence: SPIRV_VAL,
        example: Shell [
            "spirv-as kernel.spvasm -o kernel.spv",
            "truncate --size=-4 kernel.spv",
            "hsa-loader verify kernel.spv",
        ],
        cases: [
            spv::with_word(Op::TypeVector, 0, Op::TypeVector as u32),
            spv::with_word(Op::TypeVector, 0, 0xffff_0000 | Op::TypeVector as u32),
            spv::changed(Op::TypeImage, |words| spv::instruction(Op::TypeImage, &words[1..5])),
            spv::changed(Op::Return, |_| spv::instruction(Op::Return, &[0])),
            spv::changed(Op::FunctionEnd, |_| vec![]),
            spv::cut(|length| length - 4),
            spv::changed(Op::EntryPoint, |words| spv::instruction(Op::EntryPoint, &words[1..4])),
        ],
    }
}

const HEADER_WORDS: usize = 5;

/// A module with a whole header, in little-endian order. It may lie at any alignment.
pub(super) struct Words<'a> {
    words: Cow<'a, [[u8; 4]]>,
    /// Bytes after the last whole word.
    pub(super) stray_bytes: usize,
}

impl<'a> Words<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, Finding> {
        let damaged = |message: String| {
            Finding::new(Rule::SPIRV_HEADER_INVALID, message)
                .with_help(Rule::SPIRV_INSTRUCTION_MALFORMED.help())
        };
        let (words, stray) = bytes.as_chunks::<4>();
        if words.len() < HEADER_WORDS {
            let message = format!("the SPIR-V module has {} bytes, but its header takes 20", bytes.len());
            return Err(damaged(message).at(bytes.len()));
        }
        if bytes.len() > limits::OBJECT_BYTES {
            let message = format!(
                "the SPIR-V module has {} bytes, and the limit is {}",
                bytes.len(),
                limits::OBJECT_BYTES
            );
            return Err(Finding::new(Rule::LIMIT_EXCEEDED, message));
        }
        let words = match u32::from_le_bytes(words[0]) {
            spirv::MAGIC_NUMBER => Cow::Borrowed(words),
            magic if magic.swap_bytes() == spirv::MAGIC_NUMBER => {
                words.iter().map(|word| u32::from_be_bytes(*word).to_le_bytes()).collect()
            }
            other => {
                let message = format!("the entry starts with {other:#010x}, not with SPIR-V's 0x07230203");
                return Err(damaged(message).at(0));
            }
        };
        Ok(Self { words, stray_bytes: stray.len() })
    }

    pub(super) fn len(&self) -> usize {
        self.words.len()
    }

    /// From the high byte to the low: 0, major, minor, 0.
    pub(super) fn version(&self) -> u32 {
        u32::from_le_bytes(self.words[1])
    }

    pub(super) fn bound(&self) -> u32 {
        u32::from_le_bytes(self.words[3])
    }

    /// The instruction that starts at a word, unless its length is zero or runs past the end.
    pub(super) fn instruction(&self, start: usize) -> Option<Instruction<'_>> {
        let rest = self.words.get(start..)?;
        let length = u32::from_le_bytes(*rest.first()?) >> 16;
        Some(Instruction { start, words: rest.get(..length as usize).filter(|words| !words.is_empty())? })
    }

    /// Ends with the first instruction that cannot be delimited, which is given as its first word alone.
    pub(super) fn instructions(&self) -> impl Iterator<Item = Result<Instruction<'_>, Instruction<'_>>> {
        let mut start = HEADER_WORDS;
        std::iter::from_fn(move || {
            let first_word = Instruction { start, words: self.words.get(start..=start)? };
            let instruction = self.instruction(start).ok_or(first_word);
            start = instruction.map_or(self.len(), |instruction| start + instruction.len());
            Some(instruction)
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    /// The index of its first word in the module.
    pub(super) start: usize,
    words: &'a [[u8; 4]],
}

impl<'a> Instruction<'a> {
    pub(super) fn len(self) -> usize {
        self.words.len()
    }

    /// Word 0 holds the length and the opcode.
    pub(super) fn get(self, index: usize) -> Option<u32> {
        self.words.get(index).copied().map(u32::from_le_bytes)
    }

    /// Past the end this is 0, which is no id.
    pub(super) fn word(self, index: usize) -> u32 {
        self.get(index).unwrap_or(0)
    }

    pub(super) fn opcode(self) -> u32 {
        self.word(0) & 0xffff
    }

    pub(super) fn op(self) -> Option<Op> {
        Op::from_u32(self.opcode())
    }

    pub(super) fn is(self, op: Op) -> bool {
        self.opcode() == op as u32
    }

    /// The literal string that starts at a word, unless it lacks its terminator.
    pub(super) fn string(self, index: usize) -> Option<Name<'a>> {
        let bytes = self.words.get(index..)?.as_flattened();
        Some(Name(&bytes[..memchr::memchr(0, bytes)?]))
    }

    /// Unlike a look at [`string`](Self::string), this takes no longer for a long string.
    pub(super) fn has_text_at(self, index: usize, prefix: &[u8]) -> bool {
        self.words.get(index..).is_some_and(|words| words.as_flattened().starts_with(prefix))
    }

    pub(super) fn finding(self, rule: Rule, message: String) -> Finding {
        Finding::new(rule, message).at(self.start * 4)
    }
}

/// The opcode's name.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.op(), self.opcode()) {
            (Some(op), _) => write!(f, "Op{op:?}"),
            (None, IMAGE_GATHER_QCOM) => f.write_str("OpImageGatherQCOM"),
            (None, opcode) => write!(f, "opcode {opcode}"),
        }
    }
}
