//! Compressed files and packages give what their unpacked files give.

use std::fs::File;

use hsa_loader::{Verifier, scan, scan_path};

use super::containers::found;
use crate::support::archive::{host_binary, kpack, library_with_kpack_reference, zipped};
use crate::support::command::{Folder, Ran};
use crate::support::object::Object;
use crate::support::package::*;
use crate::support::tools::build;
use crate::support::{assert_mentions, findings, fixture};

/// Bytes that no compressor shrinks.
fn noise(size: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    [vec![b'n'; 8], std::iter::repeat_with(|| random.u8(..)).take(size).collect()].concat()
}

/// The files in each kind of package, under each compression.
fn packaged(files: &Files) -> Vec<Vec<u8>> {
    let forms =
        |plain: Vec<u8>| [COMPRESSORS.map(|compress| compress(&plain)).to_vec(), vec![plain]].concat();
    let (tars, cpios) = (forms(tarred(files)), forms(cpio(files)));
    let (debs, rpms) = (tars.iter().map(|tar| deb(tar)).collect(), cpios.iter().map(|it| rpm(it)).collect());
    [tars, cpios, debs, rpms, vec![rpm_6(files)]].concat()
}

#[test]
fn each_package_gives_its_files_from_memory_from_a_path_and_from_a_pipe() {
    let (cdna, rdna, long) = (Object::sample().0, Object::rdna().0, "long/".repeat(40) + "k.co");
    let files: [(&str, &[u8]); 5] = [
        ("./lib/a.co", &cdna),
        ("notes", &noise(9001)),
        ("lib/b.co -> a.co", b""),
        ("empty", b""),
        (&long, &rdna),
    ];
    let expected = ["lib/a.co / gfx90a".into(), format!("{long} / gfx1030")];
    for (index, package) in packaged(&files).iter().enumerate() {
        assert_eq!(found(package), expected, "{index}");
        let folder = Folder::with(&[("in", package)]);
        let path = folder.0.path().join("in");
        for scan in [scan_path(&path), scan_path(&folder.0)] {
            let objects: Vec<_> = scan.unwrap().map(|entry| entry.unwrap().bytes().to_vec()).collect();
            assert!(objects == [&cdna[..], &rdna], "{index}");
        }
        let piped = Ran::of(folder.capped("verify -", 100).stdin(File::open(path).unwrap()));
        assert_mentions(&piped.stdout, &["ok: 2 objects"]);
    }
}

#[test]
#[ignore = "needs Python, xz, GNU tar and dpkg"]
fn what_the_real_tools_write_is_opened() {
    let (code, long) = (Object::sample().0, "k".repeat(120));
    let python = "import bz2, lzma, sys\nopen('out', 'wb').write(eval(sys.argv[1])(open('k', 'rb').read()))";
    let control = b"Package: k\nVersion: 1\nArchitecture: all\nMaintainer: k\nDescription: k\n";
    let files = [("k", &code[..]), (&long, &code), ("pack.py", python.as_bytes()), ("control", control)];
    let made = |lines: &[&str]| found(&build(&files, lines).unwrap());
    for function in ["bz2.compress", "lzma.compress"] {
        assert_eq!(made(&[&format!("python3 pack.py {function}")]), ["gfx90a"]);
    }
    assert_eq!(made(&["xz --format=lzma k", "mv k.lzma out"]), ["gfx90a"]);
    assert_eq!(made(&["xz --x86 --lzma2 --block-size=1000 --check=sha256 k", "mv k.xz out"]), ["gfx90a"]);
    for (format, name) in [("v7", "k"), ("ustar", "k"), ("oldgnu", &long), ("gnu", &long), ("posix", &long)] {
        assert_eq!(
            made(&[&format!("tar czf out --format={format} control {name}")]),
            [format!("{name} / gfx90a")]
        );
    }
    // More holes than a GNU header and its first extension have room for.
    let mut holed = code.clone();
    (1..40).for_each(|part| holed.extend([vec![0; 20_000], vec![part; 10]].concat()));
    holed.resize(1 << 20, 0);
    for format in
        ["gnu", "posix --sparse-version=0.0", "posix --sparse-version=0.1", "posix --sparse-version=1.0"]
    {
        let pack = format!("tar cf out --sparse --hole-detection=raw --format={format} log h k");
        let lines = ["cp --sparse=always holed h", "truncate -s 9M log", &pack];
        let tar = build(&[("holed", &holed), ("k", &code)], &lines).unwrap();
        assert!(tar.len() < holed.len() / 4);
        assert_eq!(found(&tar), ["h / gfx90a", "k / gfx90a"]);
        assert!(scan(&gzipped(&tar)).next().unwrap().unwrap().bytes() == holed, "{format}");
    }
    for compression in ["none", "gzip", "xz", "zstd"] {
        let pack = format!("dpkg-deb --root-owner-group -Z{compression} --build root out");
        let lines = ["install -Dm644 control root/DEBIAN/control", "install -D k root/usr/k", &pack];
        assert_eq!(made(&lines), ["usr/k / gfx90a"]);
    }
}

