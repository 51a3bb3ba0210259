//! Passes quickly over instructions that cannot matter to a walk, which is nearly all of them.
//!
//! Each value of each operand field has a precomputed summary, and one addition holds a summary against all
//! limits. A summary may overstate what is named, since whatever stops the skim is then decoded in full.

use super::class::Class;
use super::decode::{EXTENSIONS, File, LITERAL};
use super::format::{Bits, Field, Format, Kind, Window};
use super::opcode::{Meaning, Opcode, Quirk, Role, V0};
use super::{Decoder, PREFIX_BITS};

// A summary starts with a lane for each register file, which holds the number past the highest register.
const LANE: u32 = 10;
const LANE_LIMIT: u32 = (1 << (LANE - 1)) - 1;
const OVER_A_LIMIT: u64 = (1 | 1 << LANE | 1 << (2 * LANE)) << (LANE - 1);
const HAS_LITERAL: u64 = 1 << 30;
const STOP: u64 = 1 << 31;
// It ends in two masks of the first 16 SGPRs.
const WRITTEN: u32 = 32;
const READ: u32 = 48;

/// What a skim stops at, apart from control flow and scalar loads.
pub(crate) struct Watch {
    /// For each register file, how many registers may be named.
    pub(crate) limits: [u32; 3],
    /// The SGPRs that may not be read until they are written.
    pub(crate) unset: u16,
    /// The SGPRs that were written. The skim adds to them.
    pub(crate) written: u16,
}

/// What the values of a field mean, apart from where it lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Page {
    /// For a field of no bits.
    Always(u64),
    /// For a mode bit.
    StopIfSet,
    Operand {
        meaning: Meaning,
        width: u8,
        is_extensible: bool,
        may_be_agpr: bool,
    },
}

/// Where a field lies in a pair of words, and where the summaries of its values start.
#[derive(Clone, Copy, Default)]
struct Probe {
    shift: u32,
    mask: u32,
    page: u32,
}

/// The fields of an opcode. Unused probes lead to the first summary, which is empty.
#[derive(Clone, Copy, Default)]
struct Shape {
    /// In the first two words.
    usual: [Probe; 4],
    /// In the second and third word.
    further: [Probe; 2],
}

/// A format's opcode, as one run of bits in the first word.
#[derive(Clone, Copy, Default)]
struct Shelf {
    words: u8,
    shift: u8,
    mask: u16,
    start: u32,
}

/// Its tables have an entry for every index of 8 or 16 bits, which spares all bounds checks.
pub(crate) struct Skimmer {
    shelves: [Shelf; 1 << PREFIX_BITS],
    /// Places in `shapes`. The first shape always stops.
    index: Box<[u8; 1 << 16]>,
    shapes: [Shape; 1 << 8],
    summaries: Box<[u64; 1 << 16]>,
}

impl Skimmer {
    /// Passes over instructions from word `at` on, as far as `lengths` goes and has zeros, and writes their lengths
    /// there. Gives the word at which it stopped.
    #[inline(never)]
    pub(crate) fn skim(
        &self,
        code: &[[u8; 4]],
        lengths: &mut [u8],
        mut at: usize,
        watch: &mut Watch,
    ) -> usize {
        let slack =
            |file: usize| u64::from(LANE_LIMIT.saturating_sub(watch.limits[file])) << (LANE * file as u32);
        let slack = slack(0) | slack(1) | slack(2);
        let stops = OVER_A_LIMIT | STOP | u64::from(watch.unset) << READ;
        let (end, mut seen) =
            (lengths.len().min(code.len().saturating_sub(2)), u64::from(watch.written) << WRITTEN);
        while at < end && lengths[at] == 0 {
            let words = code[at..at + 3].as_flattened();
            let pair = |byte: usize| words[byte..].first_chunk().copied().map_or(0, u64::from_le_bytes);
            let read = |pair: u64, probes: &[Probe]| {
                let place = |probe: &Probe| {
                    (probe.page + (pair.wrapping_shr(probe.shift) as u32 & probe.mask)) as u16
                };
                probes
                    .iter()
                    .fold(0, |summary, probe| summary | (self.summaries[usize::from(place(probe))] + slack))
            };
            let first = pair(0) as u32;
            let shelf = &self.shelves[(first >> (32 - PREFIX_BITS)) as usize];
            let place = (shelf.start + (first >> shelf.shift & u32::from(shelf.mask))) as u16;
            let shape = &self.shapes[usize::from(self.index[usize::from(place)])];
            let mut summary = read(pair(0), &shape.usual);
            if shape.further[0].page != 0 {
                summary |= read(pair(4), &shape.further);
            }
            if summary & stops != 0 && summary & stops & !(seen >> WRITTEN << READ) != 0 {
                break;
            }
            seen |= summary;
            lengths[at] = shelf.words;
            // As a branch, this lets the CPU start on the next instruction before the summaries have arrived.
            if summary & HAS_LITERAL != 0 {
                std::hint::cold_path();
                lengths[at] += 1;
                at += 1;
            }
            at += usize::from(shelf.words);
        }
        watch.written = (seen >> WRITTEN) as u16;
        at
    }

