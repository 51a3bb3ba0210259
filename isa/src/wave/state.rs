//! What is known of a wave's registers and its scratch.

use std::mem;
use std::ops::{Add, Index, IndexMut, Range};

use super::access::set_bits;
use super::dispatch::Loaded;
use crate::register::{RegisterFile, Registers};

/// A dword in each lane.
pub(super) type Row = [u32; 64];

/// A register, or a dword of each lane's scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CellId(u16);

// Each scalar file is followed by room for a range that runs over its end.
const TTMP: CellId = CellId(128);
pub(super) const VCC: CellId = CellId(160);
pub(super) const EXEC: CellId = CellId(162);
pub(super) const SCC: CellId = CellId(164);
const M0: CellId = CellId(165);
/// By how many units an approximate reciprocal is moved.
pub(super) const NUDGE: CellId = CellId(166);
pub(super) const ALWAYS_ZERO: CellId = CellId(167);
/// Takes the results that nothing keeps. It is never read.
pub(super) const DISCARDED: CellId = CellId(168);
/// For an instruction that overwrites what it still needs.
pub(super) const SAVED_PAIR: CellId = CellId(170);
pub(super) const NEVER_KNOWN: CellId = CellId(172);
/// As [`ALWAYS_ZERO`], with [`OriginWords::CODE_ADDRESS`] as its origin.
pub(super) const ZERO_OF_CODE: CellId = CellId(173);
/// Six vectors for the steps into which an instruction is split. They keep no old lanes.
pub(super) const TEMPORARY: CellId = CellId(174);
const VGPRS: CellId = CellId(180);
const AGPRS: CellId = CellId(VGPRS.0 + 256 + 40);
const SCRATCH: CellId = CellId(AGPRS.0 + 256 + 40);
/// Deeper parts of a stack are unknown.
const SCRATCH_DWORDS: u16 = 2048;
/// A power of two, so that an index needs no check.
const CELLS: usize = ALL_SCRATCH.end.index().next_power_of_two();

pub(super) const ALL_SGPRS: Range<CellId> = CellId(0)..SCC;
pub(super) const ALL_VGPRS: Range<CellId> = VGPRS..SCRATCH;
pub(super) const ALL_SCRATCH: Range<CellId> = SCRATCH..CellId(SCRATCH.0 + SCRATCH_DWORDS);

impl CellId {
    /// `None` for the registers that no address depends on.
    pub(super) fn of(registers: Registers) -> Option<Self> {
        let (start, room) = match registers.file {
            RegisterFile::Sgpr => (CellId(0), 128),
            RegisterFile::Ttmp => (TTMP, 32),
            RegisterFile::Vcc => (VCC, 2),
            RegisterFile::Exec => (EXEC, 2),
            RegisterFile::Scc => (SCC, 1),
            RegisterFile::M0 => (M0, 1),
            RegisterFile::Vgpr => (VGPRS, 296),
            RegisterFile::Agpr => (AGPRS, 296),
            _ => return None,
        };
        (registers.end() <= room).then(|| start + registers.first)
    }

    pub(super) fn of_scratch(byte: u32) -> Option<Self> {
        (byte / 4 < SCRATCH_DWORDS.into()).then(|| SCRATCH + (byte / 4) as u16)
    }

    pub(super) fn is_scalar(self) -> bool {
        self < TEMPORARY
    }

    #[inline]
    const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Add<u16> for CellId {
    type Output = Self;

    #[inline]
    fn add(self, count: u16) -> Self {
        Self(self.0 + count)
    }
}

/// What is known of one. A bit is known if its lane is in `lanes` and it is not in `unknown_bits`. A scalar has all
/// lanes or none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub(super) lanes: u64,
    /// A bit for each of the words of the arguments that it was computed from. [`OriginWords`] says which they are.
    pub(super) origins: u64,
    pub(super) unknown_bits: u32,
    /// Unless it varies.
    pub(super) value: u32,
    /// Whether its values are in a row.
    pub(super) varies: bool,
}

impl Cell {
    pub(super) const UNKNOWN: Self = Self { lanes: 0, origins: 0, unknown_bits: !0, value: 0, varies: false };

