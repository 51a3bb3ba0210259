//! The real runtimes, doubled and mixed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::{VISIBLE_GPUS, after_the_remedy, borrowed, headlines};
use crate::support::command::{Folder, Ran, doctor};
use crate::support::gpu::Rocr;
use crate::support::host::HostLibrary;
use crate::support::programs::{Run, compile};
use crate::support::{assert_mentions, fixture, side_files};

fn opener() -> PathBuf {
    compile("open_libraries.c".as_ref(), "open-libraries", "gcc -Wall -Wextra -Werror", &[])
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_new_hip_over_an_old_rocr_fails_as_foretold_and_the_help_mends_it() {
    let (folder, hip) = (Folder::with(&[]), Rocr::V7_2_4.folder().join("libamdhip64.so"));
    for name in ["libhsa-runtime64.so.1", "libhsakmt.so.1"] {
        std::os::unix::fs::symlink(Rocr::V5_2_3.folder().join(name), folder.0.path().join(name)).unwrap();
    }
    let behind = |words: &[&str], command: &Command| {
        let mut launched = Command::new(words[0]);
        launched.args(&words[1..]).arg(command.get_program()).args(command.get_args());
        Ran::of(Rocr::V7_2_4.simulate_below(launched.env_clear(), "gfx90a"))
    };
    let (examine, mut open) =
        (crate::support::command::command(["doctor", "--format", "json"]), Command::new(&*VISIBLE_GPUS));
    open.arg(hip);
    let loader = Rocr::V7_2_4.launcher().remove(0).into_string().unwrap();
    let path = format!("{}:{}", folder.0.path().display(), Rocr::V7_2_4.folder().display());
    let mixed = [&*loader, "--library-path", &path];

    let document = behind(&mixed, &examine).json();
    assert_eq!(headlines(&document), ["error[library-lacks-symbol]"]);
    let failed = behind(&mixed, &open);
    assert_mentions(&(failed.stdout + &failed.stderr), &["undefined symbol: hsa_"]);
    // The JSON hides the home folder.
    let home = std::env::home_dir().unwrap();
    let help = document["findings"][0]["help"].as_str().unwrap().replace('~', home.to_str().unwrap());
    let mended =
        Vec::from_iter(help.split('`').nth(1).unwrap().split(' ').map(|it| it.trim_matches('\'')).take(3));
    assert_mentions(&behind(&mended, &open).stdout, &["gfx90a"]);
    assert_eq!(headlines(&behind(&mended, &examine).json()), [""; 0]);
}

#[test]
#[ignore = "needs HIP"]
fn an_old_hip_over_a_new_rocr_is_an_error_that_the_help_ends() {
    let hip = Rocr::V5_2_3.folder().join("libamdhip64.so.5");
    let examine = || doctor(Rocr::V6_3_3, "gfx90a", &[hip.to_str().unwrap(), "--format", "json"]);
    let (document, folder) = (Ran::of(&mut examine()).json(), Rocr::V6_3_3.folder());
    let mixed = "error[rocm-releases-mixed]".to_string();
    assert!(headlines(&document).contains(&mixed), "{document:#}");
    let after = after_the_remedy(&document, &[("LD_LIBRARY_PATH", folder.to_str().unwrap())]);
    let again = Ran::of(examine().env_remove("LD_LIBRARY_PATH").envs(borrowed(&after)));
    assert!(!headlines(&again.json()).contains(&mixed));
}

#[test]
#[ignore = "needs ROCr"]
fn a_rocblas_outside_the_path_is_judged_with_its_tensile_folder() {
    for (gpu, code, status) in [("gfx90a", 0, "runs"), ("gfx1030", 1, "partly")] {
        let mut files = side_files::inside("lib/rocblas/5/library/", side_files::tensile(&[gpu]));
        let plug_in = HostLibrary::new().searching("$ORIGIN/lib").needing(&["librocblas.so.5"]);
        files.push(("plug-in.so".into(), plug_in.built().0));
        let rocblas = HostLibrary::new().with_code().needing(&["libamdhip64.so.6"]);
        files.push(("lib/librocblas.so.5".into(), rocblas.built().0));
        let folder = side_files::folder(&files);
        let ran = Ran::of(
            doctor(Rocr::V6_3_3, "gfx90a", &["plug-in.so", "--format", "json"]).current_dir(&folder.0),
        );
        let found = &ran.json()["packages"][0]["targets"][0]["status"];
        assert_eq!((ran.code, found), (code, &json!(status)), "{}", ran.stdout);
        assert!(!ran.stdout.contains("matrix kernels"));
    }
}

#[test]
#[ignore = "needs HIP and gcc"]
fn run_reports_each_runtime_that_is_doubled_or_mixed_once() {
    let (folder, opener, own) = (Folder::with(&[]), opener(), Rocr::V6_3_3.folder());
    let [hip, rocr] = ["libamdhip64.so", "libhsa-runtime64.so"].map(|name| {
        fs::copy(own.join(name), folder.0.path().join(name)).unwrap();
        [&own, folder.0.path()].map(|folder: &Path| folder.join(name).to_str().unwrap().to_owned())
    });
    let old_hip = Rocr::V5_2_3.folder().join("libamdhip64.so.5");
    let renamed = folder.0.path().join("runtime.bin");
    fs::copy(&hip[0], &renamed).unwrap();
    for (words, expected) in [
        (format!("{} hipInit", hip[0]), &[][..]),
        (format!("{} hipInit {} hipInit", hip[0], hip[1]), &["hip-loaded-twice"]),
        (format!("{} hipInit {} hipInit", hip[0], renamed.display()), &["hip-loaded-twice"]),
        (format!("{} hsa_init {} -", rocr[0], rocr[1]), &["rocr-loaded-twice"]),
        (format!("{} - {} hsa_init", old_hip.display(), rocr[0]), &["rocm-releases-mixed"]),
    ] {
        let seen = Run::layered(Rocr::V6_3_3, &fixture("gfx90a.hsaco"), "", &opener, &words).observe();
        assert_eq!((&seen.rules()[..], seen.ran.code), (expected, 0), "{words}\n{}", seen.ran.stderr);
    }
    // The second aborts as it starts.
    let words = format!("{} hipInit {} hipInit", hip[0], old_hip.display());
    let seen = Run::layered(Rocr::V6_3_3, &fixture("gfx90a.hsaco"), "", &opener, &words).observe();
    assert_eq!(seen.rules(), ["hip-loaded-twice"], "{}", seen.ran.stderr);
}

#[test]
#[ignore = "needs ROCr"]
fn a_library_that_does_not_load_does_not_run() {
    let needing = |name| HostLibrary::new().with_code().needing(&["libamdhip64.so.6", name]).built().0;
    let (lacking, doubtful) = (needing("librocfft.so.99"), needing("libmpi.so.99"));
    let folder = Folder::with(&[("lacking.so", &lacking), ("doubtful.so", &doubtful)]);
    for (name, status) in [("lacking.so", "errors"), ("doubtful.so", "uncertain")] {
        let ran = Ran::of(doctor(Rocr::V6_3_3, "gfx90a", &[name, "--format", "json"]).current_dir(&folder.0));
        assert_eq!(ran.json()["packages"][0]["targets"][0]["status"], status, "{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs HIP"]
fn the_override_for_an_unknown_gpu_leaves_an_unlike_one_alone() {
    let examine = || doctor(Rocr::V6_3_3, "gfx1100,gfx1153", &["--format", "json"]);
    let document = Ran::of(&mut examine()).json();
    assert_eq!(headlines(&document), ["warning[runtime-lacks-gpu]"]);
    let again = Ran::of(examine().envs(borrowed(&after_the_remedy(&document, &[])))).json();
    assert_eq!((headlines(&again), again["gpus"].as_array().unwrap().len()), (vec![], 2));
}

#[test]
#[ignore = "needs HIP"]
fn no_help_takes_its_libc_from_a_loader() {
    let hip = Rocr::V5_2_3.folder().join("libamdhip64.so.5");
    let ran = Ran::of(&mut doctor(Rocr::V7_2_4, "gfx90a", &[hip.to_str().unwrap(), "--no-start"]));
    assert!(ran.stdout.contains("help: ") && !ran.stdout.contains("--library-path ''"), "{}", ran.stdout);
}