#[test]
fn packages_open_inside_each_other() {
    let inner = deb(&xz_compressed(&tarred(&[("k.co.zst", &zstd_compressed(&Object::sample().0))])));
    let contents = zstd_compressed(&tarred(&[("a.whl", &zipped(&[("b.deb", &inner)]))]));
    let conda = zipped(&[("metadata.json", b"{}"), ("pkg-k.tar.zst", &contents)]);
    assert_eq!(
        found(&rpm(&gzipped(&cpio(&[("k.conda", &conda)])))),
        ["k.conda / pkg-k.tar.zst / a.whl / b.deb / k.co.zst / gfx90a"]
    );
}

#[test]
fn joined_compressed_files_are_one_and_gzip_may_be_padded() {
    let code = Object::sample().0;
    for compress in COMPRESSORS {
        let file = [compress(&code[..100]), compress(&code[100..])].concat();
        assert!(scan(&file).next().unwrap().unwrap().bytes() == code);
    }
    assert_eq!(found(&[gzipped(&tarred(&[("k", &code)])), vec![0; 999]].concat()), ["k / gfx90a"]);
    assert_eq!(found(&[b"\x50\x2a\x4d\x18\0\0\0\0", &zstd_compressed(&code)[..]].concat()), ["gfx90a"]);
}

#[test]
fn compressed_side_files_and_aotriton_archives_count_for_their_folder() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let folder = Folder::with(&[
        ("cycles/k_gfx90a.fatbin.zst", &zstd_compressed(&cdna)),
        ("cycles/k_gfx1030.fatbin.gz", &gzipped(&rdna)),
        ("images/amd-gfx90a/flash/k.aks2", &aks2(&[("a", &cdna), ("failed", b""), ("b", &cdna)])),
        ("images/amd-gfx103x/flash/k.aks2", &aks2(&[("a", &rdna)])),
        ("both.aks2", &aks2(&[("k--Arch_gfx90a", &cdna), ("k--Arch_gfx1030", &rdna)])),
    ]);
    for input in ["cycles", "images", "both.aks2"] {
        let code = |target| folder.run(&format!("verify {input} --target {target}")).code;
        assert_eq!(["gfx90a", "gfx1030", "gfx942"].map(code), [0, 0, 1], "{input}");
    }
    assert_eq!(found(&folder.read("images/amd-gfx90a/flash/k.aks2")), ["a / gfx90a", "b / gfx90a"]);
}

#[test]
fn an_aotriton_archive_that_contradicts_itself_is_damaged() {
    let sound = || Object(aks2(&[("k", &Object::sample().0)]));
    for (field, change) in [(4, 1), (4, -1), (8, 1), (12, 1), (12, -1), (12, 1 << 30)] {
        let file = sound().put(field, (0, 4), sound().get(field, (0, 4)).wrapping_add_signed(change));
        assert!(found(&file.0).last().unwrap().ends_with("container-damaged"), "{field} {change}");
    }
    assert_eq!(found(&aks2(&[("k", &[0; 100])])), ["k / container-damaged"]);
}

#[test]
fn a_package_that_is_cut_short_or_changed_is_an_error() {
    let files: [(&str, &[u8]); 2] = [("k.co", &Object::sample().0), ("weights", &noise(20_000))];
    for (index, package) in packaged(&files).iter().enumerate() {
        for kept in [300, 700, package.len() / 2, package.len() - 2000] {
            assert_eq!(found(&package[..kept]).last().unwrap(), "container-damaged", "{index} {kept}");
        }
    }
    // Only the checksum at the very end shows this.
    let mut changed = gzipped(&tarred(&files));
    let middle = changed.len() - 5000;
    changed[middle] ^= 1;
    assert_eq!(found(&changed), ["k.co / gfx90a", "container-damaged"]);
}

