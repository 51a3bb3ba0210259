//! Works out a skimmer's tables from a decoder's opcodes.

use std::sync::Arc;

use super::{
    BRANCH, FIELD_BITS, HAS_LITERAL, LANE, NO_SHAPE, Probe, READ, Rare, STOP, Shape, Shelf, Skimmer,
    Summaries, WRITTEN,
};
use crate::old::class::Class;
use crate::old::decode::{EXTENSIONS, File, LITERAL};
use crate::old::family::Family;
use crate::old::format::{Bits, Field, Format, Kind, Window};
use crate::old::opcode::{Meaning, Opcode, Quirk, Role, V0};
use crate::old::{Decoder, PREFIX_BITS};

/// What the values of a field mean, apart from where it lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Page {
    /// For a field of no bits.
    Always(u64),
    /// For a mode bit.
    StopIf(bool),
    Operand {
        meaning: Meaning,
        width: u8,
        is_extensible: bool,
        may_be_agpr: bool,
    },
}

/// All that a [`Shape`] is made from.
#[derive(Clone, Default, PartialEq, Eq)]
struct Layout {
    offset_mask: Option<u32>,
    fields: Vec<(Bits, Page)>,
}

impl Skimmer {
    pub(crate) fn new(decoder: &Decoder) -> Box<Self> {
        let mut skimmer =
            Box::new(Self { shelves: [Shelf::default(); _], index: [NO_SHAPE; _], shapes: Vec::new() });
        let mut builder =
            Builder { decoder, skimmer: &mut skimmer, indexed: 1, pages: Vec::new(), layouts: Vec::new() };
        let shelves: Vec<_> = decoder.family.formats().iter().map(|format| builder.shelve(format)).collect();
        for (top, shelf) in (0..).zip(&mut skimmer.shelves) {
            *shelf =
                decoder.family.format_of(top << (32 - PREFIX_BITS)).map(|at| shelves[at]).unwrap_or_default();
        }
        skimmer
    }
}

struct Builder<'d> {
    decoder: &'d Decoder,
    skimmer: &'d mut Skimmer,
    /// The entries in use of the index.
    indexed: usize,
    pages: Vec<(Page, Summaries)>,
    layouts: Vec<Layout>,
}

