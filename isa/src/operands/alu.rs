//! The operands of scalar and vector arithmetic, with the halves that `op_sel` and SDWA choose.

use super::Operands;
use crate::encoding::{Bits, Family, Mode};
use crate::instruction::{Extension, Instruction};
use crate::modifiers::{Sdwa, SdwaSelect, SdwaUnused};
use crate::operand::{Access, DataType, Field, Operand, Part, Value};
use crate::register::RegisterFile;
use crate::signature::{Form, Signature, Slot, V0, as_agpr};

/// The bits of `op_sel` for the three sources and the result, and those of `op_sel_hi` for the sources.
const OP_SEL: [u8; 4] = [11, 12, 13, 14];
const OP_SEL_HI: [u8; 3] = [59, 60, 14];

fn half(is_high: bool) -> Part {
    if is_high { Part::High16 } else { Part::Low16 }
}

impl Instruction {
    #[inline]
    pub(super) fn add_alu_operands(&self, operands: &mut Operands) {
        let (signature, details) = (self.signature(), self.details());
        if signature.form.is_mfma() && signature.form != Form::MfmaScale {
            return self.add_mfma_operands(operands);
        }
        for (slot, template) in signature.slots().iter().zip(&details.operands) {
            let mut operand = *template;
            let mut code =
                (slot.bits.read(&self.words) << slot.class.scale) + u32::from(slot.class.is_vector) * V0;
            if signature.format.words > 1 {
                self.apply_vop3_modifiers(slot, &mut operand);
            }
            if !matches!(self.extension, Extension::None | Extension::Literal) {
                self.apply_extension(&mut code, &mut operand);
            }
            if slot.class.has_half_bit && code >= V0 {
                operand.part = half(code & 0x80 != 0);
            }
            operand.value = self.value(slot.class.adjust(code), slot.class.count);
            operands.push(operand);
        }
        if self.extension == Extension::Sdwa && self.names_comparison_result() {
            return self.add_comparison_result(operands);
        }
        self.add_immediate(operands);
        self.add_literal(signature, false, operands);
        self.add_implicit(operands);
    }

    #[inline]
    fn bit(&self, place: u8) -> bool {
        Bits::at(place).read(&self.words) == 1
    }

    #[inline]
    fn add_literal(&self, signature: &Signature, in_second_half: bool, operands: &mut Operands) {
        if signature.has_literal {
            let literal = Operand::new(Field::Literal, Value::Literal(self.extension_word()), Access::Read);
            // It has the type of the first source, which follows the result.
            let data_type = signature.details().operands[1].data_type;
            operands.push(Operand { data_type, in_second_half, ..literal });
        }
    }

    #[inline]
    fn apply_vop3_modifiers(&self, slot: &Slot, operand: &mut Operand) {
        let (details, source) = (self.details(), slot.field.source_index());
        let op_sel = OP_SEL[source.unwrap_or(3)];
        if operand.part == Part::Low16 && (slot.is_true16 || details.op_sel_mask >> op_sel & 1 == 1) {
            operand.part = half(self.bit(op_sel));
        }
        let Some(source) = source else { return };
        operand.neg = details.neg.is_set(source, &self.words);
        operand.abs = details.abs.is_set(source, &self.words);
        if details.is_mixed {
            if self.bit(OP_SEL_HI[source]) {
                operand.part = half(self.bit(op_sel));
            } else {
                operand.data_type = DataType::F32;
            }
        } else if details.is_packed {
            // The two halves of the result may take the same half of a source. A move takes only one from each.
            let is_move = operand.data_type == DataType::PackedI32;
            let is_high = self.bit(op_sel);
            operand.part = match (operand.data_type, slot.class.count) {
                _ if !is_move && is_high != self.bit(OP_SEL_HI[source]) => Part::Whole,
                (DataType::PackedI16 | DataType::PackedF16 | DataType::PackedBf16, 1) => half(is_high),
                (DataType::PackedI32 | DataType::PackedF32, 2) if is_high => Part::SecondRegister,
                (DataType::PackedI32 | DataType::PackedF32, 2) => Part::FirstRegister,
                _ => Part::Whole,
            };
        }
    }

