//! Checking and packing with no GPU. Offsets are those that `llvm-readelf-22` prints for the fixtures.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hsa_loader::memory::{Allocation, AllocationKind};
use hsa_loader::{
    AsArgument, Buffers, CodeObject, DeviceLimits, DynamicLds, Launch, Packed, Pointer, Rule, Service,
    Verifier,
};

use crate::support::launch::{Checkers, findings_of, laid_out, values};
use crate::support::object::*;
use crate::support::tools::{assemble, installed, source};
use crate::support::{assert_mentions, rules};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const SAXPY: [&dyn AsArgument; 4] = [&2.0_f32, &Pointer(0x1111), &Pointer(0x2222), &1000_u32];

fn packed(object: &Object, kernel: &str, launch: Launch, arguments: &[&dyn AsArgument]) -> (Vec<u8>, u32) {
    let checker = object.checker(kernel);
    let mut kernarg = vec![0xee; checker.kernarg_bytes()];
    let packet = checker.pack(&launch, &values(arguments), &mut kernarg).unwrap();
    (kernarg, packet.group_segment_size)
}

#[test]
fn a_sound_launch_allocates_nothing() {
    let (checker, launch, mut kernarg) =
        (Object::sample().checker("saxpy"), Launch::blocks([4], [256]), [0; 288]);
    let (arguments, before) = (values(&SAXPY), ALLOCATIONS.get());
    checker.check(&launch).unwrap();
    let mut packet = checker.pack(&launch, &arguments, &mut kernarg).unwrap();
    packet.kernarg_address = std::ptr::without_provenance_mut(64);
    checker.check_packet(&packet).unwrap();
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(checker.check(&Launch::blocks([0], [1])).is_err() && ALLOCATIONS.get() > before);
}

#[test]
fn a_dry_run_of_a_sound_launch_allocates_nothing_once_its_path_is_decoded() {
    let object = Object::sample();
    let (object, checker) = (CodeObject::parse(&object.0).unwrap(), object.checker("saxpy"));
    let kernel = object.kernel("saxpy").unwrap();
    let runner = Verifier::new().dry_runner(&kernel, &DeviceLimits::of("gfx90a".parse().unwrap()).unwrap());
    let memory = Buffers::all([0x1111, 0x2222].map(|at| Allocation::new(at, 4000, AllocationKind::Device)));
    let mut kernarg = [0; 288];
    let packet = checker.pack(&Launch::blocks([4], [256]), &values(&SAXPY), &mut kernarg).unwrap();
    let allocations = || {
        let before = ALLOCATIONS.get();
        let run = runner.run(&kernel, &packet, &kernarg, &memory);
        assert_eq!((run.is_clean(), run.report().is_ok(), run.proved_accesses()), (true, true, 12));
        ALLOCATIONS.get() - before
    };
    assert!(allocations() > 0);
    assert_eq!(allocations(), 0);
}

/// A host that left these out had its kernel read a workgroup size of 0 under version 5.
#[test]
fn hidden_arguments_describe_the_launch() {
    let object = Object::sample().remove("0/.uniform_work_group_size");
    let (kernarg, _) = packed(&object, "saxpy", Launch::work_items([1000, 7], [64, 2]), &SAXPY);
    let explicit: [(usize, &[u8]); 4] =
        [(0, &2_f32.to_le_bytes()), (8, b"\x11\x11"), (16, b"\x22\x22"), (24, &1000_u32.to_le_bytes())];
    let hidden: [(usize, &[u8]); 4] =
        [(32, &[15, 0, 0, 0, 3, 0, 0, 0, 1]), (44, &[64, 0, 2, 0, 1]), (50, &[40, 0, 1]), (96, &[2])];
    assert_eq!(kernarg, laid_out(288, &[explicit, hidden].concat()));
}

#[test]
fn services_and_the_queue_arrive_where_they_are_declared() {
    let launch = Service::all()
        .zip(0x10..)
        .fold(Launch::blocks([1], [1]), |launch, (service, address)| launch.service(service, address));
    let launch = launch.on_queue(0x77, 0x78, 0x79).dynamic_lds(0x55);
    let (kernarg, lds) =
        packed(&Object::fixture("launches.hsaco"), "every_hidden", launch, &[&Pointer(0), &0]);
    let found = [80, 96, 88, 104, 112, 120, 200].map(|place| kernarg[16 + place]);
    assert_eq!((found, lds), ([0x10, 0x12, 0x13, 0x14, 0x15, 0x55, 0x77], 40 + 0x55));
}

