//! The record of a process's allocations.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Instant;

use super::allocation::whole_pages;
use super::ranges::Ranges;
use super::{AddressSpace, Allocation, AllocationKind, Freed, GpuSet, PAGE_BYTES, Place, Why};

/// The live allocations, the GPUs that may use each, and the latest [`FREES_KEPT`](Self::FREES_KEPT) frees.
///
/// Beyond those it holds the live reservations, and at most 4,096 ranges of host memory that may work.
#[derive(Clone, Debug, Default)]
pub struct MemoryMap {
    /// By address. No two overlap.
    live: BTreeMap<u64, Live>,
    /// Of each live allocation that is locked, the host's address and the GPU's.
    locks: BTreeSet<(u64, u64)>,
    /// The oldest is first.
    freed: VecDeque<Allocation>,
    /// From each reservation's start to its end.
    reserved: BTreeMap<u64, u64>,
    shared_host_pages: Ranges,
    epoch: u64,
}

#[derive(Clone, Copy, Debug)]
struct Live {
    allocation: Allocation,
    gpus: GpuSet,
}

impl MemoryMap {
    /// How many frees it remembers.
    pub const FREES_KEPT: usize = 4096;

    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// Rises whenever a GPU loses memory, so an access that was sound is still sound while this stays the same.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Raises the epoch, for a loss of memory that the map does not hold.
    pub fn expire_verdicts(&mut self) {
        self.epoch += 1;
    }

    /// The live allocation that holds the address, with the GPUs that may use it.
    pub fn holding(&self, address: u64) -> Option<(Allocation, GpuSet)> {
        self.at(address).map(|live| (live.allocation, live.gpus))
    }

