//! What a faulting page most likely has to do with, judged by the map and by the latest arguments.

use std::collections::HashSet;

use super::candidates::Word;
use crate::memory::{AddressSpace, Allocation, PAGE_BYTES, Place, Why};

/// A null pointer plus a 32-bit offset lies below this, and ROCr's buffers lie above.
pub(super) const LOW_ADDRESSES: u64 = 1 << 32;
/// ROCr carves small buffers from blocks of this size, so an overrun faults only at the block's end.
const BLOCK_BYTES: u64 = 2 << 20;
/// A count of bytes, taken for one of 8-byte elements, reaches this many times too far.
const OVERRUN_FACTOR: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// The page is this live buffer's.
    Inside(Allocation),
    /// The page is near this buffer, live or freed.
    Beside(Allocation),
    Unmapped(Why),
}

impl Cause {
    pub(super) fn of(page: u64, memory: &dyn AddressSpace, words: &[Word]) -> Self {
        let at = |address| match memory.explain(address) {
            Place::Live(buffer) => Self::Inside(buffer),
            Place::Mapped { freed } => Self::Unmapped(freed.map_or(Why::Nothing, Why::Freed)),
            Place::Unmapped(why) | Place::Unknown(why) => Self::Unmapped(why),
        };
        let (first, last) = (at(page), page + (PAGE_BYTES - 1));
        // New buffers take the addresses of freed ones, so an overrun often ends where one was.
        let is_only_old = if let Self::Unmapped(Why::Freed(freed)) = first {
            let mut inside = words.iter().filter(|word| freed.contains(word.value)).peekable();
            inside.peek().is_some() && inside.all(|word| memory.live_at(word.value).is_some())
        } else {
            false
        };
        if first == Self::Unmapped(Why::NullPage) || first.buffer().is_some() && !is_only_old {
            return first;
        }
        // Locked memory can start and end anywhere in a page.
        let pointer = words.iter().map(|word| word.value).find(|value| (page..=last).contains(value));
        if !is_only_old
            && let Some(cause) =
                pointer.into_iter().chain([last]).map(at).find(|cause| cause.buffer().is_some())
        {
            return cause;
        }
        let (given, mut seen) = (words.iter().map(|word| word.value), HashSet::new());
        let given = given.filter(|value| seen.insert(*value)).filter_map(|value| memory.live_at(value));
        let is_near = |buffer: &Allocation| {
            buffer.distance(page) <= buffer.bytes.saturating_mul(OVERRUN_FACTOR).max(BLOCK_BYTES)
        };
        // Overruns are commoner than underruns, and commoner in a buffer that a kernel was given.
        let rank = |(buffer, weight): &(Allocation, u64)| {
            let weight = weight * if page < buffer.address { 8 } else { 1 };
            buffer.distance(page).saturating_add(PAGE_BYTES).saturating_mul(weight)
        };
        let nearest = memory.nearest(page).filter(|_| first == Self::Unmapped(Why::Nothing));
        let weighted = given.map(|buffer| (buffer, 1)).chain(nearest.map(|buffer| (buffer, 16)));
        let likeliest = weighted.filter(|(buffer, _)| is_near(buffer)).min_by_key(rank);
        let stray = stray_pointers(page, memory, words).first().map(|word| page.saturating_sub(word.value));
        match likeliest {
            Some((buffer, _)) if stray.is_none_or(|distance| distance > buffer.distance(page)) => {
                Self::Beside(buffer)
            }
            _ => first,
        }
    }

    pub(super) fn buffer(self) -> Option<Allocation> {
        match self {
            Self::Inside(buffer)
            | Self::Beside(buffer)
            | Self::Unmapped(
                Why::Freed(buffer)
                | Why::OtherGpu(buffer)
                | Why::NotAllowed(buffer)
                | Why::HostAddressOf(buffer),
            ) => Some(buffer),
            Self::Unmapped(_) => None,
        }
    }
}

/// The words that have the nearest value at or before the page, of those that point into no live buffer.
pub(super) fn stray_pointers<'a>(page: u64, memory: &dyn AddressSpace, words: &[Word<'a>]) -> Vec<Word<'a>> {
    const REACH: u64 = 1 << 30;
    let is_stray = |word: &&Word| {
        let least = if word.is_pointer { 0 } else { LOW_ADDRESSES };
        let reach = if word.value == 0 { LOW_ADDRESSES } else { REACH };
        // A buffer's end is no stray.
        (least.max(page.saturating_sub(reach))..=page + (PAGE_BYTES - 1)).contains(&word.value)
            && [word.value, word.value.saturating_sub(1)].iter().all(|at| memory.live_at(*at).is_none())
    };
    let mut strays = Vec::from_iter(words.iter().filter(is_stray).copied());
    let nearest = strays.iter().map(|word| page.saturating_sub(word.value)).min();
    strays.retain(|word| Some(page.saturating_sub(word.value)) == nearest);
    strays
}
