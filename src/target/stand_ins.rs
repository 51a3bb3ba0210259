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

/// The variable for one node of the topology, or for all.
pub(crate) fn override_variable(node: Option<u32>) -> String {
    format!("HSA_OVERRIDE_GFX_VERSION{}", node.map(|node| format!("_{node}")).unwrap_or_default())
}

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

    /// The value of `HSA_OVERRIDE_GFX_VERSION` that names it, such as `9.0.10` for gfx90a. A generic target has none.
    pub fn override_version(&self) -> Option<String> {
        let mut digits = self.name().chars().rev().map(|digit| digit.to_digit(16));
        let (stepping, minor) = (digits.next()??, digits.next()??);
        Some(format!("{}.{minor}.{stepping}", self.major_version()?))
    }

    /// The reverse of [`override_version`](Self::override_version).
    pub(super) fn from_dotted_version(text: &str) -> Option<Self> {
        let numbers = text.split('.').map(|part| part.parse::<u8>().ok().map(u32::from));
        let [major, minor @ ..16, stepping @ ..16] = numbers.collect::<Option<Vec<_>>>()?[..] else {
            return None;
        };
        Self::from_driver_version(major * 10_000 + minor * 100 + stepping)
    }
}

impl Target {
    /// This device as each of its processor's [stand-ins](Processor::stand_ins).
    pub(crate) fn poses(self) -> impl Iterator<Item = Self> {
        self.processor.stand_ins().map(move |processor| Self { processor, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_names_its_processor_and_only_a_gpu_has_one() {
        for processor in Processor::known() {
            let named = processor.override_version().and_then(|it| Processor::from_dotted_version(&it));
            assert_eq!(named, (!processor.name().contains('-')).then_some(processor));
        }
        assert_eq!(Processor::from_name("gfx90a").unwrap().override_version().unwrap(), "9.0.10");
    }
}
