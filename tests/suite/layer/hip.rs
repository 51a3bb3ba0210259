use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::crasher;
use crate::support::assert_mentions;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::object::Object;
use crate::support::programs::{Run, hip_program};
use crate::support::tools::{hip, source};

#[test]
#[ignore = "needs hipcc, HIP and clang"]
fn hip_programs_run_as_before_and_their_faults_are_stopped() {
    for rocr in RUNTIMES {
        let program = hip_program(rocr, "program.hip", "--offload-arch=gfx90a");
        let version = if rocr == Rocr::V5_2_3 { 4 } else { 6 };
        let object =
            Object(hip(&source("sample.hip"), "gfx90a", &format!("-mcode-object-version={version}")));
        let bare = |object: &[u8], job: &str| {
            let mut command = Command::new(&program);
            command.args(job.split(' '));
            Run::bare(rocr, object, command).env("SIMULATED_GPUS", "gfx90a")
        };
        let layered = |object: &[u8], job| {
            Run::layered(rocr, object, "--deny warnings", &program, job)
                .env("SIMULATED_GPUS", "gfx90a")
                .observe()
        };

        let seen = layered(&[], "sound");
        seen.assert_clean();
        assert_eq!(seen.arrived.len(), bare(&[], "sound").observe().arrived.len());
        assert!(seen.arrived.len() > 10_004 && seen.counts(["objects"]) == [2], "HIP's helpers are missing");
        layered(&object.0, "module object").assert_clean();

        // HIP 5.2 drops this launch before ROCr gets it, and later ones send it.
        assert_eq!(bare(&[], "lds").observe().arrived.len(), usize::from(rocr > Rocr::V5_2_3));
        let seen = layered(&[], "lds");
        assert_mentions(
            &seen.ran.stderr,
            &["lds-limit-exceeded", "`demo::staged<float>(float*, int)`", "72768"],
        );
        assert_eq!((seen.ran.code, seen.arrived.len()), (3, 0));

        let damaged = crasher(object);
        assert!(bare(&damaged, "module object").command.output().unwrap().status.signal().is_some());
        let seen = layered(&damaged, "module object");
        assert_mentions(&seen.ran.stdout, &["error ", "from hipModule"]);
        assert_eq!((seen.ran.code, seen.rules()), (3, vec!["relocation-invalid"]));
    }
}