impl Builder<'_> {
    fn shelve(&mut self, format: &Format) -> Shelf {
        let parts = match format.kind {
            Kind::DualX => [format.opcode[0], self.decoder.dual_shelf.opcode[0]],
            Kind::Plain | Kind::Vector | Kind::ScalarMemory | Kind::Lds | Kind::Flat | Kind::Buffer => {
                format.opcode
            }
            _ => return Shelf::default(),
        };
        let parts = || parts.iter().filter(|bits| bits.width > 0);
        let shift = parts().map(|bits| bits.first).min().unwrap_or(0);
        let Some(end @ ..32) = parts().map(|bits| bits.first + bits.width).max() else {
            return Shelf::default();
        };
        let (start, mask) = (self.indexed, (1 << (end - shift)) - 1);
        let significant = parts().fold(0, |all, bits| all | ((1 << bits.width) - 1) << (bits.first - shift));
        let (first_word, mut words, mut layout) = (format.first_word(), Window::default(), Layout::default());
        for number in 0..=mask {
            words[0] = first_word | u32::from(number) << shift;
            self.skimmer.index[start + usize::from(number)] = match number & significant {
                same if same < number => self.skimmer.index[start + usize::from(same)],
                _ if self.decoder.opcode_of(&words).is_some_and(is_bare_branch) => BRANCH,
                _ => layout.read(self.decoder, &words).and_then(|()| self.shape(&layout)).unwrap_or(NO_SHAPE),
            };
        }
        self.indexed += usize::from(mask) + 1;
        Shelf { words: format.words, shift, mask, start: start as u32 }
    }

    /// `None` if the fields do not fit a shape, or the tables are full.
    fn shape(&mut self, layout: &Layout) -> Option<u8> {
        if let Some(known) = self.layouts.iter().rposition(|known| known == layout) {
            return Some(known as u8);
        }
        let place = u8::try_from(self.layouts.len()).ok().filter(|place| *place < BRANCH)?;
        let mut in_order = layout.fields.clone();
        in_order.sort_by_key(|(bits, _)| bits.first);
        let (usual, further) =
            in_order.split_at(in_order.partition_point(|(bits, _)| bits.first < 64).min(4));
        let rare = match (further, layout.offset_mask) {
            ([], mask) => mask.map(Rare::Offset),
            (_, None) => Some(Rare::Further(self.probes(further, 32)?)),
            (_, Some(_)) => return None,
        };
        let shape = Shape { usual: self.probes(usual, 0)?, rare: rare.map(Box::new) };
        self.skimmer.shapes.push(shape);
        self.layouts.push(layout.clone());
        Some(place)
    }

    /// For the pair of words that starts at bit `start`.
    fn probes<const N: usize>(&mut self, fields: &[(Bits, Page)], start: u8) -> Option<[Probe; N]> {
        let unused = Probe { factor: 0, summaries: self.summaries(Page::Always(0), 0)? };
        let mut probes = std::array::repeat(unused);
        for (probe, (bits, page)) in probes.get_mut(..fields.len())?.iter_mut().zip(fields) {
            let above = 64_u8.checked_sub(bits.first.checked_sub(start)? + bits.width)?;
            let factor = if bits.width == 0 { 0 } else { 1 << above };
            *probe = Probe { factor, summaries: self.summaries(*page, bits.width)? };
        }
        Some(probes)
    }

    fn summaries(&mut self, page: Page, width: u8) -> Option<Summaries> {
        if let Some((_, summaries)) = self.pages.iter().find(|known| known.0 == page) {
            return Some(summaries.clone());
        }
        let mut summaries = [0; _];
        for (value, alike) in (0..).zip(summaries.chunks_mut(1 << FIELD_BITS.checked_sub(width.into())?)) {
            alike.fill(page.summary(self.decoder, value));
        }
        let summaries = Arc::new(summaries);
        self.pages.push((page, summaries.clone()));
        Some(summaries)
    }
}

impl Layout {
    /// Becomes that of an instruction. `None` for one that must always be decoded in full.
    fn read(&mut self, decoder: &Decoder, words: &Window) -> Option<()> {
        let opcode = decoder.opcode_of(words)?;
        let is_load = opcode.class == Class::ScalarLoad;
        let is_plain = opcode.kind != Kind::ScalarMemory
            && matches!(opcode.class, Class::Plain | Class::SignExtend | Class::AddLow | Class::AddHigh);
        let hides_extension = opcode.kind == Kind::Vector && opcode.count(Field::Src0) == 0;
        if !(is_plain || is_load) || hides_extension || opcode.quirk == Quirk::MatrixScale {
            return None;
        }
        let (format, fields) = (opcode.format, &mut self.fields);
        fields.clear();
        add_operands(opcode, fields);
        if opcode.kind == Kind::DualX {
            add_operands(decoder.second_of(words)?, fields);
        }
        let mode = format.bits(if decoder.has_acc_bit { Field::Acc } else { Field::Tfe });
        if opcode.kind != Kind::Vector && mode.width > 0 {
            fields.push((mode, Page::StopIf(true)));
        }
        if is_load && decoder.family == Family::Gcn {
            // Only these modes add a register to the address.
            fields.retain(|(bits, _)| *bits != format.bits(Field::Soffset));
            fields.push((format.bits(Field::Immediate), Page::StopIf(false)));
            fields.push((format.bits(Field::Soe), Page::StopIf(true)));
        }
        self.offset_mask = is_load.then(|| (1 << format.bits(Field::Offset).width) - 1);
        Some(())
    }
}

fn is_bare_branch(opcode: &Opcode) -> bool {
    opcode.class == Class::Branch && opcode.slots().is_empty()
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
            Self::StopIf(is_set) => return u64::from(value == u32::from(is_set)) * STOP,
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
