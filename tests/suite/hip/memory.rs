//! The dry run, on the cases of `memory.hip`. Each case's source says what is wrong with it.

use std::process::Command;

use serde_json::Value;

use crate::support::assert_mentions;
use crate::support::gpu::Rocr;
use crate::support::programs::{Observed, Run, built, newest_hip_program};

const TARGETS: &str = "--offload-arch=gfx90a --offload-arch=gfx942 --offload-arch=gfx1100";
const MI300: &str = "gfx942:large-bar";
const ILLEGAL_ADDRESS: i32 = 700;

/// With what the message must say.
const FAULTS: [(&str, &[&str]); 17] = [
    ("null", &["null"]),
    ("after_free", &["4 MiB", "freed"]),
    ("from_malloc", &["host"]),
    ("on_the_stack", &["host"]),
    ("other_gpu", &["GPU 1"]),
    ("null_in_struct", &["null", "byte 8 of argument 0"]),
    ("after_free_in_struct", &["freed", "byte 8 of argument 0"]),
    ("from_malloc_in_struct", &["host", "byte 8 of argument 0"]),
    ("other_gpu_in_struct", &["GPU 1", "byte 8 of argument 0"]),
    ("count_in_bytes", &["past argument 0", "4 MiB"]),
    ("index_overflow", &["before argument 0", "3 GiB"]),
    ("off_by_one", &["work-item 1,048,576 writes 4 bytes just past argument 0", "4 MiB"]),
    ("null_in_graph", &["null"]),
    ("null_at_last", &["null"]),
    ("freed_between_launches", &["freed"]),
    ("freed_between_graph_launches", &["freed"]),
    ("null_after_graph_update", &["null"]),
];

const WARNINGS: [(&str, &str); 8] = [
    ("write_past_end", "write-outside-buffer"),
    ("read_past_end", "read-outside-buffer"),
    ("into_neighbour", "write-to-neighbour"),
    ("freed_fragment", "access-after-free"),
    ("past_lds", "lds-out-of-range"),
    ("registered_host_address", "host-address-used"),
    ("after_free_async", "access-after-free"),
    ("past_end_again_and_again", "write-outside-buffer"),
];

const SOUND: &str = "optional_null end_pointer biased_base guard_in_memory whole_lds coarse_grained_atomic pooled \
    pooled_again_and_again managed pinned_host registered_device_address variable in_graph fills_and_copies";

#[derive(Clone, Copy, Debug)]
struct Setup {
    rocr: Rocr,
    gpu: &'static str,
    build: &'static str,
}

const ONE: Setup = Setup { rocr: Rocr::V7_2_4, gpu: MI300, build: "-O3" };

fn setups() -> impl Iterator<Item = Setup> {
    let on_each_gpu = |(rocr, build)| ["gfx90a", MI300, "gfx1100"].map(|gpu| Setup { rocr, gpu, build });
    let builds = |rocr| [(rocr, "-O3"), (rocr, "-O0 -g")];
    [Rocr::V6_3_3, Rocr::V7_2_4].into_iter().flat_map(builds).flat_map(on_each_gpu)
}

impl Setup {
    fn run(self, flags: &str, cases: &str) -> Run {
        let program = newest_hip_program(self.rocr, "memory.hip", &format!("{TARGETS} {}", self.build));
        Run::layered(self.rocr, &[], flags, &program, cases)
            .env("SIMULATED_GPUS", format!("{0},{0}", self.gpu))
    }

    /// Each case must print this status, and the program must get to its end.
    #[track_caller]
    fn observe(self, flags: &str, cases: &str, status: i32) -> Observed {
        let seen = self.run(flags, cases).observe();
        let expected: String = cases.split_whitespace().map(|case| format!("{case}={status}\n")).collect();
        assert_eq!(seen.ran.stdout, expected + "done\n", "{self:?}\n{}", seen.ran.stderr);
        seen
    }
}

#[track_caller]
fn only_finding_of<'a>(seen: &'a Observed, case: &str, setup: Setup) -> &'a Value {
    let mut findings = seen.of_kind("finding");
    findings.retain(|finding| finding["demangled"].as_str().unwrap().contains(&format!("<{case}>")));
    assert_eq!(findings.len(), 1, "{case} {setup:?}\n{}", seen.ran.stderr);
    findings[0]
}

