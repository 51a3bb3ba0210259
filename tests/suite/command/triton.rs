//! The JSON file beside a Triton kernel. python/tests/test_triton.py has what Triton itself writes.

use hsa_loader::{Inputs, Selection, Verifier, scan_path};
use serde_json::{Value, json};

use crate::support::archive::zipped;
use crate::support::command::Folder;
use crate::support::{assert_mentions, project_file};

fn saxpy(target: &str) -> Vec<u8> {
    let scan = scan_path(project_file("examples/saxpy.hsaco")).unwrap();
    Selection::new(scan, target.parse().unwrap()).entries().next().unwrap().bytes().into()
}

fn side_file(shared: u32) -> Vec<u8> {
    json!({"hash": "0", "name": "saxpy", "shared": shared, "num_warps": 4}).to_string().into()
}

fn cache(target: &str, shared: &[u32]) -> Folder {
    let (object, jsons) = (saxpy(target), Vec::from_iter(shared.iter().map(|bytes| side_file(*bytes))));
    let names = ["a", "b"].map(|name| (format!("cache/{name}/k.hsaco"), format!("cache/{name}/k.json")));
    let files =
        names.iter().zip(&jsons).flat_map(|((code, side), json)| [(&**code, &object[..]), (side, json)]);
    Folder::with(&Vec::from_iter(files))
}

