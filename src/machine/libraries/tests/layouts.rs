//! Installations as users have them, remade from small libraries. Each help is followed, where it can be.

use test_support::assert_mentions;

use crate::machine::libraries::testing::Tree;
use crate::machine::notes::Notes;
use crate::rule::Severity::{Error, Warning};
use crate::rule::{Rule, Severity};

const SITE: &str = "venv/lib/python3.12/site-packages";

/// As AMD installs it. HIP 6.4 and later need more of ROCr.
fn rocm(tree: &Tree, folder: &str, major: u32, minor: u32) {
    let (release, hsa) =
        (format!("{major}0{minor}00"), if (major, minor) < (6, 4) { "hsa_init" } else { "hsa_init hsa_new" });
    let own = "-Wl,-z,now,-rpath,$ORIGIN";
    tree.library(&format!("{folder}/libhsa-runtime64.so.1.14.{release}"), hsa, "", own);
    let hip = format!("{folder}/libamdhip64.so.{major}.{minor}.{release}");
    tree.library(&hip, "hipInit", hsa, &format!("{folder}/libhsa-runtime64.so.1 {own}"));
}

/// A library that needs this one, with these further flags.
fn extension(tree: &Tree, name: &str, hip: &str, flags: &str) {
    tree.library(&format!("{SITE}/{name}"), "init", "hipInit", &format!("{hip} {flags}"));
}

#[track_caller]
fn assert_only(notes: &Notes, rule: Rule, severity: Severity, parts: &[&str]) {
    let [(_, finding)] = &notes.findings[..] else { panic!("{notes:#?}") };
    assert_eq!((finding.rule(), finding.severity()), (rule, severity), "{notes:#?}");
    assert_mentions(&format!("{finding} {:?} {}", finding.notes(), finding.help()), parts);
}

#[track_caller]
fn assert_sound(notes: &Notes, parts: &[&str]) {
    assert!(notes.findings.is_empty() && notes.unknown.is_empty(), "{notes:#?}");
    assert_mentions(&format!("{:?}", notes.fine), parts);
}

#[test]
#[ignore = "needs gcc"]
fn a_program_is_told_the_folder_that_has_its_rocm() {
    let tree = Tree::new();
    rocm(&tree, "opt/rocm-6.4.0/lib", 6, 4);
    rocm(&tree, "opt/rocm-7.2.0/lib", 7, 2);
    tree.program("program", "hipInit", "opt/rocm-6.4.0/lib/libamdhip64.so.6");
    let export = format!("`export LD_LIBRARY_PATH={}`", tree.path("opt/rocm-6.4.0/lib").display());
    assert_only(&tree.notes("program"), Rule::LIBRARY_NOT_FOUND, Error, &["libamdhip64.so.6", &export]);
    assert_sound(
        &tree.with_library_path(&["opt/rocm-6.4.0/lib"]).notes("program"),
        &["HIP 6.4.60400 of ROCm 6.4"],
    );
}

#[test]
#[ignore = "needs gcc"]
fn an_old_rocr_in_the_variable_is_one_finding_for_all_packages() {
    let tree = Tree::new();
    rocm(&tree, "old", 6, 2);
    rocm(&tree, "usr/lib", 7, 2);
    for name in ["cupy/a.so", "cupy/b.so", "jax/a.so"] {
        extension(&tree, name, "usr/lib/libamdhip64.so.7", "");
    }
    assert_sound(&tree.notes("venv"), &["cupy and jax get HIP 7.2"]);
    let tree = tree.with_library_path(&["mine", "old"]);
    let export = format!("`export LD_LIBRARY_PATH={}`", tree.path("mine").display());
    let parts = ["hsa_new", "(by LD_LIBRARY_PATH)", "cupy and jax", &export];
    assert_only(&tree.notes("venv"), Rule::LIBRARY_LACKS_SYMBOL, Error, &parts);
}

