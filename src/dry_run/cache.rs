//! The launches whose dry run found no error, so that a repeat needs none.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;
use indexmap::IndexMap;

use super::DryRun;
use crate::memory::{AddressSpace, Allocation, Place};

/// A table of 32,768 places takes so many before it grows.
const MOST_LAUNCHES: usize = 28_672;
const MOST_BUFFERS: usize = 14_336;
const BUFFERS_OF_A_LAUNCH: usize = 10;

/// A hash of all that decides a launch's addresses. Launches that collide cost a check, and never cause a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaunchKey(u64);

impl LaunchKey {
    /// `kernel` must never stand for another kernel. Hidden arguments that follow from the packet may be left out.
    #[inline]
    pub fn new(kernel: u64, packet: &Packet, arguments: &[u8]) -> Self {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let halves = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(pair(
            halves(packet.setup, packet.workgroup_size_x),
            halves(packet.workgroup_size_y, packet.workgroup_size_z),
        ));
        hasher.write_u64(pair(packet.grid_size_x, packet.grid_size_y));
        hasher.write_u64(pair(packet.grid_size_z, packet.group_segment_size));
        hasher.write_u64(kernel);
        hasher.write(arguments);
        Self(hasher.finish())
    }
}

/// What a dry run came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchVerdict {
    /// Whether it judged the address of any access.
    pub has_proved_access: bool,
    /// Whether it found anything.
    pub has_finding: bool,
}

impl DryRun {
    /// `None` if no wave was run.
    pub fn verdict(&self) -> Option<LaunchVerdict> {
        let verdict =
            LaunchVerdict { has_proved_access: self.proved_accesses() > 0, has_finding: !self.is_clean() };
        (self.waves() > 0).then_some(verdict)
    }
}

/// The launches on one GPU whose dry run found no error. Keep one for each queue.
///
/// A verdict holds until a buffer that the launch used is gone. If it used more than ten, or memory outside any
/// buffer, it holds until the next free. The cache grows to 3.5 MB at most, and begins anew after 28,672 launches.
#[derive(Debug, Default)]
pub struct DryRunCache {
    launches: IndexMap<LaunchKey, Entry, RandomState>,
    /// The place of the last that was found. Programs repeat launches in order, and the next entry is then in the
    /// processor's cache, unlike a place in the hash table.
    latest: usize,
    buffers: Buffers,
}

#[derive(Debug)]
struct Entry {
    /// The map's epoch when this was last known to hold.
    epoch: u64,
    verdict: LaunchVerdict,
    /// `None` if it rests on more than its buffers.
    buffers: Option<Few<u16>>,
}

/// The buffers that verdicts rest on. Launches share them, so each is looked up once after a free.
#[derive(Debug, Default)]
struct Buffers {
    /// Each with the epoch in which it was last seen alive.
    all: Vec<(Allocation, u64)>,
    latest_at: HashMap<u64, u16>,
}

#[derive(Debug)]
struct Few<T> {
    items: [T; BUFFERS_OF_A_LAUNCH],
    count: u8,
}

impl<T> Few<T> {
    fn as_slice(&self) -> &[T] {
        &self.items[..self.count.into()]
    }
}

impl Buffers {
    fn index_of(&mut self, buffer: Allocation, epoch: u64) -> u16 {
        let known = self.latest_at.get(&buffer.address).filter(|at| self.all[usize::from(**at)].0 == buffer);
        known.copied().unwrap_or_else(|| {
            let index = self.all.len() as u16;
            self.all.push((buffer, epoch));
            self.latest_at.insert(buffer.address, index);
            index
        })
    }

    #[inline]
    fn is_live(&mut self, index: u16, epoch: u64, live_at: impl Fn(u64) -> Option<Allocation>) -> bool {
        let (buffer, seen) = &mut self.all[usize::from(index)];
        if *seen != epoch && live_at(buffer.address) == Some(*buffer) {
            *seen = epoch;
        }
        *seen == epoch
    }
}

/// Passes a dry run's questions on, and notes the buffers in the answers.
struct Watched<'a> {
    memory: &'a dyn AddressSpace,
    /// The verdict's own, and the table that they go into.
    noted: RefCell<(Option<Few<u16>>, &'a mut Buffers)>,
    epoch: u64,
}