    /// The memory as this GPU sees it, if the map knows all that is mapped, and ROCr maps no more than whole pages.
    pub fn seen_by(&self, gpu: u32) -> MapView<'_> {
        MapView { map: self, gpu }
    }

    /// The live allocations in the order of their addresses, each with the GPUs that may use it.
    pub fn live(&self) -> impl Iterator<Item = (Allocation, GpuSet)> {
        self.live.values().map(|live| (live.allocation, live.gpus))
    }

    /// Records an allocation that `gpus` may use. Whatever it overlaps is forgotten, except that a lock of a buffer leaves
    /// that as it is.
    pub fn insert(&mut self, allocation: Allocation, gpus: GpuSet) {
        if let AllocationKind::Locked { host_address } = allocation.kind {
            self.share_host_memory(host_address..host_address.saturating_add(allocation.bytes));
            if self.touching(allocation.address..allocation.end()).any(|live| live.lock().is_none()) {
                return;
            }
        }
        if allocation.bytes > 0 {
            self.epoch += u64::from(!self.take(allocation.address..allocation.end()).is_empty());
            self.put(Live { allocation, gpus });
        }
    }

    /// Records that the allocation that starts at `address` is freed, and gives it as it was.
    pub fn free(&mut self, address: u64) -> Option<(Allocation, GpuSet)> {
        // The map may not know the memory, and a verdict may rest on it all the same.
        self.epoch += 1;
        let Live { allocation, gpus } = self.remove(address)?;
        self.remember(allocation);
        Some((allocation, gpus))
    }

    /// As [`free`](Self::free), for locked memory, by the host's address.
    pub fn unlock(&mut self, host_address: u64) -> Option<(Allocation, GpuSet)> {
        let (_, address) = *self.locks.range((host_address, 0)..=(host_address, u64::MAX)).next()?;
        self.free(address)
    }

    /// Records that a range of [virtual](AllocationKind::Virtual) memory is unmapped, and gives its parts as they were.
    pub fn unmap(&mut self, range: Range<u64>) -> Vec<(Allocation, GpuSet)> {
        self.epoch += 1;
        let parts = self.take(range);
        parts.iter().for_each(|part| self.remember(part.allocation));
        parts.into_iter().map(|part| (part.allocation, part.gpus)).collect()
    }

    /// Lets further GPUs use the allocations that the range touches. Of virtual memory, it is only that range.
    pub fn allow(&mut self, range: Range<u64>, gpus: GpuSet) {
        for part in self.take(range) {
            self.put(Live { gpus: part.gpus | gpus, ..part });
        }
    }

    /// The inverse of [`allow`](Self::allow).
    pub fn deny(&mut self, range: Range<u64>, gpus: GpuSet) {
        self.epoch += 1;
        for part in self.take(range) {
            self.put(Live { gpus: part.gpus.without(gpus), ..part });
        }
    }

    /// Records reserved addresses. They are never [`Place::Unmapped`], since a mapping may follow the dispatch.
    pub fn reserve(&mut self, range: Range<u64>) {
        self.reserved.insert(range.start, range.end);
    }

    /// Ends the reservation that starts at `address`, and gives it.
    pub fn release(&mut self, address: u64) -> Option<Range<u64>> {
        self.epoch += 1;
        self.reserved.remove(&address).map(|end| address..end)
    }

    /// Records host memory that was locked or given to SVM. Its pages are never again [`Place::Unmapped`], since a
    /// driver with SVM leaves them mapped.
    pub fn share_host_memory(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.shared_host_pages.add(whole_pages(range));
        }
    }

    /// The pages that [`share_host_memory`](Self::share_host_memory) was given, and perhaps some between them.
    pub fn shared_host_memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.shared_host_pages.iter()
    }

    /// Whether a live or lately freed allocation starts in the range.
    pub(crate) fn has_held(&self, range: Range<u64>) -> bool {
        self.live.range(range.clone()).next().is_some() || self.frees().any(|it| range.contains(&it.address))
    }

    /// The latest freed allocation that held the address, unless a live one has taken over its first byte.
    pub fn freed_at(&self, address: u64) -> Option<Allocation> {
        self.frees().find(|freed| freed.contains(address)).filter(|freed| !self.is_reused(freed))
    }

    fn frees(&self) -> impl Iterator<Item = Allocation> {
        self.freed.iter().rev().copied()
    }

    /// A pointer to it is now a sound pointer to another buffer.
    fn is_reused(&self, freed: &Allocation) -> bool {
        self.at(freed.address).is_some()
    }

    fn remember(&mut self, allocation: Allocation) {
        if self.freed.len() == Self::FREES_KEPT {
            self.freed.pop_front();
        }
        self.freed.push_back(Allocation {
            freed: Some(Freed { at: Instant::now(), epoch: self.epoch }),
            ..allocation
        });
    }

    #[inline]
    fn at(&self, address: u64) -> Option<&Live> {
        let (_, live) = self.live.range(..=address).next_back()?;
        live.allocation.contains(address).then_some(live)
    }

    /// From the last to the first.
    fn touching(&self, range: Range<u64>) -> impl Iterator<Item = &Live> {
        let before_the_end = self.live.range(..range.end).rev().map(|(_, live)| live);
        before_the_end.take_while(move |live| !range.is_empty() && live.allocation.end() > range.start)
    }

    /// Removes what the range touches. Virtual memory is cut at the range's ends, and anything else goes whole.
    fn take(&mut self, range: Range<u64>) -> Vec<Live> {
        let mut parts: Vec<Live> = self.touching(range.clone()).copied().collect();
        for part in &mut parts {
            let (whole, start, end) = (*part, part.allocation.address, part.allocation.end());
            self.remove(start);
            if whole.allocation.kind == AllocationKind::Virtual {
                *part = whole.over(start.max(range.start)..end.min(range.end));
                let rest = [start..range.start, range.end..end].into_iter().filter(|rest| !rest.is_empty());
                self.live.extend(rest.map(|rest| (rest.start, whole.over(rest))));
            }
        }
        parts
    }

    /// Its addresses must be free. Virtual memory is joined with neighbours that are like it.
    fn put(&mut self, mut live: Live) {
        if live.allocation.kind == AllocationKind::Virtual {
            for beside in [live.allocation.address.wrapping_sub(1), live.allocation.end()] {
                let Some(other) = self.at(beside).copied().filter(|other| other.is_like(&live)) else {
                    continue;
                };
                let (ours, theirs) = (live.allocation, other.allocation);
                self.live.remove(&theirs.address);
                live = live.over(ours.address.min(theirs.address)..ours.end().max(theirs.end()));
            }
        }
        self.locks.extend(live.lock());
        self.live.insert(live.allocation.address, live);
    }

    fn remove(&mut self, address: u64) -> Option<Live> {
        let live = self.live.remove(&address)?;
        if let Some(lock) = live.lock() {
            self.locks.remove(&lock);
        }
        Some(live)
    }
}

