//! Sorts the proved accesses. Nearly all lie in a buffer that their own argument points to, and cost one range test
//! and a look at that argument. The rest are kept as suspects.

use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use amdgpu_isa::wave::{AccessKind, MemoryAccess, Space, WaveId};
use foldhash::HashSet;
use indexmap::IndexMap;

use super::base::pointer_at;
use super::result::{Extent, Gap, KernargWords};
use crate::memory::{AddressSpace, Allocation, AllocationKind, PAGE_BYTES, Place, Why};

const RECENT: usize = 4;

/// The first lane in which an instruction had a problem.
pub(super) struct Suspect {
    pub(super) problem: Problem,
    pub(super) at: usize,
    pub(super) wave: WaveId,
    pub(super) lane: u32,
    pub(super) address: u64,
    pub(super) bytes: u32,
    pub(super) kind: AccessKind,
    /// The offsets of the kernarg words that went into the address.
    pub(super) origins: Vec<u32>,
    /// The end of the highest access of all that had the problem.
    pub(super) reach: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Problem {
    Unmapped(Why),
    /// Mapped, but in no live buffer.
    Slack {
        freed: Option<Allocation>,
    },
    /// In a buffer that none of its pointers points to, or in unknown memory. A base that is biased into `home` looks
    /// the same, so this counts only if the instruction also touches `home`.
    Strayed {
        home: Allocation,
        into: Option<Allocation>,
    },
    /// At the host's address of a locked buffer, which the GPU has elsewhere.
    HostAddress(Allocation),
    PastLds,
    DroppedAtomic(Allocation),
}

pub(super) struct Judge<'a> {
    memory: &'a dyn AddressSpace,
    kernarg: &'a [u8],
    forbidden_lds: Range<u64>,
    drops_float_atomics: bool,
    buffers: Recent<Allocation>,
    /// What the slow question gave for an address in no buffer, by its page.
    pages: Recent<(u64, Place)>,
    /// A wave, and those of its instructions that have met only memory of which nothing is known.
    in_unknown: Option<(WaveId, HashSet<usize>)>,
    pub(super) extent: Extent,
    pub(super) base_pointers: KernargWords,
    pub(super) suspects: Option<IndexMap<(usize, Discriminant<Problem>), Suspect>>,
}

struct Recent<T> {
    items: [Option<T>; RECENT],
    oldest: usize,
}

impl<T: Copy> Recent<T> {
    fn new() -> Self {
        Self { items: [None; RECENT], oldest: 0 }
    }

    #[inline]
    fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        self.items.iter().flatten().find(|item| is_wanted(item)).copied()
    }

    fn keep(&mut self, item: T) -> T {
        self.items[self.oldest] = Some(item);
        self.oldest = (self.oldest + 1) % RECENT;
        item
    }
}

/// From an access's first byte to the last that must be its buffer's. A scalar load has whole dwords, so compilers read
/// a `bool` or a `short` with what follows it.
#[inline]
fn span(access: &MemoryAccess) -> u64 {
    if access.is_scalar { 0 } else { access.bytes.saturating_sub(1).into() }
}

