//! Vector steps. Where all sources are the same in every lane, a step is computed once.

use std::array;

use super::super::meaning::{Lanes, Partly};
use super::super::state::{Cell, CellId, EXEC, KnownBits, Row, row_of, spread};
use super::super::step::{BitField, Third, Vector, Word};
use super::Run;

const LANE_NUMBERS: Row = {
    let (mut numbers, mut lane) = ([0; 64], 0);
    while lane < 64 {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

/// The values of a source, in its own row or in `spare`.
#[inline(always)]
fn values<'r>(rows: &'r [Box<Row>], word: Word, cell: &Cell, spare: &'r mut Row) -> &'r Row {
    match word {
        Word::Cell(id) if cell.varies => row_of(rows, id),
        _ => {
            // A spare row is always filled whole.
            if spare[0] != cell.value {
                spare.fill(cell.value);
            }
            spare
        }
    }
}

/// The high dword of an address is nearly always the same in all lanes, and is quicker to work with as such.
#[inline]
fn shared_value(row: &Row, lanes: u64) -> Option<u32> {
    let (first, end) = (lanes.trailing_zeros() as usize, 64 - lanes.leading_zeros() as usize);
    let (value, rest) = row.get(first..end)?.split_first()?;
    (rest.iter().fold(0, |differences, other| differences | other ^ value) == 0).then_some(*value)
}

impl Run<'_> {
    #[inline]
    pub(super) fn vector(&mut self, step: &Vector) {
        let exec = self.state.mask(EXEC);
        let (meaning, shape) = (step.meaning, step.meaning.shape);
        let lows =
            [self.read(step.sources[0][0]), self.read(step.sources[1][0]), self.read(step.sources[2][0])];
        let mut low_lanes = lows.iter().fold(exec.ones, |lanes, cell| lanes & cell.whole_lanes());
        if shape.has_floats && !self.rounds_to_nearest {
            low_lanes = 0;
        }
        if low_lanes == 0 {
            return self.write_results(
                step,
                [Cell::UNKNOWN; 2],
                KnownBits { ones: 0, zeros: exec.zeros },
                exec,
            );
        }
        let highs =
            [self.read(step.sources[0][1]), self.read(step.sources[1][1]), self.read(step.sources[2][1])];
        let mut cells = [[lows[0], highs[0]], [lows[1], highs[1]], [lows[2], highs[2]]];
        let mut carries = [0; 64];
        let third = match step.third {
            Third::Source => None,
            Third::LaneNumber => Some(&LANE_NUMBERS),
            Third::Carry(mask) => {
                let mask = self.state.mask(mask);
                low_lanes &= mask.ones | mask.zeros;
                cells[2][0].value = u32::from(mask.ones & low_lanes != 0);
                (mask.ones & low_lanes != 0 && mask.zeros & low_lanes != 0).then(|| {
                    spread(mask.ones, &mut carries);
                    &carries
                })
            }
        };
        let mut lanes = highs.iter().fold(low_lanes, |lanes, cell| lanes & cell.whole_lanes());
        if meaning.partly == Partly::ShiftedLeft && !lows[0].varies && lows[0].value & 32 != 0 {
            lanes = low_lanes;
        }
        let origins = cells.as_flattened().iter().fold(0, |origins, cell| origins | cell.origins);
        let mut results = [Cell::varying(0, origins); 2];
        let flags = if third.is_some() || cells.as_flattened().iter().any(|cell| cell.varies) {
            let (flags, plain) = self.each_lane(step, &cells, third);
            low_lanes &= plain;
            lanes &= plain;
            if shape.result == 2
                && let Some(value) = shared_value(&self.state.results[1], lanes)
            {
                results[1] = Cell { origins, ..Cell::constant(value) };
            }
            flags
        } else {
            let [a, b, c] = cells.map(|[low, high]| u64::from(low.value) | u64::from(high.value) << 32);
            let outcome = (meaning.one)(a, b, c);
            let (result, flag) = outcome.unwrap_or_default();
            results =
                [result as u32, (result >> 32) as u32].map(|value| Cell { origins, ..Cell::constant(value) });
            if outcome.is_none() {
                (low_lanes, lanes) = (0, 0);
            }
            u64::from(flag).wrapping_neg()
        };
        results[0].lanes = if meaning.partly == Partly::Nothing { lanes } else { low_lanes };
        results[1].lanes = lanes;
        let decided = if shape.has_flag { lanes } else { 0 };
        self.write_results(
            step,
            results,
            KnownBits { ones: flags & decided, zeros: !flags & decided | exec.zeros },
            exec,
        );
    }

    /// Gives the flags, and the lanes whose numbers were plain.
    #[inline]
    fn each_lane(&mut self, step: &Vector, cells: &[[Cell; 2]; 3], third: Option<&Row>) -> (u64, u64) {
        let (count, state) = (self.state.lane_count(), &mut *self.state);
        let mut sources = [[&LANE_NUMBERS; 2]; 3];
        for (place, spares) in self.repeated.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            for (half, spare) in spares.iter_mut().enumerate().take(step.meaning.shape.sources[place].into())
            {
                sources[place][half] =
                    values(&state.rows, step.sources[place][half], &cells[place][half], spare);
            }
        }
        sources[2][0] = third.unwrap_or(sources[2][0]);
        let [low, high] = &mut state.results;
        let mut lanes = Lanes { low, high, flags: 0, plain: 0 };
        (step.meaning.each_lane)(&sources, &mut lanes, count);
        (lanes.flags, lanes.plain)
    }

    #[inline(always)]
    fn write_results(&mut self, step: &Vector, results: [Cell; 2], flags: KnownBits, exec: KnownBits) {
        if let Some(to) = step.to {
            self.state.write_lanes(to, results[0], 0, exec);
            if step.meaning.shape.result == 2 {
                self.state.write_lanes(to + 1, results[1], 1, exec);
            }
        }
        for mask in step.masks.into_iter().flatten() {
            self.state.set_bits(mask, self.state.lane_count() == 64, flags, 0);
        }
    }

    #[inline]
    pub(super) fn choose(&mut self, sources: [Word; 2], mask: CellId, to: CellId) {
        let (on, mask) = (self.state.mask(EXEC).ones, self.state.mask(mask));
        let [a, b] = sources.map(|word| self.read(word));
        let [from_a, from_b] = [on & mask.zeros & a.lanes, on & mask.ones & b.lanes];
        if from_a == 0 || from_b == 0 {
            let (word, cell, lanes) =
                if from_a == 0 { (sources[1], b, from_b) } else { (sources[0], a, from_a) };
            return self.move_cell(word, Cell { lanes, ..cell }, &BitField::WHOLE, to);
        }
        let (state, [spare_a, spare_b, ..]) = (&mut *self.state, &mut *self.repeated);
        let (a_values, b_values) =
            (values(&state.rows, sources[0], &a, spare_a), values(&state.rows, sources[1], &b, spare_b));
        let chosen = &mut *state.results[0];
        spread(from_b, chosen);
        *chosen = array::from_fn(|lane| a_values[lane] & !chosen[lane] | b_values[lane] & chosen[lane]);
        let unknown_bits = a.unknown_bits | b.unknown_bits;
        state.write(to, Cell { unknown_bits, ..Cell::varying(from_a | from_b, a.origins | b.origins) }, 0);
    }

    #[inline]
    pub(super) fn move_bits(&mut self, from: Word, field: &BitField, to: CellId) {
        self.move_cell(from, self.read(from), field, to);
    }

    /// `from` has the row of a cell that varies.
    #[inline]
    pub(super) fn move_cell(&mut self, from: Word, cell: Cell, field: &BitField, to: CellId) {
        if field.others != 0 && field.keeps_others {
            return self.insert_cell(from, cell, field, to);
        }
        let unknown_bits = BitField { xor: 0, ..*field }.of(cell.unknown_bits) | field.others;
        let lanes = if unknown_bits == !0 { 0 } else { cell.lanes };
        let mut new = Cell { lanes, unknown_bits, value: field.of(cell.value), ..cell };
        if let (Word::Cell(id), true) = (from, cell.varies && lanes != 0) {
            let (count, state) = (self.state.lane_count(), &mut *self.state);
            let (sources, results) = (row_of(&state.rows, id), &mut *state.results[0]);
            if *field == BitField::WHOLE {
                *results = *sources;
            } else {
                results[..count]
                    .iter_mut()
                    .zip(sources)
                    .for_each(|(result, source)| *result = field.of(*source));
                // Such as the sign of an index, or the y in the ids of a flat workgroup.
                if field.first > 0
                    && let Some(value) = shared_value(results, lanes)
                {
                    new = Cell { value, varies: false, ..new };
                }
            }
        }
        self.state.write(to, new, 0);
    }

    /// The same, where the other bits of the result keep their value.
    #[inline(never)]
    fn insert_cell(&mut self, from: Word, cell: Cell, field: &BitField, to: CellId) {
        let (on, old) = (self.state.mask(EXEC).ones, self.state[to]);
        let moved_unknown = BitField { xor: 0, ..*field }.of(cell.unknown_bits);
        let (lanes, unknown_bits) = match (cell.lanes & on, old.lanes & on) {
            (0, lanes) => (lanes, old.unknown_bits | !field.others),
            (lanes, old_lanes) if lanes & !old_lanes != 0 => (lanes, moved_unknown | field.others),
            (lanes, _) => (lanes, moved_unknown | old.unknown_bits & field.others),
        };
        let insert = |new: u32, old: u32| field.of(new) | old & field.others;
        let varies = cell.varies || old.varies;
        if varies {
            let (state, [spare_new, spare_old, ..]) = (&mut *self.state, &mut *self.repeated);
            let news = values(&state.rows, from, &cell, spare_new);
            let olds = values(&state.rows, Word::Cell(to), &old, spare_old);
            *state.results[0] = array::from_fn(|lane| insert(news[lane], olds[lane]));
        }
        let (origins, value) = (cell.origins | old.origins, insert(cell.value, old.value));
        self.state.write(to, Cell { lanes, origins, unknown_bits, value, varies }, 0);
    }

    pub(super) fn read_lane(&mut self, from: CellId, lane: Option<Word>, to: CellId) {
        let (exec, cell) = (self.state.mask(EXEC), self.state[from]);
        let lane = match lane {
            Some(lane) => self.known(lane),
            None if exec.zeros == !0 => Some(0),
            None => Some(exec.zeros.trailing_ones()).filter(|first| exec.ones >> first & 1 == 1),
        };
        let lane =
            lane.map(|lane| lane % self.state.lane_count() as u32).filter(|lane| cell.lanes >> lane & 1 == 1);
        self.state[to] = lane.map_or(Cell::UNKNOWN, |lane| Cell {
            lanes: !0,
            value: self.state.value_in_lane(from, lane),
            varies: false,
            ..cell
        });
    }

    pub(super) fn write_lane(&mut self, from: Word, lane: Word, to: CellId) {
        let Some(lane) = self.known(lane) else { return self.state.forget(to..to + 1) };
        let lane = 1 << (lane % self.state.lane_count() as u32);
        // The other lanes must not lose bits to this one.
        let new = if self.known(from).is_some() { self.read(from) } else { Cell::UNKNOWN };
        self.state.write_lanes(to, new, 0, KnownBits { ones: lane, zeros: !lane });
    }
}
