//! Compares the skim with the full decoder.

use amdgpu_isa::{ControlFlow, Decoder, Instruction, RegisterFile, Watch};

const NO_LIMITS: [u32; 3] = [u32::MAX; 3];

/// Whether the skim stops at an instruction wherever the full decoder finds something in it, and otherwise learns
/// the same from it.
pub(super) fn agrees(decoder: &Decoder, instruction: &Instruction, code: &[[u8; 4]]) -> bool {
    let skim = |limits, unset, load_offsets| {
        let (mut watch, mut branches) = (Watch { limits, load_offsets, unset, written: 0 }, Vec::new());
        (decoder.skimmer().skim(code, &mut [0], 0, &mut watch, &mut branches), watch.written, branches.len())
    };
    let (mut written, mut stops) = (0, true);
    for operand in instruction.operands() {
        let Some(named) = operand.registers().filter(|named| named.file <= RegisterFile::Agpr) else {
            continue;
        };
        let mut limits = NO_LIMITS;
        limits[named.file as usize] = named.end() - 1;
        stops &= skim(limits, 0, u32::MAX).0 == 0;
        if operand.access.writes() {
            written |= named.low_sgprs();
        }
        if operand.access.reads() && named.low_sgprs() != 0 {
            stops &= skim(NO_LIMITS, 1 << named.low_sgprs().ilog2(), u32::MAX).0 == 0;
        }
    }
    if let Some(load) = instruction.scalar_load() {
        stops &= skim(NO_LIMITS, 0, load.offset).0 == 0;
    }
    let is_branch = instruction.control_flow() == ControlFlow::Branch;
    let is_plain = instruction.control_flow() == ControlFlow::Next
        && !instruction.is_indexed()
        && !instruction.reads_pc();
    let passed = (is_plain || is_branch).then_some((instruction.length(), written, usize::from(is_branch)));
    stops && [Some((0, 0, 0)), passed].contains(&Some(skim(NO_LIMITS, 0, u32::MAX)))
}