/// Only a pool's buffer has sure ends. Locked and virtual memory may be one part of an array.
fn is_a_pools(buffer: &Allocation) -> bool {
    matches!(buffer.kind, AllocationKind::Device | AllocationKind::Host)
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        memory: &'a dyn AddressSpace,
        kernarg: &'a [u8],
        forbidden_lds: Range<u64>,
        drops_float_atomics: bool,
    ) -> Self {
        Self {
            memory,
            kernarg,
            forbidden_lds,
            drops_float_atomics,
            buffers: Recent::new(),
            pages: Recent::new(),
            in_unknown: None,
            extent: Extent::default(),
            base_pointers: KernargWords::default(),
            suspects: None,
        }
    }

    #[inline]
    pub(super) fn visit(&mut self, wave: WaveId, access: &MemoryAccess) {
        let last = access.highest.saturating_add(span(access));
        if access.space == Space::Lds {
            if last >= self.forbidden_lds.start {
                self.lds_by_lane(wave, access);
            }
        } else if let Some(buffer) = self.buffer_at(access.lowest).filter(|buffer| buffer.contains(last)) {
            self.in_buffer(wave, access, access.lanes.trailing_zeros(), buffer);
        } else if !self.outside_one_buffer(wave, access, last) {
            return;
        }
        self.extent.proved_accesses = self.extent.proved_accesses.saturating_add(1);
    }

    /// Whether it could be judged. The slow question may take a millisecond, so it is asked as seldom as can be.
    #[cold]
    fn outside_one_buffer(&mut self, wave: WaveId, access: &MemoryAccess, last: u64) -> bool {
        let (fault, first_lane) = (Problem::Unmapped(Why::Nothing), access.lanes.trailing_zeros());
        let slack = Problem::Slack { freed: None };
        let was_unknown =
            |(its, known): &(WaveId, HashSet<usize>)| *its == wave && known.contains(&access.at);
        if self.has_suspect(access, fault) {
            // It only extends the reach of the one that is there.
            self.suspect(wave, access, first_lane, fault);
            return true;
        } else if access.lowest >= PAGE_BYTES && self.in_unknown.as_ref().is_some_and(was_unknown) {
            return false;
        }
        match (self.place(access.lowest), self.place(last)) {
            (Place::Unknown(why), Place::Unknown(other)) if why == other => {
                self.in_unknown.take_if(|(its, _)| *its != wave);
                self.in_unknown.get_or_insert_with(|| (wave, HashSet::default())).1.insert(access.at);
                let count = |judge: &Self| judge.suspects.as_ref().map_or(0, IndexMap::len);
                let before = count(self);
                self.in_unknown_memory(wave, access, first_lane, why);
                return count(self) > before;
            }
            (Place::Live(_) | Place::Mapped { .. }, Place::Mapped { .. })
            | (Place::Mapped { .. }, Place::Live(_))
                if self.has_suspect(access, slack) =>
            {
                self.suspect(wave, access, first_lane, slack);
            }
            _ => self.by_lane(wave, access),
        }
        true
    }

    fn has_suspect(&self, access: &MemoryAccess, problem: Problem) -> bool {
        self.suspects.as_ref().is_some_and(|known| known.contains_key(&(access.at, discriminant(&problem))))
    }

    #[inline]
    fn buffer_at(&mut self, address: u64) -> Option<Allocation> {
        let recent = self.buffers.find(|buffer| buffer.contains(address));
        recent.or_else(|| Some(self.buffers.keep(self.memory.live_at(address)?)))
    }

    fn place(&mut self, address: u64) -> Place {
        if let Some(buffer) = self.buffer_at(address) {
            return Place::Live(buffer);
        }
        let page = address / PAGE_BYTES;
        if let Some((_, place)) = self.pages.find(|(known, _)| *known == page) {
            return place;
        }
        match self.memory.explain(address) {
            Place::Live(buffer) => Place::Live(self.buffers.keep(buffer)),
            place => self.pages.keep((page, place)).1,
        }
    }

    #[inline]
    fn in_buffer(&mut self, wave: WaveId, access: &MemoryAccess, lane: u32, buffer: Allocation) {
        let mut is_own = false;
        for offset in access.origins() {
            // A pointer to a buffer's end is one of its own.
            if pointer_at(self.kernarg, offset)
                .is_some_and(|it| it.wrapping_sub(buffer.address) <= buffer.bytes)
            {
                self.base_pointers.insert(offset);
                is_own = true;
            }
        }
        if !is_own {
            self.strayed(wave, access, lane, Some(buffer));
        }
        if access.kind == AccessKind::FloatAtomic && buffer.is_fine_grained && self.drops_float_atomics {
            self.suspect(wave, access, lane, Problem::DroppedAtomic(buffer));
        }
    }

    #[cold]
    fn in_unknown_memory(&mut self, wave: WaveId, access: &MemoryAccess, lane: u32, why: Why) {
        self.extent.note(Gap::UnknownMemory);
        if let Why::HostAddressOf(buffer) = why {
            self.suspect(wave, access, lane, Problem::HostAddress(buffer));
        }
        let address = access.address(lane);
        let mut pointers = access.origins().filter_map(|offset| pointer_at(self.kernarg, offset));
        // The host may have its addresses by now, but hardly gives out the very same pointer.
        if let Why::Freed(buffer) = why
            && is_a_pools(&buffer)
            && access.origins().any(|offset| pointer_at(self.kernarg, offset) == Some(buffer.address))
        {
            return self.suspect(wave, access, lane, Problem::Slack { freed: Some(buffer) });
        }
        // It may come from a second pointer, to memory that is as unknown.
        if !pointers.any(|pointer| pointer.abs_diff(address) < 1 << 32 && self.buffer_at(pointer).is_none()) {
            self.strayed(wave, access, lane, None);
        }
    }

    #[cold]
    fn strayed(&mut self, wave: WaveId, access: &MemoryAccess, lane: u32, into: Option<Allocation>) {
        let (kernarg, address) = (self.kernarg, access.address(lane));
        let homes = access.origins().filter_map(|offset| self.buffer_at(pointer_at(kernarg, offset)?));
        let home = homes.min_by_key(|home| home.distance(address));
        if let Some(home) = home.filter(|home| is_a_pools(home) && access.has_all_origins()) {
            self.suspect(wave, access, lane, Problem::Strayed { home, into });
        }
    }

    #[cold]
    fn by_lane(&mut self, wave: WaveId, access: &MemoryAccess) {
        let mut previous = None;
        for lane in access.each_lane() {
            let first = access.address(lane);
            for address in [first, first.saturating_add(span(access))] {
                let place = self.place(address);
                if previous.replace(place) == Some(place) {
                    continue;
                }
                match place {
                    Place::Live(buffer) => self.in_buffer(wave, access, lane, buffer),
                    Place::Mapped { freed } => self.suspect(wave, access, lane, Problem::Slack { freed }),
                    Place::Unknown(why) => self.in_unknown_memory(wave, access, lane, why),
                    Place::Unmapped(why) => return self.suspect(wave, access, lane, Problem::Unmapped(why)),
                }
            }
        }
    }

    #[cold]
    fn lds_by_lane(&mut self, wave: WaveId, access: &MemoryAccess) {
        let is_past =
            |lane: &u32| self.forbidden_lds.contains(&access.address(*lane).saturating_add(span(access)));
        if let Some(lane) = access.each_lane().find(is_past) {
            self.suspect(wave, access, lane, Problem::PastLds);
        }
    }

    #[cold]
    fn suspect(&mut self, wave: WaveId, access: &MemoryAccess, lane: u32, problem: Problem) {
        let MemoryAccess { at, bytes, kind, highest, .. } = *access;
        let suspects = self.suspects.get_or_insert_default();
        let suspect = suspects.entry((at, discriminant(&problem))).or_insert_with(|| {
            let (address, origins) = (access.address(lane), access.origins().collect());
            Suspect { problem, at, wave, lane, address, bytes, kind, origins, reach: 0 }
        });
        suspect.reach = suspect.reach.max(highest.saturating_add(bytes.into()));
    }
}
