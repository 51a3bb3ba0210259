//! A saved container image is judged as the file system that its layers make.

use std::process::Command;

use serde_json::json;

use super::containers::found;
use crate::support::assert_mentions;
use crate::support::command::Folder;
use crate::support::fixture;
use crate::support::object::Object;
use crate::support::package::*;

/// The layers go from the bottom up.
fn saved(layers: &[&Files]) -> [Vec<u8>; 4] {
    let plain: Vec<_> = layers.iter().map(|files| tarred(files)).collect();
    let packed: Vec<_> = plain.iter().zip(COMPRESSORS).map(|(layer, compress)| compress(layer)).collect();
    let docker = docker_images(&plain, &[("k:1", &Vec::from_iter(0..layers.len()))]);
    [gzipped(&docker), docker, oci_image(&plain), oci_image(&packed)]
}

#[test]
fn what_an_upper_layer_deletes_or_replaces_is_gone() {
    let (old, new) = (Object::sample().0, Object::rdna().0);
    let bottom: [(&str, &[u8]); 5] = [
        ("kept.co", &old),
        ("replaced.co", &old),
        ("deleted.co", b""),
        ("tree/a/k.co", &old),
        ("opaque/k.co", &old),
    ];
    let middle: [(&str, &[u8]); 3] = [("./replaced.co", &new), (".wh.deleted.co", b""), (".wh.tree", b"")];
    let top: [(&str, &[u8]); 2] = [("opaque/l.co", &new), ("opaque/.wh..wh..opq", b"")];
    for image in saved(&[&bottom, &middle, &top]) {
        assert_eq!(found(&image), ["opaque/l.co / gfx1030", "replaced.co / gfx1030", "kept.co / gfx90a"]);
    }
}

#[test]
fn a_folder_of_side_files_may_be_spread_over_layers() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let layers: [&Files; 3] =
        [&[("k/k_gfx90a.co", &cdna)], &[("k/k_gfx1030.co", &rdna)], &[("k/.wh.k_gfx90a.co", b"")]];
    let code = |layers, target| {
        Folder::with(&[("in", &saved(layers)[1])]).run(&format!("verify in --target {target}")).code
    };
    assert_eq!([code(&layers[..2], "gfx90a"), code(&layers, "gfx1030"), code(&layers, "gfx90a")], [0, 0, 1]);
}

/// conda and uv link an environment's files to a cache, which a later layer often deletes.
#[test]
fn a_hard_link_keeps_a_deleted_file() {
    let installed: [(&str, &[u8]); 2] =
        [("pkgs/libk.so", &fixture("libhost.so")), ("lib/libk.so => pkgs/libk.so", b"")];
    for image in saved(&[&installed, &[(".wh.pkgs", b"")]]) {
        let found = found(&image);
        assert!(found.len() == 4 && found.iter().all(|way| way.starts_with("lib/libk.so / ")), "{found:?}");
    }
}

#[test]
fn a_link_to_a_library_must_lead_somewhere() {
    let bottom: [(&str, &[u8]); 5] = [
        ("opt/rocm-7/liba.so.1", b"text"),
        ("opt/rocm-7/libb.so.1", b"text"),
        ("lib/liba.so -> /opt/rocm/liba.so.1", b""),
        ("lib/libb.so -> ../opt/rocm/libb.so.1", b""),
        ("etc/mtab -> /proc/mounts", b""),
    ];
    let top: [(&str, &[u8]); 2] = [("opt/rocm -> rocm-7", b""), ("opt/rocm-7/.wh.libb.so.1", b"")];
    assert_eq!(found(&saved(&[&bottom, &top])[1]), ["lib/libb.so / kernel-file-unusable"]);
}

#[test]
fn several_images_in_one_file_are_told_apart() {
    let layers = [tarred(&[("k.co", &Object::sample().0)]), tarred(&[("k.co", &Object::rdna().0)])];
    let file = docker_images(&layers, &[("old:1", &[0]), ("new:1", &[0, 1])]);
    assert_eq!(found(&file), ["old:1 / k.co / gfx90a", "new:1 / k.co / gfx1030"]);
}

