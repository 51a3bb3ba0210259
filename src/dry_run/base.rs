//! Which argument a bad address was computed from. This words a finding and tells its cause, but never makes one.

use super::judge::{Problem, Suspect};
use crate::code_object::Kernel;
use crate::format::metadata::ValueKind;
use crate::memory::{AddressSpace, Allocation, Place, Why};

/// Past this distance from an address, one pointer is as unlikely as another.
const FAR: u64 = 1 << 40;

#[derive(Clone, Copy)]
pub(super) struct Base {
    /// In the kernarg segment.
    pub(super) offset: u32,
    pub(super) pointer: u64,
    /// What it points to, or to the end of.
    pub(super) place: Place,
}

#[inline]
pub(super) fn pointer_at(kernarg: &[u8], offset: u32) -> Option<u64> {
    kernarg.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
}

impl Base {
    /// Sizes go into an address too, and nothing says which words of a struct are pointers.
    pub(super) fn of(
        suspect: &Suspect,
        kernel: &Kernel,
        kernarg: &[u8],
        memory: &dyn AddressSpace,
    ) -> Option<Self> {
        let candidate = |offset: &u32| {
            let (offset, pointer) = (*offset, pointer_at(kernarg, *offset)?);
            let slot =
                kernel.arguments().map(|it| it.slot).find(|slot| slot.bytes().contains(&offset.into()));
            let is_declared = slot.is_some_and(|slot| slot.kind == ValueKind::GLOBAL_BUFFER);
            let has_room = slot.is_none_or(|slot| slot.bytes().end >= u64::from(offset) + 8);
            let buffers = [pointer, pointer.wrapping_sub(1)].map(|address| memory.live_at(address));
            let distance = pointer.abs_diff(suspect.address).min(FAR);
            let is_live = buffers != [None; 2];
            let is_likely = match suspect.problem {
                Problem::Strayed { home, .. } => buffers[0] == Some(home),
                _ => {
                    is_declared
                        || is_live
                        || has_room && distance < FAR && (pointer == 0 || pointer >> 32 != 0)
                }
            };
            is_likely.then_some(((distance, !is_live, !is_declared), offset, pointer))
        };
        let (_, offset, pointer) = suspect.origins.iter().filter_map(candidate).min()?;
        Some(Self { offset, pointer, place: place_of(pointer, memory) })
    }

    pub(super) fn buffer(&self) -> Option<Allocation> {
        if let Place::Live(buffer) = self.place { Some(buffer) } else { None }
    }
}

fn place_of(pointer: u64, memory: &dyn AddressSpace) -> Place {
    let place = memory.live_at(pointer).map_or_else(|| memory.explain(pointer), Place::Live);
    let is_nowhere = matches!(
        place,
        Place::Mapped { freed: None } | Place::Unmapped(Why::Nothing) | Place::Unknown(Why::Nothing)
    );
    if !is_nowhere {
        return place;
    }
    let empty = || memory.nearest(pointer).filter(|buffer| buffer.bytes == 0 && buffer.address == pointer);
    memory.live_at(pointer.wrapping_sub(1)).or_else(empty).map_or(place, Place::Live)
}
