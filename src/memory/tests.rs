use super::AllocationKind::*;
use super::*;

fn extents(map: &MemoryMap) -> Vec<(u64, u64)> {
    map.live().map(|(it, _)| (it.address >> 12, it.end() >> 12)).collect()
}

#[test]
fn only_the_latest_frees_are_kept() {
    let mut map = MemoryMap::new();
    let addresses = Vec::from_iter((1..=MemoryMap::FREES_KEPT as u64 + 1).map(|number| number << 20));
    for address in &addresses {
        map.insert(Allocation::new(*address, 8, Device), GpuSet::ALL);
        map.free(*address).unwrap();
    }
    assert_eq!(map.seen_by(0).explain(addresses[0]), Place::Unmapped(Why::Nothing));
    assert_eq!(map.freed_at(addresses[1]).and_then(|it| it.freed).map(|when| when.epoch), Some(2));
}

#[test]
fn an_overrun_of_a_buffer_is_not_put_down_to_the_one_that_had_its_address() {
    let (mut map, small) = (MemoryMap::new(), Allocation::new(0x10000, 100, Device));
    map.insert(Allocation::new(0x10000, 4000, Device), GpuSet::ALL);
    map.free(0x10000);
    map.insert(small, GpuSet::ALL);
    assert_eq!(map.seen_by(0).explain(0x10000 + 200), Place::Mapped { freed: None });
    assert_eq!(map.seen_by(0).nearest(0x10000 + 200), Some(small));
}

#[test]
fn virtual_memory_is_joined_and_cut_by_ranges() {
    let mut map = MemoryMap::new();
    for page in [1, 3, 2] {
        map.insert(Allocation::new(page << 12, 1 << 12, Virtual), GpuSet::NONE);
    }
    assert_eq!(extents(&map), [(1, 4)]);
    map.allow(2 << 12..3 << 12, GpuSet::of(1));
    assert_eq!(extents(&map), [(1, 2), (2, 3), (3, 4)]);
    map.allow(1 << 12..4 << 12, GpuSet::of(1));
    assert_eq!((extents(&map), map.epoch()), (vec![(1, 4)], 0));
    map.deny(3 << 12..4 << 12, GpuSet::of(1));
    assert_eq!((map.seen_by(1).live_at(3 << 12), map.epoch()), (None, 1));
    map.unmap(2 << 12..3 << 12);
    assert_eq!((extents(&map), map.epoch()), (vec![(1, 2), (3, 4)], 2));
}

#[test]
fn a_lock_replaces_the_locks_that_it_overlaps_but_no_buffer() {
    let mut map = MemoryMap::new();
    let lock = |page: u64| Allocation::new(page << 12, 2 << 12, Locked { host_address: page << 12 });
    for allocation in [lock(1), lock(2), Allocation::new(8 << 12, 1 << 12, Host), lock(8)] {
        map.insert(allocation, GpuSet::ALL);
    }
    assert_eq!(extents(&map), [(2, 4), (8, 9)]);
    assert!(matches!(map.seen_by(0).explain(1 << 12), Place::Unknown(_)));
    assert_eq!([1, 8, 2].map(|page| map.unlock(page << 12).is_some()), [false, false, true]);
}

#[test]
fn the_ends_of_the_address_space_overflow_nothing() {
    let (mut map, last) = (MemoryMap::new(), Allocation::new(u64::MAX - 10, u64::MAX, Device));
    map.insert(last, GpuSet::of(0));
    assert_eq!(map.seen_by(0).explain(0), Place::Unmapped(Why::NullPage));
    assert_eq!(map.seen_by(0).nearest(0), Some(last));
    assert!(matches!(map.seen_by(1).explain(u64::MAX), Place::Unmapped(_)));
    assert!(GpuSet::NONE.contains(128));
}