    #[inline]
    pub(super) const fn constant(value: u32) -> Self {
        Self { lanes: !0, origins: 0, unknown_bits: 0, value, varies: false }
    }

    #[inline]
    pub(super) const fn varying(lanes: u64, origins: u64) -> Self {
        Self { lanes, origins, unknown_bits: 0, value: 0, varies: true }
    }

    /// The lanes in which all its bits are known.
    #[inline]
    pub(super) fn whole_lanes(&self) -> u64 {
        if self.unknown_bits == 0 { self.lanes } else { 0 }
    }
}

/// Some bits of a scalar or a pair. In a lane mask, each is a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct KnownBits {
    pub(super) ones: u64,
    pub(super) zeros: u64,
}

impl KnownBits {
    #[inline]
    pub(super) fn of([low, high]: [Cell; 2]) -> Self {
        let join = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (value, known) = (join(low.value, high.value), !join(low.unknown_bits, high.unknown_bits));
        Self { ones: value & known, zeros: !value & known }
    }

    /// Whether any of these bits is set.
    #[inline]
    pub(super) fn any(self, among: u64) -> Option<bool> {
        if self.ones & among != 0 { Some(true) } else { (self.zeros & among == among).then_some(false) }
    }
}

/// The 8-byte words of the arguments that the bits of [`Cell::origins`] stand for. The first have a bit each. Later
/// ones get one as they are loaded, and then share the last.
#[derive(Debug, Default)]
pub(super) struct OriginWords(Vec<u32>);

impl OriginWords {
    const FIXED: u32 = 32;
    pub(super) const OTHERS: u64 = 1 << 62;
    /// No word, but the made-up address of the code. What comes from it serves only to find a function.
    pub(super) const CODE_ADDRESS: u64 = 1 << 63;

    #[inline]
    fn bit(&mut self, byte: u32) -> u64 {
        let word = byte / 8;
        if word < Self::FIXED {
            return 1 << word;
        }
        let place = self.0.iter().position(|known| *known == word).unwrap_or(self.0.len());
        if place == self.0.len() && Self::FIXED + (place as u32) < 62 {
            self.0.push(word);
        }
        1 << (Self::FIXED + place as u32)
    }

    pub(super) fn offset(&self, bit: u32) -> Option<u32> {
        Some(
            8 * bit
                .checked_sub(Self::FIXED)
                .map_or(Some(bit), |place| self.0.get(place as usize).copied())?,
        )
    }
}

/// Those of a cell that varies.
#[derive(Clone, Debug)]
pub(super) struct Values {
    /// Boxed, so that a result can trade places with it.
    pub(super) row: Box<Row>,
    /// Some lanes, and the least and the most in them. A loop accesses the same registers with many offsets.
    bounds: std::cell::Cell<(u64, u32, u32)>,
}

impl Values {
    /// The least and the most among these lanes, of which there must be one.
    #[inline]
    pub(super) fn bounds(&self, lanes: u64) -> (u32, u32) {
        if self.bounds.get().0 != lanes {
            self.find_bounds(lanes);
        }
        let (_, least, most) = self.bounds.get();
        (least, most)
    }

    #[inline(never)]
    fn find_bounds(&self, lanes: u64) {
        let widen = |(least, most): (u32, u32), value: u32| (least.min(value), most.max(value));
        let first = &self.row[..lanes.trailing_ones() as usize];
        // Addresses mostly rise with the lane, which is quicker to see than a minimum.
        let rises = || first.iter().zip(&first[1..]).fold(true, |rises, (one, next)| rises & (one <= next));
        let (least, most) = match lanes & lanes.wrapping_add(1) {
            0 if rises() => (first[0], first[first.len() - 1]),
            0 => first.iter().copied().fold((!0, 0), widen),
            _ => set_bits(lanes).map(|lane| self.row[lane as usize]).fold((!0, 0), widen),
        };
        self.bounds.set((lanes, least, most));
    }
}

pub(super) struct State {
    cells: Box<[Cell; CELLS]>,
    /// For each file of vectors, the end of those that may be known.
    used_ends: [CellId; 3],
    pub(super) rows: Vec<Values>,
    /// The low and the high dwords of a result.
    pub(super) results: [Box<Row>; 2],
    pub(super) origin_words: OriginWords,
    /// The values with [`OriginWords::CODE_ADDRESS`] that were spilled to a lane. A register has one origin for all its
    /// lanes, so they are known again by their value.
    pub(super) spilled_code: Vec<u32>,
    /// A bit for each lane of a wave.
    pub(super) all_lanes: u64,
}

