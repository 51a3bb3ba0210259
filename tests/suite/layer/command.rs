//! `hsa-loader run` itself: finding the layer, and exit codes.

use std::fs;
use std::process::Command;

use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::Rocr;
use crate::support::object::Object;
use crate::support::programs::{PLAIN, Run, built, plain};

/// A program that never starts ROCr can do with any file for a layer.
fn shell(script: &str) -> Command {
    command(["run", "--layer", "Cargo.toml", "sh", "-c", script])
}

#[test]
fn it_ends_as_the_program_does_and_says_that_nothing_was_checked() {
    for (script, code) in [("echo out", 0), ("echo out; exit 42", 42)] {
        let ran = Ran::of(&mut shell(script));
        assert_eq!((ran.code, &*ran.stdout), (code, "out\n"));
        assert_mentions(&ran.stderr, &["not checked: everything"]);
    }
    let ran = Ran::of(&mut command(["run", "--layer", "Cargo.toml", "--", "no-such-program"]));
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["cannot run no-such-program"]);
}

#[test]
fn other_tools_and_preloads_are_kept() {
    let mut run = shell("echo \"$HSA_TOOLS_LIB|$LD_PRELOAD\"");
    let ran = Ran::of(run.env("HSA_TOOLS_LIB", "first.so second.so").env("LD_PRELOAD", "libm.so.6"));
    assert!(ran.stdout.ends_with("/Cargo.toml first.so second.so|libm.so.6\n"), "{}", ran.stdout);
}

#[test]
fn without_the_library_it_says_how_to_get_it_and_starts_nothing() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let alone = folder.path().join("hsa-loader");
    fs::hard_link(env!("CARGO_BIN_EXE_hsa-loader"), &alone).unwrap();
    let ran = Ran::of(Command::new(alone).args(["run", "--", "echo", "started"]));
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    assert_mentions(
        &ran.stderr,
        &["libhsa_loader.so and libhsa_loader_hip.so", "cargo build --release --workspace", "--layer"],
    );
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn an_error_fails_the_run_however_the_program_ends() {
    let object = Object::sample().0;
    assert_eq!(plain(Rocr::V6_3_3, &object, "", "lds=70000 exit=5").observe().ran.code, 5);
    let seen = plain(Rocr::V6_3_3, &object, "", "lds=70000 end=abruptly").observe();
    assert_eq!((seen.ran.code, seen.rules()), (1, vec!["lds-limit-exceeded"]));
    assert_mentions(&seen.ran.stderr, &["no summary"]);

    let script = format!(
        "mkdir below; cd below; for lds in 70000 0; do '{}' ../object lds=$lds; done",
        PLAIN.display()
    );
    let mut both = Run::layered(Rocr::V6_3_3, &object, "", "sh".as_ref(), "-c");
    both.command.arg(script);
    let seen = both.observe();
    assert_eq!((seen.ran.code, seen.of_kind("summary").len(), seen.arrived.len()), (1, 2, 1));
}

#[test]
#[ignore = "needs ROCr and gcc"]
fn any_path_serves_for_the_layer() {
    let [layer, interposer] =
        ["libhsa_loader.so", "libhsa_loader_hip.so"].map(|name| fs::read(built().join(name)).unwrap());
    let folder =
        Folder::with(&[("a \"b\" \\c/layer.so", &layer), ("a \"b\" \\c/libhsa_loader_hip.so", &interposer)]);
    let mut run = command(["run", "--log", "log", "--layer"]);
    run.arg(folder.0.path().join("a \"b\" \\c/layer.so")).arg(&*PLAIN).arg("object");
    run.env("XDG_CACHE_HOME", folder.0.path());
    Run::bare(Rocr::V5_2_3, &Object::sample().0, run).observe().assert_clean();
}
