//! Decodes instructions as far as their length, their registers and their effect on control flow.
//!
//! The formats are written by hand, and the opcodes in `tables/` are generated.

mod class;
mod decode;
pub mod family;
pub mod format;
mod image;
mod memory;
mod opcode;
mod skim;
mod table;

use std::sync::{LazyLock, OnceLock};

pub use class::Class;
pub use decode::{File, Instruction, Registers, target_of};
use family::Family;
use format::{Bits, Format, Kind};
use opcode::Opcode;
pub use opcode::Role;
use skim::Skimmer;
pub use skim::Watch;

/// The top bits of a word that decide its format.
const PREFIX_BITS: u32 = 9;

/// A processor whose instructions we know.
pub struct InstructionSet {
    pub processor: &'static str,
    pub family: Family,
    /// For waves of 32 and of 64, each read from the table when it is first needed.
    decoders: [OnceLock<Box<Decoder>>; 2],
}

impl InstructionSet {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<InstructionSet>> = LazyLock::new(|| {
            let members = |family| {
                let set = move |processor| InstructionSet { processor, family, decoders: Default::default() };
                table::processors(family).map(set)
            };
            Family::ALL.into_iter().flat_map(members).collect()
        });
        &ALL
    }

    pub fn of(processor: &str) -> Option<&'static Self> {
        // LLVM 22 no longer knows these two forerunners of gfx942. LLVM 19 gives all three the same instructions.
        let processor = if matches!(processor, "gfx940" | "gfx941") { "gfx942" } else { processor };
        Self::all().iter().find(|set| set.processor == processor)
    }

    pub fn decoder(&self, wave_size: u32) -> &Decoder {
        let wave_size = if self.family == Family::Gcn { 64 } else { wave_size };
        self.decoders[usize::from(wave_size == 64)].get_or_init(|| Box::new(Decoder::new(self, wave_size)))
    }

    /// For code that starts with no instruction of this processor: each that it is in the nearest family, newest
    /// first, with the processors that have it. This one is among them if it does in waves of the other size.
    pub fn found_elsewhere(&self, code: &[[u8; 4]]) -> Vec<(String, Vec<&'static str>)> {
        let name_on =
            |set: &Self| [32, 64].into_iter().find_map(|wave_size| set.decoder(wave_size).name(code));
        let found: Vec<_> = Self::all().iter().filter_map(|set| Some((set, name_on(set)?))).collect();
        let distance = |set: &Self| (set.family as u8).abs_diff(self.family as u8);
        let nearest = found.iter().map(|(set, _)| distance(set)).min();
        let mut readings: Vec<(String, _)> = Vec::new();
        for (set, name) in found.iter().rev().filter(|(set, _)| Some(distance(set)) == nearest) {
            // Families renumber their opcodes, so a match in another proves nothing if we have that instruction too.
            let is_lacking = set.family == self.family || !self.decoder(32).has(name);
            if is_lacking && readings.iter().all(|known| known.0 != *name) {
                let owners = found.iter().filter(|other| other.1 == *name).map(|(set, _)| set.processor);
                readings.push((name.clone(), owners.collect()));
            }
        }
        readings
    }
}

/// Where a format's opcodes lie in [`Decoder::index`].
#[derive(Clone, Copy, Default)]
struct Shelf {
    opcode: [Bits; 2],
    start: u16,
}

/// One processor's instructions, in waves of one size.
pub struct Decoder {
    family: Family,
    wave_size: u32,
    /// By a word's top bits.
    shelves: [Shelf; 1 << PREFIX_BITS],
    /// That of the second halves of dual-issue pairs.
    dual_shelf: Shelf,
    /// Places in `opcodes`, or one past any. The first is for words of no format.
    index: Vec<u16>,
    opcodes: Vec<Opcode>,
    /// Operand codes from this one on are special registers and constants.
    sgprs: u32,
    /// Whether memory and matrix instructions can choose between VGPRs and AGPRs.
    has_acc_bit: bool,
    /// Whether scratch instructions say with a bit that they have a vector address.
    has_sve_bit: bool,
    /// Whether two 16-bit components of an image share a register.
    packs_d16: bool,
    skimmer: OnceLock<Box<Skimmer>>,
}

impl Decoder {
    fn new(set: &InstructionSet, wave_size: u32) -> Self {
        let (family, mut length) = (set.family, 1);
        let shelve = |format: &Format| {
            let start = length as u16;
            length += format.opcodes();
            Shelf { opcode: format.opcode, start }
        };
        let shelves: Vec<_> = family.formats().iter().map(shelve).collect();
        let (mut index, mut opcodes) = (vec![u16::MAX; length], Vec::with_capacity(length / 2));
        let mut previous: Option<table::Row> = None;
        for row in table::rows(family, set.processor, wave_size) {
            index[usize::from(shelves[row.format].start) + row.number] = opcodes.len() as u16;
            let alike = opcodes.last().filter(|_| previous.is_some_and(|previous| previous.is_like(&row)));
            opcodes.push(match alike {
                Some(alike) => Opcode::renamed(alike, row.mnemonic),
                None => Opcode::new(&family.formats()[row.format], &row, wave_size),
            });
            previous = Some(row);
        }
        let find = |mnemonic| opcodes.iter().find(|opcode| opcode.mnemonic == mnemonic);
        let shelf = |format: Option<usize>| format.map(|format| shelves[format]).unwrap_or_default();
        Self {
            family,
            wave_size,
            shelves: std::array::from_fn(|top| shelf(family.format_of((top as u32) << (32 - PREFIX_BITS)))),
            dual_shelf: shelf(family.formats().iter().position(|format| format.kind == Kind::DualY)),
            sgprs: if family == Family::Gcn { 102 } else { 106 },
            // Each of these came with the instruction that is looked for, so a new processor needs no list.
            has_acc_bit: find("v_accvgpr_mov_b32").is_some(),
            has_sve_bit: family >= Family::Gfx11 || find("scratch_load_lds_dword").is_some(),
            packs_d16: find("buffer_load_format_d16_xy")
                .is_none_or(|load| load.count(format::Field::Data) == 1),
            skimmer: OnceLock::new(),
            index,
            opcodes,
        }
    }

    pub fn skimmer(&self) -> &Skimmer {
        self.skimmer.get_or_init(|| Skimmer::new(self))
    }

    fn has(&self, mnemonic: &str) -> bool {
        self.opcodes.iter().any(|opcode| opcode.mnemonic == mnemonic)
    }
}
