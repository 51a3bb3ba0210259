//! An access to memory that a run has proved.

use super::state::{OriginWords, Values};

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Into the process's memory.
    Global,
    /// Into the workgroup's LDS.
    Lds,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It does both.
    Atomic,
    /// It does both, with floating-point arithmetic.
    FloatAtomic,
}

/// An instruction that is sure to run, with those of its lanes whose address is known.
#[derive(Clone, Copy, Debug)]
pub struct MemoryAccess<'a> {
    /// The instruction's word.
    pub at: usize,
    /// Where it goes.
    pub space: Space,
    /// What it does.
    pub kind: AccessKind,
    /// A scalar access counts as lane 0's. Compilers widen scalar loads, so only their first dword is shown.
    pub is_scalar: bool,
    /// What each lane touches, from its address on.
    pub bytes: u32,
    /// At least one. Those that a buffer's range check may drop are not among them.
    pub lanes: u64,
    /// The lowest of their addresses.
    pub lowest: u64,
    /// The highest of them.
    pub highest: u64,
    pub(super) addresses: Addresses<'a>,
    pub(super) origins: u64,
    pub(super) origin_words: &'a OriginWords,
}

impl MemoryAccess<'_> {
    /// The address in one of its lanes.
    #[inline]
    pub fn address(&self, lane: u32) -> u64 {
        self.addresses.of(lane)
    }

    /// The numbers of its lanes.
    #[inline]
    pub fn each_lane(&self) -> impl Iterator<Item = u32> + use<> {
        set_bits(self.lanes)
    }

    /// The byte offsets of the 8-byte words of the arguments that went into the addresses: pointers and sizes alike.
    pub fn origins(&self) -> impl Iterator<Item = u32> {
        set_bits(self.origins).filter_map(|bit| self.origin_words.offset(bit))
    }

    /// False if some words are missing from [`origins`](Self::origins), in a kernel that loads very many.
    pub fn has_all_origins(&self) -> bool {
        self.origins & OriginWords::OTHERS == 0
    }
}

#[inline]
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros());
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// The sum of a base and of each lane's low and high dword, where these vary.
#[derive(Clone, Copy, Debug)]
pub(super) struct Addresses<'a> {
    pub(super) base: u64,
    pub(super) low: Option<&'a Values>,
    pub(super) high: Option<&'a Values>,
}

impl Addresses<'_> {
    #[inline]
    pub(super) fn of(&self, lane: u32) -> u64 {
        let part =
            |values: Option<&Values>| values.map_or(0, |values| u64::from(values.row[lane as usize % 64]));
        self.base.wrapping_add(part(self.low) | part(self.high) << 32)
    }

    /// The lowest and the highest among these lanes, of which there must be one.
    #[inline(always)]
    pub(super) fn bounds(&self, lanes: u64) -> (u64, u64) {
        match (self.low, self.high) {
            (None, None) => return (self.base, self.base),
            (Some(low), None) => {
                let (least, most) = low.bounds(lanes);
                let bounds = (self.base.wrapping_add(least.into()), self.base.wrapping_add(most.into()));
                if bounds.0 <= bounds.1 {
                    return bounds;
                }
            }
            _ => {}
        }
        self.bounds_lane_by_lane(lanes)
    }

    #[inline(never)]
    fn bounds_lane_by_lane(&self, lanes: u64) -> (u64, u64) {
        let addresses = set_bits(lanes).map(|lane| self.of(lane));
        addresses.fold((u64::MAX, 0), |(least, most), address| (least.min(address), most.max(address)))
    }
}
