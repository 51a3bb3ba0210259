//! `edit` and `fix` as a script sees them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::support::command::{Folder, Ran};
use crate::support::metadata::list;
use crate::support::object::Object;
use crate::support::{assert_mentions, fixture};

fn with_sample() -> Folder {
    Folder::with(&[("in", &Object::sample().0)])
}

fn names_in(folder: &Folder) -> Vec<String> {
    let files = fs::read_dir(&folder.0).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn changes_are_made_in_order_and_printed() {
    let folder = with_sample();
    let line = "edit in -o out --add a=[1] --set amdhsa.kernels[saxpy].group_segment_fixed_size=64 \
        --erase a --set a=[2] --add a[]=3";
    let ran = folder.run(line);
    assert_mentions(
        &ran.stdout,
        &["set amdhsa.kernels[0].group_segment_fixed_size of `saxpy`: 0 → 64", "descriptor", "erased a: [1]"],
    );
    let expected = Object::sample().set("0/.group_segment_fixed_size", 64).set("a", list([2, 3]));
    assert_eq!((ran.code, Object(folder.read("out")).metadata()), (0, expected.metadata()));

    let report = folder.run(&format!("{line} --format json")).json();
    assert_eq!([&report["output"], &report["summary"]["errors"]], [&json!("out"), &json!(0)]);
    let path = "amdhsa.kernels[0].group_segment_fixed_size";
    assert_eq!(
        report["changes"][2],
        json!({"object": 0, "kind": "set-in-descriptor", "path": path, "kernel": "saxpy", "old": 0, "new": 64})
    );
}

#[test]
fn values_are_taken_as_people_type_them() {
    let folder = Folder::with(&[("in", &Object::sample().0), ("value.json", b"\xef\xbb\xbf[1,\r\n 2]\r\n")]);
    for (typed, value) in [
        ("0X1f", 31.into()),
        ("65_536", 65536.into()),
        ("-1", (-1).into()),
        ("18446744073709551615", u64::MAX.into()),
        ("True", true.into()),
        ("by_value", "by_value".into()),
        ("\"a=b\"", "a=b".into()),
        ("\"64\"", "64".into()),
        ("@value.json", list([1, 2])),
    ] {
        assert_eq!(folder.run(&format!("edit in -o out --set [\"k=\"]={typed}")).code, 0, "{typed}");
        assert_eq!(Object(folder.read("out")).metadata(), Object::sample().set("k=", value).metadata());
    }
    for wrong in ["k", "k=", "k=010", "k=64K", "k=[1,", "k=@missing"] {
        assert_eq!(folder.run(&format!("edit in -o out --set {wrong}")).code, 2, "{wrong}");
    }
}

#[test]
fn a_failed_edit_writes_nothing_and_says_why() {
    let folder = with_sample();
    for output in ["in", "new"] {
        let ran = folder.run(&format!("edit in -o {output} --set amdhsa.kernels[0].args[1].offset=0"));
        assert_mentions(&ran.stdout, &["argument-overlap", "nothing was written"]);
        let typo = folder.run(&format!("edit in -o {output} --set amdhsa.kernels[0].vgpr_cont=1"));
        assert_mentions(&typo.stderr, &["`amdhsa.kernels[0].vgpr_count`"]);
        assert_eq!([ran.code, typo.code], [1, 2]);
    }
    assert_eq!([folder.run("fix in -o missing/out").code, folder.run("fix in -o -").code], [2, 2]);
    assert_eq!((names_in(&folder), folder.read("in")), (vec!["in".into()], Object::sample().0));
}

#[test]
#[ignore = "needs bash"]
fn a_failed_write_leaves_the_input_whole() {
    let folder = with_sample();
    let line = "trap '' XFSZ; ulimit -f 1; exec \"$0\" edit in -o in --set a=1";
    let ran = Ran::of(
        Command::new("bash").args(["-c", line, env!("CARGO_BIN_EXE_hsa-loader")]).current_dir(&folder.0),
    );
    assert_mentions(&ran.stderr, &["cannot write in"]);
    assert_eq!((ran.code, names_in(&folder), folder.read("in")), (2, vec!["in".into()], Object::sample().0));
}

#[test]
fn writing_over_the_input_keeps_its_mode_and_links_to_it() {
    let folder = with_sample();
    let [file, link] = ["in", "link"].map(|name| folder.0.path().join(name));
    fs::set_permissions(&file, Permissions::from_mode(0o750)).unwrap();
    symlink("in", &link).unwrap();
    assert_eq!(folder.run("edit link -o link --set a=1").code, 0);
    assert!(link.is_symlink() && file.metadata().unwrap().permissions().mode() & 0o777 == 0o750);
    assert_eq!(Object(folder.read("in")).metadata(), Object::sample().set("a", 1).metadata());
}

#[test]
fn the_help_of_a_finding_leads_to_the_command_that_mends_it() {
    let quoted = Object::sample().set("0/.wavefront_size", "64");
    let folder =
        Folder::with(&[("quoted", &quoted.0), ("old", &Object::sample().set("amdhsa.version/1", 1).0)]);
    assert_mentions(&folder.run("verify quoted").stdout, &["`hsa-loader fix`"]);
    assert_mentions(
        &folder.run("fix quoted -o a").stdout,
        &["coerced amdhsa.kernels[0].wavefront_size", "\"64\" → 64"],
    );
    assert_eq!(
        [folder.run("edit quoted -o b").code, folder.run("edit quoted -o b --non-strict").code],
        [1, 0]
    );
    let help = folder.run("verify old --warn metadata-version-mismatch").stdout;
    folder.run(&format!("edit old -o c --set {}", help.split('\'').nth(1).unwrap()));
    for name in ["a", "b", "c"] {
        assert_eq!(Object(folder.read(name)).note(), Object::sample().note(), "{name}");
    }
}

#[test]
fn other_files_are_told_what_to_do() {
    let folder = Folder::with(&[
        ("host", &fixture("libhost.so")),
        ("old", &fixture("version-2.hsaco")),
        ("text", b"hello"),
    ]);
    for (line, code, advice) in [
        ("fix host", 2, "hsa-loader extract"),
        ("edit host --set a=1", 2, "hsa-loader extract"),
        ("edit old --set a=1", 2, "version 3 or later"),
        ("fix text", 1, "no-device-code"),
    ] {
        let ran = folder.run(&format!("{line} -o out"));
        assert_eq!((ran.code, names_in(&folder).len()), (code, 3), "{line}");
        assert_mentions(&(ran.stdout + &ran.stderr), &[advice]);
    }
}

#[test]
fn names_from_the_file_are_escaped() {
    let folder =
        Folder::with(&[("in", &Object::sample().set("0/.name", "\x1b[2J").set("0/.x", "\u{9b}2J").0)]);
    for (path, code) in [("amdhsa.kernels[0].x", 0), ("amdhsa.kernels[nothing].x", 2)] {
        let ran = folder.run(&format!("edit in -o out --erase {path}"));
        let text = ran.stdout + &ran.stderr;
        assert!(
            ran.code == code && text.contains("\\u{1b}[2J") && !text.contains(['\x1b', '\u{9b}']),
            "{text}"
        );
    }
}
