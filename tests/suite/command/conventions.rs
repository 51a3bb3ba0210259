//! The command line as scripts rely on it: exit codes, JSON keys and flags.

use std::process::Stdio;

use hsa_loader::Rule;
use serde_json::{Value, json};

use crate::support::command::{Folder, Ran, command, run};
use crate::support::object::*;
use crate::support::tools::{self, installed};
use crate::support::{assert_mentions, fixture};

#[test]
fn json_has_the_documented_shape() {
    let object = Object::sample().set("0/.args/2/.size", "eight");
    let ran = Folder::with(&[("a.hsaco", &object.0), ("lib.so", &fixture("libhost.so"))])
        .run("verify lib.so a.hsaco --format json");
    let (document, offset) = (ran.json(), object.0.windows(6).position(|bytes| bytes == b"\xa5eight"));
    assert_eq!((ran.code, &document["format_version"]), (1, &json!(1)));
    assert_eq!(
        document["summary"],
        json!({"files": 2, "objects": 5, "kernels": 7, "errors": 1, "warnings": 0})
    );
    let has = |found: &Value, expected: Value| {
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(found.get(key), Some(value), "{key}"));
    };
    has(
        &document["objects"][2],
        json!({"source": "lib.so", "within": [".hip_fatbin", "bundle 0"], "kind": "code-object",
               "target": "gfx90a:xnack-", "code_object_version": 5, "kernels": 1}),
    );
    has(
        &document["findings"][0],
        json!({"rule": "metadata-wrong-type", "severity": "error", "source": "a.hsaco", "object": 4, "kernel": "saxpy",
               "path": "amdhsa.kernels[0].args[2].size", "offset": offset}),
    );
}

#[test]
fn text_reads_like_a_compiler_and_escapes_names() {
    let object = Object::sample().set("0/.name", "sax\x1b[2Jpy").set("0/.args/3/.offset", 286);
    let ran = Folder::with(&[("a.hsaco", &object.0)]).run("verify a.hsaco");
    let place = "--> a.hsaco › gfx90a › amdhsa.kernels[0].args[3].offset";
    assert_mentions(
        &ran.stdout,
        &["error[argument-outside-segment]: ", "sax\\u{1b}[2Jpy", place, "help: ", "1 error"],
    );
    assert!(!ran.stdout.contains('\x1b'));
}

#[test]
fn files_without_device_code_each_get_their_own_sentence() {
    let host = std::fs::read("/bin/sh").unwrap();
    let folder = Folder::with(&[
        ("empty", b""),
        ("text", b"kernel void k() {}\r\n"),
        ("host", &host),
        ("other", b"\x89PNG\0"),
    ]);
    for verb in ["verify", "load"] {
        for (file, cause) in
            [("empty", "is empty"), ("text", "is text"), ("host", "host binary"), ("other", "\\x89PNG")]
        {
            let ran = folder.run(&format!("{verb} {file}"));
            assert_eq!((ran.code, ran.stdout.trim().lines().count()), (1, 3), "{}", ran.stdout);
            assert_mentions(&ran.stdout, &["error[no-device-code]", cause]);
        }
        let missing = folder.run(&format!("{verb} absent"));
        assert_eq!((missing.code, missing.stdout.as_str(), missing.stderr.lines().count()), (2, "", 1));
        assert_mentions(&missing.stderr, &["absent", "No such file"]);
    }
    assert_eq!(folder.run("verify empty --format json").json()["findings"][0]["object"], Value::Null);
}

#[test]
fn flags_change_the_verdict() {
    let untyped = Object::sample().set("0/.vgpr_count", "4");
    let folder = Folder::with(&[("untyped", &untyped.0), ("external", &fixture("external.hsaco"))]);
    for (flags, code) in [
        ("untyped", 1),
        ("untyped --non-strict", 0),
        ("untyped --non-strict --deny warnings", 1),
        ("untyped --non-strict --deny metadata-coerced", 1),
        ("untyped --non-strict --deny WARNINGS --allow Metadata_Coerced", 0),
        ("untyped --warn metadata-wrong-type", 0),
        ("external", 1),
        ("external --capability external-symbols", 0),
        ("external --capability everything", 2),
        ("external --allow no-such-rule", 2),
        ("external -j 0", 2),
    ] {
        assert_eq!(folder.run(&format!("verify {flags}")).code, code, "{flags}");
    }
}

