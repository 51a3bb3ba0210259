//! The `check-launch` command.

use crate::support::archive::{library_with_kpack_reference, zipped};
use crate::support::command::{Folder, run};
use crate::support::object::Object;
use crate::support::{assert_mentions, fixture};

#[test]
fn each_launch_gives_its_exit_code_and_first_rule() {
    let folder = Folder::with(&[
        ("lib.so", &fixture("libhost.so")),
        ("hidden", &fixture("launches.hsaco")),
        ("empty", b""),
    ]);
    let (saxpy, hidden) = (
        "lib.so --kernel saxpy --target GFX1030",
        "hidden --kernel every_hidden --target gfx90a --blocks 1 --block 1",
    );
    for (line, code, rule) in [
        (format!("{saxpy} --blocks 4096 --block 0x100 --dynamic-lds 65_536 --arg-bytes 28"), 0, None),
        (format!("{saxpy} --grid 1024,8,2 --block 16,4,2"), 0, None),
        (format!("{saxpy} --grid 1000 --block 256"), 1, Some("grid-not-uniform")),
        (format!("{saxpy} --blocks 1,0 --block 64"), 1, Some("dimension-zero")),
        (format!("{saxpy} --blocks 99999999999999999999999 --block 64"), 1, Some("grid-too-large")),
        (format!("{saxpy} --blocks 1 --block 32,33"), 1, Some("workgroup-exceeds-device")),
        (format!("{saxpy} --blocks 1 --block 1 --dynamic-lds 65537"), 1, Some("lds-limit-exceeded")),
        (format!("{saxpy} --blocks 1 --block 1 --arg-bytes 24"), 1, Some("argument-size-mismatch")),
        (format!("{saxpy} --blocks 1 --block 1 --arg-bytes 24 --allow argument-size-mismatch"), 0, None),
        ("lib.so --kernel reverse --target gfx1030 --blocks 1 --block 1".into(), 1, Some("target-missing")),
        ("empty --kernel reverse --target gfx1030 --blocks 1 --block 1".into(), 1, Some("no-device-code")),
        (hidden.into(), 0, Some("service-missing")),
        (format!("{hidden} --service none"), 1, Some("service-missing")),
        (format!("{hidden} --service hostcall,heap"), 0, None),
    ] {
        let ran = folder.run(&format!("check-launch {line} --format json"));
        assert_eq!((ran.code, ran.json()["findings"][0]["rule"].as_str()), (code, rule), "{line}");
    }
}

#[test]
fn wrong_usage_names_its_cause() {
    for (flags, cause) in [
        ("--kernel saxpy --target gfx90a --block 1", "--blocks"),
        ("--kernel saxpy --target gfx90a --blocks 1 --grid 1 --block 1", "cannot be used with"),
        ("--kernel saxpy --target gfx90a --blocks 1,024 --block 1", "thousands"),
        ("--kernel saxpy --target gfx90a --blocks 1 --block 16x16", "commas"),
        ("--kernel saxpy --target gfx90a --blocks 1,1,1,1 --block 1", "X,Y,Z"),
        ("--kernel saxpy --target gfx1400 --blocks 1 --block 1", "gfx1400"),
        ("--kernel saxpy --target gfx90a --blocks 1 --block 1 --arg buffer:lots", "needs a size in bytes"),
        ("--kernel sapxy --target gfx90a --blocks 1 --block 1", "  saxpy"),
    ] {
        let ran = run(&format!("check-launch examples/saxpy.hsaco {flags}"));
        assert_eq!(ran.code, 2, "{flags}");
        assert_mentions(&ran.stderr, &[cause]);
    }
}

#[test]
fn a_kernel_that_is_not_found_never_passes_beside_code_that_cannot_be_reached() {
    let wheel = zipped(&[("code", &Object::sample().0), ("thin.a", b"!<thin>\n")]);
    let folder = Folder::with(&[("wheel", &wheel), ("lib.so", &library_with_kpack_reference())]);
    let run = |line| folder.run(&format!("check-launch {line} --target gfx90a --blocks 1 --block 1"));
    assert_eq!(run("wheel --kernel saxpy").code, 0);
    for (line, cause) in [("wheel --kernel sapxy", "thin archive"), ("lib.so --kernel saxpy", "kpack")] {
        let ran = run(line);
        assert_eq!(ran.code, 2, "{line}");
        assert_mentions(&ran.stderr, &["no kernel is named", cause]);
    }
}

#[test]
fn a_cpp_kernel_is_found_by_any_form_of_its_name() {
    let object =
        Object::sample().set("0/.name", "_ZN4blas4axpyIfEEvT_").set("1/.name", "_ZN4blas4axpyIdEEvT_");
    let folder = Folder::with(&[("object", &object.0)]);
    let run = |name: &str| {
        folder.run(&format!("check-launch object --target gfx90a --blocks 1 --block 65 --kernel {name}"))
    };
    for name in ["_ZN4blas4axpyIdEEvT_", "reverse.kd", "blas::axpy<double>(double)", "blas::axpy<double>"] {
        assert_mentions(&run(name).stdout, &["workgroup-exceeds-kernel", "65", "at most 64"]);
    }
    assert_mentions(&run("axpy").stderr, &["2 kernels", "blas::axpy<float>(float)"]);
}

