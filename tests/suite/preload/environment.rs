//! How `run` gets the interposer into the job.

use std::fs;

use super::*;
use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran, command};

const ROCR: Rocr = Rocr::V6_3_3;

/// A copy of the layer, named `layer`, and of the interposer.
fn installed_in(place: &str) -> Folder {
    let [layer, interposer] =
        ["libhsa_loader.so", INTERPOSER].map(|name| fs::read(built().join(name)).unwrap());
    Folder::with(&[(&format!("{place}/layer"), &layer), (&format!("{place}/{INTERPOSER}"), &interposer)])
}

#[test]
fn it_comes_once_and_before_the_other_preloads() {
    let mut nested = command(["run", env!("CARGO_BIN_EXE_hsa-loader"), "run", "printenv", "LD_PRELOAD"]);
    let ran = Ran::of(nested.env("LD_PRELOAD", " libm.so.6 libdl.so.2"));
    let interposer = built().canonicalize().unwrap().join(INTERPOSER);
    assert_eq!(ran.stdout, format!("{}:libm.so.6:libdl.so.2\n", interposer.display()));
}

#[test]
#[ignore = "needs HIP and gcc"]
fn any_path_serves_or_is_named() {
    let place = "a \"b\":$c\\";
    let folder = installed_in(place);
    let observe = |cache: &Path| {
        let mut run = command(["run", "--log", "log", "--layer"]);
        run.arg(folder.0.path().join(place).join("layer")).arg(program(ROCR));
        run.env_remove("HOME").env_remove("XDG_RUNTIME_DIR").env("XDG_CACHE_HOME", cache);
        Run::above(ROCR, &OBJECT, run).observe()
    };
    for _ in 0..2 {
        assert_checked(&observe(folder.0.path()), 1, LAUNCHES);
    }
    let ran = observe(&folder.0.path().join(place)).ran;
    assert_mentions(&ran.stderr, &["not checked: HIP's calls: LD_PRELOAD cannot name", "XDG_CACHE_HOME"]);
    assert_eq!(ran.stdout, LAUNCHES);
}

#[test]
#[ignore = "needs HIP and gcc"]
fn a_lone_layer_still_runs_the_program_and_says_what_it_misses() {
    let folder = installed_in("lone");
    fs::remove_file(folder.0.path().join("lone").join(INTERPOSER)).unwrap();
    let flags = format!("--layer {}/lone/layer", folder.0.path().display());
    let seen = Run::layered(ROCR, &OBJECT, &flags, &program(ROCR), "").observe();
    assert_mentions(&seen.ran.stderr, &["not checked: HIP's calls: cannot read", INTERPOSER]);
    assert_eq!((seen.ran.code, &*seen.ran.stdout), (0, LAUNCHES));
    assert!(seen.of_kind("not-checked").iter().any(|it| it["what"].to_string().contains(INTERPOSER)));
}

#[test]
#[ignore = "needs HIP and gcc"]
fn an_inner_run_reports_to_the_outer_one() {
    let inner = format!("run -- {}", program(ROCR).display());
    assert_checked(&layered(ROCR, env!("CARGO_BIN_EXE_hsa-loader").as_ref(), &inner).observe(), 1, LAUNCHES);
}