impl Default for State {
    fn default() -> Self {
        Self {
            cells: vec![Cell::UNKNOWN; CELLS].try_into().expect("it has that length"),
            used_ends: [VGPRS, AGPRS, SCRATCH],
            rows: Vec::new(),
            results: [(); 2].map(|()| Box::new([0; 64])),
            origin_words: OriginWords::default(),
            spilled_code: Vec::new(),
            all_lanes: 0,
        }
    }
}

impl Index<CellId> for State {
    type Output = Cell;

    #[inline]
    fn index(&self, id: CellId) -> &Cell {
        &self.cells[id.index() % CELLS]
    }
}

/// For scalars.
impl IndexMut<CellId> for State {
    #[inline]
    fn index_mut(&mut self, id: CellId) -> &mut Cell {
        &mut self.cells[id.index() % CELLS]
    }
}

/// The row of a cell that varies.
#[inline]
pub(super) fn row_of(rows: &[Values], id: CellId) -> &Row {
    &values_of(rows, id).row
}

#[inline]
pub(super) fn values_of(rows: &[Values], id: CellId) -> &Values {
    &rows[id.index() - TEMPORARY.index()]
}

/// The lanes of a mask as all ones or zeros.
#[inline]
pub(super) fn spread(mask: u64) -> Row {
    const NIBBLES: [[u32; 4]; 16] = {
        let (mut table, mut place) = ([[0; 4]; 16], 0);
        while place < 64 {
            table[place / 4][place % 4] = ((place as u32 / 4) >> (place % 4) & 1).wrapping_neg();
            place += 1;
        }
        table
    };
    let mut row = [0; 64];
    for (index, four) in row.as_chunks_mut().0.iter_mut().enumerate() {
        *four = NIBBLES[(mask >> (4 * index) & 15) as usize];
    }
    row
}

impl State {
    pub(super) fn reset(&mut self, wave_size: u32) {
        self.cells[..VGPRS.index()].fill(Cell::UNKNOWN);
        self[ALWAYS_ZERO] = Cell::constant(0);
        self[ZERO_OF_CODE] = Cell { origins: OriginWords::CODE_ADDRESS, ..Cell::constant(0) };
        self.forget(ALL_VGPRS);
        self.forget(ALL_SCRATCH);
        self.used_ends = [VGPRS, AGPRS, SCRATCH];
        self.origin_words.0.clear();
        self.spilled_code.clear();
        self.all_lanes = u64::MAX >> (64 - wave_size);
    }

    #[inline]
    pub(super) fn lane_count(&self) -> usize {
        if self.all_lanes == u64::MAX { 64 } else { 32 }
    }

    #[inline]
    pub(super) fn forget(&mut self, range: Range<CellId>) {
        let end = match range.end {
            end if end <= VGPRS => end,
            end if end <= AGPRS => end.min(self.used_ends[0]),
            end if end <= SCRATCH => {
                self.forget_up_to(range.start, self.used_ends[0]);
                return self.forget_up_to(range.start.max(AGPRS), end.min(self.used_ends[1]));
            }
            end => end.min(self.used_ends[2]),
        };
        self.forget_up_to(range.start, end);
    }

    #[inline]
    fn forget_up_to(&mut self, start: CellId, end: CellId) {
        self.cells[start.min(end).index()..end.index()].fill(Cell::UNKNOWN);
    }

    /// The cell for what a load has found.
    #[inline]
    pub(super) fn loaded(&mut self, found: Option<Loaded>) -> Cell {
        found.map_or(Cell::UNKNOWN, |(value, byte)| Cell {
            origins: byte.map_or(0, |byte| self.origin_words.bit(byte)),
            ..Cell::constant(value)
        })
    }

    #[inline]
    pub(super) fn set_pair(&mut self, first: CellId, value: u64) {
        self.set_bits(first, true, KnownBits { ones: value, zeros: !value }, 0);
    }

