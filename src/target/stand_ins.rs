//! Where `HSA_OVERRIDE_GFX_VERSION` is sound: the GPU runs another processor's code as it is.
//!
//! By LLVM 22's subtarget features, the other processor has no instruction that the GPU lacks, the same registers, LDS
//! and target features, and a workaround for each of the GPU's hardware faults. `tests/suite/code_object/llvm.rs`
//! derives the table from them. Fewer registers will not do, since the runtime sizes a wave's save area by processor.
//! gfx117x came after LLVM 22, and LLVM 24's table of generic targets lists no difference among them.

use super::{Processor, Target};

/// The GPUs on the left can pose as those on the right, of which the most widely built comes first.
#[rustfmt::skip]
const STAND_INS: &[(&str, &str)] = &[
    ("900 902 909 90c",                    "900 90c 902 909"),
    ("1011 1012",                          "1012 1011 1010"),
    ("1013",                               "1010"),
    ("1030 1031 1032 1033 1034 1035 1036", "1030 1031 1032 1034 1035 1036 1033"),
    ("1101",                               "1100"),
    ("1103",                               "1102"),
    ("1150 1152 1153",                     "1150 1152"),
    ("1170 1171 1172",                     "1170 1171 1172"),
    ("1200 1201",                          "1201 1200"),
];

impl Processor {
    /// The other processors whose code this one runs unchanged, so that `HSA_OVERRIDE_GFX_VERSION` may soundly name them.
    ///
    /// ```
    /// let laptop = "Radeon 780M".parse::<hsa_loader::Target>()?.processor();
    /// // Not gfx1100, which has more registers.
    /// assert!(laptop.stand_ins().filter_map(|other| other.override_version()).eq(["11.0.2"]));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn stand_ins(&self) -> impl Iterator<Item = Self> + use<> {
        let own = *self;
        let processors =
            |numbers: &'static str| numbers.split(' ').filter_map(|it| Self::from_name(&format!("gfx{it}")));
        let rows = STAND_INS.iter().filter(move |(gpus, _)| processors(gpus).any(|gpu| gpu == own));
        rows.flat_map(move |(_, others)| processors(others)).filter(move |other| *other != own)
    }
}

impl Target {
    /// This device as each of its processor's [stand-ins](Processor::stand_ins).
    pub(crate) fn poses(self) -> impl Iterator<Item = Self> {
        self.processor.stand_ins().map(move |processor| Self { processor, ..self })
    }
}