#[test]
fn a_broken_archive_among_other_files_is_an_error_only_if_it_shows_signs_of_code() {
    let (code, data) = (Object::sample().0, noise(20_000));
    let cut = |file: Vec<u8>| file[..file.len() - 3000].to_vec();
    for (name, file, rule) in [
        ("test.tar", cut(tarred(&[("data", &data)])), "warning[container-unsupported]"),
        ("test.zip", cut(zipped(&[("data", &data)])), "warning[container-unsupported]"),
        ("test.gz", gzipped(&data)[..12].to_vec(), "warning[container-unsupported]"),
        ("test.tar", cut(tarred(&[("k", &code), ("data", &data)])), "error[container-damaged]"),
        ("a.whl", cut(zipped(&[("data", &data)])), "error[container-damaged]"),
        ("a", cut(deb(&tarred(&[("data", &data)]))), "error[container-damaged]"),
        ("k.co.gz", gzipped(&code)[..12].to_vec(), "error[container-damaged]"),
        ("k.gz", cut(gzipped(&[&code[..], &data].concat())), "error[container-damaged]"),
    ] {
        let ran = Folder::with(&[(name, &file), ("sound.co", &code)]).run("verify . --target gfx90a");
        assert_mentions(&ran.stdout, &[rule, name]);
        assert!(!ran.stdout.contains("throughout"), "{}", ran.stdout);
    }
}

#[test]
fn ordinary_packages_stay_quiet_and_hold_no_device_code() {
    let page = b"A manual page.\n".repeat(1000);
    let files: [(&str, &[u8]); 5] = [
        ("page.1.gz", &gzipped(&page)),
        ("__init__.py", b""),
        ("libk.so -> libk.so.1", b""),
        (".wh.libold.so", b""),
        ("empty.tar.gz", &gzipped(&tarred(&[]))),
    ];
    for package in packaged(&files) {
        assert_eq!(found(&package), [""; 0]);
        assert_eq!(findings(&Verifier::new().check_all(&package))[0].rule().to_string(), "no-device-code");
    }
}

#[test]
fn a_file_that_should_be_code_is_named_in_a_package_too() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    let files: [(&str, &[u8]); 4] =
        [("a.co", b""), ("b.tar.gz", &[0; 9000]), ("libc.so", pointer), ("d.co.gz", &gzipped(b""))];
    for package in packaged(&files) {
        assert_eq!(found(&package), files.map(|(name, _)| format!("{name} / kernel-file-unusable")));
    }
}

#[test]
fn a_hard_link_counts_for_a_side_file_and_not_again_for_a_library() {
    let (code, library) = (Object::sample().0, fixture("libhost.so"));
    let mut files: [(&str, &[u8]); 4] =
        [("a/k.co", &code), ("b/k.co => a/k.co", b""), ("l.so", &library), ("m.so => l.so", b"")];
    let tar = gzipped(&tarred(&files));
    files.reverse();
    for package in [tar, rpm(&cpio(&files)), rpm_6(&files)] {
        let mut names: Vec<_> = scan(&package).map(|entry| entry.unwrap().within()[0].clone()).collect();
        names.sort();
        assert_eq!(names, ["a/k.co", "b/k.co", "l.so", "l.so", "l.so", "l.so"]);
    }
}

#[test]
fn a_hard_link_keeps_a_library_whose_first_name_is_excluded() {
    let files: [(&str, &[u8]); 3] =
        [("pkgs/l.so", &fixture("libhost.so")), ("pkgs/k.co", b""), ("lib/l.so => pkgs/l.so", b"")];
    let ran =
        Folder::with(&[("in", &gzipped(&tarred(&files)))]).run("verify in --exclude pkgs --format json");
    let summary = &ran.json()["summary"];
    assert_eq!([&summary["objects"], &summary["warnings"]], [4, 0]);
}

