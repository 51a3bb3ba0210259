//! Cases of dry runs, on the sample's `saxpy`. Its `x` and `y` are at [`X`] and [`Y`] unless a case says otherwise.

use test_support::object::{Object, S_ENDPGM, clear_vgpr, saxpy_of};

use super::{Case, S_WAITCNT_0, launch, limits, sample};
use crate::memory::{Allocation, AllocationKind, GpuSet, MemoryMap};
use crate::{CodeObject, Finding, Launch, Pointer, Verifier, arguments};

pub(crate) const X: u64 = 0x7000_0000_0000;
pub(crate) const HOST_X: u64 = 0x5000_0000_0000;
pub(crate) const Y: u64 = 0x7000_1000_0000;

/// Two dry runs that differ in one value. The failing one must have exactly one finding.
pub(crate) fn dry<T>(failing: T, passing: T, run: impl Fn(T) -> Vec<Finding>) -> Case {
    launch(failing, passing, |value| {
        let findings = run(value);
        assert!(
            findings.len() <= 1 && findings.iter().all(|it| it.sites()[0].instruction().is_some()),
            "{findings:#?}"
        );
        findings
    })
}

fn map_of(buffers: &[(u64, u64)]) -> MemoryMap {
    let mut map = MemoryMap::new();
    for (address, bytes) in buffers {
        map.insert(Allocation::new(*address, *bytes, AllocationKind::Device), GpuSet::ALL);
    }
    map
}

pub(crate) fn two_buffers(bytes: u64) -> MemoryMap {
    map_of(&[(X, bytes), (Y, bytes)])
}

/// That one has 4 KiB and the other 8.
pub(crate) fn with_neighbour_of(buffer: u64) -> MemoryMap {
    map_of(&[(buffer, 4096), (buffer + 4096, 4096), (X + Y - buffer, 8192)])
}

/// Another buffer follows it at once, and keeps a page mapped that they share.
pub(crate) fn with_x_freed(bytes: u64, is_freed: bool) -> MemoryMap {
    let mut map = map_of(&[(X, bytes), (X + bytes, 8), (Y, bytes)]);
    if is_freed {
        map.free(X);
    }
    map
}

pub(crate) fn with_x_on_gpu(gpu: u32) -> MemoryMap {
    let mut map = two_buffers(4096);
    map.insert(Allocation::new(X, 4096, AllocationKind::Device).owned_by(Some(gpu)), GpuSet::of(gpu));
    map
}

pub(crate) fn with_x_locked() -> MemoryMap {
    let mut map = map_of(&[(Y, 4096)]);
    map.insert(Allocation::new(X, 4096, AllocationKind::Locked { host_address: HOST_X }), GpuSet::ALL);
    map
}

fn run(object: Object, map: &MemoryMap, launch: Launch, x: u64, count: u32) -> Vec<Finding> {
    let object = CodeObject::parse(&object.0).unwrap();
    let (kernel, device) = (object.kernel("saxpy").unwrap(), limits("gfx90a"));
    let (runner, checker) = (Verifier::new().dry_runner(&kernel, &device), kernel.launch_checker(&device));
    let mut kernarg = vec![0; runner.kernarg_bytes()];
    let packet =
        checker.pack(&launch, &arguments![2_f32, Pointer(x), Pointer(Y), count], &mut kernarg).unwrap();
    let run = runner.run(&kernel, &packet, &kernarg, &map.seen_by(0));
    assert!(run.proved_accesses() > 0 && run.finished_waves() == run.waves(), "{run:?}");
    run.report().findings().into()
}

/// On GPU 0, in as many blocks of 64 as the count needs.
pub(crate) fn saxpy_in(map: &MemoryMap, x: u64, count: u32) -> Vec<Finding> {
    run(sample(), map, Launch::blocks([count.div_ceil(64).into()], [64]), x, count)
}

/// Runs these words in place of its code, in one wave.
pub(crate) fn words_in(words: &[u32], map: &MemoryMap, dynamic_lds: u64) -> Vec<Finding> {
    run(
        saxpy_of(&[words, &[S_ENDPGM]].concat()),
        map,
        Launch::blocks([1], [64]).dynamic_lds(dynamic_lds),
        X,
        0,
    )
}

/// The first word of a global atomic, which goes to the start of `x`.
pub(crate) fn atomic_on(atomic: u32, is_fine_grained: bool) -> Vec<Finding> {
    let mut map = MemoryMap::new();
    map.insert(Allocation::new(X, 4, AllocationKind::Host).fine_grained(is_fine_grained), GpuSet::ALL);
    // s_load_dwordx2 s[0:1], s[4:5], 0x8
    words_in(&[0xc006_0002, 8, clear_vgpr(0), S_WAITCNT_0, atomic, 0], &map, 0)
}
