//! The queues and packets of ROCr after 7.2. No such release is run: `later_rocr.cpp` adds its calls to 7.2.4's table.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::assert_mentions;
use crate::support::command::command;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{Observed, PLAIN, Run, built, compile, hip_program, plain};
use crate::support::tools::installed;

const ROCR: Rocr = Rocr::V7_2_4;
const TOLD_OF_LDS: &str = "queue error 0x1003";

static LATER: LazyLock<PathBuf> = LazyLock::new(|| {
    let include = installed("rocm-7/root/usr/include");
    compile("later_rocr.cpp".as_ref(), "later-rocr.so", "g++ -shared -fPIC -isystem", &[&include])
});

fn later(job: &str, program: &Path, arguments: &str) -> Run {
    let mut run =
        command(["run", "--log", "log", "--", "env", &format!("HSA_TOOLS_LIB={}", LATER.display())]);
    run.args(ROCR.launcher()).arg(program).args(arguments.split_whitespace());
    Run::above(ROCR, &Object::sample().0, run)
        .env("LATER", job)
        .env("LAYER", built().join("libhsa_loader.so"))
}

fn later_plain(job: &str, settings: &str) -> Observed {
    later(job, &PLAIN, &format!("object {settings}")).observe()
}

#[test]
#[ignore = "needs ROCr and g++"]
fn described_and_counted_queues_are_checked() {
    for (job, output) in [
        ("described", "done\n"),
        ("counted", "priority 0\npriority 0\ndone\n"),
        (
            "batch",
            "ROCr makes a queue for engine 0\nROCr makes a queue for engine 1\npriority 2\n\
             mask 0x5 of 32\nbatch 0x1001, 64 packets\ndone\n",
        ),
    ] {
        let seen = later_plain(job, "count=3 rounds=2");
        seen.assert_clean();
        assert_eq!((seen.arrived.len(), seen.ran.stdout.ends_with(output)), (6, true), "{}", seen.ran.stdout);
        let seen = later_plain(job, "lds=70000");
        assert_mentions(&seen.ran.stderr, &["lds-limit-exceeded", TOLD_OF_LDS]);
        assert_eq!((seen.ran.code, seen.arrived.len(), &*seen.ran.stdout), (1, 0, output));
    }
    later_plain("described", "queue=cooperative threads=2 rounds=2").assert_clean();
}

#[test]
#[ignore = "needs ROCr and g++"]
fn a_queue_that_the_layer_cannot_make_still_works_and_is_no_pass() {
    for (job, why) in
        [("next-version", "descriptor of an unknown version"), ("traffic-class", "could not make")]
    {
        let seen = later_plain(job, "lds=70000");
        assert_mentions(&seen.ran.stderr, &["not checked: dispatches on", why]);
        assert_eq!((seen.ran.code, seen.arrived.len()), (2, 1));
    }
}

#[test]
#[ignore = "needs ROCr and g++"]
fn a_table_with_unknown_calls_is_no_pass_until_a_queue_is_seen() {
    let code = |job, settings| later_plain(job, settings).ran.code;
    let settings = ["count=0", "count=0 end=abruptly", "", "end=abruptly"];
    assert_eq!(settings.map(|settings| code("longer", settings)), [2, 2, 0, 0]);
    assert_mentions(&later_plain("longer", "").ran.stderr, &["the layer does not know"]);
    assert_eq!(code("described", "count=0"), 0);
}

#[test]
#[ignore = "needs HIP, clang and g++"]
fn hips_described_queues_are_checked_unless_it_rings_the_gpu_itself() {
    let program = hip_program(ROCR, "program.hip", "--offload-arch=gfx90a");
    let run = |direct| {
        later("described", &program, "sound")
            .env("SIMULATED_GPUS", "gfx90a")
            .env("DEBUG_CLR_DIRECT_DOORBELL", direct)
    };
    run("0").observe().assert_clean();
    let seen = run("1").observe();
    assert_mentions(
        &seen.ran.stderr,
        &["not checked: dispatches on HIP's queues", "DEBUG_CLR_DIRECT_DOORBELL"],
    );
    assert!(seen.ran.code == 2 && seen.ran.stdout.ends_with("done\n"), "{}", seen.ran.stderr);
}

/// The hidden arguments count four workgroups, and the packet two clusters.
#[test]
#[ignore = "needs ROCr and gcc"]
fn an_extended_packet_is_checked_and_its_barrier_waits_as_it_would() {
    for rocr in RUNTIMES {
        let run = |settings| plain(rocr, &Object::sample().0, "--deny warnings", settings).observe();
        let seen = run("extended=2");
        seen.assert_clean();
        assert_eq!((seen.arrived.len(), &*seen.ran.stdout), (1, "done\n"));
        for (settings, finding) in [
            ("extended=3", "hidden_block_count_x is 4, not 6"),
            ("extended=2 lds=70000", "lds-limit-exceeded"),
            ("extended=2 block=1025", "workgroup-exceeds-device"),
        ] {
            let seen = run(settings);
            assert_mentions(&seen.ran.stderr, &[finding, "queue error"]);
            assert_eq!((seen.ran.code, seen.arrived.len(), &*seen.ran.stdout), (1, 0, "done\n"));
        }
    }
}