#[test]
fn services_that_a_compiler_declares_blindly_are_not_demanded() {
    let checker = Object::fixture("launches.hsaco").checker("every_hidden");
    let missing: Vec<_> = findings_of(checker.check(&Launch::blocks([1], [1])))
        .iter()
        .map(|it| it.message().to_string())
        .collect();
    assert!(
        missing.len() == 2 && missing[0].contains("`hostcall`") && missing[1].contains("`heap`"),
        "{missing:?}"
    );
    let report =
        Verifier::new().allow(Rule::SERVICE_MISSING).check_launch(&checker, &Launch::blocks([1], [1]));
    assert!(report.is_ok() && report.not_checked().concat().contains("grid sync"));
}

#[test]
fn pointers_to_lds_get_aligned_offsets_by_position_or_by_name() {
    let (object, launch) = (Object::fixture("local.hsaco"), Launch::blocks([1], [1]).dynamic_lds(100));
    let by_position =
        packed(&object, "local_pointers", launch, &[&Pointer(9), &DynamicLds(5), &DynamicLds(32), &7]);
    assert_eq!(
        (&by_position.0[..20], by_position.1),
        (&laid_out(20, &[(0, &[9]), (8, &[12]), (12, &[32]), (16, &[7])])[..], 164)
    );
    let named: [&dyn AsArgument; 4] =
        [&Pointer(9), &("index", &7), &("quads", &DynamicLds(32)), &("bytes", &DynamicLds(5))];
    assert_eq!(packed(&object, "local_pointers", launch, &named), by_position);
}

#[test]
fn a_mismatch_names_the_argument_and_both_sizes() {
    let checker = Object::fixture("local.hsaco").checker("local_pointers");
    let error = |last: &dyn AsArgument| {
        let arguments: [&dyn AsArgument; 4] = [&Pointer(9), &DynamicLds(5), &DynamicLds(32), last];
        checker.pack(&Launch::blocks([1], [1]), &values(&arguments), &mut [0; 512]).unwrap_err().to_string()
    };
    assert_mentions(
        &error(&7_u64),
        &["`local_pointers` takes 4 bytes for argument 3 (`index`), but is given 8"],
    );
    assert_mentions(&error(&("idnex", &7)), &["no argument `idnex`", "nearest is `index`"]);
    assert_mentions(&error(&("out", &Pointer(1))), &["`out` twice"]);
    assert!(checker.pack(&Launch::blocks([1], [1]), &[], &mut [0; 4]).is_err());
}

#[test]
fn one_cause_gives_one_error() {
    let only_error = |object: &Object, kernel, arguments: &[&dyn AsArgument]| {
        let packed =
            object.checker(kernel).pack(&Launch::blocks([1], [1]), &values(arguments), &mut [0; 512]);
        let [finding] = &findings_of(packed)[..] else { panic!("{kernel}") };
        finding.message().to_owned()
    };
    let named: [&dyn AsArgument; 4] = [&("a", &1), &("x", &Pointer(8)), &("y", &Pointer(8)), &("count", &1)];
    assert_mentions(&only_error(&Object::sample(), "saxpy", &named), &["no argument names"]);
    let local = |arguments| only_error(&Object::fixture("local.hsaco"), "local_pointers", arguments);
    assert_mentions(&local(&[&Pointer(9), &DynamicLds(5), &DynamicLds(32), &("idnex", &7)]), &["`idnex`"]);
    assert_mentions(&local(&[&Pointer(9), &("index", &7)]), &["argument 1 (`bytes`), argument 2 (`quads`)"]);
}

#[test]
fn padding_may_be_passed_or_left_out() {
    let object = Object::sample().set("0/.args/0/.name", "pad0");
    let launch = Launch::blocks([1], [1]);
    assert_eq!(
        packed(&object, "saxpy", launch, &SAXPY[1..]),
        packed(&object, "saxpy", launch, &[&0, SAXPY[1], SAXPY[2], SAXPY[3]])
    );
}

/// C gives `struct { struct { float *a, *b; } pair; int count; }` 24 bytes.
#[test]
fn a_packed_struct_may_be_less_aligned_than_its_largest_member_is_long() {
    let argument = |offset: u32, size: u32| {
        let keys = [(".offset", offset.into()), (".size", size.into()), (".value_kind", "by_value".into())];
        rmpv::Value::Map(keys.map(|(key, value)| (key.into(), value)).into())
    };
    let object = Object::sample().set("0/.args", vec![argument(0, 16), argument(16, 4)]);
    let checker = object.checker("saxpy");
    let taken = (0..64).filter(|size| checker.check(&Launch::blocks([1], [1]).argument_bytes(*size)).is_ok());
    assert_eq!(taken.collect::<Vec<_>>(), [20, 24, 32]);
}

