//! The instruction formats of each family, after the "Microcode Formats" chapters of AMD's ISA guides.

use std::sync::OnceLock;

use crate::old::PREFIX_BITS;
use crate::old::format::Field::{self, *};
use crate::old::format::{Format, Kind};

/// Processors that share their instruction formats, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// gfx8, gfx9 and CDNA.
    Gcn,
    Gfx10,
    Gfx11,
    Gfx12,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Gcn, Self::Gfx10, Self::Gfx11, Self::Gfx12];

    pub fn formats(self) -> &'static [Format] {
        match self {
            Self::Gcn => GCN,
            Self::Gfx10 => GFX10,
            Self::Gfx11 => GFX11,
            Self::Gfx12 => GFX12,
        }
    }

    /// The value of a flat instruction's `Base` that stands for no register.
    pub fn no_base(self) -> u32 {
        match self {
            Self::Gcn => 0x7f,
            Self::Gfx10 => 0x7d,
            Self::Gfx11 | Self::Gfx12 => 0x7c,
        }
    }

    /// The format of an instruction that starts with this word. For a dual-issue pair it is the first half's.
    pub fn format_of(self, word: u32) -> Option<usize> {
        static TABLES: [OnceLock<Vec<Option<u8>>>; Family::ALL.len()] = [const { OnceLock::new() }; _];
        let table = TABLES[self as usize].get_or_init(|| self.formats_by_prefix());
        table[(word >> (32 - PREFIX_BITS)) as usize].map(usize::from)
    }

    fn formats_by_prefix(self) -> Vec<Option<u8>> {
        let mut formats: Vec<_> =
            self.formats().iter().enumerate().filter(|(_, format)| format.kind != Kind::DualY).collect();
        formats.sort_by_key(|(_, format)| format.prefix.len());
        let mut table = vec![None; 1 << PREFIX_BITS];
        for (index, format) in formats {
            let first = (format.first_word() >> (32 - PREFIX_BITS)) as usize;
            table[first..][..1 << (PREFIX_BITS as usize - format.prefix.len())].fill(Some(index as u8));
        }
        table
    }
}

const SOP2: Format =
    Format::new("sop2", Kind::Plain, "10", 1).opcode(23, 7).with(&[(Dst, 16, 7), (Src0, 0, 8), (Src1, 8, 8)]);
const SOPK: Format = Format::new("sopk", Kind::Plain, "1011", 1).opcode(23, 5).with(&[(Dst, 16, 7)]);
const SOP1: Format =
    Format::new("sop1", Kind::Plain, "101111101", 1).opcode(8, 8).with(&[(Dst, 16, 7), (Src0, 0, 8)]);
const SOPC: Format =
    Format::new("sopc", Kind::Plain, "101111110", 1).opcode(16, 7).with(&[(Src0, 0, 8), (Src1, 8, 8)]);
const SOPP: Format = Format::new("sopp", Kind::Plain, "101111111", 1).opcode(16, 7);
const SMEM: Format = Format::new("smem", Kind::ScalarMemory, "111101", 2).opcode(18, 8).with(&[
    (Dst, 6, 7),
    (Base, 0, 6),
    (Soffset, 57, 7),
    (Offset, 32, 21),
]);

const VOP2: Format =
    Format::new("vop2", Kind::Vector, "0", 1).opcode(25, 6).with(&[(Dst, 17, 8), (Src0, 0, 9), (Src1, 9, 8)]);
const VOP1: Format =
    Format::new("vop1", Kind::Vector, "0111111", 1).opcode(9, 8).with(&[(Dst, 17, 8), (Src0, 0, 9)]);
const VOPC: Format =
    Format::new("vopc", Kind::Vector, "0111110", 1).opcode(17, 8).with(&[(Src0, 0, 9), (Src1, 9, 8)]);
const THREE_SOURCES: &[(Field, u8, u8)] = &[(Dst, 0, 8), (Src0, 32, 9), (Src1, 41, 9), (Src2, 50, 9)];
const VOP3: Format =
    Format::new("vop3", Kind::Vector, "110101", 2).opcode(16, 10).with(THREE_SOURCES).with(&[(Sdst, 8, 7)]);
const VOP3P: Format = Format::new("vop3p", Kind::Vector, "11001100", 2).opcode(16, 7).with(THREE_SOURCES);
const VOPD_X: Format = Format::new("vopdx", Kind::DualX, "110010", 2).opcode(22, 4).with(&[
    (Dst, 56, 8),
    (Src0, 0, 9),
    (Src1, 9, 8),
]);
const VOPD_Y: Format = Format::new("vopdy", Kind::DualY, "110010", 2).opcode(17, 5).with(&[
    (Dst, 49, 7),
    (Src0, 32, 9),
    (Src1, 41, 8),
]);

const VINTRP: Format =
    Format::new("vintrp", Kind::Plain, "110010", 1).opcode(16, 2).with(&[(Dst, 18, 8), (Data, 0, 8)]);
const VINTERP: Format = Format::new("vinterp", Kind::Plain, "11001101", 2).opcode(16, 7).with(THREE_SOURCES);
const LDSDIR: Format = Format::new("ldsdir", Kind::Plain, "11001110", 1).opcode(20, 2).with(&[(Dst, 0, 8)]);
const EXP: Format = Format::new("exp", Kind::Export, "111110", 2).with(&[
    (Data, 32, 8),
    (Data1, 40, 8),
    (Data2, 48, 8),
    (Data3, 56, 8),
    (Mask, 0, 4),
]);