#[test]
fn a_zip_file_is_opened_behind_any_stub() {
    let (cdna, rdna) = (Object::sample().0, Object::rdna().0);
    let zip = zipped(&[("k.co", &cdna)]);
    let commented = [&zip[..zip.len() - 2], b"\x04\0note"].concat();
    let program = host_binary(&[(".data", &rdna)]).0;
    for (name, stub, objects) in [
        ("app", b"#!/bin/sh\n".repeat(1000), 1),
        ("app", program, 2),
        ("a.bat", b"@echo off\r\n".repeat(1000), 1),
    ] {
        for zip in [&zip, &commented] {
            let file = [&stub[..], zip].concat();
            let folder = Folder::with(&[(name, &file), ("b.tar", &tarred(&[(name, &file)]))]);
            assert_eq!(scan_path(&folder.0).unwrap().map(Result::unwrap).count(), 2 * objects, "{name}");
            assert_eq!(found(&file).last().unwrap(), "k.co / gfx90a");
        }
    }
}

#[test]
fn a_clone_of_a_packages_scan_goes_on_from_the_same_file() {
    let code = Object::sample().0;
    let package = gzipped(&tarred(&[("a", &code), ("b", &code), ("c", &code)]));
    let mut scan = scan(&package);
    for left in (0..=3).rev() {
        assert_eq!(scan.clone().map(Result::unwrap).count(), left);
        scan.next();
    }
}

#[test]
fn a_package_and_its_library_may_both_be_larger_than_the_heap() {
    // Joined zstd frames make 400 MB quickly.
    let (library, zeros) = (fixture("libhost.so"), zstd_compressed(&vec![0; 1 << 20]).repeat(200));
    let library = [&library[..], &vec![0; library.len().wrapping_neg() % 512]].concat();
    let member = |name| {
        let header = tar_header(name, library.len() as u64 + (200 << 20));
        [zstd_compressed(&[header, library.clone()].concat()), zeros.clone()].concat()
    };
    let last = zstd_compressed(&tarred(&[("weights", &noise(2 << 20))]));
    let folder = Folder::with(&[("in", &[member("a.so"), member("b.so"), last].concat())]);
    assert_mentions(&folder.run_capped("verify in", 100).stdout, &["ok: 8 objects"]);
    // With no room for a temporary file, it takes memory.
    let script = format!("ulimit -f 0 && exec {} verify in", env!("CARGO_BIN_EXE_hsa-loader"));
    let ran = Ran::of(std::process::Command::new("sh").args(["-c", &script]).current_dir(&folder.0));
    assert_mentions(&ran.stdout, &["ok: 8 objects"]);
}

#[test]
fn a_tar_file_that_is_cut_in_its_padding_is_not_whole() {
    let code = Object::sample().0;
    let folder = Folder::with(&[("cut.tar", &tarred(&[("k.co", &code)])[..512 + code.len() + 1])]);
    assert_mentions(&folder.run("verify cut.tar").stdout, &["error[container-damaged]"]);
}

#[test]
fn only_leaves_compressed_code_closed_whose_name_or_label_is_another_devices() {
    let cut = zstd_compressed(&Object::sample().0)[..20].to_vec();
    let mut archive = kpack("gfx90a", &[0], true);
    archive[24] ^= 1;
    for file in [("k_gfx90a.co.zst", &cut[..]), ("k.kpack", &archive)] {
        let files = [file, ("k.co", &Object::rdna().0)];
        for folder in [Folder::with(&files), Folder::with(&[("a.whl", &zipped(&files))])] {
            let said = |flags| folder.run(&format!("verify . {flags}")).stdout;
            assert_mentions(
                &said("--only gfx1030"),
                &["1 object that gfx1030 cannot run (1 known by name, and not", "no errors"],
            );
            for flags in ["--only gfx1030,gfx90a", "--only gfx1030 --target gfx1030"] {
                assert_mentions(&said(flags), &["error[container-damaged]"]);
            }
        }
    }
}

#[test]
fn code_in_kpack_archives_counts_for_the_package_of_its_library() {
    let wheel = |name, file: Vec<u8>| zipped(&[(name, &file)]);
    let folder = Folder::with(&[
        ("device-1.whl", &wheel(".kpack/k_gfx90a.kpack", kpack("gfx90a", &[0, 1], true))),
        ("libraries-1.whl", &wheel("lib/libk.so", library_with_kpack_reference())),
    ]);
    let table = folder.run("verify . --target gfx90a,gfx942").stdout;
    let rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let rows = Vec::from_iter(rows.filter(|row| row.ends_with("runs missing")));
    assert_eq!(rows, ["libraries 1 runs missing"], "{table}");
}
