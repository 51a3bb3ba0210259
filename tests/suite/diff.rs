//! `hsa-loader diff`.

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::bundle::bundle;
use crate::support::command::{Folder, run};
use crate::support::object::{KD_LDS, KD_SCRATCH, Object};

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
