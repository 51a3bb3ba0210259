//! The host's libraries that hold or serve device code, as the dynamic loader takes them.

use std::process::Command;

use crate::support::archive::zipped;
use crate::support::command::{Folder, Ran};
use crate::support::gpu::Rocr;
use crate::support::host::{HostLibrary, with_last_segment_moved};
use crate::support::object::Object;
use crate::support::programs::compile;
use crate::support::tools::build;
use crate::support::{assert_mentions, fixture};

/// Each finding's rule, and the last name of its file.
fn found(files: &[(&str, &[u8])], flags: &str) -> Vec<String> {
    let document = Folder::with(files).run(&format!("verify . --show-all --format json {flags}")).json();
    let line = |finding: &serde_json::Value| {
        let file =
            finding["within"].as_array().unwrap().last().unwrap_or(&finding["source"]).as_str().unwrap();
        format!("{} {}", finding["rule"].as_str().unwrap(), file.trim_start_matches("./"))
    };
    document["findings"].as_array().unwrap().iter().map(line).collect()
}

fn with_stack() -> HostLibrary {
    HostLibrary::new().executable_stack(true)
}

#[test]
fn only_a_library_that_holds_or_serves_device_code_is_judged() {
    let (plain, kernels) =
        (with_stack().built().0, HostLibrary::new().with_code().needing(&["libbase.so"]).built().0);
    let files = [
        ("a/libamdhip64.so", &plain[..]),
        ("a/libbase.so", &HostLibrary::new().needing(&["libdeep.so.1"]).built().0),
        ("a/libclient.so", &with_stack().needing(&["libhipblas.so.3"]).built().0),
        ("a/libdeep.so.1.2", &with_stack().soname("libdeep.so.1").built().0),
        ("a/libkernels.so", &kernels),
        ("a/libunrelated.so", &plain),
        ("b/libbase.so", &plain),
    ];
    let expected = ["a/libamdhip64.so", "a/libclient.so", "a/libdeep.so.1.2"]
        .map(|it| format!("host-stack-executable {it}"));
    assert_eq!(found(&files, ""), expected);
    assert_eq!(found(&[("in.whl", &zipped(&files))], ""), expected);
}

#[test]
fn a_stack_takes_nothing_from_the_verdict_on_the_code_and_is_not_in_a_listing() {
    let folder = Folder::with(&[("libk.so", &with_stack().with_code().built().0)]);
    let ran = folder.run("verify libk.so --target gfx90a");
    assert_mentions(&ran.stdout, &["glibc 2.41", "patchelf --clear-execstack", "code for gfx90a throughout"]);
    for command in ["list", "inspect"] {
        assert!(!folder.run(&format!("{command} libk.so")).stdout.contains("stack"));
    }
}

#[test]
fn a_segment_that_cannot_be_mapped_is_one_finding_with_or_without_code() {
    let moved = |library: HostLibrary| with_last_segment_moved(library.built(), 8, 4096).0;
    let files = [
        ("libk.so", &moved(HostLibrary::new().with_code())[..]),
        ("librccl.so.1", &moved(HostLibrary::new())),
        ("libunrelated.so", &moved(HostLibrary::new())),
    ];
    assert_eq!(found(&files, ""), ["container-damaged libk.so", "host-segment-refused librccl.so.1"]);
}

#[test]
fn a_library_of_another_release_may_come_with_the_input() {
    let old = HostLibrary::new().with_code().needing(&["libhipsparse.so.1", "libhipblas.so.2"]).built().0;
    let ran = Folder::with(&[("libk.so", &old)]).run("verify libk.so --rocm 7.2");
    let said = [
        "needs libhipsparse.so.1 of ROCm 6, but ROCm 7.2 has libhipsparse.so.4",
        "also needs libhipblas.so.2",
    ];
    assert_mentions(&ran.stdout, &said);
    assert_eq!(ran.code, 1);
    for flags in ["", "--rocm 6.4"] {
        assert!(found(&[("libk.so", &old)], flags).is_empty());
    }
    let [by_name, by_soname] =
        [HostLibrary::new(), HostLibrary::new().soname("libhipblas.so.2")].map(|it| it.built().0);
    let files =
        [("libk.so", &old[..]), ("lib/libhipsparse.so.1", &by_name), ("lib/libhipblas.so.2.3", &by_soname)];
    assert!(found(&files, "--rocm 7.2").is_empty());
    assert!(found(&files, "--rocm 7.2 --exclude libhipsparse*").is_empty());
    assert!(found(&[("in.whl", &zipped(&files))], "--rocm 7.2 --exclude libhipsparse*").is_empty());
    let unread = Folder::with(&files).run("verify . --rocm 7.2 --exclude lib").stdout;
    assert_mentions(&unread, &["error[rocm-library-mismatch]", "not looked for in excluded folders"]);
}