impl Live {
    fn lock(&self) -> Option<(u64, u64)> {
        let AllocationKind::Locked { host_address } = self.allocation.kind else { return None };
        Some((host_address, self.allocation.address))
    }

    fn over(self, range: Range<u64>) -> Self {
        let allocation =
            Allocation { address: range.start, bytes: range.end - range.start, ..self.allocation };
        Self { allocation, ..self }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.gpus == other.gpus && self.over(0..0).allocation == other.over(0..0).allocation
    }
}

/// A [`MemoryMap`] as one GPU sees it.
#[derive(Clone, Copy, Debug)]
pub struct MapView<'a> {
    map: &'a MemoryMap,
    gpu: u32,
}

impl MapView<'_> {
    fn why_not(&self, address: u64) -> Option<Why> {
        let denied = self.map.at(address).map(|live| Why::denied(live.allocation, self.gpu));
        denied.or_else(|| self.map.freed_at(address).map(Why::Freed))
    }

    fn locked_at(&self, host: u64) -> Option<Allocation> {
        let (start, address) = self.map.locks.range(..=(host, u64::MAX)).next_back()?;
        Some(self.map.live.get(address)?.allocation).filter(|locked| host - start < locked.bytes)
    }
}

impl AddressSpace for MapView<'_> {
    #[inline]
    fn live_at(&self, address: u64) -> Option<Allocation> {
        self.map.at(address).filter(|live| live.gpus.contains(self.gpu)).map(|live| live.allocation)
    }

    fn explain(&self, address: u64) -> Place {
        let map = self.map;
        if let Some(allocation) = self.live_at(address) {
            return Place::Live(allocation);
        }
        if address < PAGE_BYTES {
            return Place::Unmapped(Why::NullPage);
        }
        if map.reserved.range(..=address).next_back().is_some_and(|(_, end)| address < *end) {
            return Place::Unknown(self.why_not(address).unwrap_or(Why::Reserved));
        }
        if map.shared_host_pages.contains(address) {
            let why = self.locked_at(address).map(Why::HostAddressOf).or_else(|| self.why_not(address));
            return Place::Unknown(why.unwrap_or(Why::HostMemory));
        }
        if map
            .touching(whole_pages(address..address.saturating_add(1)))
            .any(|live| live.gpus.contains(self.gpu))
        {
            return Place::Mapped { freed: map.freed_at(address) };
        }
        Place::Unmapped(self.why_not(address).unwrap_or(Why::Nothing))
    }

    fn nearest(&self, address: u64) -> Option<Allocation> {
        let map = self.map;
        let around = [map.live.range(..=address).next_back(), map.live.range(address..).next()];
        let live = around.into_iter().flatten().map(|(_, live)| live.allocation);
        // Of equals the first wins: a live one, and then the latest freed.
        let mut nearest = live.min_by_key(|allocation| allocation.distance(address));
        for freed in map.frees() {
            if nearest.is_none_or(|it| freed.distance(address) < it.distance(address))
                && !map.is_reused(&freed)
            {
                nearest = Some(freed);
            }
        }
        nearest
    }
}