#[test]
fn a_kernel_without_metadata_takes_packed_arguments_only() {
    let object = Object::sample().in_first(".note", N_TYPE, 0);
    assert_eq!(packed(&object, "reverse", Launch::blocks([1], [1]), &[&Packed(&[1; 8])]), (vec![1; 8], 256));
    let refused =
        object.checker("reverse").pack(&Launch::blocks([1], [1]), &values(&[&Pointer(1)]), &mut [0; 8]);
    assert_eq!(rules(&findings_of(refused)), [Rule::ARGUMENT_COUNT_MISMATCH]);
}

#[test]
fn a_launch_gives_all_its_findings() {
    let launch = Launch::blocks([u64::MAX, 0], [2048, 1]).dynamic_lds(1 << 20).argument_bytes(3);
    let expected = [
        Rule::ARGUMENT_SIZE_MISMATCH,
        Rule::DIMENSION_ZERO,
        Rule::GRID_TOO_LARGE,
        Rule::LDS_LIMIT_EXCEEDED,
        Rule::WORKGROUP_EXCEEDS_DEVICE,
        Rule::WORKGROUP_EXCEEDS_KERNEL,
    ];
    assert_eq!(rules(&findings_of(Object::sample().checker("reverse").check(&launch))), expected);
}

#[test]
fn whatever_packs_passes_as_a_packet_and_keeps_its_numbers() {
    let checker = Object::sample().remove("0/.uniform_work_group_size").checker("saxpy");
    let (mut rng, mut passed) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..5000 {
        let mut sizes = |usual: u32| {
            [(); 3].map(|()| if rng.u8(..8) == 0 { u64::MAX >> rng.u32(..64) } else { rng.u64(..1 << usual) })
        };
        let (blocks, block) = (sizes(12), sizes(4));
        let Ok(mut packet) = checker.pack(&Launch::blocks(blocks, block), &values(&SAXPY), &mut [0; 288])
        else {
            continue;
        };
        let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z].map(u128::from);
        assert_eq!(grid, [0, 1, 2].map(|axis| u128::from(blocks[axis]) * u128::from(block[axis])));
        packet.kernarg_address = std::ptr::without_provenance_mut(16);
        checker.check_packet(&packet).unwrap();
        passed += 1;
    }
    assert!(passed > 1000);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_hand_written_kernel_without_a_size_is_not_empty() {
    let unsized_kernel =
        Object(assemble(&source("assembly.s").replace(".size store, .-store", ""), "gfx90a").unwrap());
    unsized_kernel.checker("store").check(&Launch::blocks([1], [64])).unwrap();
}

/// clang's own output is the reference: it takes the number from half of `ttmp7` exactly where the launch is refused.
#[test]
#[ignore = "needs clang 22"]
fn workgroup_numbers_have_16_bits_in_y_and_z_from_gfx12_on() {
    let source = "kernel void both(global int *out) { out[__builtin_amdgcn_workgroup_id_y()] = __builtin_amdgcn_workgroup_id_z(); }
                  kernel void flat(global int *out) { *out = __builtin_amdgcn_workgroup_id_x(); }";
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["ids.cl", "ids.hsaco"].map(|name| folder.path().join(name));
    std::fs::write(&input, source).unwrap();
    let verdicts = ["gfx942", "gfx1100", "gfx1201"].map(|processor| {
        let clang = |flags: &[&str]| {
            let mut command = std::process::Command::new("clang-22");
            command.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2", &format!("-mcpu={processor}")]);
            crate::support::tools::run(command.arg(&input).args(flags))
        };
        let is_short = clang(&["-S", "-o-"]).contains("ttmp7, 16");
        clang(&["-o", output.to_str().unwrap()]);
        let object = Object(std::fs::read(&output).unwrap());
        let refused = |kernel, blocks| {
            rules(&findings_of(object.checker(kernel).check(&Launch::blocks(blocks, [64, 1, 1]))))
        };
        for blocks in [[1, 65_537, 1], [1, 1, 65_537]] {
            assert_eq!(refused("both", blocks), Vec::from_iter(is_short.then_some(Rule::GRID_TOO_LARGE)));
            assert_eq!(refused("flat", blocks), []);
        }
        assert_eq!(refused("both", [1 << 20, 65_536, 65_536]), []);
        is_short
    });
    assert_eq!(verdicts, [false, false, true]);
}