#[test]
fn dump_writes_each_object_before_and_after_coercion() {
    let folder = Folder::with(&[
        ("untyped", &Object::sample().set("1/.vgpr_count", "0x6").0),
        ("rdna", &Object::rdna().0),
    ]);
    assert_eq!(folder.run("verify rdna untyped --non-strict --dump out/dump").code, 0);
    for (when, count) in [("before", json!("0x6")), ("after", json!(6))] {
        let dump: Value =
            serde_json::from_slice(&folder.read(&format!("out/dump/0001-gfx90a.{when}.json"))).unwrap();
        assert_eq!(dump["metadata"][0]["amdhsa.kernels"][1][".vgpr_count"], count);
        assert_eq!(dump["descriptors"]["reverse.kd"]["group_segment_fixed_size"], 256);
    }
    assert_eq!(std::fs::read_dir(folder.0.path().join("out/dump")).unwrap().count(), 4);
    assert_eq!(folder.run("verify rdna --dump untyped").code, 2);
}

#[test]
fn load_without_a_gpu_says_so_and_fails_only_on_request() {
    let line = "load examples/saxpy.hsaco";
    assert_mentions(&run(line).stdout, &["software checks only"]);
    let (relaxed, strict) =
        (run(&format!("{line} --format json")), run(&format!("{line} --format json --require-device")));
    let document = relaxed.json();
    assert_eq!((relaxed.code, &document["mode"], &document["device"]), (0, &json!("software"), &Value::Null));
    assert_eq!((strict.code, &strict.json()["findings"][0]["rule"]), (1, &json!("device-unavailable")));
}

#[test]
fn explain_knows_every_rule() {
    let listing = run("explain").stdout;
    assert!(Rule::all().eq(listing.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap())));
    assert_mentions(
        &run("explain ARGUMENT-OVERLAP").stdout,
        &[Rule::ARGUMENT_OVERLAP.problem(), Rule::ARGUMENT_OVERLAP.help()],
    );
    assert_eq!(run("explain note-invalid --format json").json()["rules"][0]["binding"], true);
    assert_eq!(run("explain overlap").code, 2);
}

#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let line = "verify examples/saxpy.hsaco tests/fixtures/libhost.so tests/fixtures/external.hsaco --format json -j";
    let one = run(&format!("{line} 1"));
    assert_eq!(one.json()["summary"]["objects"], 26 + 4 + 1);
    for threads in [5, 256] {
        assert_eq!(one.stdout, run(&format!("{line} {threads}")).stdout);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::of(command(["verify", "tests/fixtures/external.hsaco"]).stdout(Stdio::from(writer)));
    assert_eq!((ran.code, ran.stderr.as_str()), (1, ""));
}

#[test]
#[ignore = "needs the SARIF schema and jsonschema"]
fn sarif_passes_its_schema() {
    let ran = run("verify tests/fixtures --target gfx1100 --format sarif");
    let results = &ran.json()["runs"][0]["results"];
    assert!(results.as_array().unwrap().iter().any(|result| result["ruleId"] == "target-missing"));
    let folder = Folder::with(&[("report.sarif", ran.stdout.as_bytes())]);
    let mut validate = std::process::Command::new("/usr/bin/jsonschema");
    validate.arg("-i").arg(folder.0.path().join("report.sarif")).arg(installed("sarif/schema.json"));
    tools::run(&mut validate);
}

#[test]
fn completions_and_the_man_page_know_the_commands_and_their_flags() {
    for line in ["completions bash", "completions zsh", "completions fish", "man"] {
        assert_mentions(&run(line).stdout, &["verify", "extract", "rocm"]);
    }
}

#[test]
fn load_names_each_file_of_a_directory_as_verify_does() {
    let folder = Folder::with(&[("in/a", &fixture("gfx90a.hsaco")), ("in/b/c", &fixture("libhost.so"))]);
    let places = |command: &str| {
        let json = folder.run(&format!("{command} in --format json")).json();
        let objects = json["objects"].as_array().unwrap().iter();
        let places: Vec<_> =
            objects.map(|object| format!("{} {}", object["source"], object["within"])).collect();
        (json["summary"]["files"].clone(), places)
    };
    assert_eq!(places("load"), places("verify"));
    assert_eq!(places("verify").0, 2);
}
