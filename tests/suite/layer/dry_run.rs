//! The dry run on the queues of a plain HSA program. `hip/memory.rs` has each kind of mistake.

use hsa_loader::sys::HSA_STATUS_ERROR_MEMORY_FAULT;

use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{Observed, plain};

fn saxpy(rocr: Rocr, gpu: &str, settings: &str) -> Observed {
    plain(rocr, &Object::sample().0, "", &format!("items=256 {settings}"))
        .env("SIMULATED_GPUS", gpu)
        .observe()
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_null_pointer_is_withheld_each_time_and_a_buffer_is_dry_run_once() {
    let told = format!("queue error {:#x}\n", HSA_STATUS_ERROR_MEMORY_FAULT.0);
    for rocr in RUNTIMES {
        for place in ["host", "device"] {
            let run =
                |settings| saxpy(rocr, "gfx90a:large-bar", &format!("kernarg={place} count=3 {settings}"));
            let seen = run("");
            seen.assert_clean();
            assert_eq!(seen.dry_runs(), [3, 2, 3, 0]);
            let seen = run("callback=print buffer=null");
            assert_eq!(seen.ran.stdout, told.repeat(3) + "completed\ndone\n", "{}", seen.ran.stderr);
            assert_eq!((seen.rules()[0], seen.dry_runs()), ("access-unmapped", [3, 0, 3, 3]));
            assert_eq!((seen.ran.code, seen.counts(["withheld"]), seen.arrived.len()), (1, [3], 0));
        }
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn arguments_that_may_yet_be_written_are_never_refused() {
    for (settings, why) in [
        ("queue=gated", "the queue has waited for a signal"),
        ("first=writes-arguments", "may still write them"),
    ] {
        let seen = saxpy(Rocr::V6_3_3, "gfx90a", &format!("buffer=null count=3 {settings}"));
        assert_eq!((seen.ran.code, seen.counts(["withheld", "errors", "warnings"])), (0, [0, 0, 2]));
        assert_mentions(&seen.ran.stderr, &["warning[access-unmapped]", why]);
    }
    let hidden = |flags| {
        let seen = plain(Rocr::V6_3_3, &Object::sample().0, flags, "hidden=zero queue=gated callback=print")
            .observe();
        assert_mentions(
            &seen.ran.stderr,
            &["[hidden-argument-mismatch]", "the queue has waited for a signal"],
        );
        (seen.ran.code, seen.counts(["withheld", "errors", "warnings"]))
    };
    assert_eq!(["", "--deny hidden-argument-mismatch"].map(hidden), [(0, [0, 0, 1]), (1, [1, 1, 0])]);
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn the_summary_says_why_a_dispatch_had_none() {
    for (settings, why) in [
        (
            "kernarg=device",
            "the arguments are outside ROCr's pools, or in device memory that the host cannot read",
        ),
        ("lds=70000", "another error came first"),
    ] {
        let seen = saxpy(Rocr::V6_3_3, "gfx90a", &format!("{settings} count=2"));
        assert_eq!(seen.of_kind("summary")[0]["dry_run"]["skipped"], serde_json::json!({ why: 2 }));
        assert_mentions(&seen.ran.stderr, &[&format!("\n  no dry run: {why} (2 dispatches)\n")]);
        assert_eq!(seen.dry_runs(), [0; 4]);
    }
}
