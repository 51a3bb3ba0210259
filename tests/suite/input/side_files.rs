//! Kernels that a program picks by itself, and builds of which it loads one.

use crate::support::archive::{host_binary, zipped};
use crate::support::assert_mentions;
use crate::support::bundle::bundle;
use crate::support::command::Folder;
use crate::support::side_files::*;

/// A file with two kernels for each letter.
fn built(processor: &str, letters: &str) -> Files {
    let file = |letter| {
        let names =
            [16, 32].map(|bits| format!("{letter}_{}_f{bits}", processor.trim_end_matches("-generic")));
        (format!("hsa/{processor}/{letter}.co"), kernels(processor, [&names[0], &names[1]]))
    };
    letters.chars().map(file).collect()
}

fn library(processors: &[&str]) -> Vec<u8> {
    let objects: Vec<_> = processors.iter().map(|it| (it.to_string(), kernels(it, ["a", "b"]))).collect();
    host_binary(&[(".hip_fatbin", &bundle(&borrowed(&objects)))]).0
}

#[test]
fn a_share_of_the_kernels_is_not_throughout() {
    for (letters, texts) in [
        ("abcd", &["no warnings", "throughout"][..]),
        ("ab", &["no warnings", "4 of 8 kernels exist for gfx1030", "there is code for gfx1030, but"]),
        ("a", &["warning[target-incomplete]: 2 of 8 kernels exist for gfx1030, where gfx90a has 8"]),
    ] {
        let files = [built("gfx90a", "abcd"), built("gfx1030", letters)].concat();
        let embedded: Vec<_> = files.iter().flat_map(|(_, bytes)| bytes.clone()).collect();
        for folder in [folder(&files), Folder::with(&[("libk.so", &host_binary(&[(".data", &embedded)]).0)])]
        {
            let ran = folder.run("verify . --target gfx1030");
            assert_mentions(&ran.stdout, texts);
            assert_eq!((ran.code, ran.stdout.contains("throughout")), (0, letters == "abcd"));
            assert_mentions(&folder.run("verify . --target gfx90a").stdout, &["no warnings", "throughout"]);
        }
    }
}

#[test]
fn a_kernel_that_every_other_processor_has_is_missed() {
    let files = [built("gfx90a", "abcd"), built("gfx11-generic", "abcd"), built("gfx1030", "abc")].concat();
    assert_mentions(
        &folder(&files).run("verify . --target gfx1030").stdout,
        &["warning[target-incomplete]: 6 of 8"],
    );
}

#[test]
fn of_the_builds_for_each_processor_one_is_needed() {
    for (cdna, rdna, code) in [
        ("gfx90a/libk.so", "gfx1030/libk.so", 0),
        ("libk_gfx90a.so", "libk_gfx1030.so", 0),
        ("sdk_gfx90X_dcgpu/lib/libk.so", "sdk_gfx103X_all/lib/libk.so", 0),
        ("gfx90a/libk.so", "gfx1030/libother.so", 1),
        // The device's own build is the one that gets loaded.
        ("gfx1030/libk.so", "gfx90a/libk.so", 1),
    ] {
        let folder = Folder::with(&[(cdna, &library(&["gfx90a"])), (rdna, &library(&["gfx1030"]))]);
        assert_eq!(folder.run("verify . --target gfx1030").code, code, "{rdna}");
        assert_eq!(folder.run("verify . --target gfx942").code, 1, "{rdna}");
    }
}

#[test]
fn of_the_builds_for_each_release_the_one_that_gets_loaded_counts() {
    let (old, new) = (library(&["gfx90a"]), library(&["gfx90a", "gfx11-generic"]));
    let files = [("k/libk_rocm62.so", &old[..]), ("k/libk_rocm64.so", &new), ("k/libk_rocm70.so", &new)];
    let folder = Folder::with(&[("k.whl", &zipped(&files))]);
    let ran = folder.run("verify k.whl --target gfx1100");
    assert_mentions(&ran.stdout, &["no errors", "only those for ROCm 6.4, 7.0 serve gfx1100"]);
    assert_mentions(&folder.run("verify k.whl --target gfx90a").stdout, &["throughout"]);
    assert_mentions(&folder.run("verify k.whl --target gfx1100 --rocm 7.2").stdout, &["throughout"]);
    assert_mentions(
        &folder.run("verify k.whl --target gfx1100 --rocm 6.3").stdout,
        &["libk_rocm62.so", "1 error"],
    );
    // The later builds have a generic target, which 6.2 cannot load and never meets.
    assert_eq!(folder.run("verify k.whl --rocm 6.2").code, 0);
}

#[test]
fn each_wheel_for_a_release_must_serve_by_itself() {
    let wheel = |processor| zipped(&[("k/libk.so", &library(&[processor]))]);
    let folder = Folder::with(&[("k+rocm6.4.whl", &wheel("gfx90a")), ("k+rocm7.0.whl", &wheel("gfx1030"))]);
    assert_mentions(&folder.run("verify . --target gfx1030").stdout, &["k+rocm6.4.whl", "1 error"]);
}

/// A folder for each kernel, as Triton writes them.
fn cache(processors: [&str; 4]) -> Files {
    (0..).zip(processors).map(|(key, it)| (format!("cache/{key}/k.hsaco"), kernels(it, ["a", "b"]))).collect()
}

#[test]
fn a_cache_gets_one_finding() {
    let mixed = folder(&cache(["gfx90a", "gfx1030", "gfx90a", "gfx90a"]));
    let ran = mixed.run("verify . --target gfx1030");
    assert_mentions(
        &ran.stdout,
        &["3 of 4 folders of side files have no code", "cache\n", "--only", "1 error"],
    );
    assert_eq!(mixed.run("verify . --only gfx1030").code, 0);
    assert_mentions(&folder(&cache(["gfx90a"; 4])).run("verify . --target gfx90a").stdout, &["throughout"]);
}

#[test]
fn a_cache_for_one_of_a_packages_processors_does_not_refuse_the_others() {
    let (extras, own) = (cache(["gfx90a"; 4]), [built("gfx90a", "a"), built("gfx1030", "a")].concat());
    let wheel = |files: &Files| zipped(&borrowed(files));
    let together = Folder::with(&[("a.whl", &wheel(&[extras.clone(), own.clone()].concat()))]);
    let ran = together.run("verify . --target gfx1030");
    assert_mentions(&ran.stdout, &["warning[target-incomplete]: 4 folders", "no errors"]);
    assert_mentions(&together.run("verify . --target gfx942").stdout, &["2 errors"]);
    let apart = Folder::with(&[("a.whl", &wheel(&extras)), ("b.whl", &wheel(&own))]);
    assert_mentions(&apart.run("verify . --target gfx1030").stdout, &["1 error"]);
}
