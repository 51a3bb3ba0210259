//! What an instruction may change, whatever it means.

use std::ops::Range;

use super::super::state::{ALL_SCRATCH, ALL_SGPRS, ALL_VGPRS, CellId};
use crate::class::Class;
use crate::encoding::Family;
use crate::hardware_field::HardwareField;
use crate::instruction::Instruction;
use crate::operand::Operand;

/// What it may do to the instructions after it, beyond its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::wave) enum Hazard {
    None,
    Rounding,
    /// It may rename registers, skip instructions or stop the wave.
    Anything,
}

pub(in crate::wave) fn hazard(instruction: &Instruction) -> Hazard {
    if instruction.class().is_vector_alu() || instruction.class().is_vector_memory() {
        return if instruction.mnemonic() == "v_illegal" { Hazard::Anything } else { Hazard::None };
    }
    let changes = |field| instruction.sets(field).is_some_and(|value| value != Some(0));
    let changes_modes = match instruction.decoder.family() {
        Family::Gcn => changes(HardwareField::INDEXING_AND_SKIPPING),
        Family::Gfx125 => {
            changes(HardwareField::VGPR_MSB) || instruction.sets_vgpr_msb().is_some_and(|it| it != 0)
        }
        _ => false,
    };
    match instruction.mnemonic() {
        _ if changes_modes => Hazard::Anything,
        "s_set_gpr_idx_on"
        | "s_setvskip"
        | "s_sethalt"
        | "s_setkill"
        | "s_sendmsghalt"
        | "s_subvector_loop_begin"
        | "s_subvector_loop_end" => Hazard::Anything,
        name if name.starts_with("s_rfe") => Hazard::Anything,
        "s_round_mode" => Hazard::Rounding,
        _ if changes(HardwareField::ROUNDING) => Hazard::Rounding,
        _ => Hazard::None,
    }
}

pub(in crate::wave) fn written_cells(
    instruction: &Instruction,
) -> impl Iterator<Item = Range<CellId>> + use<> {
    let name = instruction.mnemonic();
    let registers = instruction.operands().into_iter().filter(|operand| operand.access.writes());
    let named = registers.filter_map(|operand: Operand| {
        let registers = operand.registers()?;
        CellId::of(registers).map(|first| first..first + registers.count.into())
    });
    let indexed =
        (instruction.is_indexed() && !name.ends_with("movrels_b32") && !name.ends_with("movrels_b64"))
            .then_some(if name.starts_with("v_") { ALL_VGPRS } else { ALL_SGPRS });
    let may_be_private = matches!(instruction.class(), Class::Flat | Class::Scratch)
        || instruction.class() == Class::Buffer && instruction.decoder.family() <= Family::Gfx10
        || name.starts_with("s_scratch");
    named.chain(indexed).chain((may_be_private && instruction.stores()).then_some(ALL_SCRATCH))
}