const DS: Format = Format::new("ds", Kind::Lds, "110110", 2).opcode(18, 8).with(&[
    (Dst, 56, 8),
    (Addr, 32, 8),
    (Data, 40, 8),
    (Data1, 48, 8),
]);
/// The high part of the opcode is the segment: flat, scratch or global.
const FLAT: Format = Format::new("flat", Kind::Flat, "110111", 2).opcode(18, 7).opcode_high(14, 2).with(&[
    (Dst, 56, 8),
    (Addr, 32, 8),
    (Data, 40, 8),
    (Base, 48, 7),
    (Returns, 16, 1),
    (Lds, 13, 1),
]);

const BUFFER: Format = Format::new("mubuf", Kind::Buffer, "111000", 2)
    .with(&[(Addr, 32, 8), (Data, 40, 8), (Base, 48, 5), (Soffset, 56, 8)])
    .with(&[(Offen, 12, 1), (Idxen, 13, 1), (Tfe, 55, 1)]);
const MUBUF: Format = BUFFER.opcode(18, 8).with(&[(Lds, 16, 1)]);
/// LLVM gives these no status register, whatever their TFE bit says.
const MTBUF: Format = BUFFER.name("mtbuf").prefix("111010").opcode(15, 4).with(&[(Tfe, 0, 0)]);
const MIMG: Format = Format::new("mimg", Kind::Image, "111100", 2)
    .opcode(18, 7)
    .with(&[(Addr, 32, 8), (Data, 40, 8), (Base, 48, 5), (Sampler, 53, 5)])
    .with(&[(Mask, 8, 4), (Tfe, 16, 1), (D16, 63, 1)]);
const VIMAGE: Format = Format::new("vimage", Kind::Image, "110100", 3)
    .opcode(14, 8)
    .with(&[(Addr, 64, 8), (Data, 32, 8), (Base, 41, 9)])
    .with(&[(Mask, 22, 4), (Dim, 0, 3), (D16, 5, 1), (A16, 6, 1), (Tfe, 55, 1)]);
const VSAMPLE: Format = VIMAGE.name("vsample").prefix("111001").with(&[(Sampler, 55, 9), (Tfe, 3, 1)]);

#[rustfmt::skip]
const GCN: &[Format] = &[
    SOP2, SOPK, SOP1, SOPC, SOPP, VOP2, VOP1, VOPC,
    SMEM.prefix("110000").with(&[(Immediate, 17, 1), (Soe, 14, 1)]),
    VOP3.prefix("110100"),
    VOP3P.prefix("110100111").with(&[(Acc, 15, 1)]),
    VINTRP.prefix("110101"),
    EXP.prefix("110001").with(&[(Compressed, 10, 1)]),
    DS.opcode(17, 8).with(&[(Acc, 25, 1)]),
    FLAT.with(&[(Acc, 55, 1), (Sve, 13, 1)]),
    MUBUF.opcode(18, 7).with(&[(Acc, 55, 1)]),
    MTBUF.with(&[(Acc, 55, 1)]),
    MIMG.with(&[(Acc, 16, 1)]),
];

#[rustfmt::skip]
const GFX10: &[Format] = &[
    SOP2, SOPK, SOP1, SOPC, SOPP, VOP2, VOP1, VOPC, SMEM, VOP3, VOP3P, VINTRP, DS, FLAT, MUBUF,
    EXP.with(&[(Compressed, 10, 1)]),
    MTBUF.opcode(16, 3).opcode_high(53, 1),
    MIMG.opcode_high(0, 1).with(&[(Nsa, 1, 2), (Dim, 3, 3), (A16, 62, 1)]),
];

#[rustfmt::skip]
const GFX11: &[Format] = &[
    SOP2, SOPK, SOP1, SOPC, SOPP, VOP2, VOP1, VOPC, SMEM, VOP3, VOP3P, VOPD_X, VOPD_Y, VINTERP, LDSDIR, EXP, DS,
    FLAT.opcode_high(16, 2).with(&[(Returns, 14, 1), (Sve, 55, 1), (Lds, 0, 0)]),
    MUBUF.with(&[(Tfe, 53, 1), (Offen, 54, 1), (Idxen, 55, 1), (Lds, 0, 0)]),
    MTBUF.with(&[(Offen, 54, 1), (Idxen, 55, 1)]),
    MIMG.opcode(18, 8).with(&[(Sampler, 58, 5), (Nsa, 0, 1), (Dim, 2, 3), (A16, 16, 1), (D16, 17, 1), (Tfe, 53, 1)]),
];

#[rustfmt::skip]
const GFX12: &[Format] = &[
    SOP2, SOPK, SOP1, SOPC, SOPP, VOP2, VOP1, VOPC, VOP3, VOP3P, VOPD_X, VOPD_Y, LDSDIR, EXP, DS, VIMAGE, VSAMPLE,
    SMEM.opcode(13, 6).with(&[(Offset, 32, 24)]),
    VINTERP.opcode(16, 5),
    Format::new("vflat", Kind::Flat, "111011", 3).opcode(14, 8).opcode_high(24, 2)
        .with(&[(Dst, 32, 8), (Addr, 64, 8), (Data, 55, 8), (Base, 0, 7), (Returns, 52, 1), (Sve, 49, 1)]),
    Format::new("vbuffer", Kind::Buffer, "110001", 3).opcode(14, 8)
        .with(&[(Addr, 64, 8), (Data, 32, 8), (Base, 41, 9), (Soffset, 0, 7)])
        .with(&[(Offen, 62, 1), (Idxen, 63, 1), (Tfe, 22, 1)]),
];