    pub(super) fn new(decoder: &Decoder) -> Self {
        let (shelves, shapes) = ([Shelf::default(); _], [Shape::default(); _]);
        let skimmer = Self { shelves, index: zeros(), shapes, summaries: zeros() };
        let mut builder =
            Builder { decoder, skimmer, indexed: 1, summarised: 1, pages: Vec::new(), shapes: Vec::new() };
        builder.shape(vec![(Bits::default(), Page::Always(STOP))]);
        let shelves: Vec<_> = decoder.family.formats().iter().map(|format| builder.shelve(format)).collect();
        for (top, shelf) in (0..).zip(&mut builder.skimmer.shelves) {
            *shelf =
                decoder.family.format_of(top << (32 - PREFIX_BITS)).map(|at| shelves[at]).unwrap_or_default();
        }
        builder.skimmer
    }
}

fn zeros<T: Copy + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}

struct Builder<'d> {
    decoder: &'d Decoder,
    skimmer: Skimmer,
    /// The entries in use of the index and of the summaries.
    indexed: usize,
    summarised: usize,
    pages: Vec<(Page, u32)>,
    shapes: Vec<Vec<(Bits, Page)>>,
}

impl Builder<'_> {
    fn shelve(&mut self, format: &Format) -> Shelf {
        let parts = match format.kind {
            Kind::DualX => [format.opcode[0], self.decoder.dual_shelf.opcode[0]],
            Kind::Plain | Kind::Vector | Kind::Lds | Kind::Flat | Kind::Buffer => format.opcode,
            _ => return Shelf::default(),
        };
        let parts = || parts.iter().filter(|bits| bits.width > 0);
        let shift = parts().map(|bits| bits.first).min().unwrap_or(0);
        let Some(end @ ..32) = parts().map(|bits| bits.first + bits.width).max() else {
            return Shelf::default();
        };
        let (start, mask) = (self.indexed, (1 << (end - shift)) - 1);
        let significant = parts().fold(0, |all, bits| all | ((1 << bits.width) - 1) << (bits.first - shift));
        for number in 0..=mask {
            let mut words = Window::default();
            words[0] = format.first_word() | u32::from(number) << shift;
            self.skimmer.index[start + usize::from(number)] = match number & significant {
                same if same < number => self.skimmer.index[start + usize::from(same)],
                _ => fields_of(self.decoder, &words).and_then(|fields| self.shape(fields)).unwrap_or(0),
            };
        }
        self.indexed += usize::from(mask) + 1;
        Shelf { words: format.words, shift, mask, start: start as u32 }
    }

    /// `None` if the fields do not fit a shape, or the tables are full.
    fn shape(&mut self, fields: Vec<(Bits, Page)>) -> Option<u8> {
        if let Some(known) = self.shapes.iter().rposition(|known| *known == fields) {
            return Some(known as u8);
        }
        let (mut shape, place) = (Shape::default(), u8::try_from(self.shapes.len()).ok()?);
        let (mut usual, mut further) = (shape.usual.iter_mut(), shape.further.iter_mut());
        let mut in_order = fields.clone();
        in_order.sort_by_key(|(bits, _)| bits.first);
        for (bits, page) in in_order {
            let (probe, shift) = match (bits.first < 64).then(|| usual.next()).flatten() {
                Some(probe) => (probe, bits.first),
                None => (further.next()?, bits.first.checked_sub(32)?),
            };
            *probe = Probe { shift: shift.into(), mask: (1 << bits.width) - 1, page: self.page(page, bits)? };
        }
        self.skimmer.shapes[usize::from(place)] = shape;
        self.shapes.push(fields);
        Some(place)
    }

    fn page(&mut self, page: Page, bits: Bits) -> Option<u32> {
        if let Some((_, start)) = self.pages.iter().find(|known| known.0 == page) {
            return Some(*start);
        }
        let start = self.summarised;
        let summaries = self.skimmer.summaries.get_mut(start..start + (1 << bits.width))?;
        (0..).zip(summaries).for_each(|(value, summary)| *summary = page.summary(self.decoder, value));
        self.summarised += 1 << bits.width;
        self.pages.push((page, start as u32));
        Some(start as u32)
    }
}

