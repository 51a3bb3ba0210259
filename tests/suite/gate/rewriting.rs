//! What `--write-baseline` drops from an earlier baseline, and what it keeps.

use super::*;
use crate::support::archive::zipped;
use crate::support::assert_mentions;
use crate::support::command::{Ran, command};

#[track_caller]
fn record(folder: &Folder, line: &str, dropped: usize, kept: usize) {
    let ran = folder.run(&format!("verify {line} --write-baseline known.json"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let [dropped, kept] = [dropped, kept].map(|count| ["no", "1"][count]);
    assert_mentions(&ran.stdout, &[&format!("dropped {dropped} line"), &format!("kept {kept} line")]);
}

fn gate(folder: &Folder, line: &str) -> i32 {
    folder.run(&format!("verify {line} --baseline known.json")).code
}

#[test]
fn inputs_with_one_last_name_have_their_own_entries() {
    for [a, b] in [["a/lib", "b/lib"], ["py3.11/lib", "py3.12/lib"]] {
        let folder = Folder::with(&[(&format!("{a}/k.co"), &faulty()), (&format!("{b}/k.co"), &sound())]);
        record(&folder, a, 0, 0);
        record(&folder, b, 0, 1);
        assert_eq!(gate(&folder, a), 0);
        // Versions of one folder share their entries.
        write(&folder, &format!("{b}/k.co"), faulty());
        assert_eq!(gate(&folder, b), i32::from(b == "b/lib"));
        write(&folder, &format!("{a}/k.co"), sound());
        record(&folder, a, 1, 0);
    }
}

#[test]
fn a_run_in_a_subfolder_drops_only_its_own_entries_in_any_checkout() {
    let folder =
        Folder::with(&[("one/a/k.co", &faulty()), ("one/b/k.co", &faulty()), ("one/b/j.co", &faulty())]);
    let run =
        |below: &str, line: &str| Ran::of(command(line.split(' ')).current_dir(folder.0.path().join(below)));
    run("one", "verify . --write-baseline known.json");
    let before = String::from_utf8(folder.read("one/known.json")).unwrap();
    std::fs::rename(folder.0.path().join("one"), folder.0.path().join("two")).unwrap();
    write(&folder, "two/b/k.co", sound());
    let said = run("two/b", "verify . --write-baseline ../known.json --show-all").stdout;
    assert_mentions(&said, &[&format!("dropped {ERROR} in b/k.co"), &format!("kept {ERROR} in a/k.co")]);
    let after = String::from_utf8(folder.read("two/known.json")).unwrap();
    assert_eq!(after.lines().count() + 1, before.lines().count());
    assert_mentions(&after, &[r#""in":".","file":"a/k.co""#, r#""in":".","file":"b/j.co""#]);
    assert_eq!(
        ["two", "two/a", "two/b"].map(|it| run(
            it,
            &format!("verify . --baseline {}/two/known.json", folder.0.path().display())
        )
        .code),
        [0; 3]
    );
}

#[test]
fn a_mended_entry_leaves_after_a_new_version_and_however_its_file_is_named() {
    let wheel = |code: &[u8]| zipped(&[("k.co", code)]);
    let folder = Folder::with(&[
        ("dist/w-1-any.whl", &wheel(&faulty())),
        ("dist/x.co", &faulty()),
        ("dist/y.co", &faulty()),
    ]);
    record(&folder, "dist", 0, 0);
    record(&folder, "dist/x.co dist/y.co", 0, 1);
    write(&folder, "dist/x.co", sound());
    record(&folder, "dist", 1, 0);
    std::fs::remove_file(folder.0.path().join("dist/w-1-any.whl")).unwrap();
    write(&folder, "dist/w-2-any.whl", wheel(&sound()));
    record(&folder, "dist/w-2-any.whl", 1, 1);
    write(&folder, "dist/x.co", faulty());
    assert_eq!(gate(&folder, "dist"), 1);
}

#[test]
fn a_mended_folder_leaves_though_the_same_part_of_it_is_never_read() {
    let cut = &zipped(&[("k.co", &sound())])[..200];
    for (unread, first, later) in [
        (&b"text"[..], "--exclude tests", "--exclude tests"),
        (b"text", "", "--exclude tests"),
        (cut, "", ""),
    ] {
        let folder = Folder::with(&[("y/k.co", &sound()), ("y/tests/a.whl", unread)]);
        let line = format!("y --target gfx1030 {later}");
        record(&folder, &format!("y --target gfx1030 {first}"), 0, 0);
        record(&folder, &line, 0, 0);
        write(&folder, "y/r.co", Object::rdna().0);
        record(&folder, &format!("{line} --exclude k.co"), 0, 1);
        record(&folder, &line, 1, 0);
        std::fs::remove_file(folder.0.path().join("y/r.co")).unwrap();
        assert_eq!(gate(&folder, &line), 1, "{line}");
    }
}

#[test]
fn a_rule_that_is_allowed_for_a_path_keeps_only_that_paths_entries() {
    let folder = Folder::with(&[("z/src/k.co", &faulty()), ("z/third-1.2/k.co", &faulty())]);
    write(&folder, "c.toml", format!("[[per-path]]\npaths = ['third-1.2']\nallow = ['{ERROR}']"));
    record(&folder, "z", 0, 0);
    write(&folder, "z/src/k.co", sound());
    record(&folder, "z --config c.toml", 1, 1);
    assert_eq!(gate(&folder, "z"), 0);
    write(&folder, "z/src/k.co", faulty());
    assert_eq!(gate(&folder, "z --config c.toml"), 1);
}

#[test]
fn an_entry_of_version_1_is_never_lost_and_covers_no_input_that_was_written_since() {
    let old = format!(
        r#"{{"format": "hsa-loader baseline", "format_version": 1, "findings": [
        {{"file":"k.co","rule":"{ERROR}","target":"gfx90a","kernel":"reverse","count":1}}]}}"#
    );
    let folder =
        Folder::with(&[("w/k.co", &faulty()), ("w/a/k.co", &sound()), ("known.json", old.as_bytes())]);
    record(&folder, &format!("w --allow {ERROR}"), 0, 1);
    assert_eq!(gate(&folder, "w"), 0);
    record(&folder, "w/a", 0, 1);
    write(&folder, "w/a/k.co", faulty());
    write(&folder, "copy/k.co", faulty());
    assert_eq!(["w/a", "copy"].map(|it| gate(&folder, it)), [1, 1]);
    record(&folder, "w", 0, 0);
    assert_eq!(String::from_utf8(folder.read("known.json")).unwrap().matches(ERROR).count(), 2);
}

#[test]
fn an_abandoned_folders_entry_covers_no_copy_of_a_build_that_was_mended_since() {
    let folder = Folder::with(&[
        ("old/k.co", &faulty()),
        ("old/j.co", &faulty()),
        ("dist/k.co", &sound()),
        ("copy/k.co", &faulty()),
        ("other/j.co", &faulty()),
    ]);
    record(&folder, "old", 0, 0);
    folder.run("verify dist --write-baseline known.json");
    assert_eq!(["old", "other", "copy"].map(|it| gate(&folder, it)), [0, 0, 1]);
    assert_mentions(
        &folder.run("verify copy --baseline known.json").stdout,
        &["a later one did not find it"],
    );
    record(&folder, "old", 0, 0);
    assert_eq!(gate(&folder, "copy"), 0);
}

#[test]
fn what_is_mended_under_a_new_exclusion_is_new_when_it_comes_back() {
    let folder = Folder::with(&[("y/k.co", &sound()), ("y/tests/t.co", &sound())]);
    let (whole, part) = ("y --target gfx1030", "y --target gfx1030 --exclude tests");
    record(&folder, whole, 0, 0);
    write(&folder, "y/r.co", Object::rdna().0);
    for _ in 0..2 {
        folder.run(&format!("verify {part} --write-baseline known.json"));
    }
    std::fs::remove_file(folder.0.path().join("y/r.co")).unwrap();
    assert_eq!([whole, part].map(|line| gate(&folder, line)), [0, 1]);
}

#[test]
fn a_job_that_builds_for_one_python_keeps_the_entries_of_the_others() {
    let folder = Folder::with(&[("dist/notes", b"")]);
    let build = |python: &str, code: &[u8]| {
        std::fs::remove_dir_all(folder.0.path().join("dist")).unwrap();
        write(&folder, &format!("dist/w-1-{python}-linux_x86_64.whl"), zipped(&[("k.co", code)]));
    };
    let gate_of = |python| {
        build(python, &faulty());
        gate(&folder, "dist")
    };
    build("cp313-cp313", &faulty());
    record(&folder, "dist", 0, 0);
    assert_eq!(gate_of("cp314-cp314"), 0);
    build("cp313-cp313t", &sound());
    record(&folder, "dist", 0, 1);
    assert_eq!(["cp313-cp313", "cp313-cp313t", "cp314-cp314"].map(gate_of), [0, 1, 1]);
    build("cp313-cp313", &sound());
    record(&folder, "dist", 1, 0);
    assert!(!String::from_utf8(folder.read("known.json")).unwrap().contains(ERROR));
}

#[test]
fn one_pythons_entry_does_not_cover_the_wheel_of_another_that_was_sound() {
    let folder = Folder::with(&[("dist/notes", b"")]);
    let build = |python: &str, code: &[u8]| {
        write(&folder, &format!("dist/w-1-{python}-{python}-linux_x86_64.whl"), zipped(&[("k.co", code)]));
    };
    build("cp311", &faulty());
    build("cp312", &sound());
    record(&folder, "dist", 0, 0);
    assert_eq!(gate(&folder, "dist"), 0);
    build("cp312", &faulty());
    assert_eq!(gate(&folder, "dist"), 1);
}

#[test]
fn a_damaged_baseline_is_not_replaced() {
    let folder = Folder::with(&[("in/k.co", &faulty())]);
    record(&folder, "in", 0, 0);
    let whole = String::from_utf8(folder.read("known.json")).unwrap();
    for (damaged, cure) in [
        (whole.replace("    {", "<<<<<<< HEAD\n    {"), "merge conflict; resolve it"),
        (format!("<<<<<<< HEAD\n{whole}"), "merge conflict; resolve it"),
        (whole.replace("\"count\"", "\"cuont\""), "mend or restore it"),
        (whole[..whole.len() - 9].into(), "mend or restore it"),
    ] {
        write(&folder, "known.json", &damaged);
        let ran = folder.run("verify in --write-baseline known.json");
        assert_eq!((ran.code, folder.read("known.json")), (2, damaged.into_bytes()));
        assert_mentions(&ran.stderr, &[cure, "delete the file"]);
    }
}
