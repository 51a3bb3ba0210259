//! A process that never uses ROCm runs as it does without the interposer.

use super::*;
use crate::support::command::{Ran, command};
use crate::support::tools::run;
use crate::support::{assert_mentions, project_file};

fn bystander() -> PathBuf {
    build("bystander.c", "bystander", "gcc", &[])
}

fn link(number: u8, flags: &str, needed: &[&Path]) -> PathBuf {
    let line = format!("gcc {LIBRARY} -Wl,--no-as-needed -fno-builtin -DLINK={number} {flags}");
    build("chain.c", &format!("link-{number}.so"), &line, needed)
}

/// Gives what it prints. `env` passes the variables to the program alone.
#[track_caller]
fn assert_unchanged(variables: &[&str], words: &[&Path]) -> String {
    let without = Ran::of(Command::new("env").args(variables).args(words));
    let kept: Vec<_> =
        variables.iter().map(|it| it.replace("LD_PRELOAD=", "LD_PRELOAD=$LD_PRELOAD:")).collect();
    let script = format!("{} exec \"$@\" 2>&1", kept.join(" "));
    let with = Ran::of(command(["run", "sh", "-c", &script, "sh"]).args(words));
    assert_eq!((without.code, &*without.stderr), (0, ""), "{words:?}");
    assert_eq!((with.code, &with.stdout), (0, &without.stdout), "{words:?}");
    with.stdout
}

#[test]
#[ignore = "needs gcc"]
fn it_finds_no_hip_and_gains_no_library_descriptor_or_thread() {
    let stdout = assert_unchanged(&[], &[&bystander()]);
    assert_eq!(stdout.matches("hipMalloc: found 0, errno kept 1, error  hipMalloc\n").count(), 4, "{stdout}");
    assert!(!stdout.contains("libgcc_s"), "{stdout}");
}

#[test]
#[ignore = "needs gcc"]
fn rtld_next_and_rtld_default_keep_their_meaning() {
    let last = link(2, "", &[]);
    let first = link(1, "", &[&last]);
    let chain = "link 1 finds itself by default\nlink 2 finds itself by default\n/proc";
    assert_mentions(&assert_unchanged(&[], &[&bystander(), &first]), &[chain]);
    let preloads = format!("LD_PRELOAD={}:{}", first.display(), last.display());
    assert_mentions(&assert_unchanged(&[&preloads], &[&bystander(), &first]), &[chain]);
}

#[test]
#[ignore = "needs gcc"]
fn wrappers_of_malloc_and_of_dlsym_work() {
    let preload = |library: PathBuf| format!("LD_PRELOAD={}", library.display());
    assert_unchanged(&[&preload(link(3, "-DWRAP_MALLOC", &[]))], &[&bystander()]);
    let mut overlaid = command(["run", "sh", "-c", "LD_PRELOAD=$LD_PRELOAD:$0 exec \"$1\""]);
    let ran = Ran::of(overlaid.arg(link(4, "-DWRAP_DLSYM", &[])).arg(bystander()));
    assert_mentions(&ran.stdout, &["dlsym puts\nputs: found 1"]);
}

#[test]
#[ignore = "needs gcc"]
fn an_ifunc_resolver_may_call_dlsym() {
    let program = build("weak.c", "resolving", "gcc -Wl,--no-as-needed", &[&link(5, "-DRESOLVE", &[])]);
    for words in [&[&*program][..], &["/lib64/ld-linux-x86-64.so.2".as_ref(), &program]] {
        assert_mentions(&assert_unchanged(&[], words), &["the resolver found"]);
    }
}

#[test]
#[ignore = "needs gcc and clang"]
fn sanitizers_work() {
    for (compiler, sanitizer) in [
        ("gcc", "address"),
        ("gcc", "thread"),
        ("gcc", "undefined"),
        ("gcc", "leak"),
        ("clang-15", "address"),
        ("clang-15", "thread"),
        ("clang-15", "memory"),
    ] {
        let line = format!("{compiler} -fsanitize={sanitizer}");
        let program = build("bystander.c", &format!("bystander-{compiler}-{sanitizer}"), &line, &[]);
        // These runtimes fail at random where Linux randomises addresses by more than 28 bits.
        let words = ["setarch".as_ref(), "-R".as_ref(), &*program];
        assert_unchanged(&[], &words);
        assert_unchanged(&["ASAN_OPTIONS=detect_leaks=0"], &words);
    }
}

#[test]
#[ignore = "needs gcc and musl"]
fn static_and_musl_programs_work() {
    assert_unchanged(&[], &[&build("weak.c", "static", "gcc -static", &[])]);
    assert_mentions(
        &assert_unchanged(&[], &[&build("bystander.c", "musl", "musl-gcc", &[])]),
        &["puts: found 1"],
    );
}

#[test]
#[ignore = "needs gcc"]
fn a_call_through_a_weak_reference_finds_no_device() {
    assert_eq!(assert_unchanged(&[], &[&build("weak.c", "weak", "gcc", &[])]), "CPU\n");
}

#[test]
#[ignore = "needs binutils"]
fn it_needs_only_an_old_libc_and_exports_only_its_list() {
    let library = built().join(INTERPOSER);
    let dynamic = run(Command::new("readelf").arg("-d").arg(&library));
    let needed: Vec<_> = dynamic.lines().filter(|line| line.contains("(NEEDED)")).collect();
    assert!(matches!(needed[..], [only] if only.ends_with("[libc.so.6]")), "{needed:?}");
    let imports = run(Command::new("nm").arg("-Duj").arg(&library));
    let minor = |import: &str| import.split_once("@GLIBC_2.")?.1.split('.').next()?.parse::<u32>().ok();
    assert!(imports.lines().filter_map(minor).max().unwrap() <= 17, "{imports}");
    let names = std::fs::read_to_string(project_file("interposer/src/names.rs")).unwrap();
    let exports = run(Command::new("nm").args(["-Dj", "--defined-only"]).arg(&library));
    let others: Vec<_> =
        exports.lines().filter(|name| !names.lines().any(|line| line.trim() == *name)).collect();
    assert_eq!(others, ["__asan_default_options", "dlsym"]);
}
