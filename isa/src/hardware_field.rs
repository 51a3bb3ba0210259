//! Fields of a wave's hardware registers, and the instructions that set them.

use crate::instruction::Instruction;
use crate::operand::{Field, Value};

/// Some bits of a hardware register, as `hwreg(…)` names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareField {
    register: u32,
    first: u32,
    width: u32,
}

impl HardwareField {
    /// From gfx12 on. With 2 here, the GPU leaves the counters `va_vdst` and `vm_vsrc` to the code.
    pub const SCHED_MODE: Self = Self { register: 26, first: 0, width: 2 };
    /// On gfx125x. With 1 here, the GPU leaves the counter `xcnt` to the code.
    pub const REPLAY_MODE: Self = Self { register: 1, first: 25, width: 1 };

    /// The high bits of VGPRs on gfx125x. Those of the result come first here.
    pub(crate) const VGPR_MSB: Self = Self { register: 1, first: 12, width: 8 };

    /// The rounding of all floats, which is to the nearest with 0.
    pub(crate) const ROUNDING: Self = Self { register: 1, first: 0, width: 4 };
    /// Before gfx10: `GPR_IDX_EN` and `VSKIP`.
    pub(crate) const INDEXING_AND_SKIPPING: Self = Self { register: 1, first: 27, width: 2 };
    /// On gfx9 and gfx10, the top 16 bits of the flat addresses of scratch and of LDS.
    pub(crate) const PRIVATE_BASE: Self = Self { register: 15, first: 0, width: 16 };
    pub(crate) const SHARED_BASE: Self = Self { register: 15, first: 16, width: 16 };
    /// On gfx125x. It is 0 in a launch that has no clusters.
    pub(crate) const CLUSTER_ID: Self = Self { register: 28, first: 6, width: 4 };

    fn named_by(immediate: u32) -> Self {
        Self { register: immediate & 63, first: immediate >> 6 & 31, width: (immediate >> 11) + 1 }
    }

    fn mask(self) -> u64 {
        ((1 << self.width) - 1) << self.first
    }
}

impl Instruction {
    pub(crate) fn hardware_field(&self) -> HardwareField {
        HardwareField::named_by(self.field(Field::Immediate))
    }

    pub(crate) fn names_register_of(&self, field: HardwareField) -> bool {
        self.hardware_field().register == field.register
    }

    /// `Some` if it is an `s_setreg` that changes a bit of the field. That has the field's new value, unless it comes
    /// from a register or is replaced only in part.
    pub fn sets(&self, field: HardwareField) -> Option<Option<u32>> {
        let named = self.hardware_field();
        let changed = named.mask() & field.mask();
        if !self.mnemonic().starts_with("s_setreg") || named.register != field.register || changed == 0 {
            return None;
        }
        Some(match self.literal() {
            Some(Value::Literal(value)) if changed == field.mask() => {
                Some(((u64::from(value) << named.first & changed) >> field.first) as u32)
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assembled;

    #[test]
    fn a_field_gets_its_part_of_a_constant() {
        let text = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 24, 2), 2";
        let instruction = assembled("gfx1250", text, &[0xb980_0e01, 2]);
        assert_eq!(instruction.sets(HardwareField::REPLAY_MODE), Some(Some(1)));
        assert_eq!(instruction.sets(HardwareField::SCHED_MODE), None);
        let instruction = assembled("gfx1250", "s_setreg_b32 hwreg(HW_REG_WAVE_MODE), s0", &[0xb900_f801]);
        assert_eq!(instruction.sets(HardwareField::REPLAY_MODE), Some(None));
    }
}
