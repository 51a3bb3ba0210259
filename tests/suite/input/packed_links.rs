//! A package gets the same verdict packed and unpacked, whatever links it has.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::archive::zipped;
use crate::support::command::Folder;
use crate::support::object::Object;
use crate::support::package::*;
use crate::support::{assert_mentions, fixture};

fn unpacked(files: &Files) -> Folder {
    let folder = Folder::with(&[]);
    let at = |path: &str| folder.0.path().join("in").join(path);
    for (member, data) in files {
        let path = at(member.split(' ').next().unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        _ = fs::remove_file(&path);
        match (member.split_once(" -> "), member.split_once(" => ")) {
            (Some((_, target)), _) => symlink(target, path),
            (_, Some((_, target))) => fs::hard_link(at(target), path),
            _ => fs::write(path, data),
        }
        .unwrap();
    }
    folder
}

/// The exit code, and the counts of objects and of warnings.
fn verdict(folder: &Folder, flags: &str) -> [i64; 3] {
    let ran = folder.run(&format!("verify in --no-code --format json {flags}"));
    let count = |what| ran.json()["summary"][what].as_i64().unwrap();
    [ran.code.into(), count("objects"), count("warnings")]
}

#[track_caller]
fn assert_everywhere(files: &Files, flags: &str, expected: [i64; 3]) {
    assert_eq!(verdict(&unpacked(files), flags), expected, "unpacked");
    let (tar, reversed) = (tarred(files), Vec::from_iter(files.iter().copied().rev()));
    let (links, others): (Vec<_>, Vec<_>) = files.iter().partition(|(path, _)| path.contains(" -> "));
    let layers = [tarred(&links), gzipped(&tarred(&others))];
    let conda = zipped(&[("pkg-k.tar.zst", &zstd_compressed(&tar))]);
    let packages = [
        deb(&gzipped(&tar)),
        tar,
        tarred(&reversed),
        conda,
        zipped(files),
        rpm(&cpio(files)),
        rpm_6(files),
        oci_image(&layers),
    ];
    for (index, package) in packages.iter().enumerate() {
        assert_eq!(verdict(&Folder::with(&[("in", package)]), flags), expected, "{index}");
    }
}

#[test]
fn a_link_to_a_kernel_file_counts_for_its_folder() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let both: &Files = &[("a/k_gfx90a.co", &cdna), ("a/k_gfx1030.co", &rdna), ("b/k_gfx1030.co", &rdna)];
    for (links, code, objects) in [
        (&[][..], 1, 3),
        (&["b/k_gfx90a.co -> ../a/k_gfx90a.co"], 0, 4),
        (&["b/k_gfx90a.bin -> ../c/step", "c/step -> ../d/k_gfx90a.co", "d -> a"], 0, 4),
        (&["b/k_gfx90a.co -> ../a/k_gfx1030.co"], 1, 4),
        (&["b/k_gfx90a.co -> k_gfx1030.co"], 1, 3),
    ] {
        let links = Vec::from_iter(links.iter().map(|link| (*link, &[][..])));
        assert_everywhere(&[both, &links].concat(), "--target gfx90a", [code, objects, 0]);
    }
}

#[test]
fn a_link_to_a_processors_folder_counts_and_any_other_is_only_a_name() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let files: &Files = &[
        ("a/gfx90a/k.co", &cdna),
        ("a/gfx90a/libk.so", &fixture("libhost.so")),
        ("a/gfx90a/gfx90a -> ..", b""),
        ("a/gfx908 -> gfx90a", b""),
        ("b/gfx1030/k.co", &rdna),
        ("b/gfx90a -> ../a/gfx90a", b""),
        ("c/all -> ../a", b""),
    ];
    assert_everywhere(files, "--target gfx90a", [0, 7, 0]);
}

#[test]
fn what_a_link_leads_to_in_an_excluded_folder_is_checked_once() {
    let (library, code) = (fixture("libhost.so"), Object::sample().0);
    let rest: &Files = &[
        ("k.co", &code),
        ("pkgs/a/libk.so.1", &library),
        ("pkgs/a/libk.so -> libk.so.1", b""),
        ("pkgs/bad.co", b""),
    ];
    for (links, objects) in [
        (&["lib/libk.so -> libk.so.1", "lib/libk.so.1 -> ../pkgs/a/libk.so.1"][..], 5),
        (&["env/one -> ../pkgs/a", "env/two -> ../pkgs/a"], 5),
        (&["env/a.so -> ../pkgs/a/libk.so", "env/lib -> ../pkgs/a"], 5),
        (&["alias -> pkgs"], 1),
    ] {
        let links = Vec::from_iter(links.iter().map(|link| (*link, &[][..])));
        assert_everywhere(&[rest, &links].concat(), "--exclude pkgs", [0, objects, 0]);
    }
    assert_everywhere(&rest[..3], "--exclude libk.so.1", [0, 1, 0]);
}

