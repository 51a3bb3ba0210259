//! The operands of memory and export instructions, which depend on their mode bits.

use super::Operands;
use crate::encoding::{Family, Kind, Mode};
use crate::instruction::Instruction;
use crate::operand::{Access, Field, Operand, Part};
use crate::register::RegisterFile;
use crate::signature::{Form, Slot, as_agpr};

/// The high part of a flat opcode.
const SCRATCH: u32 = 1;
const GLOBAL: u32 = 2;
/// As the base of a scratch instruction on gfx10, this says that there is neither a base nor a vector address.
const NO_ADDRESS: u32 = 0x7f;

impl Instruction {
    #[inline]
    pub(super) fn add_memory_operands(&self, operands: &mut Operands) {
        let signature = self.signature();
        let is_acc = self.decoder.features.has_acc_bit && self.is_set(Mode::Acc);
        let is_gcn_scalar = signature.kind == Kind::ScalarMemory && self.decoder.family() == Family::Gcn;
        for (slot, template) in signature.slots().iter().zip(&self.details().operands) {
            let count = match signature.kind {
                Kind::Flat => self.flat_count(slot),
                Kind::Buffer => self.buffer_count(slot),
                Kind::Export => self.export_count(slot),
                _ if is_gcn_scalar && slot.field == Field::Soffset => 0,
                _ => slot.class.count,
            };
            if count == 0 {
                continue;
            }
            // The wave synchronisation instructions have only data, and keep it in the address field.
            let is_data =
                slot.field != Field::Addr || (signature.kind == Kind::Lds && signature.slots().len() == 1);
            let value = self.value(as_agpr(slot.code(&self.words), is_acc && is_data), count);
            let mut operand = Operand { value, access: self.memory_access(slot), ..*template };
            // A status register follows the half.
            if count > 1 && operand.part != Part::Whole {
                (operand.part, operand.access) = (Part::Whole, Access::PartialWrite);
            }
            operands.push(operand);
        }
        if is_gcn_scalar
            && signature.slot(Field::Base).is_some()
            && let Some(code) = self.scalar_offset_register()
        {
            operands.push(Operand::new(Field::Soffset, self.value(code, 1), Access::Read));
        }
        self.add_immediate(operands);
        self.add_implicit(operands);
        if self.loads_into_lds() || self.is_set(Mode::Gds) || self.is_set(Mode::RowEnable) {
            operands.imply(RegisterFile::M0, 1);
        }
    }

    /// Outside the flat formats, an atomic operation returns the old value in place of its data.
    #[inline]
    pub(super) fn memory_access(&self, slot: &Slot) -> Access {
        let signature = self.signature();
        let is_in_place = signature.kind != Kind::Flat && matches!(slot.field, Field::Dst | Field::Data);
        let returns = signature.form == Form::Atomic && is_in_place && self.is_set(Mode::Returns);
        if returns { Access::ReadWrite } else { slot.access }
    }

    /// Whether the `lds` bit is set. Newer processors have opcodes for this, and use the bit for other things.
    #[inline]
    pub(crate) fn loads_into_lds(&self) -> bool {
        self.is_set(Mode::Lds)
            && (self.signature().kind == Kind::Buffer
                || (!self.decoder.features.has_sve_bit && matches!(self.segment(), SCRATCH | GLOBAL)))
    }

    #[inline]
    fn segment(&self) -> u32 {
        self.format().opcode[1].read(&self.words)
    }

    #[inline]
    fn flat_count(&self, slot: &Slot) -> u8 {
        let base = self.field(Field::Base);
        let has_base = base != self.decoder.family().no_base();
        match (slot.field, self.segment()) {
            (Field::Dst, _) if self.signature().form == Form::Atomic => {
                u8::from(self.is_set(Mode::Returns)) * slot.class.count
            }
            (Field::Dst, _) if self.loads_into_lds() => 0,
            (Field::Addr, GLOBAL) if has_base => 1,
            (Field::Addr, SCRATCH) if self.decoder.features.has_sve_bit => self.is_set(Mode::Sve).into(),
            (Field::Addr, SCRATCH) => (!has_base).into(),
            (Field::Base, SCRATCH) if base == NO_ADDRESS && self.decoder.family() == Family::Gfx10 => 0,
            (Field::Base, _) if !has_base => 0,
            _ => slot.class.count,
        }
    }

    #[inline]
    fn buffer_count(&self, slot: &Slot) -> u8 {
        match slot.field {
            Field::Addr => (self.mode(Mode::Offen) + self.mode(Mode::Idxen)) as u8,
            Field::Data if self.is_set(Mode::Lds) => 0,
            Field::Data => slot.class.count + u8::from(self.returns_status() && slot.access.writes()),
            _ => slot.class.count,
        }
    }

    /// `tfe`, whose bit chooses AGPRs on the processors that can.
    #[inline]
    pub(crate) fn returns_status(&self) -> bool {
        self.is_set(Mode::Tfe) && !self.decoder.features.has_acc_bit
    }

    fn export_count(&self, slot: &Slot) -> u8 {
        let index = slot.field as u32 - Field::Data as u32;
        // A compressed export takes two components from each of its first two registers.
        let enabled = if self.is_set(Mode::Compressed) { 3 << (2 * index) } else { 1 << index };
        (self.mode(Mode::Mask) & enabled != 0).into()
    }

    /// The code of the operand that a scalar memory instruction adds to its address, unless there is none.
    #[inline]
    pub(crate) fn scalar_offset_register(&self) -> Option<u32> {
        match self.decoder.family() {
            Family::Gcn if self.is_set(Mode::Soe) => Some(self.field(Field::Soffset)),
            Family::Gcn => (!self.is_set(Mode::OffsetIsConstant)).then(|| self.mode(Mode::Offset) & 0x7f),
            family => Some(self.field(Field::Soffset)).filter(|code| *code != family.no_base()),
        }
    }
}
