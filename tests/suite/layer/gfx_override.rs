//! GPUs that pose as others through `HSA_OVERRIDE_GFX_VERSION`.

use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::{KD_RSRC1, Object};
use crate::support::programs::plain;
use crate::support::tools::{hip, source};

const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// By LLVM's table, a SIMD of gfx1100 has 1,536 VGPRs and one of gfx1103 has 1,024. Eight waves of 168 take 1,344.
#[test]
#[ignore = "needs ROCr, gcc and clang"]
fn a_launch_is_judged_by_the_real_processors_registers() {
    let object = Object(hip(&source("sample.hip"), "gfx1100", "-mcode-object-version=5"));
    let object = object.descriptor_bits("saxpy", KD_RSRC1, 0, 6, 168 / 8 - 1).0;
    let run = |rocr, gpus, variable, settings| {
        plain(rocr, &object, "", settings).env("SIMULATED_GPUS", gpus).env(variable, "11.0.0")
    };
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        run(rocr, "gfx1101", VARIABLE, "block=1024").observe().assert_clean();
        run(rocr, "gfx1103", VARIABLE, "block=512").observe().assert_clean();
        let seen = run(rocr, "gfx1103", VARIABLE, "block=1024").observe();
        assert_eq!((seen.rules(), seen.arrived.len()), (vec!["workgroup-exceeds-registers"], 0));
        assert_mentions(&seen.ran.stderr, &["gfx1103 (posing as gfx1100 through HSA_OVERRIDE_GFX_VERSION)"]);
    }
    let second = run(Rocr::V7_2_4, "gfx1100,gfx1103", "HSA_OVERRIDE_GFX_VERSION_2", "block=1024");
    let seen = second.env("ROCR_VISIBLE_DEVICES", "1").observe();
    assert_mentions(&seen.ran.stderr, &["gfx1103 (posing as gfx1100 through HSA_OVERRIDE_GFX_VERSION_2)"]);
}

/// A machine may have such a GPU beside the one that the variable is for, so only a launch on it is an error.
#[test]
#[ignore = "needs ROCr and gcc"]
fn a_launch_on_another_architecture_is_withheld() {
    for rocr in RUNTIMES {
        let run = |gpu, settings| {
            plain(rocr, &Object::rdna().0, "", settings)
                .env("SIMULATED_GPUS", gpu)
                .env(VARIABLE, "10.3.0")
                .observe()
        };
        run("gfx1031", "").assert_clean();
        run("gfx90a", "count=0").assert_clean();
        let seen = run("gfx90a", "");
        assert_eq!((seen.rules(), seen.arrived.len()), (vec!["target-missing"], 0));
        assert_mentions(&seen.ran.stderr, &["gfx90a (posing as gfx1030", "unset HSA_OVERRIDE_GFX_VERSION"]);
    }
}
