//! Every per-processor fact. A new GPU is a new row.
//!
//! Sources: LLVM's AMDGPU guide ("Processors", "ELF Header") and the subtarget features of LLVM 22, which
//! `tests/suite/llvm.rs` compares with this table. gfx940 and gfx941 are as LLVM 19 has them, and the processors that
//! LLVM 22 lacks as LLVM 24 does. gfx125x keeps the features that LLVM 24 dropped, since older code states them.

use Features::{Both, Neither, Xnack};
use Generation::*;

/// Processors that share a descriptor layout and a register model, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx908,
    Gfx90a,
    Gfx94,
    Gfx101,
    Gfx103,
    Gfx11,
    Gfx12,
    Gfx125,
    Gfx13,
}

impl Generation {
    pub(crate) const COUNT: usize = Gfx13 as usize + 1;
}

/// Which of xnack and sramecc a target id may state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Features {
    Neither,
    Xnack,
    Both,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    pub(crate) name: &'static str,
    /// The low byte of `e_flags`.
    pub(crate) mach: u8,
    pub(crate) generation: Generation,
    pub(crate) features: Features,
    /// The most LDS that one workgroup can address.
    pub(crate) lds_kib: u32,
    /// The vector register file of one SIMD, in registers of the native wave size.
    pub(crate) vgpr_file: u32,
    /// The generic target whose code this processor runs, or nothing.
    pub(crate) family: &'static str,
}

const fn row(
    name: &'static str,
    mach: u8,
    generation: Generation,
    features: Features,
    lds_kib: u32,
    vgpr_file: u32,
    family: &'static str,
) -> Facts {
    Facts { name, mach, generation, features, lds_kib, vgpr_file, family }
}

#[rustfmt::skip]
pub(super) static PROCESSORS: &[Facts] = &[
    //  name               mach  generation features LDS  VGPRs family
    row("gfx600",          0x20, Gfx6,   Neither,  32,  256, ""),
    row("gfx601",          0x21, Gfx6,   Neither,  32,  256, ""),
    row("gfx602",          0x3a, Gfx6,   Neither,  32,  256, ""),
    row("gfx700",          0x22, Gfx7,   Neither,  64,  256, ""),
    row("gfx701",          0x23, Gfx7,   Neither,  64,  256, ""),
    row("gfx702",          0x24, Gfx7,   Neither,  64,  256, ""),
    row("gfx703",          0x25, Gfx7,   Neither,  64,  256, ""),
    row("gfx704",          0x26, Gfx7,   Neither,  64,  256, ""),
    row("gfx705",          0x3b, Gfx7,   Neither,  64,  256, ""),
    row("gfx801",          0x28, Gfx8,   Xnack,    64,  256, ""),
    row("gfx802",          0x29, Gfx8,   Neither,  64,  256, ""),
    row("gfx803",          0x2a, Gfx8,   Neither,  64,  256, ""),
    row("gfx805",          0x3c, Gfx8,   Neither,  64,  256, ""),
    row("gfx810",          0x2b, Gfx8,   Xnack,    64,  256, ""),
    row("gfx900",          0x2c, Gfx9,   Xnack,    64,  256, "gfx9-generic"),
    row("gfx902",          0x2d, Gfx9,   Xnack,    64,  256, "gfx9-generic"),
    row("gfx904",          0x2e, Gfx9,   Xnack,    64,  256, "gfx9-generic"),
    row("gfx906",          0x2f, Gfx9,   Both,     64,  256, "gfx9-generic"),
    row("gfx908",          0x30, Gfx908, Both,     64,  256, ""),
    row("gfx909",          0x31, Gfx9,   Xnack,    64,  256, "gfx9-generic"),
    row("gfx90a",          0x3f, Gfx90a, Both,     64,  512, ""),
    row("gfx90c",          0x32, Gfx9,   Xnack,    64,  256, "gfx9-generic"),
    row("gfx940",          0x40, Gfx94,  Both,     64,  512, ""),
    row("gfx941",          0x4b, Gfx94,  Both,     64,  512, ""),
    row("gfx942",          0x4c, Gfx94,  Both,     64,  512, "gfx9-4-generic"),
    row("gfx950",          0x4f, Gfx94,  Both,    160,  512, "gfx9-4-generic"),
    row("gfx1010",         0x33, Gfx101, Xnack,    64, 1024, "gfx10-1-generic"),
    row("gfx1011",         0x34, Gfx101, Xnack,    64, 1024, "gfx10-1-generic"),
    row("gfx1012",         0x35, Gfx101, Xnack,    64, 1024, "gfx10-1-generic"),
    row("gfx1013",         0x42, Gfx101, Xnack,    64, 1024, "gfx10-1-generic"),
    row("gfx1030",         0x36, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1031",         0x37, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1032",         0x38, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1033",         0x39, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1034",         0x3e, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1035",         0x3d, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1036",         0x45, Gfx103, Neither,  64, 1024, "gfx10-3-generic"),
    row("gfx1100",         0x41, Gfx11,  Neither,  64, 1536, "gfx11-generic"),
    row("gfx1101",         0x46, Gfx11,  Neither,  64, 1536, "gfx11-generic"),
    row("gfx1102",         0x47, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1103",         0x44, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1150",         0x43, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1151",         0x4a, Gfx11,  Neither,  64, 1536, "gfx11-generic"),
    row("gfx1152",         0x55, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1153",         0x58, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1154",         0x57, Gfx11,  Neither,  64, 1024, "gfx11-generic"),
    row("gfx1170",         0x5d, Gfx11,  Neither,  64, 1024, "gfx11-7-generic"),
    row("gfx1171",         0x5e, Gfx11,  Neither,  64, 1024, "gfx11-7-generic"),
    row("gfx1172",         0x5c, Gfx11,  Neither,  64, 1024, "gfx11-7-generic"),
    row("gfx1200",         0x48, Gfx12,  Neither,  64, 1536, "gfx12-generic"),
    row("gfx1201",         0x4e, Gfx12,  Neither,  64, 1536, "gfx12-generic"),
    row("gfx1250",         0x49, Gfx125, Both,    320, 1024, "gfx12-5-generic"),
    row("gfx1250-strict",  0xeb, Gfx125, Both,    320, 1024, ""),
    row("gfx1251",         0x5a, Gfx125, Both,    320, 1024, "gfx12-5-generic"),
    row("gfx1310",         0x50, Gfx13,  Neither, 192, 1024, "gfx13-generic"),
    row("gfx9-generic",    0x51, Gfx9,   Xnack,    64,  256, ""),
    row("gfx9-4-generic",  0x5f, Gfx94,  Both,     64,  512, ""),
    row("gfx10-1-generic", 0x52, Gfx101, Xnack,    64, 1024, ""),
    row("gfx10-3-generic", 0x53, Gfx103, Neither,  64, 1024, ""),
    row("gfx11-generic",   0x54, Gfx11,  Neither,  64, 1024, ""),
    row("gfx11-7-generic", 0x62, Gfx11,  Neither,  64, 1024, ""),
    row("gfx12-generic",   0x59, Gfx12,  Neither,  64, 1536, ""),
    row("gfx12-5-generic", 0x5b, Gfx125, Both,    320, 1024, ""),
    row("gfx13-generic",   0x63, Gfx13,  Neither, 192, 1024, ""),
];