    #[inline]
    pub(super) fn set_bits(&mut self, first: CellId, is_pair: bool, bits: KnownBits, origins: u64) {
        let unknown = !(bits.ones | bits.zeros);
        let half = |shift: u32| Cell {
            origins,
            unknown_bits: (unknown >> shift) as u32,
            ..Cell::constant((bits.ones >> shift) as u32)
        };
        self[first] = half(0);
        if is_pair {
            self[first + 1] = half(32);
        }
    }

    #[inline]
    pub(super) fn set_scc(&mut self, value: Option<bool>, origins: u64) {
        let origins = origins & OriginWords::CODE_ADDRESS;
        self[SCC] = value.map_or(Cell::UNKNOWN, |value| Cell { origins, ..Cell::constant(value.into()) });
    }

    /// SCC, for a branch or a choice.
    #[inline]
    pub(super) fn condition(&self) -> Option<bool> {
        let scc = &self[SCC];
        (scc.whole_lanes() == !0 && scc.origins & OriginWords::CODE_ADDRESS == 0).then_some(scc.value != 0)
    }

    /// The lane mask in a register, or in a pair. Lanes that the wave lacks are off.
    #[inline]
    pub(super) fn mask(&self, first: CellId) -> KnownBits {
        let KnownBits { ones, zeros } = KnownBits::of([self[first], self[first + 1]]);
        KnownBits { ones: ones & self.all_lanes, zeros: zeros | !self.all_lanes }
    }

    #[inline]
    pub(super) fn value_in_lane(&self, id: CellId, lane: u32) -> u32 {
        if self[id].varies { row_of(&self.rows, id)[lane as usize % 64] } else { self[id].value }
    }

    /// Writes a vector under EXEC. If it varies, its values are in this one of the results.
    #[inline(always)]
    pub(super) fn write(&mut self, to: CellId, new: Cell, result: usize) {
        self.write_lanes(to, new, result, self.mask(EXEC));
    }

    #[inline(always)]
    pub(super) fn write_lanes(&mut self, to: CellId, new: Cell, result: usize, written: KnownBits) {
        let kept = self[to].lanes & written.zeros & self.all_lanes;
        let kept = if kept != 0 && to >= VGPRS { kept } else { 0 };
        let new = Cell { lanes: new.lanes & written.ones, ..new };
        if new.lanes == 0 {
            self[to].lanes = kept;
        } else if kept == 0 {
            self.replace(to, new, result);
        } else {
            self.blend(to, new, result, kept);
        }
    }

    #[inline(always)]
    fn replace(&mut self, to: CellId, new: Cell, result: usize) {
        self[to] = new;
        if to >= self.used_ends[0] {
            let used_end = &mut self.used_ends[usize::from(to >= AGPRS) + usize::from(to >= SCRATCH)];
            *used_end = (to + 1).max(*used_end);
        }
        if new.varies {
            let place = to.index() - TEMPORARY.index();
            if place >= self.rows.len() {
                self.add_rows(place + 1);
            }
            let values = &mut self.rows[place];
            values.bounds.set((0, 0, 0));
            mem::swap(&mut values.row, &mut self.results[result]);
        }
    }

    #[cold]
    fn add_rows(&mut self, count: usize) {
        self.rows.resize(count, Values { row: Box::new([0; 64]), bounds: Default::default() });
    }

    #[inline(never)]
    fn blend(&mut self, to: CellId, new: Cell, result: usize, kept: u64) {
        let old = self[to];
        // A few bits in the lanes that are off are not worth those of the lanes that are on.
        if old.unknown_bits & !new.unknown_bits != 0 || old.origins & OriginWords::CODE_ADDRESS != 0 {
            return self.replace(to, new, result);
        }
        let varies = old.varies || new.varies || old.value != new.value;
        if varies {
            let (keeps, values) = (spread(kept), &mut *self.results[result]);
            if !new.varies {
                values.fill(new.value);
            }
            let olds = if old.varies { row_of(&self.rows, to) } else { &[old.value; 64] };
            for ((value, old), keeps) in values.iter_mut().zip(olds).zip(keeps) {
                *value = *value & !keeps | old & keeps;
            }
        }
        let blended = Cell { lanes: new.lanes | kept, origins: new.origins | old.origins, varies, ..new };
        self.replace(to, blended, result);
    }
}