#[test]
fn kernels_of_one_name_are_all_checked_or_the_user_chooses() {
    let narrow = Object::sample().set("0/.max_flat_workgroup_size", 128).0;
    let faulty = Object::sample().remove("0/.sgpr_count").0;
    let folder = Folder::with(&[
        ("unlike/a/k", &Object::sample().0),
        ("unlike/aa/k", &narrow),
        ("alike/a", &Object::sample().0),
        ("alike/b", &faulty),
    ]);
    let run = |line| {
        folder.run(&format!("check-launch {line} --kernel saxpy --target gfx90a --blocks 1 --block 256"))
    };
    let ran = run("unlike");
    assert_mentions(&ran.stderr, &["2 kernels", "workgroup size", "  a/k", "  aa/k", "--within"]);
    let chosen =
        ["unlike --within a", "unlike --within aa/k", "unlike --within b"].map(|line| run(line).code);
    assert_eq!((ran.code, chosen), (2, [0, 1, 2]));
    let ran = run("alike --deny warnings");
    assert_mentions(&ran.stdout, &["alike/b", "sgpr_count", "each of 2 kernels"]);
    assert_eq!(ran.code, 1);
}

#[test]
fn the_severity_flags_weigh_the_selection_but_pass_no_unchecked_launch() {
    let wheel = zipped(&[("code", &Object::sample().0), ("thin.a", b"!<thin>\n")]);
    let folder = Folder::with(&[("wheel", &wheel), ("lib.so", &fixture("libhost.so")), ("empty", b"")]);
    for (line, code) in [
        ("wheel --target gfx90a --kernel saxpy", 0),
        ("wheel --target gfx90a --kernel saxpy --deny container-unsupported", 1),
        ("wheel --target gfx90a --kernel saxpy --deny warnings", 1),
        ("wheel --target gfx90a --kernel absent --deny warnings", 1),
        ("wheel --target gfx90a --kernel absent --allow container-unsupported", 2),
        ("lib.so --target gfx1030 --kernel saxpy --deny warnings", 0),
        ("lib.so --target gfx1030 --kernel saxpy --deny target-missing", 1),
        ("lib.so --target gfx1030 --kernel reverse", 1),
        ("lib.so --target gfx1030 --kernel reverse --warn target-missing", 2),
        ("lib.so --target gfx1030 --kernel reverse --allow target-missing", 2),
        ("empty --target gfx1030 --kernel reverse --allow no-device-code", 2),
    ] {
        assert_eq!(folder.run(&format!("check-launch {line} --blocks 1 --block 1")).code, code, "{line}");
    }
}

#[test]
fn an_object_that_is_too_damaged_to_list_its_kernels_is_named() {
    let sound = Object::sample().0;
    let folder = Folder::with(&[("in/a.co", &sound), ("in/b.co", &sound[..900])]);
    let launch = "check-launch in --kernel saxpy --target gfx90a --blocks 1 --block 64";
    for (line, code) in [(launch, 0), ("diff in in", 1), ("inspect in", 1)] {
        let ran = folder.run(line);
        assert_eq!(ran.code, code, "{line}");
        assert_mentions(&ran.stdout, &["[elf-truncated]", "in/b.co"]);
    }
    assert_mentions(&folder.run(&format!("{launch} --within in/a.co")).stdout, &["no errors, no warnings"]);
}

#[test]
fn arguments_give_a_dry_run_whose_error_depends_on_the_device() {
    let check = |target: &str, x: &str| {
        let launch = format!("--kernel saxpy --target {target} --blocks 4097 --block 256");
        let arguments = format!("--arg -2.0 --arg {x} --arg buffer:4MiB --arg 0x100001");
        let folder = Folder::with(&[("k", &fixture("gfx90a.hsaco"))]);
        let ran = folder.run(&format!("check-launch k {launch} {arguments} --format json"));
        let json = ran.json();
        let extent =
            serde_json::json!({"waves": 4, "finished_waves": 4, "proved_accesses": 9, "inconclusive": false});
        assert_eq!(json["dry_run"], extent);
        (ran.code, json["findings"][0]["rule"].as_str().unwrap().to_owned())
    };
    assert_eq!(check("gfx90a", "buffer:8MiB"), (1, "access-unmapped".into()));
    assert_eq!(check("gfx90a:xnack+", "buffer:8MiB"), (0, "write-outside-buffer".into()));
    assert_eq!(check("gfx90a:xnack+", "null"), (1, "access-unmapped".into()));
}
