//! What hipRTC compiles, loaded and launched through Python's ctypes.

use super::statuses;
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::programs::Run;
use crate::support::{assert_mentions, project_file};

#[test]
#[ignore = "needs HIP and Python"]
fn the_output_of_hiprtc_runs_unless_it_is_for_another_processor() {
    for rocr in RUNTIMES {
        // HIP 5.2 has hipRTC inside. The status is the one that each release gives with no layer.
        let (hiprtc, status) =
            if rocr == Rocr::V5_2_3 { ("libamdhip64.so", 303) } else { ("libhiprtc.so", 209) };
        let launch = |processor| {
            let mut run = Run::layered(rocr, &[], "", "/usr/bin/python3".as_ref(), "");
            let libraries = ["libamdhip64.so", hiprtc].map(|name| rocr.folder().join(name));
            run.command.arg(project_file("tests/programs/hiprtc_launch.py")).args(libraries).arg(processor);
            run.env("AMD_COMGR_CACHE", "0").observe()
        };
        let sound = launch("gfx90a");
        sound.assert_clean();
        assert_eq!(sound.arrived.len(), 1);

        let seen = launch("gfx1030");
        assert_eq!((seen.ran.code, seen.rules()), (3, vec!["target-missing"]), "{}", seen.ran.stderr);
        assert_eq!(statuses(&seen.ran.stdout)[0]["load"], status);
        assert_mentions(&seen.ran.stderr, &["no code for gfx90a", "only gfx1030", "in hipModuleLoadData"]);
    }
}
