//! One instruction's length and registers. Memory and image instructions have files of their own.

use std::fmt;

use crate::old::class::Class;
use crate::old::family::Family;
use crate::old::format::{Field, Kind, Window};
use crate::old::opcode::{A0, Opcode, Quirk, Role, Slot, V0, as_agpr};
use crate::old::{Decoder, PREFIX_BITS, Shelf};

/// Values of a source field.
const DPP8: u32 = 0xe9;
const DPP8_FETCH_INACTIVE: u32 = 0xea;
const SDWA: u32 = 0xf9;
const DPP16: u32 = 0xfa;
pub(crate) const EXTENSIONS: [u32; 4] = [DPP8, DPP8_FETCH_INACTIVE, SDWA, DPP16];
pub(crate) const LITERAL: u32 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Sgpr,
    Vgpr,
    Agpr,
}

/// The numbered registers that one operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    pub file: File,
    pub first: u32,
    pub count: u32,
    pub role: Role,
}

impl Registers {
    pub fn end(self) -> u32 {
        self.first + self.count
    }

    /// Those that are among the first 16 SGPRs, as a mask.
    pub fn low_sgprs(self) -> u16 {
        if self.file == File::Sgpr && self.first < 16 {
            (((1_u64 << self.count) - 1) << self.first) as u16
        } else {
            0
        }
    }
}

/// As the assembler writes them.
impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = ['s', 'v', 'a'][self.file as usize];
        match self.count {
            1 => write!(f, "{letter}{}", self.first),
            _ => write!(f, "{letter}[{}:{}]", self.first, self.end() - 1),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Instruction<'d> {
    pub(crate) opcode: &'d Opcode,
    /// Its length in words. It may be more than the code has left.
    pub length: usize,
}

impl Instruction<'_> {
    #[inline]
    pub fn class(self) -> Class {
        self.opcode.class
    }

    /// For a scalar instruction at the start of `code`, the SGPR that it writes first and the one that it reads
    /// first. Either may be a special register or a constant.
    pub fn scalar_operands(self, code: &[[u8; 4]]) -> (u32, u32) {
        let (format, words) = (self.opcode.format, window(code));
        (format.get(Field::Dst, &words), format.get(Field::Src0, &words))
    }

    /// The second source of a scalar instruction at the start of `code`, if it is an integer.
    pub fn scalar_constant(self, code: &[[u8; 4]]) -> Option<u32> {
        let words = window(code);
        match self.opcode.format.get(Field::Src1, &words) {
            small @ 128..=192 => Some(small - 128),
            negative @ 193..=208 => Some(192_u32.wrapping_sub(negative)),
            LITERAL => Some(words[1]),
            _ => None,
        }
    }
}

/// The word that the branch at word `at` leads to. One before the start of `code` wraps round, and so is outside it too.
pub fn target_of(code: &[[u8; 4]], at: usize) -> usize {
    (at + 1).wrapping_add_signed((u32::from_le_bytes(code[at]) as i16).into())
}

/// Past the end of the code there are zeros.
#[inline(always)]
pub(crate) fn window(code: &[[u8; 4]]) -> Window {
    match code.first_chunk() {
        Some(words) => words.map(u32::from_le_bytes),
        None => std::array::from_fn(|index| code.get(index).map_or(0, |word| u32::from_le_bytes(*word))),
    }
}

