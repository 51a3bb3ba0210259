//! A table's row, made ready for decoding.

use crate::old::class::Class;
use crate::old::format::{Bits, Field, Format, Kind, OPERANDS, Window};
use crate::old::table::Row;

/// Operands are numbered as in a source field: scalar ones from 0, then the VGPRs. We add the AGPRs.
pub(crate) const V0: u32 = 256;
pub(crate) const A0: u32 = 512;

/// The most fields of one opcode that name registers.
const SLOTS: usize = 5;

/// What an instruction does with an operand. It is exact only for SGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// It is read as a pointer.
    Address,
    /// It may be read as well.
    Written,
}

/// What the value of an operand field stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Meaning {
    pub(crate) count: u8,
    pub(crate) role: Role,
    /// Whether the value 255 announces a literal.
    pub(crate) is_source: bool,
    /// The low bits of the register's number that the field leaves out.
    pub(crate) scale: u8,
    /// Whether the field can only name vector registers, and so counts them from 0.
    is_vector: bool,
    /// Whether the top bit of a VGPR's number chooses its half.
    is_half: bool,
    is_agpr: bool,
}

impl Meaning {
    /// `operand` is a letter and a count, as in the tables.
    fn new(format: &Format, field: Field, operand: &str, wave_size: u32) -> Self {
        let (bits, (letter, count)) = (format.bits(field), operand.split_at(1));
        let is_scalar = matches!(letter, "s" | "m");
        Self {
            count: if letter == "m" { (wave_size / 32) as u8 } else { count.parse().unwrap_or(1) },
            role: match field {
                Field::Dst | Field::Sdst => Role::Written,
                Field::Base if matches!(format.kind, Kind::ScalarMemory | Kind::Flat) => Role::Address,
                _ => Role::Read,
            },
            is_source: matches!(field, Field::Src0 | Field::Src1 | Field::Src2),
            scale: if is_scalar { bits.scalar_scale() } else { 0 },
            is_vector: !is_scalar && bits.width < 9,
            is_half: letter == "h",
            is_agpr: letter == "a",
        }
    }

    #[inline]
    pub(crate) fn code(self, value: u32) -> u32 {
        self.place((value << self.scale) + if self.is_vector { V0 } else { 0 })
    }

    /// The register that this operand means by a code.
    #[inline]
    pub(crate) fn place(self, code: u32) -> u32 {
        as_agpr(if self.is_half && code >= V0 { code & !0x80 } else { code }, self.is_agpr)
    }
}

#[inline]
pub(crate) fn as_agpr(code: u32, is_agpr: bool) -> u32 {
    if is_agpr && (V0..A0).contains(&code) { code + (A0 - V0) } else { code }
}

/// One operand of an opcode.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub(crate) field: Field,
    bits: Bits,
    pub(crate) meaning: Meaning,
}

impl Slot {
    fn new(format: &Format, field: Field, operand: &str, wave_size: u32) -> Self {
        Self { field, bits: format.bits(field), meaning: Meaning::new(format, field, operand, wave_size) }
    }

    #[inline]
    pub(crate) fn code(&self, words: &Window) -> u32 {
        self.meaning.code(self.bits.read(words))
    }
}

/// What sets an opcode apart from the others of its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    None,
    /// A flat atomic operation, which has a destination only if it returns.
    Atomic,
    /// Bits choose between VGPRs and AGPRs.
    Matrix,
    /// The same, but the third source is an index.
    SparseMatrix,
    /// The same, and the sizes of the sources depend on their number formats.
    MixedMatrix,
    /// The first half of a scaled matrix instruction.
    MatrixScale,
    /// Ray tracing, which takes its address in groups of registers.
    Ray,
}

impl Quirk {
    fn of(format: &Format, mnemonic: &str) -> Self {
        match format.kind {
            Kind::Flat if mnemonic.contains("_atomic_") => Self::Atomic,
            Kind::Image if mnemonic.starts_with("image_bvh") => Self::Ray,
            _ if mnemonic == "v_mfma_ld_scale_b32" => Self::MatrixScale,
            _ if mnemonic.ends_with("_f8f6f4") => Self::MixedMatrix,
            _ if mnemonic.starts_with("v_mfma_") => Self::Matrix,
            _ if mnemonic.starts_with("v_smfmac_") => Self::SparseMatrix,
            _ => Self::None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Opcode {
    pub(crate) mnemonic: &'static str,
    pub(crate) format: &'static Format,
    pub(crate) kind: Kind,
    pub(crate) class: Class,
    pub(crate) quirk: Quirk,
    pub(crate) words: u8,
    pub(crate) has_literal: bool,
    slot_count: u8,
    slots: [Slot; SLOTS],
    /// For an image, the size of the address as a hexadecimal digit for each value of `Dim` and `A16`.
    pub(crate) addresses: &'static str,
}

impl Opcode {
    pub(crate) fn new(format: &'static Format, row: &Row, wave_size: u32) -> Self {
        let mut opcode = Self {
            mnemonic: row.mnemonic,
            format,
            kind: format.kind,
            class: Class::of(row.mnemonic),
            quirk: Quirk::of(format, row.mnemonic),
            words: format.words,
            has_literal: false,
            slot_count: 0,
            slots: [Slot::new(format, Field::Dst, "s0", wave_size); SLOTS],
            addresses: "",
        };
        for (name, value) in row.details() {
            match OPERANDS.iter().find(|operand| operand.1 == name) {
                Some((field, _)) => {
                    opcode.slots[usize::from(opcode.slot_count)] =
                        Slot::new(format, *field, value, wave_size);
                    opcode.slot_count += 1;
                }
                None if name == "literal" => opcode.has_literal = true,
                None => opcode.addresses = value,
            }
        }
        opcode
    }

    /// Another opcode with the same format and operands.
    pub(crate) fn renamed(&self, mnemonic: &'static str) -> Self {
        Self { mnemonic, class: Class::of(mnemonic), quirk: Quirk::of(self.format, mnemonic), ..*self }
    }

    #[inline]
    pub(crate) fn slots(&self) -> &[Slot] {
        &self.slots[..usize::from(self.slot_count).min(SLOTS)]
    }

    /// The registers that a field names, which is 0 if this opcode does not use it.
    pub(crate) fn count(&self, field: Field) -> u32 {
        self.slots().iter().find(|slot| slot.field == field).map_or(0, |slot| slot.meaning.count.into())
    }
}
