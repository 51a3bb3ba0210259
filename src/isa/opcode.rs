//! A table's row, made ready for decoding.

use super::class::Class;
use super::format::{Field, Format, Kind, OPERANDS, Window};
use super::table::Row;

/// Operands are numbered as in a source field: scalar ones from 0, then the VGPRs. We add the AGPRs.
pub(super) const V0: u32 = 256;
pub(super) const A0: u32 = 512;

/// The most fields of one opcode that name registers.
const SLOTS: usize = 5;

/// What an instruction does with an operand. It is exact only for SGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Read,
    /// It is read as a pointer.
    Address,
    /// It may be read as well.
    Written,
}

/// How to read one operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) field: Field,
    pub(super) count: u8,
    word: u8,
    shift: u8,
    mask: u16,
    scale: u8,
    /// Whether the field's value 255 announces a literal.
    pub(super) is_source: bool,
    pub(super) role: Role,
    /// What a field that can only name vector registers leaves out of their codes.
    bias: u16,
    /// The bits of a vector register's code that count. One of the others chooses a half.
    keep: u16,
    /// What makes a vector register an AGPR.
    lift: u16,
}

impl Slot {
    /// `operand` is a letter and a count, as in the tables.
    fn new(format: &Format, field: Field, operand: &str, wave_size: u32) -> Self {
        let (bits, (letter, count)) = (format.bits(field), operand.split_at(1));
        let is_scalar = matches!(letter, "s" | "m");
        Self {
            field,
            count: if letter == "m" { (wave_size / 32) as u8 } else { count.parse().unwrap_or(1) },
            word: bits.first / 32,
            shift: bits.first % 32,
            mask: (1 << bits.width) - 1,
            scale: if is_scalar { bits.scalar_scale() } else { 0 },
            is_source: matches!(field, Field::Src0 | Field::Src1 | Field::Src2),
            role: match field {
                Field::Dst | Field::Sdst => Role::Written,
                Field::Base if format.kind == Kind::ScalarMemory || format.kind == Kind::Flat => {
                    Role::Address
                }
                _ => Role::Read,
            },
            bias: if is_scalar || bits.width == 9 { 0 } else { V0 as u16 },
            keep: if letter == "h" { !0x80 } else { !0 },
            lift: if letter == "a" { (A0 - V0) as u16 } else { 0 },
        }
    }

    #[inline(always)]
    pub(super) fn code(&self, words: &Window) -> u32 {
        let value = words[usize::from(self.word) % words.len()] >> self.shift & u32::from(self.mask);
        self.place((value << self.scale) + u32::from(self.bias))
    }

    /// The register that this operand means by a code.
    #[inline(always)]
    pub(super) fn place(&self, code: u32) -> u32 {
        std::hint::select_unpredictable(
            code >= V0,
            (code & u32::from(self.keep)) + u32::from(self.lift),
            code,
        )
    }
}

/// What sets an opcode apart from the others of its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quirk {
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
pub(super) struct Opcode {
    pub(super) mnemonic: &'static str,
    pub(super) format: &'static Format,
    pub(super) kind: Kind,
    pub(super) class: Class,
    pub(super) quirk: Quirk,
    pub(super) words: u8,
    pub(super) has_literal: bool,
    slot_count: u8,
    slots: [Slot; SLOTS],
    /// For an image, the size of the address as a hexadecimal digit for each value of `Dim` and `A16`.
    pub(super) addresses: &'static str,
}

impl Opcode {
    pub(super) fn new(format: &'static Format, row: &Row, wave_size: u32) -> Self {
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

    #[inline(always)]
    pub(super) fn slots(&self) -> &[Slot] {
        &self.slots[..usize::from(self.slot_count).min(SLOTS)]
    }

    /// The registers that a field names, which is 0 if this opcode does not use it.
    pub(super) fn count(&self, field: Field) -> u32 {
        self.slots().iter().find(|slot| slot.field == field).map_or(0, |slot| slot.count.into())
    }
}