impl Watched<'_> {
    fn note(&self, buffer: Allocation) {
        let (own, buffers) = &mut *self.noted.borrow_mut();
        let Some(few) = own else { return };
        let index = buffers.index_of(buffer, self.epoch);
        if few.as_slice().contains(&index) {
            return;
        }
        match few.items.get_mut(usize::from(few.count)) {
            Some(item) => (*item, few.count) = (index, few.count + 1),
            None => *own = None,
        }
    }
}

impl AddressSpace for Watched<'_> {
    fn live_at(&self, address: u64) -> Option<Allocation> {
        self.memory.live_at(address).inspect(|buffer| self.note(*buffer))
    }

    fn explain(&self, address: u64) -> Place {
        self.noted.borrow_mut().0 = None;
        self.memory.explain(address)
    }

    fn nearest(&self, address: u64) -> Option<Allocation> {
        self.memory.nearest(address)
    }
}

impl DryRunCache {
    /// What the same launch came to before, if that still holds. `epoch` is the
    /// [map's](crate::memory::MemoryMap::epoch), and [`live_at`](AddressSpace::live_at) is asked only if that has moved.
    #[inline]
    pub fn find(
        &mut self,
        key: LaunchKey,
        epoch: u64,
        live_at: impl Fn(u64) -> Option<Allocation>,
    ) -> Option<LaunchVerdict> {
        let is_at = |at: &usize| self.launches.get_index(*at).is_some_and(|(known, _)| *known == key);
        let guessed = [self.latest + 1, self.latest].into_iter().find(is_at);
        self.latest = guessed.or_else(|| self.launches.get_index_of(&key))?;
        let entry = &mut self.launches[self.latest];
        if entry.epoch != epoch
            && entry.buffers.as_ref()?.as_slice().iter().all(|at| self.buffers.is_live(*at, epoch, &live_at))
        {
            entry.epoch = epoch;
        }
        (entry.epoch == epoch).then_some(entry.verdict)
    }

    /// Has `run` make the dry run against the memory that it is given, and remembers a launch with no error. The epoch
    /// must have been read before.
    pub fn run(
        &mut self,
        key: LaunchKey,
        epoch: u64,
        memory: &dyn AddressSpace,
        run: impl FnOnce(&dyn AddressSpace) -> DryRun,
    ) -> DryRun {
        self.watch(key, epoch, memory, |memory| {
            let dry_run = run(memory);
            (dry_run.verdict().filter(|_| dry_run.report().is_ok()), dry_run)
        })
    }

