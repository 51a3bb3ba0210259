//! Hidden arguments in device memory behind a large BAR, where HIP keeps them on an MI300.

use super::module_run;
use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{Run, hip_program, other_tool, plain};
use crate::support::tools::{hip, source};

const MI300: &str = "gfx942:large-bar";
const HIPS: [Rocr; 2] = [Rocr::V6_3_3, Rocr::V7_2_4];

#[test]
#[ignore = "needs ROCr and gcc"]
fn a_plain_programs_are_read_with_every_dispatch() {
    for rocr in RUNTIMES {
        let run = |settings| {
            plain(rocr, &Object::sample().0, "", settings).env("SIMULATED_GPUS", "gfx90a:large-bar").observe()
        };
        run("kernarg=device count=3").assert_clean();
        let seen = run("kernarg=device group_size_x=1 count=3");
        assert_mentions(&seen.ran.stderr, &["hidden_group_size_x is 65, not 64"]);
        assert_eq!((seen.counts(["withheld"]), seen.arrived.len()), ([3], 0));
    }
}

/// A tool after the layer changes the arguments before the layer sees the packet.
#[test]
#[ignore = "needs HIP, clang and g++"]
fn hips_are_checked_where_it_puts_them() {
    let object = hip(&source("sample.hip"), "gfx942", "-mcode-object-version=5");
    for rocr in HIPS {
        let run = || module_run(rocr, &object, "", "saxpy 256 64 0 3").env("SIMULATED_GPUS", MI300);
        let seen = run().observe();
        seen.assert_clean();
        assert!(!seen.ran.stderr.contains("not checked: hidden"), "{}", seen.ran.stderr);
        let seen = run().env("HSA_TOOLS_LIB", other_tool(rocr)).env("TOOL", "miscount").observe();
        assert_mentions(
            &seen.ran.stderr,
            &["miscounted in device memory", "hidden_group_size_x is 65, not 64"],
        );
        assert!(seen.ran.code != 0 && seen.arrived.is_empty(), "{}", seen.ran.stderr);
    }
}

/// Debian's hipcc, which compiles for 6.3.3, knows no gfx942. HIP can be told to do the same on gfx90a.
#[test]
#[ignore = "needs hipcc, HIP and clang"]
fn a_sound_hip_program_stays_clean() {
    for (rocr, target) in HIPS.into_iter().zip(["gfx90a", "gfx942"]) {
        let program = hip_program(rocr, "program.hip", &format!("--offload-arch={target}"));
        let run = Run::layered(rocr, &[], "--deny warnings", &program, "sound");
        let run = run.env("SIMULATED_GPUS", format!("{target}:large-bar")).env("HIP_FORCE_DEV_KERNARG", "1");
        run.observe().assert_clean();
    }
}
