//! Registrations and launch stubs as the real compilers write them.

use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::programs::{Run, hip_program};

/// Each HIP alone aborts here. Without optimization, the compiler's stub stands between the caller and HIP.
#[test]
#[ignore = "needs HIP and clang"]
fn a_kernel_that_the_device_names_differently_is_reported_with_the_caller_behind_its_stub() {
    for rocr in RUNTIMES {
        let program = hip_program(rocr, "names_differ.hip", "--offload-arch=gfx90a -O0");
        let seen = Run::layered(rocr, &[], "", &program, "").observe();
        assert_eq!(
            (seen.ran.code, seen.rules(), seen.arrived.len()),
            (1, vec!["kernel-not-found"], 0),
            "{}",
            seen.ran.stderr
        );
        // hipErrorInvalidDeviceFunction
        assert_eq!(seen.ran.stdout, "last=98\n");
        assert_mentions(
            &seen.ran.stderr,
            &["`clear<long>(long*)`", "`clear<int>(int*)`", "called from `step()` in "],
        );
    }
}

/// The launch ends in the first of the calls that `<<<>>>` compiles to.
#[test]
#[ignore = "needs HIP and clang"]
fn chevrons_with_every_gpu_hidden_are_a_failed_launch() {
    let program = hip_program(Rocr::V7_2_4, "names_differ.hip", "--offload-arch=gfx90a -O0");
    let seen = Run::layered(Rocr::V7_2_4, &[], "", &program, "").env("HIP_VISIBLE_DEVICES", "9").observe();
    assert_eq!((seen.ran.code, seen.rules()), (1, vec!["hip-call-failed"]), "{}", seen.ran.stderr);
    assert_mentions(
        &seen.ran.stderr,
        &["hipErrorNoDevice", "HIP_VISIBLE_DEVICES", "called from `step()` in "],
    );
}