/// `None` for an instruction that must always be decoded in full.
fn fields_of(decoder: &Decoder, words: &Window) -> Option<Vec<(Bits, Page)>> {
    let opcode = decoder.opcode_of(words)?;
    let is_plain = matches!(opcode.class, Class::Plain | Class::SignExtend | Class::AddLow | Class::AddHigh);
    let hides_extension = opcode.kind == Kind::Vector && opcode.count(Field::Src0) == 0;
    if !is_plain || hides_extension || opcode.quirk == Quirk::MatrixScale {
        return None;
    }
    let mut fields = Vec::with_capacity(8);
    add_operands(opcode, &mut fields);
    if opcode.kind == Kind::DualX {
        add_operands(decoder.second_of(words)?, &mut fields);
    }
    let mode = opcode.format.bits(if decoder.has_acc_bit { Field::Acc } else { Field::Tfe });
    if opcode.kind != Kind::Vector && mode.width > 0 {
        fields.push((mode, Page::StopIfSet));
    }
    Some(fields)
}

fn add_operands(opcode: &Opcode, fields: &mut Vec<(Bits, Page)>) {
    for slot in opcode.slots() {
        let (bits, mut meaning) = (opcode.format.bits(slot.field), slot.meaning);
        match (opcode.kind, slot.field) {
            (Kind::Buffer, Field::Addr) => meaning.count = 2,
            // Either register of the pair that the field chooses.
            (Kind::DualY, Field::Dst) => (meaning.scale, meaning.count) = (1, 2),
            _ => {}
        }
        let is_extensible = opcode.kind == Kind::Vector && slot.field == Field::Src0;
        let may_be_agpr = opcode.kind == Kind::Vector && opcode.quirk != Quirk::None;
        fields.push((bits, Page::Operand { meaning, width: bits.width, is_extensible, may_be_agpr }));
    }
    fields.extend(opcode.has_literal.then_some((Bits::default(), Page::Always(HAS_LITERAL))));
}

impl Page {
    fn summary(self, decoder: &Decoder, value: u32) -> u64 {
        let (meaning, is_extensible, may_be_agpr) = match self {
            Self::Always(summary) => return summary,
            Self::StopIfSet => return u64::from(value) * STOP,
            Self::Operand { meaning, is_extensible, may_be_agpr, .. } => {
                (meaning, is_extensible, may_be_agpr)
            }
        };
        let code = meaning.code(value);
        let Some(registers) = decoder.registers(code, meaning.count.into(), meaning.role) else {
            return match code {
                LITERAL if may_be_agpr => STOP,
                LITERAL if meaning.is_source => HAS_LITERAL,
                _ if is_extensible && EXTENSIONS.contains(&code) => STOP,
                _ => 0,
            };
        };
        let lane = |file: File| u64::from(registers.end()) << (LANE * file as u32);
        let low =
            u64::from(registers.low_sgprs()) << if meaning.role == Role::Written { WRITTEN } else { READ };
        lane(registers.file) | low | if may_be_agpr && code >= V0 { lane(File::Agpr) } else { 0 }
    }
}
