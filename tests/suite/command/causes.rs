//! One cause is one finding, with a count.

use serde_json::json;

use crate::support::archive::{static_archive, zipped};
use crate::support::assert_mentions;
use crate::support::bundle::bundle;
use crate::support::command::Folder;
use crate::support::object::*;

fn in_both_kernels(key: &str, value: u32) -> Object {
    Object::sample().set(&format!("0/{key}"), value).set(&format!("1/{key}"), value)
}

#[test]
fn a_warning_that_kernels_and_files_share_is_one_finding_in_every_format() {
    let [a, b] = [200, 300].map(|count| in_both_kernels(".sgpr_count", count).0);
    let folder = Folder::with(&[("a.co", &a), ("b.co", &b)]);
    assert_mentions(
        &folder.run("verify .").stdout,
        &["also: 3 more times, in `reverse`, ./b.co", "1 warning\n"],
    );
    let merged = folder.run("verify . --format json").json();
    let [finding] = &merged["findings"].as_array().unwrap()[..] else { panic!("{merged}") };
    assert_eq!([&merged["summary"]["warnings"], &finding["count"]], [1, 4]);
    let last = &finding["also"][2];
    assert_eq!(
        [&last["source"], &last["kernel"], &last["object"]],
        [&json!("./b.co"), &json!("reverse"), &json!(1)]
    );
    assert_eq!(folder.run("verify . --format sarif").json()["runs"][0]["results"][0]["occurrenceCount"], 4);

    let all = folder.run("verify . --format json --show-all").json();
    assert_eq!((all["findings"].as_array().unwrap().len(), &all["summary"]["warnings"]), (4, &json!(4)));
}

#[test]
fn a_size_that_is_too_small_does_not_hide_behind_one_that_is_too_large() {
    let more = Object::sample().set("0/.group_segment_fixed_size", 2048).0;
    let less = Object::sample().in_descriptor("saxpy", KD_LDS, 2048).0;
    let ran = Folder::with(&[("a.co", &more), ("b.co", &less)]).run("verify .");
    assert_mentions(&ran.stdout, &["says only 0", "is only 0", "2 warnings"]);
}

#[test]
fn each_file_with_an_error_has_its_own_finding() {
    let broken = in_both_kernels(".max_flat_workgroup_size", 0).0;
    let files = [("a.co", &broken[..]), ("b.co", &broken)];
    for folder in [Folder::with(&files), Folder::with(&[("in.whl", &zipped(&files))])] {
        let findings = folder.run("verify . --format json").json()["findings"].clone();
        assert!(
            findings.as_array().unwrap().iter().map(|finding| &finding["count"]).eq(&[json!(2), json!(2)])
        );
    }
}

#[test]
fn each_library_that_lacks_a_target_is_named_and_a_static_one_once() {
    let fat = bundle(&[("gfx90a", &Object::sample().0), ("gfx1030", &Object::rdna().0)]);
    let names: Vec<_> = (0..15).map(|index| format!("demo/lib{index}.so")).collect();
    let archive = static_archive(&[("a.o", &fat), ("b.o", &fat)]);
    let mut files: Vec<_> = names.iter().map(|name| (&name[..], &fat[..])).collect();
    files.insert(0, ("demo/libstatic.a", &archive));
    let ran = Folder::with(&[("in.whl", &zipped(&files))]).run("verify in.whl --target gfx942");
    assert_mentions(&ran.stdout, &files.iter().map(|file| file.0).collect::<Vec<_>>());
    assert_mentions(&ran.stdout, &["2 of 2 bundles have", "16 errors"]);

    let folder = Folder::with(&files);
    let verifier = hsa_loader::Verifier::new().target("gfx942".parse().unwrap());
    let reports = verifier.check_scan(hsa_loader::scan_path(folder.0.path()).unwrap());
    assert_eq!(crate::support::findings(&reports).len(), 16);
}
