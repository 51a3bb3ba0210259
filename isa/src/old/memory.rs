//! The registers of memory and export instructions, which depend on their mode bits.

use crate::old::Decoder;
use crate::old::decode::{Instruction, window};
use crate::old::family::Family;
use crate::old::format::{Field, Kind, Window};
use crate::old::opcode::{Opcode, Quirk, Role, Slot, as_agpr};

/// The high part of a flat opcode.
const SCRATCH: u32 = 1;
const GLOBAL: u32 = 2;

impl Decoder {
    #[inline]
    pub(crate) fn memory(&self, opcode: &Opcode, words: &Window, name: &mut impl FnMut(u32, u32, Role)) {
        let is_acc = self.has_acc_bit && opcode.format.get(Field::Acc, words) == 1;
        for slot in opcode.slots() {
            let count = match opcode.kind {
                Kind::Flat => self.flat_count(opcode, slot, words),
                Kind::Buffer => self.buffer_count(opcode, slot, words),
                Kind::Export => export_count(opcode, slot, words),
                Kind::ScalarMemory if slot.field == Field::Soffset && self.family == Family::Gcn => 0,
                _ => slot.meaning.count.into(),
            };
            // The wave synchronisation instructions have only data, and keep it in the address field.
            let is_data =
                slot.field != Field::Addr || (opcode.kind == Kind::Lds && opcode.slots().len() == 1);
            name(as_agpr(slot.code(words), is_acc && is_data), count, slot.meaning.role);
        }
        if opcode.kind == Kind::ScalarMemory
            && self.family == Family::Gcn
            && opcode.count(Field::Base) > 0
            && let Some(register) = self.scalar_offset_register(opcode, words)
        {
            name(register, 1, Role::Read);
        }
    }

    #[inline]
    fn flat_count(&self, opcode: &Opcode, slot: &Slot, words: &Window) -> u32 {
        let get = |field| opcode.format.get(field, words);
        let has_base = || get(Field::Base) != self.family.no_base();
        match (slot.field, opcode.format.opcode[1].read(words)) {
            (Field::Dst, _) if opcode.quirk == Quirk::Atomic => {
                get(Field::Returns) * u32::from(slot.meaning.count)
            }
            (Field::Dst, SCRATCH | GLOBAL) if !self.has_sve_bit && get(Field::Lds) == 1 => 0,
            (Field::Addr, GLOBAL) if has_base() => 1,
            (Field::Addr, SCRATCH) if self.has_sve_bit => get(Field::Sve),
            (Field::Addr, SCRATCH) => (!has_base()).into(),
            _ => slot.meaning.count.into(),
        }
    }

    #[inline]
    fn buffer_count(&self, opcode: &Opcode, slot: &Slot, words: &Window) -> u32 {
        let get = |field| opcode.format.get(field, words);
        match slot.field {
            Field::Addr => get(Field::Offen) + get(Field::Idxen),
            Field::Data if get(Field::Lds) == 1 => 0,
            Field::Data if get(Field::Tfe) == 1 && !self.has_acc_bit => {
                u32::from(slot.meaning.count) + u32::from(opcode.mnemonic.contains("_load_"))
            }
            _ => slot.meaning.count.into(),
        }
    }

    /// The operand that a scalar memory instruction adds to its address, unless there is none.
    #[inline]
    fn scalar_offset_register(&self, opcode: &Opcode, words: &Window) -> Option<u32> {
        let get = |field| opcode.format.get(field, words);
        match self.family {
            Family::Gcn if get(Field::Soe) == 1 => Some(get(Field::Soffset)),
            Family::Gcn => (get(Field::Immediate) == 0).then(|| get(Field::Offset) & 0x7f),
            _ => Some(get(Field::Soffset)).filter(|register| *register != self.family.no_base()),
        }
    }

    /// For a scalar load at the start of `code`, the first SGPR of its address and the bytes that it adds, if they
    /// are a number that is not negative.
    pub fn scalar_load(&self, load: Instruction, code: &[[u8; 4]]) -> Option<(u32, u32)> {
        let (format, words) = (load.opcode.format, &window(code));
        let offset = format.get(Field::Offset, words);
        let is_negative = offset >> (format.bits(Field::Offset).width - 1) == 1;
        (self.scalar_offset_register(load.opcode, words).is_none() && !is_negative)
            .then(|| (2 * format.get(Field::Base, words), offset))
    }
}

fn export_count(opcode: &Opcode, slot: &Slot, words: &Window) -> u32 {
    let (mask, index) = (opcode.format.get(Field::Mask, words), slot.field as u32 - Field::Data as u32);
    // A compressed export takes two components from each of its first two registers.
    let enabled =
        if opcode.format.get(Field::Compressed, words) == 1 { 3 << (2 * index) } else { 1 << index };
    (mask & enabled != 0).into()
}