#[test]
#[ignore = "needs gcc"]
fn an_rpath_that_finds_an_old_library_is_beaten_by_a_preload() {
    let tree = Tree::new();
    tree.write("new.map", "CXX_1 {}; CXX_2 { *; };");
    tree.write("old.map", "CXX_1 { *; };");
    tree.library("usr/lib/libcxx.so.6", "f", "", "-Wl,--version-script=new.map");
    tree.library("venv/lib/libcxx.so.6", "f", "", "-Wl,--version-script=old.map");
    tree.library("usr/lib/libamdhip64.so.7", "hipInit", "f", "usr/lib/libcxx.so.6");
    tree.program("venv/bin/python3", "", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib");
    extension(&tree, "cupy/a.so", "usr/lib/libamdhip64.so.7", "");
    let export = format!("`export LD_PRELOAD={}`", tree.path("usr/lib/libcxx.so.6").display());
    assert_only(
        &tree.notes("venv"),
        Rule::LIBRARY_LACKS_SYMBOL,
        Error,
        &["version CXX_2", "(by an RPATH)", &export],
    );
}

#[test]
#[ignore = "needs gcc"]
fn a_function_that_is_bound_late_only_warns() {
    let tree = Tree::new();
    tree.library("new/libhsa-runtime64.so.1", "hsa_new", "", "");
    tree.library("usr/lib/libhsa-runtime64.so.1", "hsa_init", "", "");
    tree.program("program", "hsa_new", "new/libhsa-runtime64.so.1 -Wl,-z,lazy");
    assert_only(&tree.notes("program"), Rule::LIBRARY_LACKS_SYMBOL, Warning, &["when it calls"]);
}

#[test]
#[ignore = "needs gcc"]
fn what_the_sdk_and_torch_preload_beats_the_machines_copy() {
    let tree = Tree::new();
    rocm(&tree, "usr/lib", 7, 0);
    rocm(&tree, &format!("{SITE}/_rocm_sdk_core/lib"), 7, 2);
    tree.write(&format!("{SITE}/torch/_rocm_init.py"), "");
    tree.write(&format!("{SITE}/bnb/__init__.py"), "import os\nimport torch\n");
    let (hip, torch) = ("usr/lib/libamdhip64.so.7", format!("{SITE}/torch/lib/libtorch_hip.so"));
    extension(&tree, "torch/lib/libtorch_hip.so", hip, "");
    extension(&tree, "vllm/_C.so", hip, &torch);
    extension(&tree, "bnb/libbnb_rocm72.so", hip, "");
    tree.library("six/libamdhip64.so.6", "hipInit", "", "");
    extension(&tree, "bnb/libbnb_rocm64.so", "six/libamdhip64.so.6", "");
    let notes = tree.notes("venv");
    assert_sound(&notes, &["bnb", "vllm", "HIP 7.2", "1 build for other releases"]);
    assert!(!format!("{notes:?}").contains("HIP 7.0"), "{notes:#?}");
    assert_sound(&tree.notes(&format!("{SITE}/vllm/_C.so")), &["HIP 7.2"]);
}

#[test]
#[ignore = "needs gcc"]
fn two_packages_with_a_hip_each_are_told_the_order_that_shares_one() {
    let tree = Tree::new();
    tree.library("usr/lib/libamdhip64.so.6", "hipInit", "", "");
    extension(&tree, "cupy/a.so", "usr/lib/libamdhip64.so.6", "");
    // PyTorch renames the file and the need, and leaves the soname.
    tree.library("libamdhip64.so", "hipInit", "", "");
    extension(&tree, "torch/lib/libtorch_hip.so", "libamdhip64.so", "-Wl,-rpath,$ORIGIN");
    std::fs::copy(
        tree.path("usr/lib/libamdhip64.so.6"),
        tree.path(&format!("{SITE}/torch/lib/libamdhip64.so")),
    )
    .unwrap();
    assert_only(&tree.notes("venv"), Rule::HIP_LOADED_TWICE, Warning, &["import torch before cupy"]);

    std::fs::remove_file(tree.path("usr/lib/libamdhip64.so.6")).unwrap();
    let notes = tree.notes("venv");
    assert!(notes.findings.is_empty(), "{notes:#?}");
    assert_mentions(&notes.unknown[0].1, &["cupy", "torch/lib is loaded first"]);
}

#[test]
#[ignore = "needs gcc"]
fn packages_for_another_release_are_one_error_and_a_missing_extra_only_warns() {
    let tree = Tree::new();
    rocm(&tree, "usr/lib", 6, 4);
    rocm(&tree, "seven", 7, 2);
    tree.library("seven/librocfft.so.0", "rocfft_setup", "", "");
    extension(&tree, "cupy/runtime.so", "usr/lib/libamdhip64.so.6", "");
    extension(&tree, "cupy/fft.so", "usr/lib/libamdhip64.so.6", "seven/librocfft.so.0");
    assert_only(&tree.notes("venv"), Rule::LIBRARY_NOT_FOUND, Warning, &["cupy needs librocfft.so.0"]);
    extension(&tree, "jax/plugin.so", "seven/libamdhip64.so.7", "");
    let parts = [
        "jax and cupy need libamdhip64.so.7",
        "install ROCm 7 or 10, or use a build for this machine's ROCm 6.4",
    ];
    assert_only(&tree.notes("venv"), Rule::LIBRARY_NOT_FOUND, Error, &parts);
}

#[test]
#[ignore = "needs gcc"]
fn a_link_that_became_a_text_file_is_named() {
    let tree = Tree::new();
    rocm(&tree, "usr/lib", 6, 4);
    tree.write("lib/libamdhip64.so.6", "libamdhip64.so.6.4.60400");
    tree.program("program", "hipInit", "usr/lib/libamdhip64.so.6 -Wl,-rpath,$ORIGIN/lib");
    assert_only(
        &tree.notes("program"),
        Rule::LIBRARY_NOT_FOUND,
        Error,
        &["lib/libamdhip64.so.6: it is not an ELF file"],
    );
}

#[test]
fn what_cannot_be_read_is_said_and_an_archive_is_passed_over() {
    let tree = Tree::new();
    tree.write("script", "#!/bin/sh\n");
    tree.write("cut.so", "\x7fELF");
    tree.write("a.whl", "PK\x03\x04");
    for (name, why) in [("script", "a script"), ("cut.so", "cut.so"), ("absent", "no such file")] {
        let notes = tree.notes(name);
        assert!(notes.fine.is_empty() && notes.findings.is_empty());
        assert_mentions(&notes.unknown[0].1, &[why]);
    }
    let notes = tree.notes("a.whl");
    assert!(notes.fine.is_empty() && notes.unknown.is_empty() && notes.findings.is_empty());
}

#[test]
#[ignore = "needs gcc"]
fn a_tree_of_links_and_a_name_that_is_not_text_are_examined() {
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    let tree = Tree::new();
    rocm(&tree, "store/lib", 7, 2);
    tree.write("view/.info/version", "7.2.0");
    symlink("../store/lib", tree.path("view/lib")).unwrap();
    symlink("..", tree.path("store/lib/lib64")).unwrap();
    assert_sound(&tree.notes("view"), &["gets HIP 7.2"]);
    std::fs::rename(
        tree.path("store/lib"),
        tree.path("store").join(std::ffi::OsStr::from_bytes(b"$LIB\xff")),
    )
    .unwrap();
    assert_sound(&tree.notes("store"), &["gets HIP 7.2"]);
}

#[track_caller]
fn assert_unknown(notes: &Notes, parts: &[&str]) {
    assert!(notes.findings.is_empty() && notes.fine.is_empty(), "{notes:#?}");
    assert_mentions(&format!("{:?}", notes.unknown), parts);
}

#[test]
#[ignore = "needs gcc"]
fn an_extension_outside_the_environment_gets_its_torch() {
    let (tree, lib) = (Tree::new(), format!("{SITE}/torch/lib"));
    let hip = format!("{lib}/libamdhip64.so.6");
    tree.library(&hip, "hipInit", "", "");
    extension(&tree, "torch/lib/libtorch_hip.so", &hip, "-Wl,-rpath,$ORIGIN");
    tree.library("src/vllm/_C.so", "init", "hipInit", &format!("{hip} {lib}/libtorch_hip.so"));
    assert_sound(&tree.notes_in(Some("venv"), "src"), &["torch/lib"]);
    assert_unknown(&tree.notes("src/vllm/_C.so"), &["PyTorch's libtorch_hip.so"]);
    // As `pip install --target` leaves them.
    std::fs::rename(tree.path(&format!("{SITE}/torch")), tree.path("src/torch")).unwrap();
    assert_sound(&tree.notes("src"), &["src/torch/lib"]);
}

#[test]
#[ignore = "needs gcc"]
fn a_plug_in_is_named_and_only_warns() {
    let (tree, hip) = (Tree::new(), "ollama/rocm/libamdhip64.so.7");
    tree.library(hip, "hipInit", "", "");
    tree.library("ollama/libggml-hip.so", "init", "hipInit", hip);
    assert_only(&tree.notes("ollama/libggml-hip.so"), Rule::LIBRARY_NOT_FOUND, Warning, &["ollama/rocm`"]);
    tree.write("venv/pyvenv.cfg", "");
    tree.library("venv/lib/ucx/libuct_rocm.so", "init", "hipInit", hip);
    extension(&tree, "backends/libhip.so", hip, "");
    tree.library(&format!("{SITE}/backends/libcpu.so"), "init", "", "");
    assert_only(&tree.notes("venv"), Rule::LIBRARY_NOT_FOUND, Warning, &["libuct_rocm.so", "libhip.so"]);
    extension(&tree, "backends/_core.so", hip, "");
    assert_only(&tree.notes("venv"), Rule::LIBRARY_NOT_FOUND, Error, &["_core.so"]);
}

#[test]
#[ignore = "needs gcc"]
fn a_library_that_is_not_rocms_is_missed_and_never_taken_away() {
    let tree = Tree::new();
    rocm(&tree, "usr/lib", 7, 2);
    tree.library("old/libmpi.so.40", "f", "", "");
    tree.write("venv/pyvenv.cfg", "");
    tree.program("venv/bin/python3", "", "");
    extension(&tree, "torch/_C.so", "usr/lib/libamdhip64.so.7", "old/libmpi.so.40");
    assert_only(&tree.notes("venv"), Rule::LIBRARY_NOT_FOUND, Warning, &["torch needs libmpi.so.40"]);
    assert_unknown(&tree.notes(&format!("{SITE}/torch/_C.so")), &["libmpi.so.40"]);
    tree.library("old/libhsa-runtime64.so.1", "hsa_init", "", "");
    let notes = tree.with_library_path(&["old"]).notes("venv");
    assert_only(&notes, Rule::LIBRARY_LACKS_SYMBOL, Error, &["usr/lib searched first"]);
}

#[test]
#[ignore = "needs gcc"]
fn a_library_that_is_cut_short_or_a_pipe_stops_the_loader() {
    let (tree, hip) = (Tree::new(), "lib/libamdhip64.so.6");
    tree.library(hip, "hipInit", "", "");
    tree.program("program", "hipInit", &format!("{hip} -Wl,-rpath,$ORIGIN/lib"));
    std::fs::create_dir(tree.path("twin")).unwrap();
    std::fs::hard_link(tree.path(hip), tree.path("twin/libamdhip64.so.6")).unwrap();
    let files = crate::machine::libraries::file::Files::default();
    let [own, twin] = [hip, "twin/libamdhip64.so.6"].map(|name| files.get(&tree.path(name)).unwrap());
    assert!(own.id == twin.id && twin.real.starts_with(tree.path("twin")));

    let whole = std::fs::read(tree.path(hip)).unwrap();
    let segments = goblin::elf::Elf::parse(&whole).unwrap().program_headers;
    let end = segments.iter().map(|it| it.file_range().end).max().unwrap();
    std::fs::write(tree.path(hip), &whole[..end - 1]).unwrap();
    assert_only(&tree.notes("program"), Rule::LIBRARY_NOT_FOUND, Error, &["it is cut short"]);
    std::fs::remove_file(tree.path(hip)).unwrap();
    test_support::tools::run(std::process::Command::new("mkfifo").arg(tree.path(hip)));
    assert_only(&tree.notes("program"), Rule::LIBRARY_NOT_FOUND, Error, &["not a regular file"]);
}

#[test]
fn what_was_not_looked_at_is_not_called_fine() {
    let tree = Tree::new();
    tree.write("shared/pyvenv.cfg", "include-system-site-packages = true\r\n");
    tree.write(&format!("{SITE}/triton/backends/amd/driver.py"), "");
    tree.write("some/excluded/libk.so", "");
    let host = test_support::host::HostLibrary::new().built();
    tree.write("bin/python3", "");
    std::fs::write(tree.path("bin/python3"), &host.0).unwrap();
    std::fs::write(tree.path("arm"), host.header(test_support::object::E_MACHINE, 183).0).unwrap();
    for (name, why) in [
        ("shared", "the system's packages"),
        ("venv", "Triton"),
        ("some", "left out"),
        ("bin/python3", "in no environment"),
        ("arm", "another kind of CPU"),
    ] {
        assert_unknown(&tree.notes(name), &[why]);
    }
}

#[test]
#[ignore = "needs gcc"]
fn what_the_machines_hip_lacks_is_one_finding() {
    let tree = Tree::new();
    tree.library("gone/libamd_comgr.so.2", "f", "", "");
    tree.library("usr/lib/libhsa-runtime64.so.1", "hsa_init", "", "");
    tree.library("usr/lib/libamdhip64.so.6", "hipInit", "", "gone/libamd_comgr.so.2");
    tree.program("program", "hipInit", "usr/lib/libamdhip64.so.6");
    let mut notes = tree.notes("program");
    assert_only(&tree.runtime(), Rule::LIBRARY_NOT_FOUND, Error, &["HIP needs libamd_comgr.so.2"]);
    notes.append(tree.runtime());
    assert_only(&notes, Rule::LIBRARY_NOT_FOUND, Error, &["program needs libamd_comgr.so.2"]);
}