    fn watch<T>(
        &mut self,
        key: LaunchKey,
        epoch: u64,
        memory: &dyn AddressSpace,
        run: impl FnOnce(&dyn AddressSpace) -> (Option<LaunchVerdict>, T),
    ) -> T {
        if self.launches.len() == MOST_LAUNCHES
            || self.buffers.all.len() + BUFFERS_OF_A_LAUNCH >= MOST_BUFFERS
        {
            self.launches.clear();
            self.buffers.all.clear();
            self.buffers.latest_at.clear();
        }
        let none_yet = Few { items: [0; BUFFERS_OF_A_LAUNCH], count: 0 };
        let watched = Watched { memory, noted: RefCell::new((Some(none_yet), &mut self.buffers)), epoch };
        let (verdict, result) = run(&watched);
        if let Some(verdict) = verdict {
            self.launches.insert(key, Entry { epoch, verdict, buffers: watched.noted.into_inner().0 });
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::memory::{AllocationKind, GpuSet, MemoryMap};

    const CLEAN: LaunchVerdict = LaunchVerdict { has_proved_access: true, has_finding: false };

    #[derive(Default)]
    struct Program {
        map: MemoryMap,
        cache: DryRunCache,
    }

    impl Program {
        fn allocate(&mut self, page: u64, bytes: u64) {
            self.map.insert(Allocation::new(page << 12, bytes, AllocationKind::Device), GpuSet::ALL);
        }

        fn launch(&mut self, key: u64, pages: impl Iterator<Item = u64>) {
            self.cache.watch(LaunchKey(key), self.map.epoch(), &self.map.seen_by(0), |memory| {
                for address in pages.map(|page| page << 12).filter(|at| memory.live_at(*at).is_none()) {
                    memory.explain(address);
                }
                (Some(CLEAN), ())
            });
        }

        fn knows(&mut self, key: u64) -> bool {
            self.cache.find(LaunchKey(key), self.map.epoch(), |at| self.map.seen_by(0).live_at(at))
                == Some(CLEAN)
        }
    }

    #[test]
    fn a_verdict_outlasts_other_frees_and_ends_with_its_own_buffers() {
        let mut program = Program::default();
        (1..=3).for_each(|page| program.allocate(page, 100));
        program.launch(7, [1, 2, 1].into_iter());
        program.map.free(3 << 12);
        assert!(program.knows(7) && !program.knows(8));
        program.map.free(2 << 12);
        assert!(!program.knows(7));
        program.allocate(2, 99);
        assert!(!program.knows(7));
        program.map.free(2 << 12);
        program.allocate(2, 100);
        assert!(program.knows(7));
        program.map.deny(1 << 12..2 << 12, GpuSet::of(0));
        assert!(!program.knows(7));
    }

    #[test]
    fn a_verdict_on_too_many_buffers_or_on_none_ends_with_any_free() {
        let mut program = Program::default();
        (1..=12).for_each(|page| program.allocate(page, 100));
        [1..11, 1..12, 20..21].into_iter().zip(0..).for_each(|(pages, key)| program.launch(key, pages));
        assert_eq!([0, 1, 2].map(|key| program.knows(key)), [true; 3]);
        program.map.free(12 << 12);
        assert_eq!([0, 1, 2].map(|key| program.knows(key)), [true, false, false]);
    }

    #[test]
    fn it_holds_as_many_as_it_says_and_grows_no_further() {
        let mut program = Program::default();
        (0..MOST_LAUNCHES as u64).for_each(|key| program.launch(key, 0..0));
        assert!((0..MOST_LAUNCHES as u64).all(|key| program.knows(key)));
        for page in 1..3 * MOST_BUFFERS as u64 {
            program.allocate(page, 100);
            program.launch(page << 32, page..page + 1);
        }
        let DryRunCache { launches, buffers, .. } = &program.cache;
        let table = |capacity: usize, entry: usize| capacity / 7 * 8 * (entry + 1);
        let bytes = table(launches.capacity(), size_of::<usize>())
            + launches.capacity() * size_of::<(usize, LaunchKey, Entry)>()
            + table(buffers.latest_at.capacity(), size_of::<(u64, u16)>())
            + buffers.all.capacity() * size_of::<(Allocation, u64)>();
        assert!(bytes <= 3_500_000, "{bytes}");
    }

    #[test]
    fn the_kernel_each_size_and_each_bit_of_the_arguments_change_the_key() {
        let packet = Packet::default();
        let packets = [
            packet,
            Packet { setup: 1, ..packet },
            Packet { workgroup_size_x: 1, ..packet },
            Packet { workgroup_size_y: 1, ..packet },
            Packet { workgroup_size_z: 1, ..packet },
            Packet { grid_size_x: 1, ..packet },
            Packet { grid_size_y: 1, ..packet },
            Packet { grid_size_z: 1, ..packet },
            Packet { group_segment_size: 1, ..packet },
        ];
        let mut keys = HashSet::new();
        for (kernel, packet) in packets.iter().flat_map(|packet| [(0, packet), (1, packet)]) {
            for (bytes, bit) in [4, 28, 300].into_iter().flat_map(|it| (0..8 * it).map(move |bit| (it, bit)))
            {
                let mut arguments = vec![0; bytes];
                arguments[bit / 8] = 1 << (bit % 8);
                assert!(keys.insert(LaunchKey::new(kernel, packet, &arguments)));
            }
        }
        let moved = Packet { kernarg_address: std::ptr::dangling_mut(), ..packet };
        assert_eq!(LaunchKey::new(0, &moved, &[]), LaunchKey::new(0, &packet, &[]));
    }
}
