//! The registers of image instructions.

use crate::old::Decoder;
use crate::old::family::Family;
use crate::old::format::{Field, Window};
use crate::old::opcode::{Opcode, Quirk, Role, V0, as_agpr};

impl Decoder {
    /// Gives the words that the further address fields add.
    #[inline(never)]
    pub(crate) fn image(
        &self,
        opcode: &Opcode,
        words: &Window,
        name: &mut impl FnMut(u32, u32, Role),
    ) -> usize {
        let get = |field| opcode.format.get(field, words);
        for slot in opcode.slots() {
            let code = slot.code(words);
            match slot.field {
                Field::Addr => self.address(opcode, words, name),
                Field::Data => name(
                    as_agpr(code, self.has_acc_bit && get(Field::Acc) == 1),
                    self.data_count(opcode, words),
                    Role::Read,
                ),
                _ => name(code, slot.meaning.count.into(), Role::Read),
            }
        }
        get(Field::Nsa) as usize
    }

    fn data_count(&self, opcode: &Opcode, words: &Window) -> u32 {
        let get = |field| opcode.format.get(field, words);
        let least = opcode.count(Field::Data);
        if opcode.quirk == Quirk::Ray {
            return least;
        }
        // A gather gives four components, whatever its mask.
        let components = if least == 4 { 4 } else { get(Field::Mask).count_ones().max(1) };
        let registers =
            if get(Field::D16) == 1 && self.packs_d16 { components.div_ceil(2) } else { components };
        registers + if self.has_acc_bit { 0 } else { get(Field::Tfe) }
    }

    /// Before gfx10 the size of the address is not in the instruction, and this is the least that it can be.
    fn address(&self, opcode: &Opcode, words: &Window, name: &mut impl FnMut(u32, u32, Role)) {
        let get = |field| opcode.format.get(field, words);
        let shape = get(Field::Dim) | get(Field::A16) << opcode.format.bits(Field::Dim).width;
        let digit = opcode.addresses.as_bytes().get(shape as usize);
        let mut left = digit.and_then(|digit| char::from(*digit).to_digit(16)).unwrap_or(0);
        let byte = |index: usize| words[index / 4] >> (index % 4 * 8) & 0xff;
        let (fields, field): (usize, &dyn Fn(usize) -> u32) = match self.family {
            // Without a sampler there is room for a fifth field, just before the first.
            Family::Gfx12 => (4 + usize::from(opcode.format.name == "vimage"), &|index| {
                byte(if index == 4 { 7 } else { 8 + index })
            }),
            _ => (1 + 4 * get(Field::Nsa) as usize, &|index| byte(if index == 0 { 4 } else { 7 + index })),
        };
        let groups = if opcode.quirk == Quirk::Ray && self.family >= Family::Gfx11 {
            ray_groups(opcode)
        } else {
            [1; 4]
        };
        for index in 0..fields {
            // The last field takes what is left, but on gfx10 only if it is the only one.
            let takes_rest = index + 1 == fields && (fields == 1 || self.family != Family::Gfx10);
            let count = if takes_rest { left } else { left.min(*groups.get(index).unwrap_or(&1)) };
            name(V0 + field(index), count, Role::Read);
            left -= count;
        }
    }
}

/// The registers of the node, the ray's extent, its origin and its direction.
fn ray_groups(opcode: &Opcode) -> [u32; 4] {
    match opcode.mnemonic {
        "image_bvh_intersect_ray" => [1, 1, 3, 3],
        "image_bvh64_intersect_ray" => [2, 1, 3, 3],
        _ => [2, 2, 3, 3],
    }
}
