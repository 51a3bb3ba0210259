//! The stack, in which unoptimised code keeps every variable. Only addresses that all lanes share are followed.

use super::super::access::AccessKind;
use super::super::state::{ALL_SCRATCH, CellId, EXEC};
use super::super::step::{BitField, Memory, Word};
use super::Run;

impl Run<'_> {
    #[inline(never)]
    pub(super) fn scratch(&mut self, step: &Memory, byte: Option<u32>) {
        let bytes = step.bytes.min(4);
        let byte = byte.filter(|byte| byte % u32::from(bytes) == 0);
        let first = byte.filter(|byte| CellId::of_scratch(byte.saturating_add(step.bytes.into())).is_some());
        match (first.and_then(CellId::of_scratch), step.data) {
            (Some(first), Some(data)) => {
                let within = byte.unwrap_or(0) as u8 % 4;
                for index in 0..data.count.into() {
                    let (slot, register) = (first + index, data.first + index);
                    if step.kind == AccessKind::Load {
                        self.move_bits(Word::cell(slot), &data.field(within, bytes), register);
                    } else {
                        let field =
                            BitField::at(data.place, 8 * bytes, false).placed(8 * within, 8 * bytes, true);
                        let field = if bytes == 4 { BitField::WHOLE } else { field };
                        self.move_bits(Word::cell(register), &field, slot);
                    }
                }
            }
            (_, Some(data)) if step.kind == AccessKind::Load => self.load_unknown(data),
            _ if step.kind == AccessKind::Load || self.state.mask(EXEC).zeros == !0 => {}
            _ => {
                let start = byte.map_or(Some(ALL_SCRATCH.start), CellId::of_scratch);
                self.state.forget(start.unwrap_or(ALL_SCRATCH.end)..ALL_SCRATCH.end);
            }
        }
    }
}