#[test]
fn a_kernel_that_runs_in_clusters_is_checked_but_gets_no_plain_packet() {
    let pack = |cluster: [u32; 3]| {
        let object = Object::sample().set("0/.cluster_dims", crate::support::metadata::list(cluster));
        let (checker, launch) = (object.checker("saxpy"), Launch::blocks([4], [64]));
        checker.check(&launch).unwrap();
        checker.pack(&launch, &hsa_loader::arguments![1_f32, Pointer(0), Pointer(0), 0_u32], &mut [0; 512])
    };
    assert!(pack([1, 1, 1]).is_ok());
    assert!(pack([2, 1, 1]).unwrap_err().to_string().contains("clusters"));
}

/// `llvm-readelf-22` gives the reference: compiled kernels are empty exactly where their function has no size.
#[test]
#[ignore = "needs LLVM 22 and a real library"]
fn a_real_librarys_kernels_are_empty_where_llvm_says_so_and_can_otherwise_be_launched() {
    let library = std::fs::read(installed("wheels/xla_rocm_plugin.so")).unwrap();
    let (folder, mut counts) = (tempfile::tempdir().unwrap(), [0, 0]);
    let large = hsa_loader::scan(&library).map(Result::unwrap).filter(|entry| entry.bytes().len() > 1 << 20);
    for entry in large.take(27).step_by(3) {
        let path = folder.path().join("object");
        std::fs::write(&path, entry.bytes()).unwrap();
        let symbols = crate::support::tools::run(
            std::process::Command::new("llvm-readelf-22").arg("--dyn-syms").arg(path),
        );
        let lines = symbols.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let empty: Vec<_> = lines
            .filter(|words| words.len() == 8 && words[2..4] == ["0", "FUNC"])
            .map(|words| words[7])
            .collect();
        let object = CodeObject::parse(entry.bytes()).unwrap();
        let limits = hsa_loader::DeviceLimits::of(object.target().unwrap()).unwrap();
        for kernel in object.kernels().step_by(7) {
            let launch = Launch::blocks([1], [kernel.max_workgroup_size().unwrap().into()]);
            let launch = Service::all().fold(launch, |launch, service| launch.service(service, 0));
            let is_empty = empty.iter().any(|name| kernel.name() == *name);
            assert_eq!(
                rules(&findings_of(kernel.launch_checker(&limits).check(&launch))),
                Vec::from_iter(is_empty.then_some(Rule::KERNEL_EMPTY))
            );
            counts[usize::from(is_empty)] += 1;
        }
    }
    assert!(counts[0] > 10 && counts[1] > 10, "{counts:?}");
}

#[test]
fn a_launch_gets_enough_whether_the_descriptor_or_the_metadata_is_right() {
    let in_descriptor = Object::sample()
        .in_descriptor("reverse", KD_LDS, 2048)
        .in_descriptor("reverse", KD_SCRATCH, 512)
        .in_descriptor("reverse", KD_KERNARG, 64);
    let in_metadata = Object::sample()
        .set("1/.group_segment_fixed_size", 2048)
        .set("1/.private_segment_fixed_size", 512)
        .set("1/.kernarg_segment_size", 64);
    for object in [in_descriptor, in_metadata] {
        let (checker, launch) = (object.checker("reverse"), Launch::blocks([1], [64]));
        let packet = checker.pack(&launch.dynamic_lds(100), &values(&[&Pointer(8)]), &mut [0; 64]).unwrap();
        assert_eq!(
            (packet.group_segment_size, packet.private_segment_size, checker.kernarg_bytes()),
            (2148, 512, 64)
        );
        checker.check(&launch.dynamic_lds(65536 - 2048)).unwrap();
        let error = checker.check(&launch.dynamic_lds(65536 - 2047)).unwrap_err();
        assert_mentions(&error.to_string(), &["lds-limit-exceeded", "65537", "2048", "256"]);
    }
}

#[test]
fn a_kernarg_alignment_of_zero_asks_for_the_least_that_hsa_allows() {
    assert_eq!(Object::sample().set("0/.kernarg_segment_align", 0).checker("saxpy").kernarg_alignment(), 16);
}
