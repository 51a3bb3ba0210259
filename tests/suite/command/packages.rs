//! The answer for each package and target, and the totals of a listing.

use hsa_loader::{Verifier, scan};
use serde_json::json;

use crate::support::archive::{host_binary, zipped};
use crate::support::assert_mentions;
use crate::support::bundle::{bundle, compressed};
use crate::support::command::{Folder, run};
use crate::support::host::HostLibrary;
use crate::support::object::{E_FLAGS, Object};

/// A bundle for gfx90a and for these others.
fn library(others: &[&str]) -> Vec<u8> {
    let object = |processor: &&str| match *processor {
        "gfx90a" => Object::sample().0,
        "gfx1030" => Object::rdna().0,
        "gfx11-generic" => Object::fixture("gfx11-generic.hsaco").0,
        _ => Object::rdna().header(E_FLAGS, 0x37).set("amdhsa.target", "amdgcn-amd-amdhsa--gfx1031").0,
    };
    let names = [&["gfx90a"], others].concat();
    let objects: Vec<_> = names.iter().map(object).collect();
    bundle(&Vec::from_iter(names.into_iter().zip(objects.iter().map(Vec::as_slice))))
}

/// The lines from the table's header on, with one space between words.
fn table(folder: &Folder, line: &str) -> Vec<String> {
    let text = folder.run(line).stdout;
    let lines = text.lines().skip_while(|line| !line.starts_with("package "));
    lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

fn environment() -> Folder {
    let (both, cdna) = (library(&["gfx1030"]), library(&["gfx11-generic"]));
    Folder::with(&[
        (
            "env/site/blas-2.1.dist-info/RECORD",
            b"space/blas/liba.so,,\r\nspace/blas/libb.so,,\r\n../bin/bench,,\r\n",
        ),
        ("env/site/space/blas/liba.so", &both),
        ("env/site/space/blas/libb.so", &both),
        ("env/bin/bench", &cdna),
        ("env/site/fft-1.0.dist-info/RECORD", b"space/fft/libfft.so,,\nspace/fft/k/gfx90a.co,,\n"),
        ("env/site/space/fft/libfft.so", &both),
        ("env/site/space/fft/jit/built_later.so", &both),
        ("env/site/plain-3.dist-info/RECORD", b"plain/data.txt,,\n"),
        ("env/site/libstray.so", &cdna),
        ("env/cache/rand-0.4-py3-none-any.whl", &zipped(&[("rand/liba.so", &cdna), ("rand/libb.so", &cdna)])),
    ])
}

#[test]
fn a_row_is_a_distribution_a_wheel_or_a_library() {
    let expected = [
        "package gfx90a gfx1030",
        "blas 2.1 runs partly",
        "fft 1.0 runs runs",
        "libstray.so runs missing",
        "rand 0.4 runs missing",
    ];
    let folder = environment();
    for path in ["env", ".", "./env/../env/", folder.0.path().to_str().unwrap()] {
        assert_eq!(table(&folder, &format!("verify {path} --target gfx90a,gfx1030")), expected, "{path}");
    }
    let packages = &folder.run("verify env --target gfx1030 --format json").json()["packages"];
    let blas = json!({"name": "blas 2.1", "kind": "distribution", "path": "env/site/blas-2.1.dist-info",
        "processors": ["gfx90a", "gfx1030", "gfx11-generic"], "targets": [{"target": "gfx1030", "status": "partly", "gfx_override": null}]});
    assert_eq!(
        (&packages[0], &packages[2]["kind"], &packages[3]["kind"]),
        (&blas, &json!("file"), &json!("archive"))
    );
}

#[test]
fn with_no_target_the_table_says_what_each_package_was_built_for() {
    let expected = [
        "blas 2.1 ok gfx90a gfx1030 gfx11-generic",
        "fft 1.0 ok gfx90a gfx1030",
        "rand 0.4 ok gfx90a gfx11-generic",
    ];
    assert_eq!(table(&environment(), "verify env")[1..4], expected);
}

#[test]
fn one_package_and_one_target_need_no_table() {
    let folder = environment();
    assert!(table(&folder, "verify env/cache --target gfx1030").is_empty());
    assert!(table(&folder, "verify env/site/space").is_empty());
    assert_eq!(table(&folder, "verify env/cache --target gfx1030,gfx90a")[1], "rand 0.4 missing runs");
}

#[test]
fn a_library_has_the_side_files_that_bear_its_name_and_namesakes_are_told_apart() {
    let (host, rdna) = (HostLibrary::new().with_code().built().0, Object::rdna().0);
    let folder = Folder::with(&[
        ("a/libk.so.1", &host),
        ("a/k/kernels/gfx1030.co", &rdna),
        ("a/other/gfx1030.co", &rdna),
        ("b/libk.so.1", &host),
    ]);
    assert_eq!(
        table(&folder, "verify . --target gfx90a")[1..],
        ["a/libk.so.1 partly", "a/other/ missing", "b/libk.so.1 runs"]
    );
}

#[test]
fn a_damaged_file_counts_against_its_folder_of_side_files_unless_it_is_a_library() {
    let (code, host) = (Object::sample().0, HostLibrary::new().built().cut(4096).0);
    let folder = Folder::with(&[
        ("a/k.co", &code),
        ("a/libcut.so", &host),
        ("b/k.co", &code),
        ("b/cut.co", &code[..100]),
    ]);
    assert_eq!(
        table(&folder, "verify . --target gfx90a")[1..4],
        ["a/ runs", "b/ errors", "libcut.so errors"]
    );
}

#[test]
fn runs_is_not_said_of_a_package_with_an_error_or_a_part_that_was_not_opened() {
    let faulty = Object::sample().set("0/.args/0/.size", 9).0;
    let faulty = bundle(&[("gfx90a", &faulty), ("gfx1030", &Object::rdna().0)]);
    let (sound, newer) = (library(&["gfx1030"]), b"KPAK\x02\0\0\0");
    let folder = Folder::with(&[
        ("faulty-1.whl", &zipped(&[("k.so", &faulty)])),
        ("hidden-1.whl", &zipped(&[("k.so", &sound), ("more.kpack", newer)])),
        (
            "old-1.whl",
            &zipped(&[
                ("k.so", &sound),
                ("ext.so", &HostLibrary::new().needing(&["libamdhip64.so.5"]).built().0),
            ]),
        ),
    ]);
    let rows = table(&folder, "verify . --target gfx90a,gfx1030 --rocm 6.4");
    assert_eq!(rows[1..4], ["faulty 1 errors runs", "hidden 1 runs? runs?", "old 1 errors errors"]);
    let allowed = table(&folder, "verify . --target gfx90a --allow container-unsupported");
    assert_eq!(allowed[2], "hidden 1 runs?");
}

#[test]
fn ok_is_not_said_of_a_package_that_was_not_opened() {
    let (sound, newer) = (library(&["gfx1030"]), b"KPAK\x02\0\0\0");
    let folder = Folder::with(&[
        ("half-1.whl", &zipped(&[("k.so", &sound), ("more.kpack", newer)])),
        ("none-1.whl", &zipped(&[("all.kpack", newer)])),
        ("whole-1.whl", &zipped(&[("k.so", &sound)])),
    ]);
    assert_eq!(
        table(&folder, "verify .")[1..4],
        ["half 1 unread gfx90a gfx1030", "none 1 unread -", "whole 1 ok gfx90a gfx1030"]
    );
}

#[test]
fn a_library_that_some_systems_refuse_leaves_a_doubt() {
    let host = || HostLibrary::new().with_code();
    let folder = Folder::with(&[
        ("libold.so", &host().needing(&["libamdhip64.so.6"]).built().0),
        ("libsound.so", &host().built().0),
        ("libstack.so", &host().executable_stack(true).built().0),
    ]);
    assert_eq!(
        table(&folder, "verify . --target gfx90a --rocm 7.2")[1..4],
        ["libold.so runs?", "libsound.so runs", "libstack.so runs?"]
    );
}

#[test]
fn the_kernels_in_a_copy_of_rocr_do_not_make_a_package_partly_run() {
    let (own, rocr) = (library(&["gfx11-generic"]), library(&["gfx1030"]));
    let wheel = zipped(&[("k.so", &own), ("k.libs/libhsa-runtime64-3f2a9c1e.so.1", &rocr)]);
    let folder = Folder::with(&[("k-1.whl", &wheel)]);
    assert_eq!(
        table(&folder, "verify k-1.whl --target gfx90a,gfx1030,gfx1100")[1],
        "k 1 runs missing partly"
    );
}

#[test]
fn an_override_is_advised_only_where_it_is_sound_and_with_what_it_costs() {
    let folder = Folder::with(&[
        ("a/liba.so", &library(&["gfx1030"])),
        ("libown.so", &library(&["gfx1031"])),
        ("libz.so", &library(&["gfx11-generic"])),
    ]);
    let alone = folder.run("verify a --target gfx1031").stdout;
    assert_mentions(
        &alone,
        &["HSA_OVERRIDE_GFX_VERSION=10.3.0 would serve, since gfx1031 runs gfx1030 code unchanged\n"],
    );
    for device in ["gfx1010", "gfx1200", "gfx908", "gfx942"] {
        assert!(!folder.run(&format!("verify . --target {device}")).stdout.contains("OVERRIDE"), "{device}");
    }
    let both = "verify . --target gfx1031";
    assert_mentions(&folder.run(both).stdout, &["but then 1 other part of this input would lack code"]);
    let rows = table(&folder, both);
    assert_eq!(rows[1..4], ["liba.so missing*", "libown.so runs", "libz.so missing"]);
    assert_mentions(&rows[4], &["HSA_OVERRIDE_GFX_VERSION=10.3.0", "1 other package"]);
    let packages = &folder.run(&format!("{both} --format json")).json()["packages"];
    assert_eq!(packages[0]["targets"][0]["gfx_override"], "10.3.0");
}

#[test]
fn a_large_environment_fits_on_a_screen_and_keeps_its_worst_packages() {
    let (both, cdna) = (library(&["gfx1030"]), library(&["gfx11-generic"]));
    let names: Vec<_> = (0..60).map(|number| format!("lib{number:02}\x1b.so")).collect();
    let files =
        names.iter().zip(0..).map(|(name, number)| (&**name, if number < 40 { &both[..] } else { &cdna }));
    let folder = Folder::with(&Vec::from_iter(files));
    let text = folder.run("verify . --target gfx1030").stdout;
    assert!(text.lines().count() <= 50 && !text.contains('\x1b'), "{text}");
    assert_eq!(text.matches("  missing\n").count(), 20);
    assert_mentions(&text, &["and 36 more packages, with nothing missing"]);
    assert_eq!(table(&folder, "verify . --target gfx1030 --show-all").len(), 61);
    let wide = folder.run("verify . --target dgpu-all").stdout;
    assert!(
        wide.lines().skip_while(|line| !line.starts_with("package")).all(|line| line.len() <= 120),
        "{wide}"
    );
}

#[test]
fn missing_code_takes_a_line_for_each_package_and_a_known_gap_none() {
    let (folder, line) = (environment(), "verify env --target gfx942,gfx1030");
    let text = folder.run(line).stdout;
    let expected = [
        "error[target-missing]: code is missing in 4 packages; --show-all prints 12 findings in full",
        "  --> blas 2.1: none for gfx942 in bench and 2 more; none for gfx1030 in bench",
        "  --> fft 1.0: none for gfx942 in built_later.so and 1 more",
        "  --> libstray.so: none for gfx942, gfx1030",
        "  --> rand 0.4: none for gfx942, gfx1030 in liba.so and 1 more",
        "  help: rebuild with --offload-arch=gfxNNN",
    ];
    assert_eq!(Vec::from_iter(text.lines().take(6)), expected);
    assert_eq!(folder.run(&format!("{line} --show-all")).stdout.matches("error[target-missing]").count(), 12);
    folder.run("verify env --target gfx1030 --write-baseline known.json");
    let text = folder.run(&format!("{line} --baseline known.json")).stdout;
    assert_mentions(&text, &["libstray.so: none for gfx942\n", "--offload-arch=gfx942\n"]);
}

#[test]
fn a_library_that_lacks_code_in_one_of_two_bundles_is_said_to_have_some() {
    let bundles = [library(&["gfx1030"]), library(&[])].map(|mut bytes| {
        bytes.resize(bytes.len().next_multiple_of(4096), 0);
        bytes
    });
    let wheel = zipped(&[("libk.so", &host_binary(&[(".hip_fatbin", &bundles.concat())]).0)]);
    let folder = Folder::with(&[("a-1-any.whl", &wheel), ("b-1-any.whl", &wheel)]);
    let text = folder.run("verify . --target gfx1030,gfx942").stdout;
    assert_mentions(&text, &["only some for gfx1030 in libk.so", "none for gfx942 in libk.so"]);
    assert!(!text.contains("none for gfx1030"), "{text}");
}

#[test]
fn an_input_with_no_code_is_no_package() {
    let empty = zipped(&[("notes", b"text")]);
    let folder =
        Folder::with(&[("e-1.whl", &empty), ("docs/notes", b"text"), ("libk.so", &library(&["gfx1030"]))]);
    let line = "verify e-1.whl docs docs/notes libk.so --target gfx90a,gfx1030";
    assert_eq!(table(&folder, line)[1..], ["libk.so runs runs"]);
    assert_eq!(folder.run(line).code, 1);
    assert!(table(&folder, "verify docs --target gfx90a,gfx1030").is_empty());
}

#[test]
fn loading_advises_an_override_just_where_it_is_sound() {
    let file = library(&["gfx1030"]);
    let notes = |device: &str| {
        let error = Verifier::new().verify_for(scan(&file), device.parse().unwrap()).unwrap_err();
        error.findings().flat_map(|finding| finding.notes().to_vec()).collect::<String>()
    };
    assert_mentions(&notes("gfx1031"), &["HSA_OVERRIDE_GFX_VERSION=10.3.0 would serve"]);
    assert_eq!(["gfx1010", "gfx942"].map(notes), ["", ""]);
}

#[test]
fn a_listing_adds_up_each_target() {
    let ran = run("list tests/fixtures/libhost.so");
    let totals = ran
        .stdout
        .lines()
        .rev()
        .skip(1)
        .take(4)
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let expected = [
        "gfx1030 1 1 4,376 4,376",
        "gfx90a:xnack- 1 1 5,336 5,336",
        "gfx90a:xnack+ 1 1 5,336 5,336",
        "gfx90a 1 2 6,928 6,928",
    ];
    assert_eq!(Vec::from_iter(totals), expected);
}

#[test]
fn stored_bytes_are_a_share_of_the_installed_file() {
    let plain = library(&["gfx1030"]);
    let packed = compressed(&plain, 3, 1);
    let folder = Folder::with(&[
        ("k", &packed),
        ("in.whl", &zipped(&[("k", &packed)])),
        ("plain.whl", &zipped(&[("k", &plain)])),
    ]);
    let sum = |file: &str, key: &str| -> usize {
        let document = folder.run(&format!("list {file} --format json")).json();
        document["targets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|total| total[key].as_u64().unwrap() as usize)
            .sum()
    };
    assert!((packed.len() * 9 / 10..=packed.len()).contains(&sum("k", "stored_bytes")));
    assert_eq!(sum("in.whl", "stored_bytes"), sum("k", "stored_bytes"));
    assert_eq!(sum("plain.whl", "stored_bytes"), Object::sample().0.len() + Object::rdna().0.len());
    assert_eq!(sum("k", "bytes"), sum("plain.whl", "bytes"));
}
