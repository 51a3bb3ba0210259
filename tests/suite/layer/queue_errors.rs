//! How a program learns of a withheld dispatch. The reference is what ROCr does when the GPU rejects one.

use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{ABORTED, Observed, Run, built, hip_program, plain, plain_alone};

fn sample(rocr: Rocr, flags: &str, settings: &str) -> Observed {
    plain(rocr, &Object::sample().0, flags, settings).observe()
}

fn with_layer(run: Run) -> Run {
    run.env("HSA_TOOLS_LIB", built().join("libhsa_loader.so"))
}

/// The codes are the command processor's, which the simulated driver's README lists.
#[test]
#[ignore = "needs ROCr and gcc"]
fn the_callback_gets_the_status_that_rocr_gives_for_the_gpus_own_error() {
    for rocr in RUNTIMES {
        for (mistake, code) in
            [("setup=0", 2), ("lds=70000", 4), ("kernel_object=null", 8), ("block=1025", 64)]
        {
            let settings = format!("callback=quit gpu_rejects={code}");
            let expected = plain_alone(rocr, &Object::sample().0, &settings).observe().ran.stdout;
            assert!(expected.starts_with("queue error"), "{expected}");
            let seen = sample(rocr, "", &format!("callback=quit {mistake}"));
            assert_eq!((seen.ran.code, seen.ran.stdout, seen.arrived.len()), (4, expected, 0), "{mistake}");
        }
        assert_eq!(sample(rocr, "--warn-only", "callback=quit lds=70000").ran.stdout, "completed\ndone\n");
    }
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn with_no_callback_and_on_the_cooperative_queue_the_program_aborts_as_on_a_gpu() {
    for rocr in RUNTIMES {
        for settings in ["callback=none", "callback=quit queue=cooperative"] {
            let run = |mistake| plain_alone(rocr, &Object::sample().0, &format!("{settings} {mistake}"));
            let on_a_gpu = run("gpu_rejects=4").observe().ran;
            let withheld = with_layer(run("lds=70000")).observe().ran;
            for output in [&on_a_gpu, &withheld] {
                assert_eq!(output.code, ABORTED, "{rocr:?} {settings}: {}", output.stderr);
                assert_mentions(&output.stderr, &["HSA_STATUS_ERROR_INVALID_ALLOCATION"]);
            }
            assert_mentions(&withheld.stderr, &["lds-limit-exceeded", "(1 withheld)"]);
        }
    }
}

/// With `lock`, the callback waits for a mutex that the program holds while it rings the doorbell.
#[test]
#[ignore = "needs ROCr and gcc"]
fn the_callback_returns_before_the_dispatch_completes_whatever_it_calls() {
    let told = "queue error 0x1003\n";
    for rocr in RUNTIMES {
        for (callback, count) in [("print", 3), ("ring", 3), ("lock", 3), ("destroy", 1)] {
            let seen = sample(rocr, "", &format!("callback={callback} count={count} lds=70000 rounds=1"));
            assert_eq!(seen.ran.stdout, told.repeat(count) + "completed\ndone\n", "{rocr:?} {callback}");
            assert_eq!((seen.ran.code, seen.arrived.len()), (1, 0));
        }
        let seen = sample(rocr, "", "callback=exit lds=70000");
        assert_eq!((seen.ran.code, &*seen.ran.stdout, seen.counts(["withheld"])), (4, told, [1]));
    }
}

/// HIP 5.2 drops this launch itself.
#[test]
#[ignore = "needs hipcc and HIP"]
fn with_the_layer_alone_hip_aborts_or_fails_its_next_call() {
    let run = |rocr| {
        let mut command =
            std::process::Command::new(hip_program(rocr, "program.hip", "--offload-arch=gfx90a"));
        command.arg("lds");
        with_layer(Run::bare(rocr, &[], command)).observe().ran
    };
    assert_eq!(run(Rocr::V6_3_3).code, ABORTED);
    let output = run(Rocr::V7_2_4);
    assert_mentions(&output.stdout, &["error 700 from hipDeviceSynchronize"]);
}
