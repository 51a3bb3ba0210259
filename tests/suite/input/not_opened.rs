//! Whatever might hold device code and was not opened is named, and no verdict covers it.

use hsa_loader::{Rule, Verifier, scan_path};
use serde_json::json;

use crate::support::archive::{host_binary, library_with_kpack_reference, zipped};
use crate::support::command::{Folder, Ran};
use crate::support::object::*;
use crate::support::package::{gzipped, tarred, zstd_compressed};
use crate::support::{assert_mentions, findings, rules};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5000\n";

/// The last name in the way to each.
fn not_opened(ran: &Ran) -> Vec<String> {
    let name = |part: &serde_json::Value| {
        let last = part["within"].as_array().unwrap().last().unwrap_or(&part["source"]);
        last.as_str().unwrap().rsplit('/').next().unwrap().to_owned()
    };
    ran.json()["not_opened"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn each_is_named_in_a_folder_and_in_a_wheel_even_if_its_rule_is_allowed() {
    let code = Object::rdna().0;
    let suspects: [(&str, &[u8]); 19] = [
        ("a.bin", &gzipped(b"!<thin>\n")),
        ("b.fatbin.zst", &zstd_compressed(b"")),
        ("c.7z", b"7z\xbc\xaf\x27\x1c"),
        ("d.xz", b"\xfd7zXZ\0\0\x04"),
        ("e.bz2", b"BZh91AY&SY"),
        ("f.aks2", b"no archive\0"),
        ("g.co", b""),
        ("h.hsaco", LFS_POINTER),
        ("i.so.1", LFS_POINTER),
        ("j.co", &[0; 5000]),
        ("k.gz", &gzipped(&code)[..12]),
        ("l.so", b""),
        ("m.so.2", &crate::support::fixture("libhost.so")[..40]),
        ("n.dll", &[0; 5000]),
        ("o.hsaco.zlib", b"\x78\x9c\x01\x02"),
        ("p.rar", b"Rar!\x1a\x07"),
        ("q.run", &[b"#!/bin/sh\n".repeat(1000), gzipped(&tarred(&[]))].concat()),
        ("r_gfx942.dat", LFS_POINTER),
        ("s.lz4", b"\x04\x22\x4d\x18"),
    ];
    let sound = Object::sample().0;
    let files = [&suspects[..], &[("sound.co", &sound)]].concat();
    let names = suspects.map(|(name, _)| name);
    for folder in [Folder::with(&files), Folder::with(&[("in.whl", &zipped(&files))])] {
        for flags in ["", "--allow container-unsupported,kernel-file-unusable"] {
            let ran = folder.run(&format!("verify . --target gfx90a --show-all {flags}"));
            assert_mentions(&ran.stdout, &[&names[..], &["nothing is known of 19 parts"]].concat());
            assert!(ran.code == 0 && !ran.stdout.contains("throughout"), "{}", ran.stdout);
            assert_eq!(not_opened(&folder.run(&format!("verify . --format json {flags}"))), names);
            assert_mentions(&folder.run(&format!("verify . --format sarif {flags}")).stdout, &names);
        }
        let reports = Verifier::new().check_scan(scan_path(folder.0.path()).unwrap());
        let unopened = reports.iter().filter(|report| report.not_opened().is_some());
        assert!(unopened.map(|report| report.within().last().unwrap()).eq(names));
    }
}

#[test]
fn ordinary_files_stay_quiet() {
    let page = b"A manual page.\n".repeat(100_000);
    let files: [(&str, &[u8]); 9] = [
        ("weights.zip.002", &zipped(&[("weights", &page)])[100..]),
        ("build.sh", b"#!/bin/sh\nmake\n"),
        ("sound.co", &Object::sample().0),
        ("page.1.gz", &gzipped(&page)),
        ("table.csv.zst", &zstd::bulk::compress(&page, 3).unwrap()),
        ("__init__.py", b""),
        ("logo.png", LFS_POINTER),
        ("rails.co", b"define user greets\n"),
        ("libscript.so", b"INPUT(libk.so.1)\n"),
    ];
    for folder in [Folder::with(&files), Folder::with(&[("in.whl", &zipped(&files))])] {
        assert_mentions(&folder.run("verify . --target gfx90a").stdout, &["no warnings", "throughout"]);
        assert_eq!(findings(&Verifier::new().check_scan(scan_path(folder.0.path()).unwrap())), []);
    }
}

#[test]
fn an_input_in_which_no_object_was_seen_never_passes() {
    let folder =
        Folder::with(&[("in/p.a", b"!<thin>\n"), ("cut", &crate::support::fixture("libhost.so")[..200])]);
    for line in [
        "in/p.a --allow container-unsupported",
        "in --warn container-unsupported",
        "cut --allow container-damaged",
    ] {
        let ran = folder.run(&format!("verify {line} --target gfx942 --format json"));
        let last = ran.json()["findings"].as_array().unwrap().last().unwrap().clone();
        let input = line.split(' ').next().unwrap();
        assert_eq!((ran.code, &last["rule"], &last["source"]), (1, &json!("no-device-code"), &json!(input)));
    }
}

#[test]
fn what_kpack_leaves_in_a_library_is_damage_only_if_the_library_still_registers_it() {
    let library = Object(library_with_kpack_reference());
    let reference = &library.0[library.contents(".kpackrf")];
    for (magic, is_damage) in [(b"HIPK", false), (b"FPIH", true)] {
        let wrapper = [&magic[..], &[0; 20]].concat();
        let file =
            host_binary(&[(".hipFatB", &wrapper), (".hip_fat", &[b'x'; 100]), (".kpackrf", reference)]);
        let found = rules(&findings(&Verifier::new().check_all(&file.0)));
        assert!(found.contains(&Rule::KPACK_ARCHIVE_MISSING));
        assert_eq!(found.contains(&Rule::CONTAINER_DAMAGED), is_damage);
    }
}

#[test]
fn version_1_is_one_error_by_itself_and_only_unchecked_in_a_host_binary() {
    let old = Object::fixture("version-2.hsaco").in_first(".note", (16, 4), 1).header(E_TYPE, 1);
    assert!(Verifier::new().check(&old.0).findings().iter().map(|it| it.rule()).eq([Rule::VERSION_OBSOLETE]));
    let host = host_binary(&[(".data", &old.0), (".rodata", &Object::sample().0)]);
    let folder = Folder::with(&[("lib.so", &host.0)]);
    assert_mentions(
        &folder.run("verify lib.so").stdout,
        &["no errors, no warnings", "code object version 1"],
    );
    assert_eq!(folder.run("verify lib.so --target gfx900").code, 1);
    let alone = Folder::with(&[("lib.so", &host_binary(&[(".data", &old.0)]).0)])
        .run("verify lib.so --target gfx900");
    assert_mentions(&alone.stdout, &["error[target-missing]", "only obsolete code for gfx900"]);
}

#[test]
#[ignore = "needs ROCr"]
fn the_runtimes_own_libraries_verify() {
    for rocr in crate::support::gpu::RUNTIMES {
        let library = rocr.folder().join("libhsa-runtime64.so.1");
        let reports = Verifier::new().check_scan(scan_path(library).unwrap());
        assert!(reports.len() > 20 && findings(&reports).is_empty(), "{:?}", findings(&reports));
    }
}
