//! The extra word of a vector instruction: DPP, which reads other lanes, and SDWA, which picks bytes and words.

use std::array;

use crate::instruction::{Extension, Instruction};
use crate::operand::{Field, Part};

/// Data-parallel primitives: each lane takes the first source from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    /// From which.
    pub control: DppControl,
    /// The rows of 16 lanes that are written. All are with [`DppControl::Dpp8`].
    pub row_mask: u8,
    /// The banks of 4 lanes that are written in each row. All are with [`DppControl::Dpp8`].
    pub bank_mask: u8,
}

/// The lane from which each lane reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppControl {
    /// `quad_perm`: the lane for each of a group of 4.
    QuadPermute([u8; 4]),
    /// `dpp8`: the lane for each of a group of 8.
    Dpp8([u8; 8]),
    /// `row_shl`
    RowShiftLeft(u8),
    /// `row_shr`
    RowShiftRight(u8),
    /// `row_ror`
    RowRotateRight(u8),
    /// `wave_shl:1`, before gfx10.
    WaveShiftLeft,
    /// `wave_rol:1`, before gfx10.
    WaveRotateLeft,
    /// `wave_shr:1`, before gfx10.
    WaveShiftRight,
    /// `wave_ror:1`, before gfx10.
    WaveRotateRight,
    /// `row_mirror`
    RowMirror,
    /// `row_half_mirror`
    RowHalfMirror,
    /// `row_bcast`, of lane 15 or 31, before gfx10.
    RowBroadcast(u8),
    /// `row_share`, which CDNA calls `row_newbcast`.
    RowShare(u8),
    /// `row_xmask`
    RowXorMask(u8),
    /// A value that means nothing.
    Reserved(u16),
}

impl DppControl {
    fn new(bits: u32) -> Self {
        let low = (bits & 15) as u8;
        match bits {
            ..=0xff => Self::QuadPermute(array::from_fn(|lane| (bits >> (2 * lane) & 3) as u8)),
            0x101..=0x10f => Self::RowShiftLeft(low),
            0x111..=0x11f => Self::RowShiftRight(low),
            0x121..=0x12f => Self::RowRotateRight(low),
            0x130 => Self::WaveShiftLeft,
            0x134 => Self::WaveRotateLeft,
            0x138 => Self::WaveShiftRight,
            0x13c => Self::WaveRotateRight,
            0x140 => Self::RowMirror,
            0x141 => Self::RowHalfMirror,
            0x142 => Self::RowBroadcast(15),
            0x143 => Self::RowBroadcast(31),
            0x150..=0x15f => Self::RowShare(low),
            0x160..=0x16f => Self::RowXorMask(low),
            _ => Self::Reserved(bits as u16),
        }
    }
}

/// Sub-dword addressing: the instruction works on a byte or a word of each register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sdwa {
    /// `dst_sel` and `dst_unused`, which comparisons and some conversions lack.
    pub dst: Option<(SdwaSelect, SdwaUnused)>,
    /// `src0_sel` and `src1_sel`. That of a source which the opcode lacks means nothing.
    pub src_sel: [SdwaSelect; 2],
}

/// A part of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdwaSelect {
    /// Byte 0 to 3.
    Byte(u8),
    /// Word 0 or 1, of 16 bits.
    Word(u8),
    /// All of it.
    Dword,
}

impl SdwaSelect {
    fn new(bits: u32) -> Self {
        match (bits & 7) as u8 {
            byte @ ..4 => Self::Byte(byte),
            word @ (4 | 5) => Self::Word(word - 4),
            _ => Self::Dword,
        }
    }

    /// The half in which it lies.
    pub(crate) fn part(self) -> Option<Part> {
        match self {
            Self::Byte(0 | 1) | Self::Word(0) => Some(Part::Low16),
            Self::Byte(_) | Self::Word(_) => Some(Part::High16),
            Self::Dword => None,
        }
    }
}

/// What becomes of the result's bits outside `dst_sel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdwaUnused {
    /// They become 0.
    Pad,
    /// Those above get the sign, and those below 0.
    SignExtend,
    /// They keep their value.
    Preserve,
}

impl Instruction {
    pub(crate) fn dpp(&self) -> Option<Dpp> {
        let word = self.extension_word();
        match self.extension {
            Extension::Dpp16 => Some(Dpp {
                control: DppControl::new(word >> 8 & 0x1ff),
                row_mask: (word >> 28) as u8,
                bank_mask: (word >> 24 & 15) as u8,
            }),
            Extension::Dpp8 { .. } => {
                let lanes = array::from_fn(|lane| (word >> (8 + 3 * lane) & 7) as u8);
                Some(Dpp { control: DppControl::Dpp8(lanes), row_mask: 15, bank_mask: 15 })
            }
            _ => None,
        }
    }

    pub(crate) fn sdwa(&self) -> Option<Sdwa> {
        (self.extension == Extension::Sdwa).then(|| {
            let word = self.extension_word();
            let unused = match word >> 11 & 3 {
                1 => SdwaUnused::SignExtend,
                2 => SdwaUnused::Preserve,
                _ => SdwaUnused::Pad,
            };
            let has_dst = self.signature().slot(Field::Dst).is_some() && !self.details().lacks_dst_sel;
            Sdwa {
                dst: has_dst.then_some((SdwaSelect::new(word >> 8), unused)),
                src_sel: [word >> 16, word >> 24].map(SdwaSelect::new),
            }
        })
    }
}
