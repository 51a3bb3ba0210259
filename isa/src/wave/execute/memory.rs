//! Works out an access's addresses, shows it, and loads what can be known.

use super::super::access::{AccessKind, Addresses, MemoryAccess, Space};
use super::super::invented;
use super::super::state::{ALL_SCRATCH, Cell, EXEC, OriginWords, values_of};
use super::super::step::{Addressing, BitField, Data, Memory, Source, Word, ZERO};
use super::{Run, Stop};

/// The addresses of an access: a base, plus a source that may vary.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) base: u64,
    pub(super) vector: Source,
    /// Those that are on, and whose address is known.
    pub(super) lanes: u64,
    pub(super) origins: u64,
}

impl Operand {
    pub(super) const UNKNOWN: Self = Self { base: 0, vector: ZERO, lanes: 0, origins: 0 };
}

/// What an access turns out to touch.
pub(super) enum Touched {
    /// The same address in all of these lanes.
    One {
        address: u64,
        lanes: u64,
    },
    /// That byte of the scratch of each lane that is on, or any byte.
    Scratch(Option<u32>),
    Other,
}

impl Run<'_> {
    #[inline(never)]
    pub(super) fn memory(&mut self, step: &Memory) -> Result<(), Stop> {
        let on = if step.is_scalar { 1 } else { self.state.mask(EXEC).ones };
        let offset = i64::from(step.offset) as u64;
        let touched = match step.addressing {
            Addressing::Global { scalar, vector, is_flat } => {
                let mut operand = self.sum(scalar, vector, on);
                if step.is_scalar
                    && (operand.base | offset | self.read(vector[0]).value as u64)
                        & u64::from(step.bytes.min(4) - 1)
                        != 0
                {
                    // Generations differ in which of the parts lose their low bits.
                    operand.lanes = 0;
                }
                if operand.origins & OriginWords::CODE_ADDRESS != 0 && self.loads_the_constant(step, operand)
                {
                    return Ok(());
                }
                match if is_flat { self.in_an_aperture(step, operand) } else { None } {
                    Some(touched) => touched,
                    None => self.show(
                        step,
                        Space::Global,
                        Operand { base: operand.base.wrapping_add(offset), ..operand },
                    ),
                }
            }
            Addressing::Buffer { descriptor, index, vector, scalar } => {
                self.buffer(step, descriptor, index, vector, scalar, on)
            }
            Addressing::Scratch { scalar, vector } => {
                let address = self.one_address(self.sum([scalar, ZERO[1]], [vector, ZERO[1]], on));
                Touched::Scratch(address.and_then(|address| u32::try_from(address.wrapping_add(offset)).ok()))
            }
            Addressing::Lds(vector) => {
                let operand = self.lds_operand(vector, step.offset as u32, on);
                self.show(step, Space::Lds, operand);
                return Ok(());
            }
        };
        match (touched, step.kind, step.data) {
            (Touched::Scratch(byte), ..) => self.scratch(step, byte),
            (Touched::One { address, lanes }, AccessKind::Load, Some(data)) if invented::holds(address) => {
                self.load_constants(step, data, address, lanes);
            }
            // It might change its own arguments.
            (Touched::One { address, .. }, kind, _)
                if kind != AccessKind::Load && self.dispatch.load(address, 1).is_some() =>
            {
                return Err(Stop::Unmodelled);
            }
            (_, AccessKind::Load, Some(data)) => self.load_unknown(data),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn sum(&self, scalar: Source, vector: Source, on: u64) -> Operand {
        let cells = [self.read(scalar[0]), self.read(scalar[1]), self.read(vector[0]), self.read(vector[1])];
        Operand {
            base: u64::from(cells[0].value) | u64::from(cells[1].value) << 32,
            vector,
            lanes: cells.iter().fold(on, |lanes, cell| lanes & cell.whole_lanes()),
            origins: cells.iter().fold(0, |origins, cell| origins | cell.origins),
        }
    }

    /// The sum wraps round at 32 bits. Compilers rely on that, with a base below 0 and an offset that makes up for it.
    fn lds_operand(&mut self, vector: Word, offset: u32, on: u64) -> Operand {
        let operand = Operand { base: offset.into(), ..self.sum(ZERO, [vector, ZERO[1]], on) };
        let wraps =
            operand.lanes != 0 && offset != 0 && self.addresses(&operand).bounds(operand.lanes).1 >> 32 != 0;
        if wraps { Operand::UNKNOWN } else { operand }
    }

    #[inline(always)]
    pub(super) fn addresses(&self, operand: &Operand) -> Addresses<'_> {
        addresses(self.state, operand, [self.read(operand.vector[0]), self.read(operand.vector[1])])
    }

    /// The address that all lanes which may be on are known to have.
    pub(super) fn one_address(&self, operand: Operand) -> Option<u64> {
        let is_whole = operand.lanes != 0 && operand.lanes | self.state.mask(EXEC).zeros == !0;
        let (lowest, highest) = is_whole.then(|| self.addresses(&operand).bounds(operand.lanes))?;
        (lowest == highest).then_some(lowest)
    }

    /// `None` if the known lanes of a flat access are in global memory. The register alone picks the aperture.
    #[inline(never)]
    fn in_an_aperture(&mut self, step: &Memory, operand: Operand) -> Option<Touched> {
        if operand.lanes == 0 {
            return Some(Touched::Scratch(None));
        }
        let (lowest, highest) = self.addresses(&operand).bounds(operand.lanes);
        let is_whole = operand.lanes | self.state.mask(EXEC).zeros == !0;
        if !invented::may_be_apertures(lowest, highest) {
            if !is_whole && step.kind != AccessKind::Load {
                self.state.forget(ALL_SCRATCH);
            }
            return None;
        }
        Some(match (lowest >> 32 << 32, highest >> 32 << 32) {
            (invented::SHARED_BASE, invented::SHARED_BASE) if is_whole => {
                let base =
                    operand.base.wrapping_sub(invented::SHARED_BASE).wrapping_add_signed(step.offset.into());
                self.show(step, Space::Lds, Operand { base, ..operand });
                Touched::Other
            }
            (invented::PRIVATE_BASE, _) if is_whole && lowest == highest => {
                Touched::Scratch((lowest as u32).checked_add_signed(step.offset))
            }
            _ => Touched::Scratch(None),
        })
    }

    #[inline(always)]
    pub(super) fn show(&mut self, step: &Memory, space: Space, operand: Operand) -> Touched {
        let lanes = operand.lanes & self.work_items;
        if lanes == 0 || operand.origins & OriginWords::CODE_ADDRESS != 0 {
            return Touched::Other;
        }
        let cells = [self.read(operand.vector[0]), self.read(operand.vector[1])];
        let addresses = addresses(self.state, &operand, cells);
        let (lowest, highest) = addresses.bounds(lanes);
        if !invented::holds(lowest) && !invented::holds(highest) {
            (self.visit)(&MemoryAccess {
                at: step.at as usize,
                space,
                kind: step.kind,
                is_scalar: step.is_scalar,
                bytes: if step.is_scalar { step.bytes.min(4) } else { step.bytes }.into(),
                lanes,
                lowest,
                highest,
                addresses,
                origins: operand.origins,
                origin_words: &self.state.origin_words,
            });
        }
        if lowest == highest { Touched::One { address: lowest, lanes } } else { Touched::Other }
    }

    #[cold]
    fn loads_the_constant(&mut self, step: &Memory, operand: Operand) -> bool {
        let (Some((place, value)), Some(data)) = (self.constant, step.data) else { return false };
        let address = self.addresses(&operand).of(0).wrapping_add_signed(step.offset.into());
        let is_dword = step.is_scalar && step.kind == AccessKind::Load && step.bytes == 4;
        let is_loaded =
            is_dword && operand.lanes != 0 && address == invented::CODE.wrapping_add_signed(place);
        if is_loaded {
            self.state[data.first] = Cell::constant(value);
        }
        is_loaded
    }

    #[inline]
    fn load_constants(&mut self, step: &Memory, data: Data, address: u64, lanes: u64) {
        let bytes = step.bytes.min(4);
        let field = data.field(0, bytes);
        for index in 0..u16::from(data.count) {
            let found = self.dispatch.load(address + 4 * u64::from(index), bytes.into());
            let (cell, to) = (self.state.loaded(found), data.first + index);
            if !step.is_scalar {
                self.move_cell(Word::UNKNOWN, Cell { lanes: cell.lanes & lanes, ..cell }, &field, to);
            } else if bytes < 4 {
                self.state[to] = Cell { value: field.of(cell.value), ..cell };
            } else {
                self.state[to] = cell;
            }
        }
    }

    #[inline]
    pub(super) fn load_unknown(&mut self, data: Data) {
        if data.first.is_scalar() {
            return self.state.forget(data.first..data.first + data.count.into());
        }
        if data.width < 32 {
            return self.move_cell(Word::UNKNOWN, Cell::UNKNOWN, &data.field(0, 2), data.first);
        }
        let exec = self.state.mask(EXEC);
        (0..data.count)
            .for_each(|index| self.state.write_lanes(data.first + index.into(), Cell::UNKNOWN, 0, exec));
    }
}

#[inline(always)]
fn addresses<'s>(state: &'s super::State, operand: &Operand, cells: [Cell; 2]) -> Addresses<'s> {
    let row = |half: usize| cells[half].varies.then(|| values_of(&state.rows, operand.vector[half].cell));
    let shared =
        |half: usize| if cells[half].varies { 0 } else { u64::from(cells[half].value) << (32 * half) };
    Addresses { base: operand.base.wrapping_add(shared(0) | shared(1)), low: row(0), high: row(1) }
}

impl Data {
    /// How a load puts so many bytes of a dword, from this one on, into the register.
    #[inline]
    pub(super) fn field(&self, byte: u8, bytes: u8) -> BitField {
        BitField::at(8 * byte, 8 * bytes, self.is_signed).placed(self.place, self.width, self.keeps_others)
    }
}
