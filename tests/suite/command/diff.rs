//! `hsa-loader diff`.

use serde_json::{Value, json};

use crate::support::archive::zipped;
use crate::support::bundle::bundle;
use crate::support::command::{Folder, run};
use crate::support::object::{KD_LDS, KD_SCRATCH, Object};
use crate::support::{assert_mentions, fixture};

/// The exit code as a gate, and each change as its kind or resource, its subject and whether it regresses.
fn changes(old: &[u8], new: &[u8]) -> (i32, Value) {
    let ran =
        Folder::with(&[("old", old), ("new", new)]).run("diff old new --fail-on-regression --format json");
    let brief = |change: &Value| {
        let either =
            |first: &str, second: &str| change[first].as_str().or(change[second].as_str()).map(String::from);
        json!([either("resource", "kind"), either("name", "target"), change["regression"]])
    };
    (ran.code, ran.json()["changes"].as_array().unwrap().iter().map(brief).collect())
}

fn copies(objects: &[&Object]) -> Vec<u8> {
    bundle(&objects.iter().map(|object| ("gfx90a", &object.0[..])).collect::<Vec<_>>())
}

#[test]
fn a_build_equals_itself() {
    let ran = run("diff tests/fixtures/libhost.so tests/fixtures/libhost.so --fail-on-regression");
    assert_eq!((ran.code, ran.stdout.as_str()), (0, "5 kernels in both builds; no changes\n"));
}

#[test]
fn a_whole_target_is_one_change() {
    let (one, other) = (Object::sample().0, Object::rdna().0);
    let both = bundle(&[("gfx90a", &one), ("gfx1030", &other)]);
    assert_eq!(changes(&both, &one), (1, json!([["target-lost", "gfx1030", true]])));
    assert_eq!(changes(&one, &both), (0, json!([["target-added", "gfx1030", false]])));
}

#[test]
fn a_renamed_kernel_is_lost_and_added() {
    let expected = json!([["kernel-added", "axpy", false], ["kernel-lost", "saxpy", true]]);
    assert_eq!(changes(&Object::sample().0, &Object::sample().set("0/.name", "axpy").0), (1, expected));
}

#[test]
fn more_of_a_resource_regresses_and_less_does_not() {
    let old = Object::sample();
    for (resource, new) in [
        ("vgprs", old.clone().set("1/.vgpr_count", 7)),
        ("agprs", old.clone().set("1/.agpr_count", 1)),
        ("sgprs", old.clone().set("1/.sgpr_count", 20)),
        ("vgpr_spills", old.clone().set("1/.vgpr_spill_count", 1)),
        ("sgpr_spills", old.clone().set("1/.sgpr_spill_count", 1)),
        ("lds_bytes", old.clone().in_descriptor("reverse", KD_LDS, 512)),
        ("scratch_bytes", old.clone().in_descriptor("reverse", KD_SCRATCH, 64)),
    ] {
        assert_eq!(changes(&old.0, &new.0), (1, json!([[resource, "reverse", true]])));
        assert_eq!(changes(&new.0, &old.0), (0, json!([[resource, "reverse", false]])));
    }
}

#[test]
fn only_the_gate_fails_on_a_regression() {
    let new = Object::sample().in_descriptor("reverse", KD_LDS, 8192);
    let folder = Folder::with(&[("old", &Object::sample().0), ("new", &new.0)]);
    let ran = folder.run("diff old new");
    let lines =
        ["regression: LDS rose", "reverse: 256 → 8,192", "regression: occupancy fell", "reverse: 8 → 2"];
    assert_mentions(&ran.stdout, &lines);
    assert_eq!((ran.code, folder.run("diff old new --fail-on-regression").code), (0, 1));
    let document = folder.run("diff old new --format json").json();
    assert_eq!(document["summary"], json!({"matched": 2, "changes": 2, "regressions": 2}));
    assert_eq!([&document["changes"][1]["old"], &document["changes"][1]["new"]], [8, 2]);
}

#[test]
fn only_the_layout_of_explicit_arguments_counts() {
    let (old, widened) = (Object::sample(), Object::sample().set("0/.args/3/.size", 8));
    assert_eq!(changes(&old.0, &widened.0), (1, json!([["arguments", "saxpy", true]])));
    let text = Folder::with(&[("old", &old.0), ("new", &widened.0)]).run("diff old new").stdout;
    assert_mentions(&text, &["argument 3: by_value of 4 bytes at 24 → by_value of 8 bytes at 24"]);
    let harmless = old.clone().set("0/.args/0/.name", "alpha").remove("0/.args/5").remove("0/.agpr_count");
    assert_eq!(changes(&old.0, &harmless.0), (0, json!([])));
}

#[test]
fn equal_copies_of_a_name_cancel_out() {
    let [a, b, c] = [20, 30, 40].map(|sgprs| Object::sample().set("0/.sgpr_count", sgprs));
    assert_eq!(changes(&copies(&[&a, &b]), &copies(&[&b, &a])), (0, json!([])));
    assert_eq!(changes(&copies(&[&a, &a]), &copies(&[&a])), (0, json!([])));
    assert_eq!(changes(&copies(&[&a, &b]), &copies(&[&c, &a])), (1, json!([["sgprs", "saxpy", true]])));
    assert_eq!(changes(&copies(&[&a, &b]), &copies(&[&a])), (1, json!([["kernel-lost", "saxpy", true]])));
}

#[test]
fn text_is_capped() {
    let targets = |flags| {
        run(&format!("diff examples/saxpy.hsaco tests/fixtures/gfx90a.hsaco {flags}"))
            .stdout
            .matches(", with ")
            .count()
    };
    assert_eq!((targets(""), targets("--show-all")), (10, 25));
}

