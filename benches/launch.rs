//! The cost of checking and packing one launch, beside that of one uncontended lock, which any dispatch pays.

use std::hint::black_box;
use std::sync::Mutex;

use divan::{AllocProfiler, Bencher};
use hsa_loader::sys::hsa_kernel_dispatch_packet_t;
use hsa_loader::{CodeObject, DeviceLimits, Launch, LaunchChecker, Pointer, Result, arguments};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

fn main() {
    divan::main();
}

/// A kernel with 8 explicit arguments and 13 hidden ones.
fn checker() -> LaunchChecker {
    let object =
        CodeObject::parse(include_bytes!("../tests/fixtures/launches.hsaco")).expect("a code object");
    let limits = DeviceLimits::of(object.target().expect("a target")).expect("a known processor");
    object.kernel("eight").expect("the kernel").launch_checker(&limits)
}

fn pack(
    checker: &LaunchChecker,
    launch: &Launch,
    kernarg: &mut [u8],
) -> Result<hsa_kernel_dispatch_packet_t> {
    let (address, number) = black_box((0x1000, 3_u8));
    let (a, b, out, count) =
        (Pointer(address), Pointer(address + 64), Pointer(address + 128), u32::from(number));
    checker.pack(
        launch,
        &arguments![a, b, out, count, i16::from(number), number, 4.0_f64, [5.0_f32; 3]],
        kernarg,
    )
}

#[divan::bench]
fn check_blocks(bencher: Bencher) {
    let (checker, launch) = (checker(), Launch::blocks([4096, 2, 1], [64, 4, 1]).dynamic_lds(1024));
    bencher.bench_local(|| assert!(black_box(&checker).check(black_box(&launch)).is_ok()));
}

/// Sizes that are no powers of two take divisions.
#[divan::bench]
fn check_work_items(bencher: Bencher) {
    let (checker, launch) = (checker(), Launch::work_items([1920, 1080, 9], [24, 12, 3]));
    bencher.bench_local(|| assert!(black_box(&checker).check(black_box(&launch)).is_ok()));
}

#[divan::bench]
fn check_packet(bencher: Bencher) {
    let checker = checker();
    let mut packet = pack(&checker, &Launch::blocks([4096], [256]), &mut [0; 512]).expect("a sound launch");
    packet.kernarg_address = std::ptr::without_provenance_mut(0x1000);
    bencher.bench_local(|| assert!(black_box(&checker).check_packet(black_box(&packet)).is_ok()));
}

#[divan::bench]
fn pack_and_check_8_arguments(bencher: Bencher) {
    let (checker, launch, mut kernarg) = (checker(), Launch::blocks([4096], [256]), [0; 512]);
    bencher.bench_local(|| {
        assert!(black_box(&pack(black_box(&checker), black_box(&launch), black_box(&mut kernarg))).is_ok());
    });
}

#[divan::bench]
fn peer_lock_and_unlock(bencher: Bencher) {
    let lock = Mutex::new(());
    bencher.bench_local(|| drop(black_box(&lock).lock()));
}
