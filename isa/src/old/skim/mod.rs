//! Passes quickly over instructions that cannot matter to a walk, which is nearly all of them.
//!
//! Each value of each operand field has a precomputed summary, and one addition holds a summary against all
//! limits. A summary may overstate what is named, since whatever stops the skim is then decoded in full.

mod build;

use std::sync::Arc;

use super::PREFIX_BITS;

// A summary starts with a lane for each register file, which holds the number past the highest register.
const LANE: u32 = 10;
const LANE_LIMIT: u32 = (1 << (LANE - 1)) - 1;
const OVER_A_LIMIT: u64 = (1 | 1 << LANE | 1 << (2 * LANE)) << (LANE - 1);
const HAS_LITERAL: u64 = 1 << 30;
const STOP: u64 = 1 << 31;
// It ends in two masks of the first 16 SGPRs.
const WRITTEN: u32 = 32;
const READ: u32 = 48;

/// What a skim stops at, apart from control flow other than conditional branches.
pub struct Watch {
    /// For each register file, how many registers may be named.
    pub limits: [u32; 3],
    /// The least constant offset that a scalar load may not have.
    pub load_offsets: u32,
    /// The SGPRs that may not be read until they are written.
    pub unset: u16,
    /// The SGPRs that were written. The skim adds to them.
    pub written: u16,
}

/// The width of the widest field.
const FIELD_BITS: u32 = 9;
const INDEX_LENGTH: usize = 1 << 14;
/// For an opcode that always stops the skim.
const NO_SHAPE: u8 = u8::MAX;
/// For a conditional branch of one word that names no register. Shapes lie below it.
const BRANCH: u8 = NO_SHAPE - 1;

/// By a field's value, followed by as many bits of no meaning as make up [`FIELD_BITS`].
type Summaries = Arc<[u64; 1 << FIELD_BITS]>;

/// One field in a pair of words.
#[derive(Clone)]
struct Probe {
    /// The power of two that moves the field to the top, which takes fewer steps than a shift and a mask.
    factor: u64,
    summaries: Summaries,
}

impl Probe {
    #[inline(always)]
    fn read(&self, pair: u64) -> u64 {
        self.summaries[(pair.wrapping_mul(self.factor) >> (u64::BITS - FIELD_BITS)) as usize]
    }
}

/// The fields of an opcode. Unused probes lead to empty summaries.
struct Shape {
    /// In the first two words.
    usual: [Probe; 4],
    rare: Option<Box<Rare>>,
}

/// What few opcodes have.
enum Rare {
    /// Fields in the second and third word.
    Further([Probe; 2]),
    /// The bits of a scalar load's second word that are its offset.
    Offset(u32),
}

/// A format's opcode, as one run of bits in the first word.
#[derive(Clone, Copy, Default)]
struct Shelf {
    words: u8,
    shift: u8,
    mask: u16,
    start: u32,
}

pub struct Skimmer {
    shelves: [Shelf; 1 << PREFIX_BITS],
    /// Places in `shapes`, [`BRANCH`] or [`NO_SHAPE`]. The first is for formats that are never skimmed.
    index: [u8; INDEX_LENGTH],
    shapes: Vec<Shape>,
}

impl Skimmer {
    /// Passes over instructions from word `at` on, as far as `lengths` goes and has zeros, and writes their lengths
    /// there. Adds each conditional branch to `branches`, with the SGPRs that were written before it. Gives the word at
    /// which it stopped.
    #[inline(never)]
    pub fn skim(
        &self,
        code: &[[u8; 4]],
        lengths: &mut [u8],
        mut at: usize,
        watch: &mut Watch,
        branches: &mut Vec<(usize, u16)>,
    ) -> usize {
        let (end, shapes) = (lengths.len().min(code.len().saturating_sub(2)), &self.shapes[..]);
        let slack =
            |file: usize| u64::from(LANE_LIMIT.saturating_sub(watch.limits[file])) << (LANE * file as u32);
        let slack = slack(0) | slack(1) | slack(2);
        let read =
            |pair, probes: &[Probe]| probes.iter().fold(0, |all, probe| all | (probe.read(pair) + slack));
        let mut alerts = OVER_A_LIMIT | STOP | HAS_LITERAL | u64::from(watch.unset & !watch.written) << READ;
        let mut seen = u64::from(watch.written) << WRITTEN;
        while at < end && lengths[at] == 0 {
            let words = code[at..at + 3].as_flattened();
            let pair_at = |byte: usize| words[byte..].first_chunk().copied().map_or(0, u64::from_le_bytes);
            let pair = pair_at(0);
            let shelf = &self.shelves[(pair as u32 >> (32 - PREFIX_BITS)) as usize];
            let place = shelf.start + (pair as u32 >> shelf.shift & u32::from(shelf.mask));
            let place = self.index[place as usize % INDEX_LENGTH];
            let Some(shape) = shapes.get(usize::from(place)) else {
                std::hint::cold_path();
                if place != BRANCH {
                    break;
                }
                branches.push((at, (seen >> WRITTEN) as u16));
                lengths[at] = 1;
                at += 1;
                continue;
            };
            let (mut summary, mut length) = (read(pair, &shape.usual), shelf.words);
            if let Some(rare) = &shape.rare {
                std::hint::cold_path();
                match &**rare {
                    Rare::Further(probes) => summary |= read(pair_at(4), probes),
                    Rare::Offset(mask) if (pair >> 32) as u32 & mask >= watch.load_offsets => break,
                    Rare::Offset(_) => {}
                }
            }
            // As a branch, this lets the CPU start on the next instruction before the summaries have arrived.
            if summary & alerts != 0 {
                std::hint::cold_path();
                alerts &= !(seen >> WRITTEN << READ);
                if summary & alerts & !HAS_LITERAL != 0 {
                    break;
                }
                length += u8::from(summary & HAS_LITERAL != 0);
            }
            seen |= summary;
            lengths[at] = length;
            at += usize::from(length);
        }
        watch.written = (seen >> WRITTEN) as u16;
        at
    }
}