#[test]
fn an_unreadable_build_fails_without_the_gate() {
    let ran = run("diff tests/fixtures/gfx90a.hsaco Cargo.toml --format json");
    let document = ran.json();
    assert_eq!((ran.code, &document["changes"]), (1, &json!([])));
    assert_eq!(document["findings"][0]["rule"], "no-device-code");
    assert_eq!(run("diff tests/fixtures/gfx90a.hsaco absent").code, 2);
}

/// Each change as its kind or resource, and its file in each build.
fn changes_by_file(files: &[(&str, &[u8])]) -> Value {
    let document = Folder::with(files).run("diff old new --format json").json();
    let brief =
        |it: &Value| json!([it["resource"].as_str().or(it["kind"].as_str()), it["old_file"], it["new_file"]]);
    document["changes"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn one_file_loses_a_target_that_its_twin_keeps() {
    let one = bundle(&[("gfx90a", &Object::sample().0)]);
    let both = bundle(&[("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)]);
    let files =
        [("old/liba.so", &both[..]), ("old/libb.so", &both), ("new/liba.so", &both), ("new/libb.so", &one)];
    assert_eq!(changes_by_file(&files), json!([["target-lost", "libb.so", "libb.so"]]));
    assert_mentions(
        &Folder::with(&files).run("diff old new").stdout,
        &["gfx1030, with 2 kernels, in libb.so"],
    );
    let gone = [("old/a", &one[..]), ("old/b", &one), ("new/a", &one)];
    assert_eq!(changes_by_file(&gone), json!([["target-lost", "b", null]]));
    let renamed = [("old/a", &one[..]), ("old/b", &one), ("new/c", &one)];
    assert_eq!(changes_by_file(&renamed), json!([["target-lost", "b", null]]));
}

#[test]
fn changes_in_two_files_do_not_cancel_whatever_their_versions() {
    let [low, high] = [20, 30].map(|sgprs| Object::sample().set("0/.sgpr_count", sgprs).0);
    for [a, b, next_a, next_b] in [
        ["a", "b", "a", "b"],
        ["liba.so.1.2", "libb.so.1.2", "liba.so.2", "libb.so.2"],
        ["liba-0a1b2c3d.so", "libb-0a1b2c3d.so", "liba-77e0f1aa.so", "libb-12345678.so"],
        ["build41/x/k.co", "build41/y/k.co", "build42/x/k.co", "build42/y/k.co"],
        ["x/p-1.9/k_1.co", "x/p-1.9/k_2.co", "x/p-1.10/k_1.co", "x/p-1.10/k_2.co"],
    ] {
        let expected = json!([["sgprs", a, next_a], ["sgprs", b, next_b]]);
        let names = [("old", a), ("old", b), ("new", next_a), ("new", next_b)]
            .map(|(root, it)| format!("{root}/{it}"));
        let files: Vec<_> = names.iter().map(String::as_str).zip([&low[..], &high, &high, &low]).collect();
        assert_eq!(changes_by_file(&files), expected);
        let wheels = [zipped(&[(a, &low), (b, &high)]), zipped(&[(next_a, &high), (next_b, &low)])];
        assert_eq!(changes_by_file(&[("old", &wheels[0]), ("new", &wheels[1])]), expected);
    }
}

#[test]
fn a_bundle_equals_the_objects_taken_out_of_it() {
    let folder = Folder::with(&[("lib.so", &fixture("libhost.so"))]);
    folder.run("extract lib.so -o out");
    assert_eq!(folder.run("diff lib.so out").stdout, "5 kernels in both builds; no changes\n");
}

#[test]
fn one_bundle_of_a_file_loses_a_target_that_another_keeps() {
    let one = bundle(&[("gfx90a", &Object::sample().0)]);
    let both = bundle(&[("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)]);
    let file = |bundles: [&Vec<u8>; 2]| -> Vec<u8> {
        bundles
            .iter()
            .flat_map(|it| [&it[..], &vec![0; it.len().next_multiple_of(4096) - it.len()]].concat())
            .collect()
    };
    let ran =
        Folder::with(&[("old", &file([&both, &both])), ("new", &file([&one, &both]))]).run("diff old new");
    assert_mentions(&ran.stdout, &["2 kernels lost", "gfx1030  saxpy (one of 2 of this name, in bundle 0)"]);
}

#[test]
fn what_was_not_opened_is_named_by_diff_and_extract() {
    let folder = Folder::with(&[("build/code", &Object::sample().0), ("build/k.hsaco", b"")]);
    assert_mentions(
        &folder.run("diff build build").stdout,
        &["warning[", "k.hsaco", "no changes in what was opened"],
    );
    assert_mentions(
        &folder.run("extract build -o out").stdout,
        &["warning[", "not checked: some or all of build/k.hsaco", "wrote 1 object"],
    );
}

#[test]
fn changes_do_not_cancel_between_files_that_are_built_for_a_new_python() {
    let with_lds = |size| Object::sample().in_descriptor("saxpy", KD_LDS, size).0;
    let folder = Folder::with(&[
        ("old/a.cpython-311-x86_64.so", &with_lds(0)),
        ("old/b.cpython-311-x86_64.so", &with_lds(4096)),
        ("new/a.cpython-312-x86_64.so", &with_lds(4096)),
        ("new/b.cpython-312-x86_64.so", &with_lds(0)),
    ]);
    let ran = folder.run("diff old new --fail-on-regression");
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.stdout, &["a.cpython-312"]);
}