#[test]
fn an_image_that_lacks_a_layer_or_its_end_is_an_error() {
    let layers = [tarred(&[("k.co", &Object::sample().0)])];
    let (lacking, whole) = (docker_images(&layers, &[("k:1", &[0, 1])]), oci_image(&layers));
    for (file, cause) in [(&lacking[..], "1/layer.tar` is missing"), (&whole[..3000], "image is cut short")] {
        let ran = Folder::with(&[("in", file)]).run("verify in");
        assert_mentions(&ran.stdout, &["error[container-damaged]", cause]);
    }
}

#[test]
fn a_tar_file_that_only_starts_like_an_image_is_read_as_any_other() {
    let file = tarred(&[("manifest.json", br#"{"name": "k"}"#), ("blobs/k.co", &Object::sample().0)]);
    for file in [gzipped(&file), file] {
        assert_eq!(found(&file), ["blobs/k.co / gfx90a"]);
    }
}

#[test]
fn an_image_that_is_a_directory_is_put_together_too() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let layers: [&Files; 2] = [&[("k/a.co", &cdna), ("k/b.co", &rdna)], &[("k/.wh.a.co", b"")]];
    let (names, [_, docker, _, oci]) = (["1", "2"].map(|digit| digit.repeat(64)), saved(&layers));
    let listed =
        names.each_ref().map(|name| json!({"mediaType": "v1.tar", "digest": format!("sha256:{name}")}));
    let manifest = json!({"layers": listed}).to_string();
    let (bottom, top) = (tarred(layers[0]), tarred(layers[1]));
    let skopeo = tarred(&[(&names[0], &bottom), (&names[1], &top), ("manifest.json", manifest.as_bytes())]);
    for image in [docker, oci, skopeo] {
        let folder = Folder::with(&[("dist/image.tar", &image)]);
        let mut unpack = Command::new("tar");
        assert!(
            unpack
                .args(["xf", "image.tar"])
                .current_dir(folder.0.path().join("dist"))
                .status()
                .unwrap()
                .success()
        );
        std::fs::remove_file(folder.0.path().join("dist/image.tar")).unwrap();
        let verdict = |line: &str| {
            let ran = folder.run(&format!("verify {line} --format json"));
            json!([ran.code, ran.json()["summary"]["objects"]])
        };
        for input in ["dist", "."] {
            assert_eq!(verdict(&format!("{input} --target gfx1030")), json!([0, 1]));
            assert_eq!(verdict(&format!("{input} --target gfx90a")), json!([1, 1]));
        }
        std::fs::write(folder.0.path().join("dist/beside.co"), &cdna).unwrap();
        assert_eq!(["dist", "dist --exclude b.co"].map(verdict), [json!([0, 2]), json!([0, 1])]);
    }
}

#[test]
fn another_programs_manifest_makes_no_image_of_a_directory() {
    let code = Object::sample().0;
    for manifest in [r#"[{"Layers": ["k.co", "gone"]}]"#, r#"{"layers": [1]}"#, "[]", "{"] {
        let folder = Folder::with(&[("manifest.json", manifest.as_bytes()), ("k.co", &code)]);
        assert_mentions(&folder.run("verify .").stdout, &["ok: 1 object", "no warnings"]);
    }
    let outside = br#"[{"Layers": ["blobs/../../a.tar"]}]"#;
    let folder = Folder::with(&[
        ("in/manifest.json", outside),
        ("in/blobs/a", b""),
        ("a.tar", &tarred(&[("k", &code)])),
    ]);
    assert_mentions(&folder.run("verify in").stdout, &["error[container-damaged]", "a.tar` is missing"]);
}

#[test]
fn a_layout_may_be_packed_with_its_folders_name() {
    let code = Object::sample().0;
    let [bottom, top] = [tarred(&[("a.co", &code), ("b.co", &code)]), tarred(&[(".wh.a.co", b"")])];
    let manifest = br#"{"layers": [{"mediaType": "v1.tar", "digest": "s:1"}, {"mediaType": "v1.tar", "digest": "s:2"}]}"#;
    let layout: &Files = &[
        ("image/blobs/s/1", &bottom),
        ("image/blobs/s/2", &top),
        ("image/blobs/s/3", manifest),
        ("image/index.json", br#"{"manifests": [{"digest": "s:3"}]}"#),
        ("image/oci-layout", b"{}"),
    ];
    assert_eq!(found(&tarred(layout)), ["b.co / gfx90a"]);
}