#[test]
#[ignore = "needs HIP and clang"]
fn each_fault_is_named_and_withheld() {
    let source = include_str!("../../programs/memory.hip");
    let line_of_store = 1 + source.lines().position(|line| line.ends_with("// fill's store")).unwrap();
    for setup in setups() {
        let seen = setup.observe("--show-all", &FAULTS.map(|(case, _)| case).join(" "), ILLEGAL_ADDRESS);
        for (case, words) in FAULTS {
            let finding = only_finding_of(&seen, case, setup);
            assert_eq!(
                [&finding["rule"], &finding["action"]],
                ["access-unmapped", "withheld"],
                "{case} {setup:?}"
            );
            // With debug information, an argument has its name.
            let message = finding["message"].as_str().unwrap().replace("`out`", "argument 0");
            assert_mentions(&message, words);
        }
        let [dispatches, withheld, errors] = seen.counts(["dispatches", "withheld", "errors"]);
        assert_eq!([withheld, errors, dispatches - seen.arrived.len() as u64], [FAULTS.len() as u64; 3]);
        assert_eq!((seen.ran.code, seen.dry_runs()[0]), (1, dispatches));
        if setup.build.contains("-g") {
            let finding = only_finding_of(&seen, "null", setup);
            assert!(
                finding["file"].as_str().unwrap().ends_with("memory.hip") && finding["line"] == line_of_store
            );
        }
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn each_mistake_that_does_not_fault_gets_one_warning() {
    for setup in setups() {
        let mut expected = WARNINGS.to_vec();
        if setup.gpu != MI300 {
            expected.push(("fine_grained_atomic", "float-atomic-dropped"));
        }
        let seen = setup.observe("", &Vec::from_iter(expected.iter().map(|(case, _)| *case)).join(" "), 0);
        for (case, rule) in &expected {
            assert_eq!(only_finding_of(&seen, case, setup)["rule"], *rule, "{case} {setup:?}");
        }
        let launches = expected.len() as u64 + 200;
        assert_eq!(seen.counts(["errors", "warnings"]), [0, expected.len() as u64], "{setup:?}");
        // Unoptimised kernels declare a heap, which HIP sets up with a kernel of its own.
        let all = seen.arrived.len() as u64;
        let [dry_runs, repeats, proved, with_finding] = seen.dry_runs();
        assert_eq!([dry_runs, proved, with_finding], [all, all, launches - 1], "{setup:?}");
        // Any free ends the 20 verdicts on memory outside a buffer, and HIP frees its own memory when the GPU is done.
        assert!((100..=180).contains(&repeats), "{repeats} {setup:?}");
        assert!(seen.ran.code == 0 && (launches..=launches + 1).contains(&all), "{setup:?}");
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn sound_look_alikes_are_dry_run_and_give_no_finding() {
    for setup in setups() {
        let seen = setup.observe("--deny warnings", SOUND, 0);
        seen.assert_clean();
        let all = seen.arrived.len() as u64;
        assert!(all > SOUND.split_whitespace().count() as u64 + 2, "HIP's own kernels are missing");
        assert_eq!(seen.dry_runs(), [all, 0, all, 0], "{setup:?}");
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_pools_buffer_is_named_after_the_wait_too() {
    for setup in setups().filter(|setup| setup.build == ONE.build) {
        let seen = setup.run("", "after_free_async_and_wait").observe();
        let rule = if setup.rocr == Rocr::V6_3_3 { "access-unmapped" } else { "access-after-free" };
        assert_eq!(seen.rules(), [rule], "{setup:?}");
        assert_mentions(&seen.ran.stderr, &["64 MiB that was freed"]);
    }
}

/// Peers need a large BAR.
#[test]
#[ignore = "needs HIP and clang"]
fn a_peers_memory_is_sound() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        for gpu in ["gfx90a:large-bar", MI300, "gfx1100:large-bar"] {
            let seen = Setup { rocr, gpu, ..ONE }.observe("--deny warnings", "peer", 0);
            seen.assert_clean();
            assert_eq!(seen.dry_runs(), [1, 0, 1, 0]);
        }
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn with_xnack_host_memory_is_sound_and_null_is_not() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let setup = Setup { rocr, gpu: "gfx942:xnack+:large-bar", ..ONE };
        let seen = setup.run("", "from_malloc on_the_stack null").env("HSA_XNACK", "1").observe();
        assert_eq!(seen.ran.stdout, "from_malloc=0\non_the_stack=0\nnull=700\ndone\n", "{}", seen.ran.stderr);
        assert_eq!((seen.rules(), seen.dry_runs()), (vec!["access-unmapped"], [3, 0, 1, 1]));
    }
}

#[test]
#[ignore = "needs HIP and clang"]
fn a_repeat_needs_no_dry_run_whatever_else_is_freed() {
    let seen = ONE.observe("", "repeated_among_frees", 0);
    assert_eq!(seen.dry_runs(), [100, 90, 100, 0]);
    assert_mentions(
        &seen.ran.stderr,
        &["\n  dry run: 100 dispatches (90 repeated), 100 with a proved access\n"],
    );
}

#[test]
#[ignore = "needs HIP and clang"]
fn the_settings_let_a_fault_through_or_stop_a_warning() {
    for flag in ["--no-dry-run", "--no-code"] {
        let seen = ONE.observe(flag, "null", 0);
        assert_eq!((seen.ran.code, seen.arrived.len(), seen.dry_runs()), (0, 1, [0; 4]));
        assert_mentions(&seen.ran.stderr, &["\n  no dry run: it is turned off (1 dispatch)\n"]);
    }
    let seen = ONE.observe("--warn-only", "null", 0);
    assert_eq!((seen.ran.code, seen.arrived.len(), seen.rules()), (1, 1, vec!["access-unmapped"]));
    ONE.observe("--allow access-unmapped", "null", 0).assert_clean();
    let seen = ONE.observe("--deny warnings", "past_end_again_and_again", ILLEGAL_ADDRESS);
    assert_eq!((seen.counts(["withheld"]), seen.arrived.len()), ([200], 0));
}

/// With no interposer there is no call to take the arguments from, or to fail.
#[test]
#[ignore = "needs HIP and clang"]
fn the_layer_alone_reads_the_arguments_where_hip_has_put_them() {
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let program = newest_hip_program(rocr, "memory.hip", &format!("{TARGETS} -O3"));
        let mut command = Command::new(program);
        command.args(["repeated_among_frees", "null_at_last"]);
        let layer = built().join("libhsa_loader.so");
        let run =
            Run::bare(rocr, &[], command).env("SIMULATED_GPUS", MI300).env("HSA_LOADER_LOG_FILE", "log");
        let run = run.env("HSA_TOOLS_LIB", layer).env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
        let seen = run.env("HSA_LOADER_WARN_ONLY", "1").observe();
        assert_eq!((seen.rules(), seen.dry_runs()), (vec!["access-unmapped"], [10_100, 9989, 10_100, 1]));
    }
}