    /// An SDWA or DPP word holds the first source, and the modifiers that a short format has no room for.
    fn apply_extension(&self, code: &mut u32, operand: &mut Operand) {
        let (word, source) = (self.extension_word(), operand.field.source_index());
        let is_set = |place: usize| word >> place & 1 == 1;
        if source == Some(0) {
            *code = V0 + (word & 0xff);
        }
        match (self.sdwa(), source) {
            (Some(sdwa), Some(source @ (0 | 1))) => {
                let byte = 16 + 8 * source;
                [operand.sext, operand.neg, operand.abs] = [3, 4, 5].map(|bit| is_set(byte + bit));
                operand.part = sdwa.src_sel[source].part().unwrap_or(operand.part);
                if is_set(byte + 7) {
                    *code &= 0xff;
                }
            }
            (Some(Sdwa { dst: Some((select, unused)), .. }), None) => match (select.part(), unused) {
                (None, _) => {}
                (Some(part), SdwaUnused::Preserve) => {
                    operand.part = part;
                    if !matches!(select, SdwaSelect::Word(_)) && operand.access == Access::Write {
                        operand.access = Access::PartialWrite;
                    }
                }
                (Some(_), _) => operand.part = Part::Whole,
            },
            (Some(_), _) => {}
            (None, Some(source @ (0 | 1)))
                if self.extension == Extension::Dpp16 && self.format().words == 1 =>
            {
                [operand.neg, operand.abs] = [20, 21].map(|bit| is_set(bit + 2 * source));
            }
            // DPP can switch off the write in some lanes. A lane mask has a bit for each of them all the same.
            (None, None) if *code >= V0 && operand.access == Access::Write => {
                operand.access = Access::PartialWrite;
            }
            (None, _) => {}
        }
    }

    /// From gfx9 on, the SDWA word of a comparison can name where its result goes, in place of VCC. From gfx10 on,
    /// `v_cmpx` writes only EXEC.
    fn names_comparison_result(&self) -> bool {
        self.format().name == "vopc"
            && self.extension_word() >> 15 & 1 == 1
            && (self.decoder.family() == Family::Gcn || !self.mnemonic().starts_with("v_cmpx"))
    }

    fn add_comparison_result(&self, operands: &mut Operands) {
        let result = self.value(self.extension_word() >> 8 & 0x7f, self.mask_registers());
        operands.push(Operand::new(Field::Sdst, result, Access::Write));
        let is_vcc = |operand: &&Operand| operand.registers().is_some_and(|it| it.file == RegisterFile::Vcc);
        self.details().implicit.iter().filter(|it| !is_vcc(it)).for_each(|operand| operands.push(*operand));
    }

    fn add_mfma_operands(&self, operands: &mut Operands) {
        let (signature, words) = (self.signature(), &self.words);
        if self.extension == Extension::Scale {
            for (field, first) in [(Field::Scale0, 96), (Field::Scale1, 105)] {
                let value = self.value(Bits { first, width: 9 }.read(words), 1);
                operands
                    .push(Operand { data_type: DataType::I32, ..Operand::new(field, value, Access::Read) });
            }
        }
        let accumulates = self.decoder.features.has_acc_bit && self.is_set(Mode::Acc);
        for (slot, template) in signature.slots().iter().zip(&self.details().operands) {
            let (is_agpr, number_format) = match slot.field {
                Field::Src0 => (self.bit(59), words[0] >> 8 & 7),
                Field::Src1 => (self.bit(60), words[1] >> 29),
                Field::Src2 => (accumulates && signature.form != Form::SparseMfma, 0),
                _ => (accumulates, 0),
            };
            let count = match (signature.form, number_format) {
                // Numbers of 6 and of 4 bits.
                (Form::MixedMfma, 2 | 3) => 6,
                (Form::MixedMfma, 4) => 4,
                _ => slot.class.count,
            };
            operands
                .push(Operand { value: self.value(as_agpr(slot.code(words), is_agpr), count), ..*template });
        }
        self.add_implicit(operands);
    }

    pub(super) fn add_dual_operands(&self, operands: &mut Operands) {
        let halves = [Some(self.opcode), self.second].into_iter().flatten().map(|half| half.signature);
        for (signature, in_second_half) in halves.clone().zip([false, true]) {
            for (slot, template) in signature.slots().iter().zip(&signature.details().operands) {
                let code = match slot.field {
                    // The two results differ in their lowest bit, which the second leaves out.
                    Field::Dst if in_second_half => {
                        V0 + (slot.bits.read(&self.words) << 1 | !self.field(Field::Dst) & 1)
                    }
                    _ => slot.code(&self.words),
                };
                operands.push(Operand {
                    value: self.value(code, slot.class.count),
                    in_second_half,
                    ..*template
                });
            }
            self.add_literal(signature, in_second_half, operands);
        }
        // Neither half writes an implicit register.
        let implicit = halves.flat_map(|signature| &signature.details().implicit);
        implicit.filter_map(Operand::registers).for_each(|named| operands.imply(named.file, named.count));
    }
}
