//! The buffers of `hipMallocAsync`. HIP's pool keeps the memory after `hipFreeAsync`, so ROCr sees no free.
//!
//! That call frees in stream order, and earlier launches may use the buffer for long after it. So only a packet that is
//! seen within its own launch call is compared with this record.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};
use std::time::Instant;

use hsa_loader::Device;
use hsa_loader::memory::{AddressSpace, Allocation, AllocationKind, Freed, MemoryMap, Place};

use super::Tracker;

/// By address. No two overlap, and the latest frees are kept until their memory is used again or goes back to ROCr.
#[derive(Default)]
pub(crate) struct PoolBuffers(RwLock<Buffers>);

#[derive(Default)]
struct Buffers {
    by_address: BTreeMap<u64, Allocation>,
    /// Since the freed ones were last dropped.
    frees: usize,
}

impl Buffers {
    fn forget(&mut self, range: Range<u64>) {
        while let Some((&address, _)) =
            self.by_address.range(..range.end).next_back().filter(|(_, it)| it.end() > range.start)
        {
            self.by_address.remove(&address);
        }
    }

    fn free(&mut self, address: u64, when: Freed) {
        self.frees += 1;
        if self.frees > MemoryMap::FREES_KEPT {
            let mut times = Vec::from_iter(self.by_address.values().filter_map(|it| Some(it.freed?.epoch)));
            times.sort_unstable();
            let oldest_kept = times.iter().nth_back(MemoryMap::FREES_KEPT).copied().unwrap_or(0);
            self.by_address.retain(|_, it| it.freed.is_none_or(|freed| freed.epoch > oldest_kept));
            self.frees = 0;
        }
        if let Some(buffer) = self.by_address.get_mut(&address) {
            buffer.freed = Some(when);
        }
    }
}

impl PoolBuffers {
    fn update(&self, change: impl FnOnce(&mut Buffers)) {
        change(&mut self.0.write().unwrap_or_else(PoisonError::into_inner));
    }

    /// For memory that is no longer the pool's, or whose state is not known.
    pub(crate) fn forget(&self, range: Range<u64>) {
        self.update(|buffers| buffers.forget(range));
    }

    fn at(&self, address: u64) -> Option<Allocation> {
        let buffers = self.0.read().unwrap_or_else(PoisonError::into_inner);
        buffers.by_address.range(..=address).next_back().map(|(_, it)| *it).filter(|it| it.contains(address))
    }
}

impl Tracker {
    pub(crate) fn allocated_from_pool(&self, address: u64, bytes: u64) {
        let holder = self.memory.update(|map| map.holding(address));
        self.pool_buffers.update(|buffers| {
            buffers.forget(address..address.saturating_add(bytes));
            if let Some((mut buffer, _)) = holder.filter(|_| bytes > 0) {
                (buffer.address, buffer.bytes) = (address, bytes);
                buffers.by_address.insert(address, buffer);
            }
        });
    }

    /// To be called before HIP, which may give the memory to another thread at once.
    pub(crate) fn freeing_to_pool(&self, address: u64) {
        self.memory.update(|map| {
            map.expire_verdicts();
            let when = Freed { at: Instant::now(), epoch: map.epoch() };
            self.pool_buffers.update(|buffers| buffers.free(address, when));
        });
    }

    /// The memory as a launch that the program is making now may use it.
    pub(super) fn memory_in_stream_order<'a>(&'a self, device: &'a Device) -> impl AddressSpace + 'a {
        InStreamOrder { memory: self.memory.seen_by(device), pool: &self.pool_buffers }
    }
}

struct InStreamOrder<'a, M> {
    memory: M,
    pool: &'a PoolBuffers,
}

impl<M: AddressSpace> AddressSpace for InStreamOrder<'_, M> {
    fn live_at(&self, address: u64) -> Option<Allocation> {
        let holder = self.memory.live_at(address)?;
        match self.pool.at(address) {
            Some(buffer) if buffer.freed.is_some() => None,
            // HIP 7 carves all of them from one mapping, which outlives each.
            Some(buffer) if holder.kind == AllocationKind::Virtual => Some(buffer),
            _ => Some(holder),
        }
    }

    fn explain(&self, address: u64) -> Place {
        match (self.memory.explain(address), self.pool.at(address).filter(|it| it.freed.is_some())) {
            (Place::Live(_) | Place::Unknown(_), freed @ Some(_)) => Place::Mapped { freed },
            (place, _) => place,
        }
    }

    fn nearest(&self, address: u64) -> Option<Allocation> {
        self.pool.at(address).or_else(|| self.memory.nearest(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_live_buffers_and_the_latest_frees_are_kept_in_bounded_memory() {
        let (pool, count) = (PoolBuffers::default(), 10 * MemoryMap::FREES_KEPT as u64);
        for number in 0..count {
            pool.update(|buffers| {
                let address = number * 256;
                buffers.by_address.insert(address, Allocation::new(address, 100, AllocationKind::Virtual));
                if number > 0 {
                    buffers.free(address, Freed { at: Instant::now(), epoch: number });
                }
                assert!(buffers.by_address.len() <= 3 * MemoryMap::FREES_KEPT);
            });
        }
        let is_freed = |number: u64| pool.at(number * 256 + 99).map(|it| it.freed.is_some());
        assert_eq!(
            [0, 1, count - MemoryMap::FREES_KEPT as u64].map(is_freed),
            [Some(false), None, Some(true)]
        );
        pool.forget((count - 2) * 256 + 99..(count - 1) * 256);
        assert_eq!([count - 3, count - 2, count - 1].map(is_freed), [Some(true), None, Some(true)]);
    }
}
