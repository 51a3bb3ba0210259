//! Vector steps. Where all sources are the same in every lane, a step is computed once.

use std::array;

use super::super::meaning::Partly;
use super::super::state::{Cell, CellId, EXEC, KnownBits, OriginWords, Row, Values, row_of, spread};
use super::super::step::{BitField, Third, Vector, Word};
use super::Run;

static LANE_NUMBERS: Row = {
    let (mut numbers, mut lane) = ([0; 64], 0);
    while lane < 64 {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

const MOST_SPILLED_CODE: usize = 128;

static ZEROS: Row = [0; 64];

/// A spare row is always filled whole.
#[inline(always)]
fn repeat(value: u32, spare: &mut Row) -> &Row {
    if spare[0] != value {
        *spare = [value; 64];
    }
    spare
}

/// The values of a source, in its own row or in `spare`.
#[inline(always)]
fn values<'r>(rows: &'r [Values], word: Word, cell: &Cell, spare: &'r mut Row) -> &'r Row {
    if cell.varies { row_of(rows, word.cell) } else { repeat(cell.value, spare) }
}

/// The high dword of an address is nearly always the same in all lanes, and is quicker to work with as such.
#[inline]
fn shared_value(row: &Row, lanes: u64) -> Option<u32> {
    let (first, end) = (lanes.trailing_zeros() as usize, 64 - lanes.leading_zeros() as usize);
    let (value, rest) = row.get(first..end)?.split_first()?;
    (rest.iter().fold(0, |differences, other| differences | other ^ value) == 0).then_some(*value)
}

#[inline(never)]
fn move_lanes(field: BitField, sources: &Row, results: &mut Row, count: usize) {
    for (results, sources) in
        results.as_chunks_mut::<32>().0.iter_mut().zip(sources.as_chunks::<32>().0).take(count / 32)
    {
        *results = sources.map(|source| field.of(source));
    }
}

impl Run<'_> {
    /// `DWORDS` is the most that a source or the result has.
    #[inline(never)]
    pub(super) fn vector<const DWORDS: usize>(&mut self, step: &Vector) {
        let (exec, meaning) = (self.state.mask(EXEC), step.meaning);
        // Of the low dwords, and of all.
        let (mut lanes, mut origins, mut varies, mut values) = ([exec.ones; 2], 0, false, [0; 3]);
        for half in 0..DWORDS {
            let (mut known, mut unknown_bits) = (lanes[half], 0);
            for (source, value) in step.sources.iter().zip(&mut values) {
                let cell = &self.state[source[half].cell];
                let of_code = u32::from(cell.origins & OriginWords::CODE_ADDRESS != 0);
                (known, unknown_bits) = (known & cell.lanes, unknown_bits | cell.unknown_bits | of_code);
                (origins, varies) = (origins | cell.origins, varies | cell.varies);
                *value |= u64::from(cell.value | source[half].added) << (32 * half);
            }
            lanes[half..].fill(if unknown_bits == 0 { known } else { 0 });
        }
        let origins = origins & !OriginWords::CODE_ADDRESS;
        if lanes[0] == 0 || meaning.shape.has_floats && !self.rounds_to_nearest {
            return self.write_results::<DWORDS>(
                step,
                [Cell::UNKNOWN; 2],
                KnownBits { ones: 0, zeros: 0 },
                exec,
            );
        }
        if DWORDS == 2
            && meaning.partly == Partly::ShiftedLeft
            && !self.state[step.sources[0][0].cell].varies
            && values[0] & 32 != 0
        {
            lanes[1] = lanes[0];
        }
        let mut third = step.third;
        if let Third::Carry(mask) = third {
            let mask = self.state.mask(mask);
            lanes = lanes.map(|lanes| lanes & (mask.ones | mask.zeros));
            if mask.ones & lanes[0] == 0 || mask.zeros & lanes[0] == 0 {
                (values[2], third) = ((mask.ones & lanes[0] != 0).into(), Third::Source);
            }
        }
        varies |= !matches!(third, Third::Source);
        let (mut result, mut high_varies) = (0, varies);
        let (flags, plain) = if varies {
            self.each_lane::<DWORDS>(step, values, third)
        } else if let Some((computed, flag)) = (meaning.one)(values[0], values[1], values[2]) {
            result = computed;
            (u64::from(flag).wrapping_neg(), !0)
        } else {
            (0, 0)
        };
        let whole = lanes[1] & plain;
        if DWORDS == 2
            && varies
            && meaning.shape.result == 2
            && let Some(high) = shared_value(&self.state.results[1], whole)
        {
            (result, high_varies) = (u64::from(high) << 32, false);
        }
        let low = if DWORDS == 1 || meaning.partly == Partly::Nothing { whole } else { lanes[0] & plain };
        let results = [
            Cell { lanes: low, origins, unknown_bits: 0, value: result as u32, varies },
            Cell {
                lanes: whole,
                origins,
                unknown_bits: 0,
                value: (result >> 32) as u32,
                varies: high_varies,
            },
        ];
        let decided = if meaning.shape.has_flag { whole } else { 0 };
        self.write_results::<DWORDS>(
            step,
            results,
            KnownBits { ones: flags & decided, zeros: !flags & decided },
            exec,
        );
    }

    /// Gives the flags, and the lanes whose numbers were plain. `shared` has the sources that do not vary.
    #[inline(always)]
    fn each_lane<const DWORDS: usize>(
        &mut self,
        step: &Vector,
        shared: [u64; 3],
        third: Third,
    ) -> (u64, u64) {
        let (count, state) = (self.state.lane_count(), &mut *self.state);
        let mut sources = [[&ZEROS; 2]; 3];
        let varying: [[bool; DWORDS]; 3] =
            step.sources.map(|source| array::from_fn(|half| state[source[half].cell].varies));
        let carries = if let Third::Carry(mask) = third { Some(spread(state.mask(mask).ones)) } else { None };
        for (place, spares) in self.repeated.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            for (half, spare) in spares[..DWORDS].iter_mut().enumerate() {
                let value = (shared[place] >> (32 * half)) as u32;
                if varying[place][half] {
                    sources[place][half] = row_of(&state.rows, step.sources[place][half].cell);
                } else if value != 0 {
                    sources[place][half] = repeat(value, spare);
                }
            }
        }
        if !matches!(third, Third::Source) {
            sources[2][0] = carries.as_ref().unwrap_or(&LANE_NUMBERS);
        }
        let [low, high] = &mut state.results;
        (step.meaning.each_lane)(&sources, low, high, count)
    }

    /// A lane that is off gets 0 in a mask.
    #[inline(always)]
    fn write_results<const DWORDS: usize>(
        &mut self,
        step: &Vector,
        results: [Cell; 2],
        flags: KnownBits,
        exec: KnownBits,
    ) {
        if let Some(to) = step.to {
            self.state.write_lanes(to, results[0], 0, exec);
            if DWORDS == 2 && step.meaning.shape.result == 2 {
                self.state.write_lanes(to + 1, results[1], 1, exec);
            }
        }
        let (flags, is_pair) =
            (KnownBits { zeros: flags.zeros | exec.zeros, ..flags }, self.state.lane_count() == 64);
        if let Some(mask) = step.masks[0] {
            self.state.set_bits(mask, is_pair, flags, 0);
            step.masks[1].inspect(|second| self.state.set_bits(*second, is_pair, flags, 0));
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
        let is_b = spread(from_b);
        *state.results[0] = array::from_fn(|lane| a_values[lane] & !is_b[lane] | b_values[lane] & is_b[lane]);
        let unknown_bits = a.unknown_bits | b.unknown_bits;
        state.write(to, Cell { unknown_bits, ..Cell::varying(from_a | from_b, a.origins | b.origins) }, 0);
    }

    #[inline]
    pub(super) fn move_bits(&mut self, from: Word, field: &BitField, to: CellId) {
        let cell = self.read(from);
        if !cell.varies && *field == BitField::WHOLE {
            return self.state.write(to, cell, 0);
        }
        self.move_cell(from, cell, field, to);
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
        if cell.varies && lanes != 0 {
            let (count, state) = (self.state.lane_count(), &mut *self.state);
            let (sources, results) = (row_of(&state.rows, from.cell), &mut *state.results[0]);
            if *field == BitField::WHOLE {
                *results = *sources;
            } else {
                move_lanes(*field, sources, results, count);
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
            let olds = values(&state.rows, Word::cell(to), &old, spare_old);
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
        self.state[to] = lane.map_or(Cell::UNKNOWN, |lane| {
            let value = self.state.value_in_lane(from, lane);
            let of_code =
                if self.state.spilled_code.contains(&value) { OriginWords::CODE_ADDRESS } else { 0 };
            Cell { lanes: !0, value, varies: false, origins: cell.origins | of_code, ..cell }
        });
    }

    pub(super) fn write_lane(&mut self, from: Word, lane: Word, to: CellId) {
        let Some(lane) = self.known(lane) else { return self.state.forget(to..to + 1) };
        let lane = 1 << (lane % self.state.lane_count() as u32);
        // The other lanes must not lose bits to this one.
        let mut new = if self.known(from).is_some() { self.read(from) } else { Cell::UNKNOWN };
        if new.origins & OriginWords::CODE_ADDRESS != 0 {
            let spilled = &mut self.state.spilled_code;
            if !spilled.contains(&new.value) && spilled.len() < MOST_SPILLED_CODE {
                spilled.push(new.value);
            }
            new = if spilled.contains(&new.value) { Cell::constant(new.value) } else { Cell::UNKNOWN };
        }
        self.state.write_lanes(to, new, 0, KnownBits { ones: lane, zeros: !lane });
    }
}