#[test]
fn a_kernels_link_to_nothing_or_to_no_code_is_a_warning() {
    let (code, weights) = (Object::sample().0, vec![1; 200_000]);
    for link in ["a/l.co -> ../gone.co", "a/l.co -> l.co", "a/l.co -> ../weights", "a/l.co -> ../empty"] {
        assert_everywhere(
            &[("k.co", &code), ("weights", &weights), ("empty", b""), (link, b"")],
            "",
            [0, 1, 1],
        );
    }
}

#[test]
fn only_the_last_copy_of_a_path_is_judged() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    // With this, the members are shared among threads.
    let large = [&cdna[..], &vec![0; 1 << 20]].concat();
    for (files, expected) in [
        (&[("k.co", &cdna[..]), ("./k.co", &rdna)][..], [1, 1, 0]),
        (&[("k.co", &large), ("k.co", &rdna)], [1, 1, 0]),
        (&[("k.co", &cdna[..100]), ("k.co", b""), ("k.co", &large)], [0, 1, 0]),
        (&[("k.co", &cdna), ("l.co", &rdna), ("k.co -> l.co", b"")], [1, 1, 0]),
        (&[("k.co", &cdna), ("l.co => k.co", b""), ("k.co", &rdna)], [0, 2, 0]),
    ] {
        assert_eq!(verdict(&unpacked(files), "--target gfx90a"), expected);
        for package in [gzipped(&tarred(files)), oci_image(&[tarred(files)])] {
            assert_eq!(verdict(&Folder::with(&[("in", &package)]), "--target gfx90a"), expected);
        }
    }
    let given_twice = tarred(&[("k.co", &cdna), ("k.co => k.co", b"")]);
    assert_eq!(verdict(&Folder::with(&[("in", &given_twice)]), "--target gfx90a"), [0, 1, 0]);
    let twice = tarred(&[("k.co", &cdna), ("k.co", &rdna)]);
    assert_mentions(&hsa_loader::scan(&twice).nth(1).unwrap().unwrap_err().to_string(), &["this path twice"]);
}

#[test]
fn a_hard_link_in_a_cpio_archive_may_follow_the_data_or_have_none() {
    let found = |files: &Files| super::containers::found(&cpio(files));
    let code = Object::sample().0;
    assert_eq!(
        found(&[("a/k.co", &code), ("b/k.co => a/k.co", b"")]),
        ["a/k.co / gfx90a", "b/k.co / gfx90a"]
    );
    let empty = ["a.co", "b.co"].map(|name| format!("{name} / kernel-file-unusable"));
    assert_eq!(found(&[("a.co => b.co", b""), ("b.co", b"")]), empty);
}

#[test]
fn an_archive_passes_no_more_than_what_it_unpacks_to() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let of = |package: Vec<u8>, flags| verdict(&Folder::with(&[("in", &package)]), flags);
    assert_eq!(of(zipped(&[("k.co", &cdna), ("./k.co", &rdna)]), "--target gfx90a"), [1, 1, 0]);
    assert_eq!(of(zipped(&[("k_gfx942.co", &cdna), ("k_gfx1030.co", &rdna)]), "--only gfx90a"), [0, 1, 0]);
    assert_eq!(of(tarred(&[(".wh.k.co", &cdna)]), ""), [0, 1, 0]);
    assert_everywhere(&[("a/k.co", &cdna), ("s.co -> a/k.co/", b"")], "", [0, 1, 1]);

    let absolute = tarred(&[("a/k.co", &cdna), ("b/k.co -> /a/k.co", b"")]);
    assert_eq!([of(deb(&absolute), ""), of(absolute, "")], [[0, 2, 0], [0, 2, 1]]);
    let through: &Files = &[("usr/lib/a.co", &cdna), ("lib -> usr/lib", b""), ("lib/b.co", &rdna)];
    assert_eq!(of(tarred(through), "--target gfx90a"), [0, 2, 0]);

    let (layer, name) = (tarred(&[("k.co", &rdna)]), format!("blobs/sha256/{}", "1".repeat(64)));
    let manifest = format!(r#"[{{"Layers": ["{name}"]}}]"#);
    let image: &Files = &[(&name, &layer), ("manifest.json", manifest.as_bytes()), ("beside.co", &cdna)];
    assert_eq!([verdict(&unpacked(image), ""), of(tarred(image), "")], [[0, 2, 0]; 2]);
    assert_eq!(of(zipped(image), "--target gfx90a"), [0, 1, 1]);
}

#[test]
fn many_links_to_a_folder_of_many_files_are_no_bomb() {
    let names =
        Vec::from_iter((0..1500).flat_map(|it| [format!("l/gfx{it} -> ../d"), format!("d/{it}.txt")]));
    let code = Object::sample().0;
    let files = Vec::from_iter(names.iter().map(|name| (&name[..], &[][..])).chain([("k.co", &code[..])]));
    assert_eq!(verdict(&Folder::with(&[("in", &gzipped(&tarred(&files)))]), ""), [0, 1, 0]);
}
