//! What an instruction is turned into before it is run.

use std::ops::Range;

use super::access::AccessKind;
use super::execute::Stop;
use super::meaning::{Logic, Meaning};
use super::state::{ALWAYS_ZERO, CellId, NEVER_KNOWN};

/// A dword that a step reads. A constant is added to the cell that holds 0, so that reading takes no branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word {
    pub(super) cell: CellId,
    pub(super) added: u32,
}

impl Word {
    pub(super) const UNKNOWN: Self = Self::cell(NEVER_KNOWN);

    pub(super) const fn cell(cell: CellId) -> Self {
        Self { cell, added: 0 }
    }

    pub(super) const fn constant(value: u32) -> Self {
        Self { cell: ALWAYS_ZERO, added: value }
    }

    pub(super) fn as_constant(self) -> Option<u32> {
        (self.cell == ALWAYS_ZERO).then_some(self.added)
    }
}

/// The low and the high dword of a source.
pub(super) type Source = [Word; 2];

pub(super) const ZERO: Source = [Word::constant(0); 2];

/// The register that gets a result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) first: CellId,
    pub(super) is_pair: bool,
}

/// A place in [`Program::links`](super::Program).
#[derive(Clone, Copy, Debug)]
pub(super) struct LinkId(pub(super) u32);

#[derive(Clone, Debug)]
pub(super) enum Step {
    Forget(Range<CellId>),
    /// The wave's rounding mode may have changed.
    ForgetFloats,
    Scalar(Scalar),
    Logic {
        logic: Logic,
        sources: [Source; 2],
        to: Target,
    },
    Copy {
        from: Source,
        to: Target,
    },
    /// The first source if SCC is set.
    Select {
        sources: [Source; 2],
        to: Target,
    },
    Vector(Vector),
    /// `v_cndmask_b32`: the second source in the mask's lanes.
    Choose {
        sources: [Word; 2],
        mask: CellId,
        to: CellId,
    },
    MoveBits {
        from: Word,
        field: BitField,
        to: CellId,
    },
    /// Without a lane, the first that is on.
    ReadLane {
        from: CellId,
        lane: Option<Word>,
        to: CellId,
    },
    WriteLane {
        from: Word,
        lane: Word,
        to: CellId,
    },
    Memory(Memory),
    Jump(LinkId),
    Branch(Branch),
    JumpTo(Source),
    Stop(Stop),
}

#[derive(Clone, Debug)]
pub(super) struct Scalar {
    pub(super) meaning: &'static Meaning,
    pub(super) sources: [Source; 3],
    pub(super) to: Target,
    pub(super) sets_scc: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Vector {
    pub(super) meaning: &'static Meaning,
    pub(super) sources: [Source; 3],
    /// Whether a source or the result has a high dword.
    pub(super) is_wide: bool,
    pub(super) third: Third,
    pub(super) to: Option<CellId>,
    /// The lane masks that get its carry, or what it compares.
    pub(super) masks: [Option<CellId>; 2],
}

impl Vector {
    /// One that has no carry, in or out.
    pub(super) fn new(meaning: &'static Meaning, sources: [Source; 3], to: Option<CellId>) -> Self {
        let is_wide = meaning.shape.sources.contains(&2) || meaning.shape.result == 2;
        Self { meaning, sources, is_wide, third: Third::Source, to, masks: [None; 2] }
    }
}

/// What an operation on vectors gets as its third source.
#[derive(Clone, Copy, Debug)]
pub(super) enum Third {
    Source,
    /// Its bit of this lane mask.
    Carry(CellId),
    LaneNumber,
}

/// Moves some bits of a dword to a place in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BitField {
    pub(super) first: u8,
    /// From 1 to 32 less `first`.
    pub(super) width: u8,
    pub(super) is_signed: bool,
    /// These two apply to the extended field.
    pub(super) and: u32,
    pub(super) xor: u32,
    /// The bit of the result at which it starts.
    pub(super) place: u8,
    /// The bits of the result that are not written.
    pub(super) others: u32,
    /// Otherwise they become unknown.
    pub(super) keeps_others: bool,
}

impl BitField {
    pub(super) const WHOLE: Self = Self::at(0, 32, false);

    pub(super) const fn at(first: u8, width: u8, is_signed: bool) -> Self {
        Self { first, width, is_signed, and: !0, xor: 0, place: 0, others: 0, keeps_others: false }
    }

    /// The same, into so many bits of the result alone.
    pub(super) const fn placed(self, place: u8, width: u8, keeps_others: bool) -> Self {
        Self { place, others: !(u32::MAX >> (32 - width) << place), keeps_others, ..self }
    }

    /// What it makes of a dword, with 0 in the other bits.
    #[inline]
    pub(super) fn of(&self, value: u32) -> u32 {
        let sign = u32::from(self.is_signed) << (self.width - 1);
        let field = value >> self.first & u32::MAX >> (32 - self.width);
        (((field ^ sign).wrapping_sub(sign) & self.and ^ self.xor) << self.place) & !self.others
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Branch {
    pub(super) at: u32,
    /// SCC, or a lane mask.
    pub(super) tested: CellId,
    /// Where it goes if that is 0, and if it is not.
    pub(super) ways: [LinkId; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub(super) at: u32,
    pub(super) kind: AccessKind,
    pub(super) bytes: u8,
    pub(super) is_scalar: bool,
    pub(super) offset: i32,
    pub(super) addressing: Addressing,
    pub(super) data: Option<Data>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Addressing {
    /// The sum of a scalar and a vector. A flat address may be in LDS or scratch.
    Global {
        scalar: Source,
        vector: Source,
        is_flat: bool,
    },
    Buffer {
        descriptor: CellId,
        index: Option<Word>,
        vector: Word,
        scalar: Word,
    },
    Scratch {
        scalar: Word,
        vector: Word,
    },
    Lds(Word),
}

/// The registers that are loaded or stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Data {
    pub(super) first: CellId,
    pub(super) count: u8,
    /// For less than a dword: the bit of the register at which it starts, and how many it fills there.
    pub(super) place: u8,
    pub(super) width: u8,
    pub(super) is_signed: bool,
    pub(super) keeps_others: bool,
}
