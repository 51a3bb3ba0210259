//! What is read from the real ROCr and HIP, against what they do over the simulated driver.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use test_support::command::{Folder, Ran};
use test_support::gpu::{RUNTIMES, Rocr, on_simulated};
use test_support::tools::build;

use crate::coverage::Rocm;
use crate::machine::libraries::{Installation, RocmLibrary};
use crate::machine::notes::Notes;
use crate::target::Processor;

fn release(rocr: Rocr) -> Rocm {
    match rocr {
        Rocr::V5_2_3 => Rocm::new(5, 2),
        Rocr::V6_3_3 => Rocm::new(6, 3),
        Rocr::V7_2_4 => Rocm::new(7, 2),
    }
}

#[test]
#[ignore = "needs ROCr"]
fn each_packaged_runtime_is_found_and_has_no_finding() {
    on_simulated("gfx90a", |rocr| {
        let (found, mut notes) = (Installation::of_this_process(), Notes::default());
        found.examine(
            &[crate::machine::libraries::WantedGpu {
                processor: Processor::from_name("gfx90a").unwrap(),
                number: 1,
            }],
            &mut notes,
        );
        assert!(notes.fine.iter().any(|it| it.1.starts_with("comgr")), "{notes:#?}");
        for library in [&found.rocr, &found.hip] {
            assert!(
                library.as_ref().unwrap().path.starts_with(rocr.folder().canonicalize().unwrap()),
                "{notes:#?}"
            );
        }
        assert!(found.release() >= Some(release(rocr)) && found.loads);
        assert!(rocr == Rocr::V7_2_4 || found.release() == Some(release(rocr)));
        // Debian's HIP 5.2 asks for an executable stack.
        let findings =
            notes.findings.iter().filter(|it| it.1.rule() != crate::Rule::EXECUTABLE_STACK_REFUSED);
        assert_eq!((findings.count(), notes.unknown.len()), (0, 0), "{notes:#?}");
    });
}

#[test]
#[ignore = "needs HIP and gcc"]
fn hip_shows_a_gpu_just_if_both_libraries_know_it() {
    let source = b"#include <dlfcn.h>
        #include <unistd.h>
        int main(int, char **words) {
            int count = 0;
            ((int (*)(int *))dlsym(dlopen(words[1], RTLD_NOW), \"hipGetDeviceCount\"))(&count);
            _exit(count);
        }";
    let folder = Folder::with(&[("count", &build(&[("in.c", source)], &["gcc in.c -o out"]).unwrap())]);
    let program = folder.0.path().join("count");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    // Those at which the releases part.
    let gpus =
        std::env::var("HSA_LOADER_GPUS").unwrap_or("gfx1035 gfx1036 gfx940 gfx950 gfx1152 gfx1250".into());
    for (rocr, gpu) in RUNTIMES.into_iter().flat_map(|rocr| gpus.split(' ').map(move |gpu| (rocr, gpu))) {
        let hip = rocr.folder().join("libamdhip64.so");
        let libraries =
            [&rocr.folder().join("libhsa-runtime64.so.1"), &hip].map(|it| RocmLibrary::at(it).unwrap());
        let are_known = libraries.map(|it| it.knows(Processor::from_name(gpu).unwrap()).unwrap());
        let ran = Ran::of(rocr.simulate(Command::new(&program).arg(&hip), gpu));
        assert_eq!(
            ran.code,
            i32::from(are_known == [true; 2]),
            "{rocr:?} {gpu}: {are_known:?}\n{}",
            ran.stderr
        );
    }
}