impl Decoder {
    /// Decodes the instruction at the start of `code`, and shows its registers to `visit`. `None` if this processor
    /// has no such instruction.
    #[inline(always)]
    pub fn decode(&self, code: &[[u8; 4]], mut visit: impl FnMut(Registers)) -> Option<Instruction<'_>> {
        let words = &window(code);
        let mut opcode = self.opcode_of(words)?;
        let name =
            &mut |code, count, role| self.registers(code, count, role).into_iter().for_each(&mut visit);
        let extension = match opcode.kind {
            Kind::Plain => plain(opcode, words, name),
            Kind::Vector if opcode.quirk == Quirk::None && !self.is_extended(opcode, words) => {
                plain(opcode, words, name)
            }
            Kind::Vector if opcode.quirk == Quirk::None => self.extended(opcode, words, name),
            Kind::Vector => self.matrix(&mut opcode, words, name),
            Kind::DualX | Kind::DualY => dual(opcode, self.second_of(words)?, words, name),
            Kind::Image => self.image(opcode, words, name),
            Kind::ScalarMemory | Kind::Lds | Kind::Flat | Kind::Buffer | Kind::Export => {
                self.memory(opcode, words, name);
                0
            }
        };
        Some(Instruction { opcode, length: usize::from(opcode.words) + extension })
    }

    /// `None` for a constant, a special register, and an operand that is switched off.
    #[inline]
    pub(crate) fn registers(&self, code: u32, count: u32, role: Role) -> Option<Registers> {
        let (file, first) = match code {
            _ if count == 0 => return None,
            A0.. => (File::Agpr, code - A0),
            V0.. => (File::Vgpr, code - V0),
            _ if code >= self.sgprs => return None,
            // The hardware aligns scalar ranges by dropping low bits.
            _ => (File::Sgpr, code & ![0, 0, 1, 3][count.min(3) as usize]),
        };
        Some(Registers { file, first, count, role })
    }

    /// The second half of a dual-issue pair.
    pub(crate) fn second_of(&self, words: &Window) -> Option<&Opcode> {
        self.shelved(self.dual_shelf, words)
    }

    /// The mnemonic of the instruction at the start of `code`, or both of a dual-issue pair.
    pub fn name(&self, code: &[[u8; 4]]) -> Option<String> {
        let first = self.decode(code, |_| {})?.opcode;
        let second = self.second_of(&window(code)).filter(|_| first.kind == Kind::DualX);
        Some(
            second
                .map_or(first.mnemonic.into(), |second| format!("{} :: {}", first.mnemonic, second.mnemonic)),
        )
    }

    #[inline(always)]
    pub(crate) fn opcode_of(&self, words: &Window) -> Option<&Opcode> {
        self.shelved(self.shelves[(words[0] >> (32 - PREFIX_BITS)) as usize], words)
    }

    #[inline(always)]
    fn shelved(&self, shelf: Shelf, words: &Window) -> Option<&Opcode> {
        let [low, high] = shelf.opcode;
        let number = (low.read(words) | high.read(words) << low.width) as usize;
        self.opcodes.get(usize::from(*self.index.get(usize::from(shelf.start) + number)?))
    }

    /// Whether an SDWA or DPP word follows.
    #[inline(always)]
    fn is_extended(&self, opcode: &Opcode, words: &Window) -> bool {
        // The first source starts the last word.
        let is_short = opcode.words == 1;
        match words[usize::from(!is_short)] & 0x1ff {
            SDWA => is_short && self.family <= Family::Gfx10,
            DPP16 => is_short || self.family >= Family::Gfx11,
            DPP8 | DPP8_FETCH_INACTIVE => self.family >= if is_short { Family::Gfx10 } else { Family::Gfx11 },
            _ => false,
        }
    }

    fn extended(&self, opcode: &Opcode, words: &Window, name: &mut impl FnMut(u32, u32, Role)) -> usize {
        let extension = words[usize::from(opcode.words)];
        let is_sdwa = opcode.words == 1 && words[0] & 0x1ff == SDWA;
        let is_set = |bit: u32| is_sdwa && extension >> bit & 1 != 0;
        for slot in opcode.slots() {
            let code = match slot.field {
                Field::Src0 if is_set(23) => extension & 0xff,
                Field::Src0 => slot.meaning.place(V0 + (extension & 0xff)),
                Field::Src1 if is_set(31) => slot.code(words) - V0,
                _ => slot.code(words),
            };
            name(code, slot.meaning.count.into(), slot.meaning.role);
        }
        // From gfx9 on a comparison can name where its result goes. On gfx8 that bit belongs to nothing.
        if opcode.format.name == "vopc" && is_set(15) && self.writes_comparison(opcode) {
            name(extension >> 8 & 0x7f, self.wave_size / 32, Role::Written);
        }
        1
    }

    /// From gfx10 on, `v_cmpx` writes only EXEC.
    fn writes_comparison(&self, opcode: &Opcode) -> bool {
        self.family == Family::Gcn || !opcode.mnemonic.starts_with("v_cmpx")
    }

    /// A scale and the matrix instruction after it are one instruction, which `opcode` then becomes.
    fn matrix<'d>(
        &'d self,
        opcode: &mut &'d Opcode,
        words: &Window,
        name: &mut impl FnMut(u32, u32, Role),
    ) -> usize {
        if opcode.quirk != Quirk::MatrixScale {
            opcode.slots().iter().for_each(|slot| self.matrix_operand(opcode, slot, words, name));
            return 0;
        }
        let extension = plain(opcode, words, name);
        let rest = &std::array::from_fn(|index| words[(index + 2) % words.len()]);
        let takes_scale = |next: &&Opcode| next.quirk == Quirk::MixedMatrix && rest[0] >> 11 & 1 == 1;
        let Some(scaled) = self.opcode_of(rest).filter(takes_scale) else {
            return extension;
        };
        scaled.slots().iter().for_each(|slot| self.matrix_operand(scaled, slot, rest, name));
        *opcode = scaled;
        2
    }

    fn matrix_operand(
        &self,
        opcode: &Opcode,
        slot: &Slot,
        words: &Window,
        name: &mut impl FnMut(u32, u32, Role),
    ) {
        let accumulates = self.has_acc_bit && opcode.format.get(Field::Acc, words) == 1;
        let (is_agpr, number_format) = match slot.field {
            Field::Src0 => (words[1] >> 27 & 1 != 0, words[0] >> 8 & 7),
            Field::Src1 => (words[1] >> 28 & 1 != 0, words[1] >> 29),
            Field::Src2 => (accumulates && opcode.quirk != Quirk::SparseMatrix, 0),
            _ => (accumulates, 0),
        };
        let count = match (opcode.quirk, number_format) {
            // Numbers of 6 and of 4 bits.
            (Quirk::MixedMatrix, 2 | 3) => 6,
            (Quirk::MixedMatrix, 4) => 4,
            _ => slot.meaning.count.into(),
        };
        name(as_agpr(slot.code(words), is_agpr), count, slot.meaning.role);
    }
}

/// Gives the words that a literal adds.
#[inline(always)]
fn plain(opcode: &Opcode, words: &Window, name: &mut impl FnMut(u32, u32, Role)) -> usize {
    let mut has_literal = opcode.has_literal;
    for slot in opcode.slots() {
        let code = slot.code(words);
        has_literal |= slot.meaning.is_source & (code == LITERAL);
        name(code, slot.meaning.count.into(), slot.meaning.role);
    }
    has_literal.into()
}

#[inline(always)]
fn dual(first: &Opcode, second: &Opcode, words: &Window, name: &mut impl FnMut(u32, u32, Role)) -> usize {
    let mut has_literal = plain(first, words, name) == 1 || second.has_literal;
    for slot in second.slots() {
        let code = match slot.field {
            // The two destinations differ in their lowest bit, which the second leaves out.
            Field::Dst => {
                V0 + (second.format.get(Field::Dst, words) << 1 | !first.format.get(Field::Dst, words) & 1)
            }
            _ => slot.code(words),
        };
        has_literal |= code == LITERAL;
        name(code, slot.meaning.count.into(), Role::Read);
    }
    has_literal.into()
}
