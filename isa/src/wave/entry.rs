//! Where a kernel starts, and what its registers hold there.

use std::ops::Range;

use super::dispatch::{Dispatch, WaveId};
use super::invented;
use super::state::{Cell, CellId, EXEC, State};
use crate::register::Registers;

/// What a kernel's descriptor and its file say of its start.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The word of its first instruction.
    pub at: usize,
    /// The words that are loaded as they lie. A jump out of them ends a run.
    pub code: Range<usize>,
    /// The other registers start unknown.
    pub inputs: Vec<(Registers, Input)>,
    /// A dword beside the code that never changes: its place in bytes from word 0, and its value.
    pub constant: Option<(i64, u32)>,
    /// Without this, every floating-point result is unknown.
    pub rounds_to_nearest: bool,
}

/// What registers are filled with. An axis is 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The descriptor of the private segment buffer.
    ScratchBuffer,
    /// The wave's offset in that buffer.
    ScratchOffset,
    /// The address of the packet.
    DispatchPointer,
    /// The address of the arguments.
    KernargPointer,
    /// The arguments from this byte on.
    Kernarg(u32),
    /// The workgroup's id on this axis.
    WorkgroupId(usize),
    /// Its y in the low half, and if this is set its z in the high half.
    WorkgroupIdsYZ(bool),
    /// The wave's number in its workgroup, in bits 25 to 29.
    WaveId,
    /// The work-item's id on this axis.
    WorkItemId(usize),
    /// Its ids on so many axes, in 10 bits each.
    PackedWorkItemIds(usize),
}

impl Entry {
    /// Gives the lanes that have a work-item.
    pub(super) fn fill(&self, state: &mut State, dispatch: &Dispatch, wave: WaveId) -> u64 {
        let wave_size = state.lane_count() as u32;
        let left =
            dispatch.work_items_of(wave.workgroup).saturating_sub(wave.index.saturating_mul(wave_size));
        let lanes = u64::MAX.checked_shr(64 - left.min(wave_size)).unwrap_or(0);
        state.set_pair(EXEC, lanes);
        for &(registers, input) in &self.inputs {
            let Some(first) = CellId::of(registers) else { continue };
            let [_, y, z] = wave.workgroup;
            match input {
                Input::ScratchBuffer => state.set_pair(first, invented::SCRATCH | 1 << 63),
                Input::ScratchOffset => state[first] = Cell::constant(0),
                Input::DispatchPointer => state.set_pair(first, invented::PACKET),
                Input::KernargPointer => state.set_pair(first, invented::KERNARG),
                Input::Kernarg(byte) => {
                    for index in 0..u16::from(registers.count) {
                        let address = invented::KERNARG + u64::from(byte) + 4 * u64::from(index);
                        state[first + index] = state.loaded(dispatch.load(address, 4));
                    }
                }
                Input::WorkgroupId(axis) => state[first] = Cell::constant(wave.workgroup[axis]),
                Input::WorkgroupIdsYZ(has_z) => {
                    let unknown_bits = if has_z || z == 0 { 0 } else { 0xffff_0000 };
                    state[first] = Cell { unknown_bits, ..Cell::constant(y & 0xffff | z << 16) };
                }
                Input::WaveId => {
                    state[first] = Cell { unknown_bits: !(31 << 25), ..Cell::constant(wave.index << 25) };
                }
                Input::WorkItemId(axis) => {
                    let weights = std::array::from_fn(|other| u32::from(other == axis));
                    fill_ids(state, first, dispatch, wave, lanes, weights);
                }
                Input::PackedWorkItemIds(axes) => {
                    let weights = std::array::from_fn(|axis| u32::from(axis < axes) << (10 * axis));
                    fill_ids(state, first, dispatch, wave, lanes, weights);
                }
            }
        }
        lanes
    }
}

/// Each lane gets the sum of its ids, each times its weight.
fn fill_ids(state: &mut State, to: CellId, dispatch: &Dispatch, wave: WaveId, lanes: u64, weights: [u32; 3]) {
    let [width, height, _] = dispatch.size_of(wave.workgroup);
    let [mut x, mut y, mut z] = dispatch.place_in_workgroup(wave, state.lane_count() as u32, 0);
    let mut rest = &mut state.results[0][..lanes.count_ones() as usize];
    while !rest.is_empty() {
        let (line, later) = rest.split_at_mut(rest.len().min((width - x) as usize));
        let others = y.wrapping_mul(weights[1]).wrapping_add(z.wrapping_mul(weights[2]));
        let step = weights[0].wrapping_neg();
        (0..)
            .zip(line)
            .for_each(|(index, id): (u32, _)| *id = others.wrapping_add(x.wrapping_add(index) & step));
        (rest, x) = (later, 0);
        (y, z) = if y + 1 == height { (0, z + 1) } else { (y + 1, z) };
    }
    state.write(to, Cell::varying(lanes, 0), 0);
}
