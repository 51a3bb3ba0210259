//! Each call reaches the copy of HIP that it reaches without the interposer, as libraries come and go.

use std::fs;

use super::*;
use crate::support::scratch_folder;

/// Later releases link LLVM, which aborts if it is closed and opened again.
const ROCR: Rocr = Rocr::V5_2_3;

/// Under a name of its own, as in a wheel.
static OTHER_HIP: LazyLock<PathBuf> = LazyLock::new(|| {
    let (mut bytes, path) = (fs::read(hip(ROCR)).unwrap(), scratch_folder().join("libamdhip64-copy"));
    let soname = memchr::memmem::find(&bytes, b"libamdhip64.so.5\0").unwrap();
    bytes[soname..][..16].copy_from_slice(b"libamdhip64-copy");
    fs::write(&path, bytes).unwrap();
    path
});

/// In a folder with the copies `./one` and `./two` of HIP, and a plug-in for each, `./of-one` and `./of-two`.
/// `./underlinked` uses the second copy without naming it, and `./parent` needs both it and that copy.
fn with_two_copies(run: fn(Rocr, &Path, &str) -> Run, steps: &str) -> Observed {
    let search = format!("{LIBRARY} -Wl,--no-as-needed,-rpath,{}", scratch_folder().display());
    let underlinked = build("linked.c", "underlinked.so", &format!("gcc {LIBRARY}"), &[]);
    let run = run(ROCR, &host(), steps);
    for (name, target) in [
        ("one", hip(ROCR)),
        ("two", OTHER_HIP.clone()),
        ("of-one", plugin(ROCR)),
        ("of-two", linked_with(&OTHER_HIP, "plugin-of-copy.so", &search)),
        (
            "parent",
            build("chain.c", "parent.so", &format!("gcc -DLINK=0 {search}"), &[&underlinked, &OTHER_HIP]),
        ),
    ] {
        std::os::unix::fs::symlink(target, run.folder.0.path().join(name)).unwrap();
    }
    run.observe()
}

#[test]
#[ignore = "needs HIP and gcc"]
fn two_copies_keep_their_own_callers() {
    for (steps, reached) in [
        ("local ./of-two local ./of-one call fail", "one"),
        ("local ./of-one local ./of-two call fail", "two"),
        ("local ./of-one local ./of-two call fail_by_default_lookup", "two"),
        ("local ./of-one local ./parent call fail", "two"),
        ("local ./one local ./of-two call fail_in_tail_call", "two"),
        ("global ./one local ./of-two call fail", "one"),
        ("local ./of-two global ./one local ./of-two call fail", "two"),
        // The second plug-in is likely to be loaded where the first one was.
        (
            "local ./one local ./two local ./of-one call fail error ./one close ./of-one local ./of-two call fail",
            "two",
        ),
    ] {
        let steps = format!("{steps} error ./one error ./two");
        let [without, with] = [bare, layered].map(|run| with_two_copies(run, &steps).ran);
        let end = format!("./one: {}\n./two: {}\n", u8::from(reached == "one"), u8::from(reached == "two"));
        assert!(without.stdout.ends_with(&end), "{steps}\n{}{}", without.stdout, without.stderr);
        assert_eq!(with.stdout, without.stdout, "{steps}\n{}", with.stderr);
    }
}

/// As PyTorch and Triton can have it.
#[test]
#[ignore = "needs HIP and gcc"]
fn a_linked_copy_and_one_that_is_looked_up_are_both_checked() {
    let steps = "global ./one local ./of-one call launch local ./two launch handle";
    assert_checked(&with_two_copies(layered, steps), 2, &LAUNCHES.repeat(2));
}

#[test]
#[ignore = "needs HIP and gcc"]
fn hip_can_be_closed_and_opened_again() {
    let steps = "local ./one probe hipMalloc close ./one local ./two local ./one launch handle close ./one \
                 local ./of-one call launch close ./of-one local ./of-one call launch";
    let stdout = format!("hipMalloc found\nby default missing\n{}", LAUNCHES.repeat(3));
    assert_checked(&with_two_copies(layered, steps), 3, &stdout);
}
