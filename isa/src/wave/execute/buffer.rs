//! Buffer instructions, by the guides' "Buffer Addressing" and "Buffer Resource".
//!
//! The GPU drops what lies outside a descriptor's range, and kernels rely on it. Generations differ in which offsets
//! count there, so a lane is shown only if it is inside with all of them.

use super::super::access::{AccessKind, Space, set_bits};
use super::super::invented;
use super::super::state::{ALL_SCRATCH, Cell, CellId, TEMPORARY};
use super::super::step::{Memory, Word, ZERO};
use super::Run;
use super::memory::{Operand, Touched};
use crate::encoding::Family;

struct Descriptor {
    base: u64,
    stride: u64,
    records: u64,
}

impl Descriptor {
    /// `None` unless it is bound, is addressed linearly, and has the range check that goes with the instruction.
    fn read(
        [low, high, records, flags]: [u32; 4],
        family: Family,
        step: &Memory,
        is_indexed: bool,
    ) -> Option<Self> {
        let (stride, is_swizzled) = (high >> 16 & 0x3fff, high >> 30 != 0);
        let (adds_lane, is_buffer) = (flags >> 23 & 1 == 1, flags >> 30 == 0);
        let format = match family {
            Family::Gcn => flags >> 15 & 0xf,
            Family::Gfx10 => flags >> 12 & 0x7f,
            _ => flags >> 12 & 0x3f,
        };
        let is_raw = stride == 0 && !is_indexed;
        let is_checked = match (family, flags >> 28 & 3) {
            _ if step.is_scalar => is_raw,
            (Family::Gcn, _) => is_raw || stride > 0 && is_indexed,
            // The stride has a scale in these bits.
            (Family::Gfx12, _) if flags >> 18 & 3 != 0 => false,
            (_, 0 | 1) => stride > 0 && is_indexed,
            _ => is_raw,
        };
        let is_plain = !is_swizzled && !adds_lane && is_buffer && (format != 0 || step.is_scalar);
        let base = u64::from(low) | u64::from(high & 0xffff) << 32;
        (is_plain && is_checked).then_some(Self { base, stride: stride.into(), records: records.into() })
    }
}

impl Run<'_> {
    #[inline(never)]
    pub(super) fn buffer(
        &mut self,
        step: &Memory,
        first: CellId,
        index: Option<Word>,
        vector: Word,
        scalar: Word,
        on: u64,
    ) -> Touched {
        let words = [0, 1, 2, 3].map(|place| self.known(Word::cell(first + place)));
        let base = words[0].zip(words[1]).map(|(low, high)| u64::from(low) | u64::from(high & 0xffff) << 32);
        let (offsets, added) = (self.sum(ZERO, [vector, ZERO[1]], on), self.known(scalar));
        if base == Some(invented::SCRATCH) && !step.is_scalar {
            // The scalar offset counts the bytes of all lanes.
            let wave_size = self.decoder.wave_size();
            let start = added
                .filter(|added| added % (4 * wave_size) == 0 && index.is_none())
                .map(|added| added / wave_size);
            let byte = self.one_address(offsets).zip(start).map(|(own, start)| own + u64::from(start));
            return Touched::Scratch(
                byte.and_then(|byte| u32::try_from(byte).ok()?.checked_add_signed(step.offset)),
            );
        } else if base.is_none_or(invented::holds)
            && step.kind != AccessKind::Load
            && self.decoder.family() <= Family::Gfx10
        {
            self.state.forget(ALL_SCRATCH);
        }
        let ([Some(low), Some(high), Some(records), Some(flags)], Some(added), Ok(constant)) =
            (words, added, u64::try_from(step.offset))
        else {
            return Touched::Other;
        };
        let words = [low, high, records, flags];
        let Some(descriptor) = Descriptor::read(words, self.decoder.family(), step, index.is_some()) else {
            return Touched::Other;
        };
        let (added, bytes) = (u64::from(added) + constant, u64::from(step.bytes));
        let origins = offsets.origins
            | self.state[first].origins
            | self.state[first + 1].origins
            | self.read(scalar).origins;
        let mut operand = Operand { base: descriptor.base + added, origins, ..offsets };
        if let Some(index) = index {
            operand = self.indexed(operand, &descriptor, index, added + bytes);
        } else if let Some(last) =
            descriptor.records.checked_sub(added + bytes).filter(|_| operand.lanes != 0)
        {
            let own = self.addresses(&offsets);
            if own.bounds(offsets.lanes).1 > last {
                operand.lanes = set_bits(offsets.lanes)
                    .fold(0, |lanes, lane| lanes | u64::from(own.of(lane) <= last) << lane);
            }
        } else {
            return Touched::Other;
        }
        if step.is_scalar && !operand.base.is_multiple_of(4) {
            return Touched::Other;
        }
        self.show(step, Space::Global, operand)
    }

    /// `reach` is how far an access goes past its lane's own offset, which must stay within a record.
    fn indexed(&mut self, operand: Operand, descriptor: &Descriptor, index: Word, reach: u64) -> Operand {
        let indices = self.sum(ZERO, [index, ZERO[1]], operand.lanes);
        let (mut lanes, mut offsets) = (0, [0; 64]);
        for lane in set_bits(indices.lanes) {
            let own = self.addresses(&Operand { base: 0, ..operand }).of(lane);
            let index = self.addresses(&indices).of(lane);
            let end = index * descriptor.stride + own + reach;
            // gfx8 counts its records in bytes.
            let is_inside = if self.decoder.features.is_gfx8 {
                end <= descriptor.records
            } else {
                index < descriptor.records
            };
            if is_inside && own + reach <= descriptor.stride && end <= u32::MAX.into() {
                lanes |= 1 << lane;
                offsets[lane as usize] = (end - reach) as u32;
            }
        }
        *self.state.results[0] = offsets;
        self.state.write(TEMPORARY, Cell::varying(lanes, 0), 0);
        let vector = [Word::cell(TEMPORARY), ZERO[1]];
        Operand { vector, lanes, origins: operand.origins | indices.origins, ..operand }
    }
}
