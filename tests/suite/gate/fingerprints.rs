//! What a code-scanning service follows a SARIF result by.

use serde_json::Value;

use super::*;
use crate::support::archive::zipped;
use crate::support::bundle::bundle;
use crate::support::command::run;

fn results(folder: &Folder, line: &str) -> Vec<Value> {
    folder.run(&format!("verify {line} --format sarif")).json()["runs"][0]["results"]
        .as_array()
        .unwrap()
        .clone()
}

fn fingerprints(name: &str, file: &[u8]) -> Vec<String> {
    let own = |result: &Value| result["partialFingerprints"]["hsaLoaderIdentity/v1"].as_str().unwrap().into();
    results(&Folder::with(&[(name, file)]), name).iter().map(own).collect()
}

#[test]
fn a_fingerprint_outlasts_a_rebuild_and_a_release_of_ours() {
    // printf 'demo-*.whl/libk.so\nlds-limit-exceeded\ngfx90a\nreverse' | md5sum
    let expected = ["2e58f17f6b6617e98bcda6cd012ebaae:1"];
    assert_eq!(
        fingerprints("dist/demo-1.0-py3-none-any.whl", &zipped(&[("libk.so.1", &faulty())])),
        expected
    );
    let rebuilt =
        bundle(&[("gfx1030", &Object::rdna().0), ("gfx90a", &with_error(Object::sample(), 1, 80_000).0)]);
    assert_eq!(fingerprints("out/demo-2.1-py3-none-any.whl", &zipped(&[("libk.so.2", &rebuilt)])), expected);
}

#[test]
fn no_two_results_share_a_fingerprint() {
    let two_kernels = with_error(Object(faulty()), 0, 90_000).0;
    let mut all = fingerprints(
        "a.zip",
        &zipped(&[("k-1.0.co", &two_kernels), ("k-1.1.co", &faulty()), ("j.co", &faulty())]),
    );
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 4);
}

#[test]
fn github_gets_a_fingerprint_where_its_upload_would_make_none() {
    let in_binary = &results(&Folder::with(&[("k.co", &faulty())]), "k.co")[0]["partialFingerprints"];
    assert_eq!(in_binary["primaryLocationLineHash"].as_str().unwrap(), in_binary["hsaLoaderIdentity/v1"]);
    let on_a_line = run("verify tests/fixtures/dwarf-5.hsaco --format sarif").json();
    assert_eq!(on_a_line["runs"][0]["results"][0]["partialFingerprints"].as_object().unwrap().len(), 1);
}

#[test]
fn a_known_finding_is_no_result_and_changes_no_others_fingerprint() {
    let folder = Folder::with(&[("in/a.co", &faulty())]);
    folder.run("verify in --write-baseline known.json");
    write(&folder, "in/b.co", faulty());
    assert_eq!(results(&folder, "in --baseline known.json"), results(&folder, "in")[1..]);
    assert!(folder.run("verify in --baseline known.json --format sarif").stdout.contains("1 known finding"));
}
