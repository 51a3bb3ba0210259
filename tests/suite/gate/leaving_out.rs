//! `--exclude` and `--only`.

use serde_json::json;

use super::*;
use crate::support::archive::{kpack, split_library, static_archive, zipped};
use crate::support::bundle::bundle;
use crate::support::command::unreadable_file;
use crate::support::{assert_mentions, fixture};

#[test]
fn a_pattern_leaves_out_files_and_folders_inside_archives_and_the_report_names_them() {
    let wheel =
        zipped(&[("a/k.co", &sound()), ("a/tests/bad.co", &faulty()), ("a/tests/cut.co", &sound()[..99])]);
    let folder = Folder::with(&[("dist/a.whl", &wheel)]);
    assert_eq!(folder.run("verify dist").code, 1);
    for pattern in
        ["tests", "tests/", "a/tests", "**/tests/**", "*/tests/*", "{bad,cut}.co", "./dist/*.whl/a/t*"]
    {
        for input in ["dist", "dist/a.whl", "."] {
            for command in ["verify", "list"] {
                let ran = folder.run(&format!("{command} {input} --exclude {pattern} --format json"));
                assert_eq!(
                    (ran.code, &ran.json()["summary"]["objects"]),
                    (0, &json!(1)),
                    "{input} {pattern}"
                );
            }
        }
    }
    let line = "verify dist --exclude tests --exclude test";
    let said = ["excluded: dist/a.whl/a/tests\n", "patterns with no effect: `test`\n"];
    assert_mentions(&folder.run(line).stdout, &said);
    assert_eq!(
        folder.run(&format!("{line} --format json")).json()["left_out"],
        json!({"paths": ["dist/a.whl/a/tests"], "objects": 0, "idle_patterns": ["test"]})
    );
    assert!(!folder.run("verify dist --exclude tests --target gfx90a").stdout.contains("throughout"));
}

#[test]
fn an_excluded_file_is_not_read() {
    let folder = Folder::with(&[("in/k.co", &sound())]);
    unreadable_file(&folder, "in/locked.co");
    assert_eq!(["verify in", "verify in --exclude locked.co"].map(|line| folder.run(line).code), [2, 0]);
}

#[test]
fn a_pattern_reaches_a_static_librarys_member_and_the_library_behind_a_kpack_archive() {
    let members = static_archive(&[("good.o", &sound()), ("bad.o", &faulty())]);
    let folder = Folder::with(&[("libk.a", &members)]);
    assert_eq!(["verify .", "verify . --exclude bad.o"].map(|line| folder.run(line).code), [1, 0]);

    let folder = Folder::with(&[("k.kpack", &kpack("gfx90a", &[0], false)), ("a.co", &Object::rdna().0)]);
    let code = |flags| folder.run(&format!("verify . --target gfx1030 {flags}")).code;
    assert_eq!(["", "--exclude libk.so"].map(code), [1, 0]);
}

#[test]
fn a_named_input_can_be_excluded_but_a_gate_with_nothing_left_fails() {
    let folder = Folder::with(&[("a/good.co", &sound()), ("b/bad.co", &faulty())]);
    for line in ["verify a/good.co b/bad.co --exclude bad.co", "verify a b --exclude bad.co"] {
        assert_eq!(verdict(&folder, line), (0, vec![]));
    }
    for inputs in ["b/bad.co", "a b", "."] {
        let ran = folder.run(&format!("verify {inputs} --exclude *.co"));
        assert_eq!(ran.code, 1);
        assert_mentions(&ran.stdout, &["error[no-device-code]", "excluded: ", "bad.co"]);
    }
}

#[test]
fn only_looks_at_the_code_that_a_device_can_run_and_demands_none() {
    let both = bundle(&[("gfx90a", &faulty()), ("gfx1030", &Object::rdna().0)]);
    let folder = Folder::with(&[
        ("cache/1/k.hsaco", &faulty()),
        ("cache/2/k.hsaco", &Object::rdna().0),
        ("cache/3/k.hsaco", &fixture("gfx11-generic.hsaco")),
        ("cache/4/k.hipfb", &both),
    ]);
    for (devices, code, objects) in
        [("gfx1030", 0, 2), ("gfx1101", 0, 1), ("MI250X,gfx1101", 1, 3), ("gfx942", 0, 0)]
    {
        let ran = folder.run(&format!("verify cache --only {devices} --format json"));
        let counts = json!([ran.code, ran.json()["summary"]["objects"], ran.json()["left_out"]["objects"]]);
        assert_eq!(counts, json!([code, objects, 5 - objects]), "{devices}");
    }
    assert_mentions(
        &folder.run("verify cache --only gfx1030").stdout,
        &["3 objects that gfx1030 cannot run"],
    );
    let none = folder.run("verify cache --only gfx942").stdout;
    assert!(none.contains("inconclusive: ") && !none.contains("ok: "), "{none}");
}

#[test]
fn only_hides_no_bundle_from_a_demand() {
    let folder = Folder::with(&[("libhost.so", &fixture("libhost.so"))]);
    assert_eq!(verdict(&folder, "verify libhost.so --only gfx1030"), (0, vec![]));
    let missing = vec!["error target-missing libhost.so".into()];
    assert_eq!(verdict(&folder, "verify libhost.so --only gfx1030 --target gfx1030"), (1, missing));
}

#[test]
fn only_does_not_make_a_kpack_archive_look_absent_or_other_code_too_new() {
    assert_eq!(verdict(&split_library(&[("gfx90a", &[0, 1])]), "verify . --only gfx1030"), (0, vec![]));

    let folder = Folder::with(&[("a/k.co", &sound()), ("b/k.co", &fixture("gfx11-generic.hsaco"))]);
    let code = |device| folder.run(&format!("verify . --rocm 6.0 --only {device}")).code;
    assert_eq!(["gfx90a", "gfx1100"].map(code), [0, 1]);
}

#[test]
fn a_known_finding_in_an_excluded_file_is_not_said_to_be_mended() {
    let folder = Folder::with(&[("in/old.co", &faulty()), ("in/k.co", &sound())]);
    assert_eq!(folder.run("verify in --write-baseline known.json").code, 0);
    let ran = folder.run("verify in --baseline known.json --exclude old.co");
    assert!(ran.code == 0 && !ran.stdout.contains("stale"), "{}", ran.stdout);
}
