//! The programs in `examples/`, run as their first lines say.

use std::fs::File;

use crate::support::archive;
use crate::support::command::{Folder, Ran, example};
use crate::support::gpu::{RUNTIMES, every_gpu};
use crate::support::programs::Run;
use crate::support::{assert_mentions, fixture};

#[test]
fn the_wheel_gate_fails_on_a_missing_target_and_on_damage() {
    let library = fixture("libhost.so");
    let wheel = archive::zipped(&[("demo/libhost.so", &library)]);
    let folder = Folder::with(&[("demo.whl", &wheel), ("cut.whl", &wheel[..wheel.len() / 2])]);
    let gate = |line: &str| Ran::of(example("wheel_gate").args(line.split(' ')).current_dir(&folder.0));
    let passed = gate("demo.whl MI250X");
    assert_eq!((passed.code, passed.stdout.as_str()), (0, "kernels: 5, errors: 0, warnings: 0\n"));
    for (line, rule) in [("demo.whl MI250X gfx1100", "target-missing"), ("cut.whl", "container-damaged")] {
        let failed = gate(line);
        assert_eq!(failed.code, 1);
        assert_mentions(&failed.stderr, &[rule]);
    }
}

/// The occupancy is clang's, and `reverse` is compiled for at most 64 work-items.
#[test]
fn the_compiler_check_holds_each_kernel_against_the_launch() {
    let check = |line: &str| Ran::of(example("compiler_check").args(line.split(' ')));
    let passed = check("examples/saxpy.hsaco MI300X 256");
    assert_eq!((passed.code, passed.stdout.as_str()), (0, "saxpy: 8 waves, limited by hardware\n"));
    let failed = check("tests/fixtures/gfx90a.hsaco gfx90a 1024");
    assert_eq!(failed.code, 1);
    assert_mentions(&failed.stderr, &["workgroup-exceeds-kernel"]);
}

#[test]
fn the_load_example_works_with_or_without_a_gpu() {
    let ran = Ran::of(&mut example("load"));
    assert_eq!(ran.code, 0);
    assert_mentions(&ran.stdout, &["8 bytes at offset 8: global_buffer", "saxpy is "]);
}

#[test]
#[ignore = "needs ROCr"]
fn the_examples_load_and_dispatch_on_every_runtime() {
    let observe = |rocr, gpu, name, says| {
        let seen = Run::bare(rocr, &[], example(name)).env("SIMULATED_GPUS", gpu).observe();
        assert!(
            seen.ran.code == 0 && seen.ran.stdout.contains(says),
            "{name} {rocr:?} {gpu}: {}",
            seen.ran.stderr
        );
        seen.arrived
    };
    for (rocr, gpu) in every_gpu() {
        observe(rocr, gpu, "load", "saxpy is on the GPU");
        let [saxpy] = &observe(rocr, gpu, "saxpy", "was dispatched")[..] else { panic!("{rocr:?} {gpu}") };
        // Workgroups of 256 in a grid of 10,240, and 2.0 as the first argument.
        assert_eq!(&saxpy["packet"].as_str().unwrap()[8..32], "000101000100000000280000");
        assert_eq!(&saxpy["kernarg"].as_str().unwrap()[..8], "00000040");
    }
    for rocr in RUNTIMES {
        observe(rocr, "gfx90a", "attach", "fill is on the GPU");
        let kernels = observe(rocr, "gfx90a", "overlap", "part 3   download");
        assert!(kernels.len() == 4 && kernels.iter().all(|it| it["queue"] == kernels[0]["queue"]));
    }
    if File::open("/dev/kfd").is_ok() {
        assert_mentions(&Ran::of(&mut example("saxpy")).stdout, &["the right 10000 results"]);
    }
}
