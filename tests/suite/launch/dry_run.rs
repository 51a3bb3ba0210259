//! Dry runs of compiled kernels: each mistake is named, and what only looks like one is not.

use std::sync::LazyLock;

use hsa_loader::memory::{AddressSpace, Allocation, AllocationKind, GpuSet, MemoryMap};
use hsa_loader::{
    ArgumentValue, Buffers, CodeObject, DeviceLimits, DryRun, Kernel, Launch, Pointer, Rule, Verifier,
    arguments,
};

use crate::support::assert_mentions;
use crate::support::command::Folder;
use crate::support::tools::hip;

const SOURCE: &str = include_str!("dry_run.hip");
const TARGETS: [&str; 4] = ["gfx90a", "gfx1030", "gfx1100", "gfx1201"];

static OBJECTS: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| TARGETS.map(|target| hip(SOURCE, target, "")));

/// Spaces part the arguments, so a struct must have none.
fn command(file: &str, target: &str, launch: &str, arguments: &str) -> String {
    let arguments = String::from_iter(arguments.split(' ').map(|value| format!(" --arg {value}")));
    format!("check-launch {file} --target {target} --kernel {launch}{arguments}")
}

fn all_objects() -> Folder {
    Folder::with(&Vec::from_iter(TARGETS.into_iter().zip(OBJECTS.iter().map(Vec::as_slice))))
}