fn rules(json: &Value) -> Vec<&str> {
    json["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}

#[test]
fn verify_holds_the_stated_lds_to_the_targets_limit() {
    for (target, limit) in [("gfx942", 64 << 10), ("gfx950", 160 << 10)] {
        let folder = cache(target, &[limit, limit + 1]);
        for (path, code) in [("cache", 1), ("cache/a", 0), ("cache/b", 1), ("cache/b/k.hsaco", 1)] {
            assert_eq!(folder.run(&format!("verify {path}")).code, code, "{target}, {path}");
        }
        let needs = format!("needs {} bytes of LDS, as k.json says, but {target} has {limit}", limit + 1);
        assert_mentions(&folder.run("verify cache").stdout, &[&needs, "cache/b/k.hsaco"]);
    }
}

#[test]
fn the_name_of_a_buffer_leads_to_no_file() {
    let (folder, object) = (cache("gfx942", &[1 << 20]), saxpy("gfx942"));
    let path = folder.0.path().join("cache/a/k.hsaco");
    let is_ok = |inputs| Verifier::new().check_inputs(&inputs).unwrap().is_ok();
    assert_eq!([is_ok(Inputs::new().path(&path)), is_ok(Inputs::new().bytes(&path, &object))], [false, true]);
}

#[test]
fn another_json_file_is_left_alone() {
    let (object, greedy) = (saxpy("gfx942"), side_file(1 << 20));
    let others = br#"{"name": "other", "shared": 1048576, "num_warps": 4}"#;
    let too_long = [&greedy[..], &vec![b' '; (1 << 20) + 1 - greedy.len()]].concat();
    for json in [&b""[..], b"[1]", &greedy[..20], others, &too_long] {
        assert_eq!(Folder::with(&[("k.hsaco", &object), ("k.json", json)]).run("verify k.hsaco").code, 0);
    }
    let longest = Folder::with(&[("k.hsaco", &object), ("k.json", &too_long[..1 << 20])]);
    assert_eq!(longest.run("verify k.hsaco").code, 1);
    let beside_an_archive = Folder::with(&[("k.zip", &zipped(&[("k.hsaco", &object)])), ("k.json", &greedy)]);
    assert_eq!(beside_an_archive.run("verify k.zip").code, 0);
}

#[test]
fn the_file_of_another_build_is_not_used() {
    let target = |backend, arch, wave| json!({"backend": backend, "arch": arch, "warp_size": wave});
    for (target, warps, is_used) in [
        (target("hip", json!("gfx942"), 64), 16, true),
        (json!(["hip", "gfx942:xnack-"]), 4, true),
        (target("hip", json!("gfx942"), 64), 17, false),
        (target("hip", json!("gfx942"), 32), 4, false),
        (target("hip", json!("gfx950"), 64), 4, false),
        (target("cuda", json!(90), 64), 4, false),
    ] {
        let json =
            json!({"name": "saxpy", "shared": 1 << 20, "num_warps": warps, "target": target}).to_string();
        let folder = Folder::with(&[("k.hsaco", &saxpy("gfx942")), ("k.json", json.as_bytes())]);
        assert_eq!(folder.run("verify k.hsaco").code, i32::from(is_used), "{json}");
        for command in ["verify k.hsaco", "inspect k.hsaco"] {
            assert_eq!(folder.run(command).stdout.contains("is for another build"), !is_used, "{json}");
        }
    }
}

#[test]
fn a_link_leads_to_the_file_beside_its_target() {
    let folder = cache("gfx942", &[1 << 20]);
    std::os::unix::fs::symlink("cache/a/k.hsaco", folder.0.path().join("link.hsaco")).unwrap();
    assert_eq!(folder.run("verify link.hsaco").code, 1);
}

#[test]
fn inspect_counts_the_stated_lds_and_names_each_rows_file() {
    let folder = cache("gfx942", &[16 << 10, 128 << 10]);
    let rows = |flags: &str| -> Value {
        let json = folder.run(&format!("inspect cache --format json {flags}")).json();
        let keys =
            ["lds_bytes", "dynamic_lds_bytes", "block", "occupancy", "occupancy_limiter", "triton_file"];
        json["kernels"].as_array().unwrap().iter().map(|it| json!(keys.map(|key| &it[key]))).collect()
    };
    // Four blocks of 16 KiB fit a CU, and each has a wave on each of its four SIMDs.
    assert_eq!(
        rows(""),
        json!([
            [16384, 16384, 256, 4, "lds", "cache/a/k.json"],
            [131072, 131072, 256, 0, "lds", "cache/b/k.json"]
        ])
    );
    assert_eq!(rows("--dynamic-lds 0x8000")[1], json!([32768, 32768, 256, 2, "lds", "cache/b/k.json"]));
    assert_mentions(&folder.run("inspect cache").stdout, &["131,072", "256    cache/b/k.hsaco"]);
    assert_eq!(folder.run("diff cache/a/k.hsaco cache/b/k.hsaco --fail-on-regression").code, 1);
}

#[test]
fn check_launch_takes_what_is_left_out_from_the_file() {
    let folder = cache("gfx942", &[1024, 128 << 10]);
    let launch =
        |flags: &str| folder.run(&format!("check-launch --kernel saxpy --target gfx942 --blocks 4 {flags}"));
    for (flags, expected) in [
        ("cache/a", &[][..]),
        ("cache/a --block 256 --dynamic-lds 2048", &[]),
        ("cache/a --block 128", &["triton-launch-mismatch"]),
        ("cache/a --dynamic-lds 1023", &["triton-launch-mismatch"]),
        ("cache/a --block 2048", &["workgroup-exceeds-device", "workgroup-exceeds-kernel"]),
        ("cache/b", &["lds-limit-exceeded"]),
        ("cache --within b --dynamic-lds 0", &["lds-limit-exceeded", "triton-launch-mismatch"]),
        ("cache/a --arg 2.0 --arg buffer:4096 --arg buffer:4000 --arg 1024", &["write-outside-buffer"]),
    ] {
        assert_eq!(rules(&launch(&format!("{flags} --format json")).json()), expected, "{flags}");
    }
    assert_mentions(
        &launch("cache/a").stdout,
        &["blocks of 256 and 1,024 bytes of dynamic LDS, as cache/a/k.json"],
    );
    assert_mentions(&launch("cache").stderr, &["--within", "a/k.hsaco", "b/k.hsaco"]);

    std::fs::remove_file(folder.0.path().join("cache/a/k.json")).unwrap();
    let ran = launch("cache/a");
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["give the block's size"]);
}
