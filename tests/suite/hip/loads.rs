use super::*;
use crate::support::assert_mentions;
use crate::support::bundle::compressed;
use crate::support::gpu::RUNTIMES;
use crate::support::object::{R_OFFSET, SH_TYPE};
use crate::support::programs::ABORTED;

fn for_gfx906() -> Vec<u8> {
    bundle(&[HOST, ("gfx906", &FOR_GFX906)])
}

/// ROCr follows this relocation out of its image.
fn crasher() -> Object {
    sample().in_first(".rela.dyn", R_OFFSET, 1 << 39)
}

fn load_paths(rocr: Rocr) -> &'static [&'static str] {
    const ALL: [&str; 8] = [
        "load=static",
        "load=late",
        "load=hipModuleLoad",
        "load=hipModuleLoadData",
        "load=hipModuleLoadDataEx",
        "load=hipModuleLoadFatBinary",
        "load=hipLibraryLoadData",
        "load=hipLibraryLoadFromFile",
    ];
    if rocr == Rocr::V7_2_4 { &ALL } else { &ALL[..4] }
}

#[test]
#[ignore = "needs HIP and clang"]
fn no_code_for_the_gpu_is_named_on_every_load_path() {
    let file = for_gfx906();
    for rocr in RUNTIMES {
        for path in load_paths(rocr) {
            let job = Job::new(rocr, &file, path);
            // Here HIP 7 says only that a handle or an image is invalid.
            let is_vague = rocr == Rocr::V7_2_4 && (path.contains("Library") || path.contains("late"));
            let seen = if is_vague {
                job.assert_refused("target-missing")
            } else {
                job.assert_named("target-missing")
            };
            assert_mentions(
                &seen.ran.stderr,
                &["no code for gfx90a", "only gfx906", "--offload-arch=gfx90a"],
            );
        }
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn an_object_is_verified_once_on_every_load_path() {
    let (rocr, sound, damaged) = (Rocr::V7_2_4, compressed(&bundled(sample()), 3, 1), bundled(crasher()));
    for path in load_paths(rocr) {
        let seen = Job::new(rocr, &sound, path).observe();
        // The other is HIP's own.
        assert_eq!(
            (seen.ran.code, seen.counts(["objects", "dispatches"])),
            (0, [2, 1]),
            "{}",
            seen.ran.stderr
        );
        let seen = Job::new(rocr, &damaged, path).observe();
        assert_eq!((seen.ran.code, seen.rules()), (3, vec!["relocation-invalid"]), "{path}");
    }
    let seen = Job::new(rocr, &sound, "load=hipLibraryLoadData kernel=first block=2048").observe();
    assert_eq!(seen.rules(), ["workgroup-exceeds-device"]);
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_fat_binary_that_is_never_used_is_not_opened() {
    for (rocr, file) in
        [(Rocr::V6_3_3, for_gfx906()), (Rocr::V7_2_4, for_gfx906()), (Rocr::V5_2_3, bundled(crasher()))]
    {
        Job::new(rocr, &file, "launch=none").assert_sound();
    }
    // HIP 5 aborts as it starts.
    let file = for_gfx906();
    let job = Job::new(Rocr::V5_2_3, &file, "launch=none");
    let seen = job.observe();
    assert_eq!((job.alone(), seen.ran.code, seen.rules()), (Alone::Crashes, 1, vec!["target-missing"]));
}

#[test]
#[ignore = "needs HIP and clang"]
fn the_other_calls_that_load_a_fat_binary_are_guarded_too() {
    let calls = "hipFuncGetAttributes hipGetFuncBySymbol hipOccupancyMaxActiveBlocksPerMultiprocessor \
        hipGetSymbolAddress hipMemcpyToSymbol";
    let groups: String = calls.split(' ').map(|call| format!(" then ask={call}")).collect();
    let settings = format!("launch=none variable=counter{groups}");
    Job::new(Rocr::V7_2_4, &bundled(sample()), &settings).assert_sound();
    let seen = Job::new(Rocr::V7_2_4, &for_gfx906(), &settings).assert_refused("target-missing");
    assert_eq!(Vec::from_iter(statuses(&seen.ran.stdout).iter().map(|line| line["ask"])), [209; 5]);

    let by_handle = "ask=hipGetFuncBySymbol launch=hipModuleLaunchKernel block=128";
    Job::new(Rocr::V7_2_4, &bundled(sample()), by_handle).assert_named("workgroup-exceeds-kernel");
}

#[test]
#[ignore = "needs HIP and clang"]
fn loading_at_registration_is_guarded_too() {
    let run = |file: &[u8]| {
        Job::new(Rocr::V6_3_3, file, "").layered("").env("HIP_ENABLE_DEFERRED_LOADING", "0").observe()
    };
    let (sound, refused) = (run(&bundled(sample())), run(&for_gfx906()));
    assert_eq!((sound.ran.code, sound.arrived.len()), (0, 1), "{}", sound.ran.stderr);
    assert_eq!((refused.ran.code, refused.rules()), (3, vec!["target-missing"]));
}

#[test]
#[ignore = "needs HIP and clang"]
fn another_gpu_with_no_code_is_named_where_hip_minds() {
    let plain = bundled(sample());
    for rocr in RUNTIMES {
        let seen = Job::new(rocr, &plain, "device=1").on("gfx1030,gfx90a").assert_named("target-missing");
        assert_mentions(&seen.ran.stderr, &["none for GPU 0 (gfx1030)", "HIP_VISIBLE_DEVICES=1"]);
        let hidden =
            Job::new(rocr, &plain, "").on("gfx1030,gfx90a").layered("").env("HIP_VISIBLE_DEVICES", "1");
        assert_eq!(hidden.observe().counts(["dispatches", "errors"]), [1, 0]);

        let behind = Job::new(rocr, &plain, "").on("gfx90a,gfx1030");
        if rocr == Rocr::V5_2_3 { _ = behind.assert_named("target-missing") } else { behind.assert_sound() }
    }
    let packed = compressed(&plain, 2, 1);
    Job::new(Rocr::V6_3_3, &packed, "device=1").on("gfx1030,gfx90a").assert_sound();
    Job::new(Rocr::V7_2_4, &packed, "device=1").on("gfx1030,gfx90a").assert_named("target-missing");
    for path in ["load=hipModuleLoad device=1", "load=hipLibraryLoadData device=1"] {
        Job::new(Rocr::V7_2_4, &plain, path).on("gfx1030,gfx90a").assert_sound();
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_registered_kernel_that_the_device_code_lacks_is_named() {
    for rocr in RUNTIMES {
        let seen =
            Job::new(rocr, &bundled(sample()), "kernel=revers then then").assert_named("kernel-not-found");
        assert_mentions(&seen.ran.stderr, &["`revers`", "the nearest is `reverse`"]);
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn missing_metadata_is_named() {
    let none = bundled(sample().with_notes(&[]).in_section(".note", SH_TYPE, 7));
    let only_saxpy = bundled(sample().remove("amdhsa.kernels/1"));
    for rocr in RUNTIMES {
        for path in ["load=static", "load=hipModuleLoad"] {
            Job::new(rocr, &none, path).assert_named("metadata-missing");
        }
    }
    for path in ["load=static", "load=hipModuleLoad"] {
        Job::new(Rocr::V7_2_4, &only_saxpy, path).assert_named("metadata-missing");
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_container_that_this_hip_cannot_read_is_named() {
    let plain = bundled(sample());
    let version = |number| compressed(&plain, number, 1);
    for (rocr, file, rule) in [
        (Rocr::V5_2_3, version(2), "runtime-too-old"),
        (Rocr::V6_3_3, version(3), "runtime-too-old"),
        (Rocr::V7_2_4, version(1), "bundle-version-obsolete"),
        (Rocr::V7_2_4, Object(version(3)).put(4, (0, 2), 4).0, "runtime-too-old"),
        (Rocr::V7_2_4, b"\t.amdgcn_target".into(), "no-device-code"),
    ] {
        for path in ["load=static", "load=hipModuleLoad"] {
            Job::new(rocr, &file, path).assert_named(rule);
        }
    }
    let seen = Job::new(Rocr::V7_2_4, &plain[..plain.len() / 2], "load=hipModuleLoad").observe();
    assert_eq!((seen.ran.code, seen.rules()), (3, vec!["container-damaged"]));
    for rocr in RUNTIMES {
        let seen = Job::new(rocr, &plain, "wrapper=0x4b504948").assert_refused("runtime-too-old");
        assert_mentions(&seen.ran.stderr, &["kpack"]);
    }
}

/// Tensile does all of these.
#[test]
#[ignore = "needs HIP and clang"]
fn a_load_or_a_lookup_that_the_program_gets_over_is_no_error() {
    let (file, rocr) = (sample().0, Rocr::V7_2_4);
    let with_other = |settings: &str| {
        let run = Job::new(rocr, &file, &format!("load=hipModuleLoad {settings}")).layered("");
        std::fs::write(run.folder.0.path().join("other"), &*FOR_GFX906).unwrap();
        let seen = run.observe();
        assert_eq!((seen.ran.code, seen.arrived.len()), (0, 1), "{}", seen.ran.stderr);
        seen.rules().join(" ")
    };
    let found = ["try=absent", "try=other", "later=other", "probe=nothing"].map(with_other);
    assert_eq!(found, ["", "", "target-missing", "kernel-not-found"]);
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_failed_load_is_named_although_the_program_aborts() {
    let seen = Job::new(Rocr::V7_2_4, &FOR_GFX906, "load=hipModuleLoad end=abort").observe();
    assert_eq!((seen.ran.code, seen.ran.stderr.matches("error[target-missing]").count()), (ABORTED, 1));
}

/// HIP 6 expands every compressed bundle as it starts, and HIP 7 each one that is registered after that.
#[test]
#[ignore = "needs HIP and clang"]
fn a_bundle_that_would_crash_hip_unused_is_kept_from_it() {
    let file = Object(compressed(&bundled(sample()), 2, 1)).put(8, (0, 4), 1 << 31).0;
    for (rocr, settings) in [(Rocr::V6_3_3, "launch=none"), (Rocr::V7_2_4, "launch=none load=late")] {
        let job = Job::new(rocr, &file, settings);
        let seen = job.observe();
        assert_eq!(
            (job.alone(), seen.ran.code, seen.rules()),
            (Alone::Crashes, 1, vec!["container-damaged"])
        );
    }
    Job::new(Rocr::V7_2_4, &file, "launch=none").assert_sound();
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_library_that_is_absent_is_named_if_the_program_ends_there() {
    let run = Job::new(Rocr::V7_2_4, &SAMPLE, "load=hipLibraryLoadFromFile").layered("");
    std::fs::remove_file(run.folder.0.path().join("object")).unwrap();
    let seen = run.observe();
    assert_eq!((seen.ran.code, seen.rules()), (3, vec!["hip-call-failed"]), "{}", seen.ran.stderr);
}

/// Only a build with assertions, such as this one, aborts on it.
#[test]
#[ignore = "needs HIP and clang"]
fn a_program_may_get_over_the_file_of_a_bundle_on_hip_6() {
    let run = Job::new(Rocr::V6_3_3, &SAMPLE, "load=hipModuleLoad try=other").layered("");
    std::fs::write(run.folder.0.path().join("other"), for_gfx906()).unwrap();
    let seen = run.observe();
    assert_eq!((seen.ran.code, seen.rules(), seen.arrived.len()), (0, vec![], 1), "{}", seen.ran.stderr);
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_call_that_does_not_load_the_fat_binary_is_left_alone() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        Job::new(rocr, &for_gfx906(), "launch=none ask=hipFuncSetCacheConfig").assert_sound();
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn hip_6_3_needs_code_for_every_gpu_to_take_a_managed_variable_back() {
    let file = bundled(sample());
    let job = |rocr| Job::new(rocr, &file, "managed=counter launch=none").on("gfx90a,gfx1030");
    let seen = job(Rocr::V6_3_3).observe();
    assert_eq!(
        (job(Rocr::V6_3_3).alone(), seen.ran.code, seen.rules()),
        (Alone::Crashes, 1, vec!["target-missing"])
    );
    assert_mentions(&seen.ran.stderr, &["no code for gfx1030"]);
    job(Rocr::V6_3_3).on("gfx90a").assert_sound();
    job(Rocr::V7_2_4).assert_sound();
}

/// If HIP had started by then, it would have the gfx1030 too.
#[test]
#[ignore = "needs HIP and clang"]
fn a_managed_variable_does_not_start_hip_7_before_main() {
    let (file, settings) =
        (bundled(sample()), "managed=counter visible=1 launch=none ask=hipFuncGetAttributes");
    Job::new(Rocr::V7_2_4, &file, settings).on("gfx1030,gfx90a").assert_sound();
}
