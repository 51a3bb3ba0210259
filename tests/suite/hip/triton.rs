//! Triton's own compiler, loader and launcher. It finds HIP's functions with `dlsym` and `hipGetProcAddress`.

use crate::support::gpu::Rocr;
use crate::support::programs::Run;
use crate::support::tools::installed;
use crate::support::{assert_mentions, project_file};

#[test]
#[ignore = "needs HIP and Triton"]
fn triton_launches_a_sound_kernel_and_raises_after_the_finding_for_too_much_lds() {
    let (script, cache) = (project_file("tests/programs/triton_launch.py"), tempfile::tempdir().unwrap());
    // Triton refuses a HIP before 6.
    for rocr in [Rocr::V6_3_3, Rocr::V7_2_4] {
        let launch = |arguments: &[&str]| {
            let mut run = Run::layered(rocr, &[], "", "/usr/bin/python3".as_ref(), "");
            run.command.arg(&script).args(arguments);
            run.env("PYTHONPATH", installed("triton"))
                .env("TRITON_CACHE_DIR", cache.path())
                .env("TRITON_LIBHIP_PATH", rocr.folder().join("libamdhip64.so"))
                .observe()
        };
        let sound = launch(&[]);
        sound.assert_clean();
        assert_eq!(sound.arrived.len(), 1);

        let seen = launch(&["65540"]);
        let stderr = &seen.ran.stderr;
        assert_eq!(
            (seen.ran.code, seen.rules(), seen.arrived.len()),
            (1, vec!["lds-limit-exceeded"], 0),
            "{stderr}"
        );
        let (before, _) = stderr.split_once("RuntimeError: Triton Error [HIP]").expect(stderr);
        assert_mentions(before, &["`total` is launched with 65540 bytes of LDS"]);
    }
}
