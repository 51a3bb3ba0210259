//! The operands of image instructions.

use super::Operands;
use crate::encoding::{Family, Mode};
use crate::instruction::Instruction;
use crate::operand::{Access, Field, Operand};
use crate::signature::{Form, Slot, V0, as_agpr};

impl Instruction {
    #[inline(never)]
    pub(super) fn add_image_operands(&self, operands: &mut Operands) {
        let is_acc = self.decoder.features.has_acc_bit && self.is_set(Mode::Acc);
        for (slot, template) in self.signature().slots().iter().zip(&self.details().operands) {
            let code = slot.code(&self.words);
            let value = match slot.field {
                Field::Addr => {
                    self.add_image_address(operands);
                    continue;
                }
                Field::Data => self.value(as_agpr(code, is_acc), self.image_data_count(slot)),
                _ => self.value(code, slot.class.count),
            };
            let is_returned = slot.field == Field::Data && self.returns_in_place();
            operands.push(Operand {
                value,
                access: if is_returned { Access::ReadWrite } else { slot.access },
                ..*template
            });
        }
        self.add_implicit(operands);
    }

    fn image_data_count(&self, data: &Slot) -> u8 {
        if self.signature().form == Form::Ray {
            return data.class.count;
        }
        // A gather gives four components, whatever its mask.
        let components =
            if data.class.count == 4 { 4 } else { self.mode(Mode::Mask).count_ones().max(1) as u8 };
        let is_packed = self.is_set(Mode::D16) && self.decoder.features.packs_d16;
        (if is_packed { components.div_ceil(2) } else { components }) + u8::from(self.returns_status())
    }

    /// Before gfx10 the size of the address is not in the instruction, and this is the least that it can be.
    fn add_image_address(&self, operands: &mut Operands) {
        let (family, format) = (self.decoder.family(), self.format());
        let shape = self.mode(Mode::Dim) | self.mode(Mode::A16) << format.mode(Mode::Dim).width;
        let digit = self.details().addresses.as_bytes().get(shape as usize);
        let mut left = digit.and_then(|digit| char::from(*digit).to_digit(16)).unwrap_or(0) as u8;
        let fields = match family {
            // Without a sampler there is room for a fifth field.
            Family::Gfx12 => 4 + usize::from(format.name == "vimage"),
            _ => 1 + 4 * self.mode(Mode::Nsa) as usize,
        };
        let is_grouped = self.signature().form == Form::Ray && family >= Family::Gfx11;
        let groups = if is_grouped { ray_groups(self.mnemonic()) } else { [1; 4] };
        for index in 0..fields {
            let byte = match (family, index) {
                (Family::Gfx12, 4) => 7,
                (Family::Gfx12, _) => 8 + index,
                (_, 0) => 4,
                _ => 7 + index,
            };
            // The last field takes what is left, but on gfx10 only if it is the only one.
            let takes_rest = index + 1 == fields && (fields == 1 || family != Family::Gfx10);
            let count = if takes_rest { left } else { left.min(*groups.get(index).unwrap_or(&1)) };
            if count == 0 {
                break;
            }
            left -= count;
            // The instructions that enter instances also give the ray's origin and direction within them.
            let is_updated = groups[1] == 2 && matches!(index, 2 | 3);
            let value = self.value(V0 + (self.words[byte / 4] >> (byte % 4 * 8) & 0xff), count);
            operands.push(Operand::new(
                Field::Addr,
                value,
                if is_updated { Access::ReadWrite } else { Access::Read },
            ));
        }
    }
}

/// The registers of the node, the ray's extent, its origin and its direction.
fn ray_groups(mnemonic: &str) -> [u8; 4] {
    match mnemonic {
        "image_bvh_intersect_ray" => [1, 1, 3, 3],
        "image_bvh64_intersect_ray" => [2, 1, 3, 3],
        _ => [2, 2, 3, 3],
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{accesses, assembled};

    #[test]
    fn the_modes_give_the_sizes_of_address_and_data() {
        let instruction = assembled(
            "gfx1030",
            "image_sample  v[0:2], [v4, v9], s[8:15], s[16:19] dmask:0x7 dim:SQ_RSRC_IMG_2D",
            &[0xf080_070a, 0x0082_0004, 0x0000_0009],
        );
        assert_eq!(accesses(instruction), "r:v4 r:v9 w:v[0:2] r:s[8:15] r:s[16:19] r:exec_lo");
        let instruction = assembled(
            "gfx1100",
            "image_store v[0:1], v[4:6], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_3D d16",
            &[0xf01a_0f08, 0x0002_0004],
        );
        assert_eq!(accesses(instruction), "r:v[4:6] r:v[0:1] r:s[8:15] r:exec_lo");
    }
}