#[test]
#[ignore = "needs clang"]
fn each_mistake_is_one_finding_with_its_cause() {
    let folder = all_objects();
    for (launch, arguments, rule, message, help) in [
        (
            "fill --blocks 4097 --block 256",
            "buffer:4MiB 1 1048577",
            "access-unmapped",
            "work-item 1,048,576 writes 4 bytes just past argument 0 (`float*`), a buffer of 4 MiB",
            "one element too far",
        ),
        (
            "fill --blocks 16384 --block 256",
            "buffer:4MiB -1.5 4194304",
            "access-unmapped",
            "past argument 0",
            "exactly 4 times the buffer, and argument 2 (`int`) equals its size in bytes",
        ),
        (
            "fill --blocks 1 --block 64",
            "null 0 1e1",
            "access-unmapped",
            "(`float*`), which is null",
            "pass a buffer",
        ),
        ("unguarded --blocks 1 --block 64", "buffer:0", "write-outside-buffer", "a buffer of 0 bytes", ""),
        (
            "unguarded --blocks 4 --block 256",
            "buffer:4000",
            "write-outside-buffer",
            "work-item 1,000",
            "rounded up",
        ),
        (
            "copy --blocks 1 --block 64",
            "{2.0f,{null,64},{buffer:256,64}}",
            "access-unmapped",
            "through the pointer at byte 8 of argument 0 (`Job`), which is null",
            "pass a buffer",
        ),
        (
            "copy --blocks 1 --block 64",
            "{2.0f,{buffer:128,32},{buffer:256,64}}",
            "read-outside-buffer",
            "work-item 32 reads 4 bytes just past the pointer at byte 8",
            "exactly 2 times",
        ),
        (
            "rows --blocks 32769 --block 64",
            "buffer:9GiB 65536",
            "access-unmapped",
            "8 GiB before",
            "overflowed",
        ),
        (
            "previous --blocks 1 --block 64",
            "buffer:256 buffer:256",
            "access-unmapped",
            "work-item 0 reads",
            "below 0",
        ),
        (
            "image --blocks 2,2 --block 8,8",
            "buffer:1020 16",
            "write-outside-buffer",
            "work-item (15, 15)",
            "one element",
        ),
        (
            "tile --blocks 1 --block 1024 --dynamic-lds 1024",
            "buffer:4K",
            "lds-out-of-range",
            "has 1 KiB",
            "4,096 bytes",
        ),
        ("tile --blocks 1 --block 64", "buffer:256", "lds-missing", "0 bytes", "dynamic LDS"),
    ] {
        for target in TARGETS {
            let line = command(target, target, launch, arguments);
            let ran = folder.run(&format!("{line} --format json"));
            let json = ran.json();
            let [finding] = &json["findings"].as_array().unwrap()[..] else { panic!("{line}\n{json:#}") };
            let code = i32::from(rule == "access-unmapped");
            assert_eq!((finding["rule"].as_str(), ran.code), (Some(rule), code), "{line}\n{finding:#}");
            assert_mentions(finding["message"].as_str().unwrap(), &[message]);
            assert_mentions(finding["help"].as_str().unwrap(), &[help]);
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn sound_launches_are_ok_only_if_the_dry_run_got_somewhere() {
    let folder = all_objects();
    for (launch, arguments, verdict) in [
        ("fill --blocks 4097 --block 256", "buffer:4MiB 1 1048576", "ok"),
        ("copy --blocks 1 --block 64", "{2.0f,{buffer:256,64},{buffer:256,64}}", "ok"),
        ("tile --blocks 1 --block 256 --dynamic-lds 1024", "buffer:1K", "ok"),
        ("optional --blocks 1 --block 64", "buffer:256 null", "ok"),
        ("either --blocks 1 --block 64", "buffer:128 buffer:128", "ok"),
        ("flagged --blocks 1 --block 64", "buffer:1 buffer:256", "ok"),
        ("only_stores --blocks 1 --block 1", "buffer:8 null", "ok"),
        ("fill --blocks 1 --block 64", "null 1 0", "inconclusive"),
        ("fill --blocks 1 --block 64", "null 1 unknown", "inconclusive"),
        ("copy --blocks 1 --block 64", "{2.0f,null,unknown}", "inconclusive"),
        ("endless --blocks 1 --block 1", "buffer:4", "inconclusive"),
        ("guarded --blocks 64 --block 64", "buffer:4 buffer:4", "inconclusive"),
        ("chase --blocks 1 --block 64", "buffer:8 buffer:4", "inconclusive"),
    ] {
        for target in TARGETS {
            let line = command(target, target, launch, arguments);
            let ran = folder.run(&line);
            let last = ran.stdout.lines().last().unwrap();
            assert!(
                last.starts_with(verdict) && last.ends_with("no errors, no warnings"),
                "{line}\n{}",
                ran.stdout
            );
            assert_mentions(&ran.stdout, &["a silent dry run proves nothing", "dry run: "]);
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn a_pointer_with_no_proved_access_is_listed_as_not_checked() {
    let said =
        |out| all_objects().run(&command("gfx90a", "gfx90a", "guarded --blocks 1 --block 64", out)).stdout;
    assert_mentions(&said("buffer:4 null"), &["not checked: whether argument 1 (`float*`) may be null"]);
    assert_mentions(&said("buffer:4 buffer:4"), &["not checked: the size of argument 1 (`float*`)"]);
}

#[test]
#[ignore = "needs clang"]
fn debug_information_gives_the_name_and_the_line_even_with_no_optimisation() {
    let line = SOURCE.lines().position(|line| line.ends_with("fill's store")).unwrap() + 1;
    for flags in ["-g", "-g -O0"] {
        let folder = Folder::with(&[("k", &hip(SOURCE, "gfx942", flags))]);
        let check =
            command("k", "gfx942", "fill --blocks 4097 --block 256 --format json", "buffer:4MiB 1 1048577");
        let json = folder.run(&check).json();
        let finding = json["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "access-unmapped");
        let finding = finding.unwrap_or_else(|| panic!("{flags}: {json:#}"));
        let expected = "work-item 1,048,576 writes 4 bytes just past `out`, a buffer of 4 MiB";
        assert_mentions(finding["message"].as_str().unwrap(), &[expected]);
        assert_eq!(finding["line"], line);
    }
}

#[test]
#[ignore = "needs clang"]
fn a_value_that_does_not_suit_its_parameter_is_named() {
    let folder = all_objects();
    for (kernel, arguments, said) in [
        ("fill", "buffer:4 1", "count-mismatch]: `_Z4fillPffi` takes 3 arguments, but is given 2"),
        ("fill", "4096 1 1", "takes a pointer for argument 0 (`float*`), but is given the number 4096"),
        ("fill", "null 1 buffer:4", "takes a value of 4 bytes for argument 2 (`int`), but is given a buffer"),
        ("fill", "null 1 1.5", "takes an integer for argument 2"),
        ("fill", "null 1 0x100000000", "cannot hold 4294967296"),
        ("copy", "{2.0f,null,1}", "takes 40 bytes for argument 0 (`Job`), but is given 24"),
        ("copy", "{unknown,1}", "put nothing after it"),
        ("copy", "{2.0,unknown}", "`4.0f` is a float"),
        ("copy", "1", "write a struct as"),
        ("unguarded", "buffer:999T", "limit-exceeded"),
    ] {
        let ran =
            folder.run(&command("gfx90a", "gfx90a", &format!("{kernel} --blocks 1 --block 1"), arguments));
        assert_eq!(ran.code, 1, "{arguments}");
        assert_mentions(&ran.stdout, &[said, "must be mended first"]);
    }
}

const A: u64 = 0x7000_0000_0000;

fn buffer(address: u64, bytes: u64) -> Allocation {
    Allocation::new(address, bytes, AllocationKind::Device)
}

fn map_of(buffers: &[Allocation]) -> MemoryMap {
    let mut map = MemoryMap::new();
    buffers.iter().for_each(|buffer| map.insert(*buffer, GpuSet::ALL));
    map
}

fn with_kernel<T>(index: usize, name: &str, work: impl FnOnce(&Kernel, &DeviceLimits) -> T) -> T {
    let object = CodeObject::parse(&OBJECTS[index]).unwrap();
    let kernel = object.kernels().find(|it| it.name().demangled().starts_with(&format!("{name}("))).unwrap();
    work(&kernel, &DeviceLimits::of(TARGETS[index].parse().unwrap()).unwrap())
}

/// The rules that 32 blocks of 64 break, which must be the same on every target.
fn broken(
    verifier: &Verifier,
    name: &str,
    arguments: &[ArgumentValue],
    memory: &dyn AddressSpace,
) -> Vec<Rule> {
    let run = |kernel: &Kernel, device: &DeviceLimits| {
        let (checker, launch) = (kernel.launch_checker(device), Launch::blocks([32], [64]));
        let run =
            verifier.dry_runner(kernel, device).run_launch(kernel, &checker, &launch, arguments, memory);
        assert_eq!(run.finished_waves(), run.waves());
        Vec::from_iter(run.report().findings().iter().map(|finding| finding.rule()))
    };
    let [first, others @ ..] = [0, 1, 2, 3].map(|index| with_kernel(index, name, run));
    assert!(others.iter().all(|other| *other == first), "{first:?} {others:?}");
    first
}

#[test]
#[ignore = "needs clang"]
fn a_pointer_is_never_judged_by_its_value() {
    let map = map_of(&[buffer(A, 8192), buffer(A + 8192, 8192)]);
    let broken =
        |name, arguments: &[ArgumentValue]| broken(&Verifier::new(), name, arguments, &map.seen_by(0));
    // An end pointer that is the next buffer's start, and one past all that is mapped.
    assert_eq!(broken("from_the_end", &arguments![Pointer(A + 8192)]), []);
    assert_eq!(broken("from_the_end", &arguments![Pointer(A + 16384)]), []);
    // A base that is biased into another buffer, to no mapped page, and to null.
    assert_eq!(broken("biased", &arguments![Pointer(A), 2048_i64]), []);
    assert_eq!(broken("biased", &arguments![Pointer(A - 40_000), 10_000_i64]), []);
    assert_eq!(broken("biased", &arguments![Pointer(0), A / 4]), []);
    assert_eq!(broken("either", &arguments![Pointer(A), Pointer(A + 8192)]), []);
    assert_eq!(broken("only_stores", &arguments![Pointer(A), Pointer(0xdead_0000)]), []);
    assert_eq!(broken("biased", &arguments![Pointer(A), 1_i64]), [Rule::WRITE_TO_NEIGHBOUR]);
}

#[test]
#[ignore = "needs clang"]
fn an_overrun_into_unknown_memory_is_a_warning_unless_the_buffer_may_be_part_of_an_array() {
    let broken = |memory: Buffers| broken(&Verifier::new(), "unguarded", &arguments![Pointer(A)], &memory);
    assert_eq!(broken(Buffers::some([buffer(A, 4096)])), [Rule::WRITE_OUTSIDE_BUFFER]);
    assert_eq!(
        broken(Buffers::some([Allocation::new(A, 4096, AllocationKind::Locked { host_address: A })])),
        []
    );
    assert_eq!(broken(Buffers::some([])), []);
}

#[test]
#[ignore = "needs clang"]
fn where_host_memory_may_work_a_freed_pointer_is_a_warning() {
    let mut map = map_of(&[buffer(A, 16384)]);
    map.free(A);
    map.share_host_memory(A..A + 16384);
    let broken = |out| broken(&Verifier::new(), "unguarded", &arguments![Pointer(out)], &map.seen_by(0));
    assert_eq!(broken(A), [Rule::ACCESS_AFTER_FREE]);
    // Where glibc's `malloc` would start in those pages.
    assert_eq!(broken(A + 16), []);
}

#[test]
#[ignore = "needs clang"]
fn the_worst_that_is_not_allowed_speaks_for_a_cause() {
    let map = map_of(&[buffer(A, 8000), buffer(2 * A, 8000)]);
    let broken =
        |verifier| broken(&verifier, "optional", &arguments![Pointer(A), Pointer(2 * A)], &map.seen_by(0));
    assert_eq!(broken(Verifier::new()), [Rule::WRITE_OUTSIDE_BUFFER]);
    assert_eq!(broken(Verifier::new().allow(Rule::WRITE_OUTSIDE_BUFFER)), [Rule::READ_OUTSIDE_BUFFER]);
    assert_eq!(broken(Verifier::new().deny(Rule::READ_OUTSIDE_BUFFER)), [Rule::READ_OUTSIDE_BUFFER]);
    assert_eq!(broken(Verifier::new().machine_code(false)), []);
}

#[test]
#[ignore = "needs clang"]
fn a_folded_run_gives_a_warning_once_and_an_error_each_time() {
    with_kernel(0, "optional", |kernel, device| {
        let (checker, runner) = (kernel.launch_checker(device), Verifier::new().dry_runner(kernel, device));
        let run = |bytes, bias| -> DryRun {
            let mut kernarg = vec![0; runner.kernarg_bytes()];
            let packet = checker.pack(
                &Launch::blocks([1], [64]),
                &arguments![Pointer(A), Pointer(bias)],
                &mut kernarg,
            );
            runner.run_folded(kernel, &packet.unwrap(), &kernarg, &map_of(&[buffer(A, bytes)]).seen_by(0))
        };
        let seen = |run: DryRun| (run.is_clean(), run.report().warning_count(), run.report().error_count());
        assert_eq!([run(252, A), run(248, A)].map(seen), [(false, 1, 0), (false, 0, 0)]);
        assert_eq!([run(256, 8), run(256, 8)].map(seen), [(false, 0, 1); 2]);
        assert_eq!(seen(run(256, A)), (true, 0, 0));
        assert_eq!([0, A].map(|bias| Vec::from_iter(run(256, bias).base_pointers())), [vec![0], vec![0, 8]]);
    });
}