#[test]
fn a_search_path_that_leaves_the_input_may_find_the_library() {
    for (search_path, code) in
        [("/opt/rocm/lib", 1), ("$ORIGIN", 1), ("/opt/rocm/lib:$ORIGIN/../../sdk/lib", 0)]
    {
        let old =
            HostLibrary::new().with_code().needing(&["librocblas.so.4"]).searching(search_path).built().0;
        let ran = Folder::with(&[("demo/libk.so", &old)]).run("verify . --rocm 7.2");
        assert_eq!(ran.code, code, "{search_path}");
        assert_mentions(&ran.stdout, &["[rocm-library-mismatch]"]);
    }
}

#[test]
fn of_the_builds_for_several_releases_only_the_one_that_is_loaded_counts() {
    let [six, seven] = ["libamdhip64.so.6", "libamdhip64.so.7"]
        .map(|it| HostLibrary::new().with_code().needing(&[it]).built().0);
    let files = [("libk_rocm64.so", &six[..]), ("libk_rocm72.so", &seven)];
    assert!(found(&files, "--rocm 6.4").is_empty() && found(&files, "--rocm 7.2").is_empty());
    assert_eq!(found(&files, "--rocm 5.7").len(), 2);
}

#[test]
#[ignore = "needs gcc and the glibc of the newest ROCr"]
fn a_library_gets_a_finding_just_if_a_recent_glibc_refuses_it() {
    let opener = compile("open_library.c".as_ref(), "open-library", "gcc -Wall -Wextra -Werror", &[]);
    let sources: [(&str, &[u8]); 2] = [("in.c", b"int hipInit(void) { return 0; }"), ("in.s", b"nop\n")];
    let linked = |flags: &str| build(&sources, &[&format!("gcc -shared {flags} -o out")]).unwrap();
    let needing_old_hip = build(
        &sources,
        &[
            "gcc -shared in.c -Wl,-soname,libamdhip64.so.4 -o hip",
            "gcc -shared in.c -Wl,--no-as-needed ./hip -o out",
        ],
    );
    for (library, rule, refusal) in [
        (linked("in.c"), None, ""),
        (linked("in.c in.s -Wl,-z,noexecstack"), None, ""),
        (linked("in.c -Wl,-z,max-page-size=0x200000"), None, ""),
        (linked("in.c in.s"), Some("host-stack-executable"), "executable stack"),
        (linked("-nostdlib in.s"), Some("host-stack-executable"), "executable stack"),
        (
            with_last_segment_moved(Object(linked("in.c")), 8, 4096).0,
            Some("host-segment-refused"),
            "page-aligned",
        ),
        (needing_old_hip.unwrap(), Some("rocm-library-mismatch"), "libamdhip64.so.4: cannot open"),
    ] {
        let files = [("librccl.so", &library[..]), ("k.co", &fixture("gfx90a.hsaco"))];
        assert_eq!(
            found(&files, "--rocm 7.2"),
            Vec::from_iter(rule.map(|rule| format!("{rule} librccl.so")))
        );
        let (folder, loader) = (Folder::with(&files), Rocr::V7_2_4.launcher());
        let mut open = Command::new(&loader[0]);
        let opened = Ran::of(open.args(&loader[1..]).arg(&opener).arg("./librccl.so").current_dir(&folder.0));
        assert_eq!(opened.code, i32::from(rule.is_some()), "{}", opened.stdout);
        assert_mentions(&opened.stdout, &[refusal]);
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_program_and_a_file_of_debug_information_are_no_libraries() {
    let source: [(&str, &[u8]); 1] = [("in.c", b"int main(void) { return 0; }")];
    let program = build(&source, &["gcc -pie -Wl,-z,execstack in.c -o out"]).unwrap();
    let debug =
        build(&source, &["gcc -g -shared -Wl,-z,execstack in.c -o all", "objcopy --only-keep-debug all out"]);
    let files = [
        ("a/librccl.so", &program[..]),
        ("b/librccl.so.debug", &debug.unwrap()),
        ("k.co", &fixture("gfx90a.hsaco")),
    ];
    assert!(found(&files, "").is_empty());
}
