//! `--write-baseline` and `--baseline`.

use serde_json::json;

use super::*;
use crate::support::archive::{host_binary, zipped};
use crate::support::assert_mentions;
use crate::support::bundle::bundle;
use crate::support::command::unreadable_file;
use crate::support::side_files;

/// As the first release wrote it. It must keep its meaning in every later one.
const VERSION_1: &str = r#"{
  "format": "hsa-loader baseline",
  "format_version": 1,
  "findings": [
    {"file":"demo-*.whl/demo.libs/libk.so","rule":"lds-limit-exceeded","target":"gfx90a","kernel":"reverse","count":1},
    {"file":"demo-*.whl/demo/k.co","rule":"lds-size-mismatch","target":"gfx90a","kernel":"reverse","warning":true,"count":1}
  ]
}
"#;

/// The same for a verdict on a folder, whose lacking files it only counts.
const VERSION_1_WITH_A_GAP: &str = r#"{
  "format": "hsa-loader baseline",
  "format_version": 1,
  "findings": [
    {"file":"library","rule":"tensile-file-missing","target":"gfx90a","count":1}
  ]
}
"#;

/// `#d77d5b74` is the CRC-32 of `tuned_1`, by Python's zlib.
const VERSION_2: &str = r##"{
  "format": "hsa-loader baseline",
  "format_version": 2,
  "written_for": ["dist"],
  "findings": [
    {"in":"dist","file":"library","rule":"tensile-file-missing","target":"gfx90a","count":1,"lacking":["Kernels.so-000-gfx90a.hsaco"]},
    {"in":"dist","file":"library","rule":"tensile-kernel-missing","target":"gfx90a","count":1,"lacking":["#d77d5b74"]}
  ]
}
"##;

fn first_release() -> Folder {
    let wheel = zipped(&[("demo.libs/libk-1a2b3c4d.so.1", &faulty()), ("demo/k.co", &doubtful())]);
    Folder::with(&[("dist/demo-1.0-cp311-cp311-linux_x86_64.whl", &wheel)])
}

fn stored(folder: &Folder) -> String {
    String::from_utf8(folder.read("known.json")).unwrap()
}

/// The exit code and the findings of `new`, against the baseline of `old`.
#[track_caller]
fn against(old: &[u8], new: &[u8], flags: &str) -> (i32, Vec<String>) {
    let folder =
        Folder::with(&[("old/k", old), ("new/k", new), ("old/z.co", &sound()), ("new/z.co", &sound())]);
    assert_eq!(folder.run(&format!("verify old --write-baseline known.json {flags}")).code, 0);
    verdict(&folder, &format!("verify new --baseline known.json {flags}"))
}

#[test]
fn a_baseline_is_written_sorted_and_with_its_version() {
    let folder = first_release();
    let ran = folder.run("verify dist --write-baseline known.json");
    let expected = VERSION_1.replace("\": 1,", "\": 3,\n  \"written_for\": [\"dist\"],");
    let expected = expected.replace("{\"file", "{\"in\":\"dist\",\"file");
    let expected = expected.replace("\"count", "\"python\":\"cp311\",\"count");
    assert_eq!((ran.code, stored(&folder)), (0, expected));
    assert_mentions(&ran.stdout, &["recorded 2 findings in known.json"]);
}

#[test]
fn a_baseline_of_version_1_covers_a_rebuild_with_other_versions_places_and_numbers() {
    let rebuilt =
        bundle(&[("gfx1030", &Object::rdna().0), ("gfx90a", &with_error(Object::sample(), 1, 80_000).0)]);
    let wheel = zipped(&[("demo/k.co", &doubtful()), ("demo.libs/libk-99e0f1aa.so.2.1", &rebuilt)]);
    let [one, other] =
        ["cp312", "cp313"].map(|it| format!("out/demo-2.0rc1+rocm7.2-{it}-{it}-manylinux_2_28_x86_64.whl"));
    let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    let folder = Folder::with(&[(&one, &wheel), (&other, &wheel), ("known.json", windows.as_bytes())]);
    for inputs in ["out", "./out/", &one, &format!("{one} {other}")] {
        assert_eq!(folder.run(&format!("verify {inputs}")).code, 1);
        assert_eq!(
            verdict(&folder, &format!("verify {inputs} --baseline known.json --deny warnings")),
            (0, vec![])
        );
    }
    let json = folder.run("verify out --baseline known.json --format json").json();
    assert_eq!(json["baseline"], json!({"file": "known.json", "known": 4, "stale": []}));
}

#[test]
fn the_same_fault_in_another_kernel_file_or_target_is_new() {
    let new = (1, vec![format!("error {ERROR} new/k")]);
    assert_eq!(against(&faulty(), &with_error(Object(faulty()), 0, 70_000).0, ""), new);
    let rdna = |object| bundle(&[("gfx90a", &faulty()), ("gfx1030", object)]);
    assert_eq!(against(&rdna(&Object::rdna().0), &rdna(&with_error(Object::rdna(), 1, 70_000).0), ""), new);
    let files = |other| zipped(&[("a.co", &faulty()), ("b.co", other)]);
    assert_eq!(against(&files(&sound()), &files(&faulty()), ""), new);
}

fn library(bundles: &[&[(&str, &[u8])]]) -> Vec<u8> {
    let padded = |entries: &&[(&str, &[u8])]| {
        let mut bytes = bundle(entries);
        bytes.resize(bytes.len().next_multiple_of(4096), 0);
        bytes
    };
    host_binary(&[(".hip_fatbin", &bundles.iter().flat_map(padded).collect::<Vec<_>>())]).0
}

#[test]
fn more_of_a_known_finding_fails_and_fewer_pass() {
    let entry = [("gfx90a", &faulty()[..])];
    let (once, twice) = (library(&[&entry]), library(&[&entry, &entry]));
    assert_eq!(against(&once, &twice, ""), (1, vec![format!("error {ERROR} new/k"); 2]));
    assert_eq!(against(&twice, &once, ""), (0, vec![]));
}

#[test]
fn a_known_missing_target_covers_neither_another_device_nor_more_bundles() {
    let both = [("gfx90a", &sound()[..]), ("gfx1030", &Object::rdna().0)];
    let (one, two) = (library(&[&both, &both, &both[..1]]), library(&[&both, &both[..1], &both[..1]]));
    let folder = Folder::with(&[("a/libk.so", &one), ("b/libk.so", &two)]);
    assert_eq!(folder.run("verify a --target gfx1030 --write-baseline known.json").code, 0);
    let run = |line| folder.run(&format!("verify {line} --baseline known.json"));
    assert_eq!(
        ["a --target gfx1030", "b --target gfx1030", "a --target gfx942"].map(|it| run(it).code),
        [0, 1, 1]
    );
    assert!(!run("a --target gfx1030").stdout.contains("throughout"));
    assert_mentions(&run("b --target gfx1030").stdout, &["the baseline has 1 of these, and now there are 2"]);
}

#[test]
fn a_known_gap_in_a_tensile_folder_covers_neither_another_device_nor_a_wider_gap() {
    let build = |name: &str, endings: &[&str]| {
        let whole = side_files::tensile(&["gfx90a", "gfx1030"]);
        side_files::inside(name, endings.iter().fold(whole, |files, it| side_files::without(files, it)))
    };
    for (flags, known, other, wider) in [
        ("--target gfx90a,gfx1030", "lazy_gfx90a.dat", "lazy_gfx1030.dat", "lazy_gfx1030.dat"),
        ("--target gfx90a,gfx1030", "SS_gfx90a.co", "SS_gfx1030.co", "fallback_gfx90a.hsaco"),
        ("--deny warnings", "SS_gfx90a.co", "SS_gfx1030.co", "fallback_gfx90a.hsaco"),
    ] {
        let builds = [
            build("old/6.4/", &[known]),
            build("same/7.2/", &[known]),
            build("other/7.2/", &[other]),
            build("wider/7.2/", &[known, wider]),
        ];
        let folder = side_files::folder(&builds.concat());
        assert_eq!(folder.run(&format!("verify old {flags} --write-baseline known.json")).code, 0);
        let code = |build| folder.run(&format!("verify {build} {flags} --baseline known.json")).code;
        assert_eq!(["same", "other", "wider"].map(code), [0, 1, 1], "{flags} {known}");
    }
}

/// A Tensile folder without one file, and with these kernels in place of `tuned_0` and `tuned_1`.
fn tensile_gap(folder: &str, lacking: &str, tuned: [&str; 2]) -> side_files::Files {
    let whole = side_files::tensile(&["gfx90a"]);
    let mut files = side_files::without(side_files::without(whole, lacking), "SS_gfx90a.co");
    files.push(("TensileLibrary_Type_SS_gfx90a.co".into(), side_files::kernels("gfx90a", tuned)));
    side_files::inside(&format!("{folder}/library/"), files)
}

#[test]
fn a_lacking_file_or_kernel_of_tensile_does_not_cover_another() {
    let builds = [
        tensile_gap("dist", "000-gfx90a.hsaco", ["tuned_0", "other"]),
        tensile_gap("file", "fallback_gfx90a.hsaco", ["tuned_0", "other"]),
        tensile_gap("kernel", "000-gfx90a.hsaco", ["other", "tuned_1"]),
    ];
    let folder = side_files::folder(&builds.concat());
    folder.run("verify dist --target gfx90a --write-baseline known.json");
    assert_eq!(stored(&folder), VERSION_2.replace("\": 2,", "\": 3,"));
    write(&folder, "known.json", VERSION_2);
    let run = |build| folder.run(&format!("verify {build} --target gfx90a --baseline known.json"));
    assert_eq!(["dist", "file", "kernel"].map(|build| run(build).code), [0, 1, 1]);
    assert_mentions(
        &run("file").stdout,
        &["does not have 1 of those that are lacking, such as `TensileLibrary_"],
    );
}

#[test]
fn a_gap_of_version_1_is_still_known_and_gets_its_names_when_it_is_written_again() {
    let folder = side_files::folder(&tensile_gap("dist", "000-gfx90a.hsaco", ["tuned_0", "tuned_1"]));
    write(&folder, "known.json", VERSION_1_WITH_A_GAP);
    assert_eq!(verdict(&folder, "verify dist --target gfx90a --baseline known.json"), (0, vec![]));
    folder.run("verify dist --target gfx90a --write-baseline known.json");
    assert_mentions(&stored(&folder), &["\"lacking\":[\"Kernels.so-000-gfx90a.hsaco\"]"]);
}

#[test]
fn a_lacking_kernel_of_a_folder_covers_itself_after_a_rebuild_and_no_other() {
    let build = |own: &str, hash: &str| {
        let file = |processor: &str, letter: &str| {
            let names = [16, 32].map(|bits| format!("{letter}{bits}.intern.{hash}"));
            (format!("hsa/{processor}/{letter}.co"), side_files::kernels(processor, [&names[0], &names[1]]))
        };
        let files = [file("gfx90a", "a"), file("gfx90a", "b"), file("gfx90a", "c"), file("gfx1030", own)];
        zipped(&side_files::borrowed(&files))
    };
    let code = |new: &[u8]| against(&build("a", "9f3c2a17"), new, "--target gfx1030 --deny warnings").0;
    assert_eq!([code(&build("a", "be40d851")), code(&build("b", "9f3c2a17"))], [0, 1]);
}

#[test]
fn a_lacking_bundle_covers_itself_in_another_place_and_no_other() {
    let build = |bundles: [(&str, bool); 2]| {
        let objects = bundles.map(|(name, is_whole)| {
            let processors = &["gfx90a", "gfx1030"][..1 + usize::from(is_whole)];
            Vec::from_iter(processors.iter().map(|it| (it.to_string(), side_files::kernels(it, [name, "z"]))))
        });
        library(&[&side_files::borrowed(&objects[0]), &side_files::borrowed(&objects[1])])
    };
    let code = |old, new| against(&build(old), &build(new), "--target gfx1030").0;
    let known = [("a", true), ("b", false)];
    assert_eq!([code(known, [("b", false), ("a", true)]), code(known, [("a", false), ("b", true)])], [0, 1]);
    // Where all were lacking, no bundle had code to lose.
    assert_eq!(code([("a", false), ("b", false)], [("c", false), ("d", false)]), 0);
}

#[test]
fn writing_keeps_what_it_has_not_looked_for_and_drops_what_is_gone() {
    let wheel = |code: &[u8]| zipped(&[("k.co", code)]);
    let folder = Folder::with(&[
        ("a/k.co", &faulty()),
        ("a/rdna.co", &with_error(Object::rdna(), 1, 70_000).0),
        ("b/lib/j.co", &doubtful()),
        ("w-1-cp311.whl", &wheel(&sound())),
        ("w-1-cp312.whl", &wheel(&faulty())),
    ]);
    let (paths, target) = ("a b w-1-cp311.whl w-1-cp312.whl", "--target gfx1030");
    let record = |line: &str| folder.run(&format!("verify {line} --write-baseline known.json"));
    record(&format!("{paths} {target}"));
    let entries = || {
        let mut stored: serde_json::Value = serde_json::from_str(&stored(&folder)).unwrap();
        let findings = stored["findings"].as_array_mut().unwrap();
        findings.retain(|entry| entry["count"] != 0);
        for entry in findings {
            entry.as_object_mut().unwrap().remove("unread");
        }
        stored
    };
    let whole = entries();
    for line in [
        format!("{paths} --only gfx1030"),
        paths.into(),
        format!("{paths} {target} --exclude j.co"),
        format!("{paths} {target} --exclude ./b"),
        format!("{paths} {target} --exclude *cp312*"),
        format!("{paths} {target} --allow {ERROR}"),
        format!("a {target}"),
        format!("a b w-1-cp311.whl {target}"),
    ] {
        for _ in 0..2 {
            assert_mentions(&record(&line).stdout, &["baseline: dropped no lines"]);
            assert_eq!(entries(), whole, "{line}");
        }
    }
    std::fs::remove_file(folder.0.path().join("a/k.co")).unwrap();
    write(&folder, "b/lib/j.co", sound());
    record(&format!("{paths} {target}"));
    let now = stored(&folder);
    assert!(now.contains("rdna.co") && !now.contains("\"k.co") && !now.contains(WARNING), "{now}");
}

#[test]
fn a_baseline_or_a_settings_file_past_its_limit_is_refused() {
    let folder = first_release();
    for (flag, start, mebibytes) in [("--config", "no-flow = true", 4), ("--baseline", VERSION_1, 64)] {
        write(&folder, "file", start.to_owned() + &" ".repeat((mebibytes << 20) + 1 - start.len()));
        for file in ["file", "/dev/zero"] {
            let ran = folder.run_capped(&format!("verify dist {flag} {file}"), 400);
            assert_eq!(ran.code, 2);
            assert_mentions(&ran.stderr, &[&format!("past the limit of {mebibytes} MiB")]);
        }
    }
    assert_eq!(folder.run("verify dist --write-baseline file").code, 2);
}

#[test]
fn what_is_mended_is_named_and_does_not_fail() {
    let folder = Folder::with(&[("known.json", VERSION_1.as_bytes())]);
    write(
        &folder,
        "demo-3-py3-none-any.whl",
        zipped(&[("demo/k.co", &doubtful()), ("r.co", &Object::rdna().0)]),
    );
    let run = |flags| folder.run(&format!("verify . --baseline known.json {flags}"));
    assert_eq!(run("").code, 0);
    assert_mentions(
        &run("--show-all").stdout,
        &["1 known finding,", "1 stale line", "delete them", "libk.so › gfx90a › reverse"],
    );
    assert!(!run("--only gfx1030").stdout.contains("stale"));
}

#[test]
fn known_damage_is_still_named_as_unchecked_and_never_stands_for_a_whole_build() {
    let folder = Folder::with(&[("in/a.whl", &zipped(&[("k.co", &sound())])[..200]), ("in/k.co", &sound())]);
    assert_eq!(folder.run("verify in").code, 1);
    assert_eq!(folder.run("verify in --write-baseline known.json").code, 0);
    let ran = folder.run("verify in --baseline known.json");
    assert!(ran.code == 0 && ran.stdout.contains("not checked: some or all of in/a.whl"), "{}", ran.stdout);
    assert_eq!(folder.run("verify in/a.whl --baseline known.json").code, 1);
}

#[test]
fn writing_replaces_only_a_baseline_and_only_with_a_whole_one() {
    let folder = Folder::with(&[("in/k.co", &faulty()), ("empty/notes", b"text")]);
    let newer = VERSION_1.replace("\": 1,", "\": 4,");
    unreadable_file(&folder, "locked.co");
    for (old, inputs) in [
        (&sound()[..], "in"),
        (b"{\"name\": \"hsa-loader baseline\"}", "in"),
        (newer.as_bytes(), "in"),
        (VERSION_1.as_bytes(), "empty"),
        (VERSION_1.as_bytes(), "in locked.co"),
        (VERSION_1.as_bytes(), "in absent.co"),
    ] {
        write(&folder, "file", old);
        assert_eq!(folder.run(&format!("verify --write-baseline file {inputs}")).code, 2);
        assert_eq!(folder.read("file"), old);
    }
    for old in ["", VERSION_1] {
        write(&folder, "file", old);
        assert_eq!(folder.run("verify in --write-baseline file").code, 0);
        assert_eq!(folder.run("verify in --baseline file").code, 0);
    }
}

#[test]
fn a_wrong_baseline_is_refused_with_its_line() {
    let folder = first_release();
    assert_mentions(
        &folder.run("verify dist --baseline file").stderr,
        &["no baseline file", "--write-baseline"],
    );
    let report = folder.run("verify dist --format json").stdout;
    for (text, said) in [
        (VERSION_1.replace("\": 1,", "\": 4,"), ["file:3: ", "update hsa-loader"]),
        (VERSION_1.replace("    {", "<<<<<<< HEAD\n    {"), ["file:5: ", "merge conflict"]),
        (VERSION_1.replace("\"warning\"", "\"warn\""), ["file:6: ", "`warn`"]),
        (VERSION_1.replace("\"count\":1},", "\"count\":-1},"), ["file:5: ", "-1"]),
        (report, ["file:1: ", "is no baseline"]),
        (String::new(), ["file:1: ", "--write-baseline"]),
    ] {
        write(&folder, "file", text);
        let ran = folder.run("verify dist --baseline file");
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.stderr, &said);
    }
}

#[test]
fn a_rule_and_a_target_may_be_typed_as_in_a_flag() {
    let folder = first_release();
    write(&folder, "known.json", VERSION_1.replace(ERROR, "LDS_Limit_Exceeded ").replace("gfx90a", "GFX90A"));
    assert_eq!(verdict(&folder, "verify dist --baseline known.json"), (0, vec![]));
}

#[test]
fn a_baseline_outlives_a_rule() {
    let folder = first_release();
    write(&folder, "known.json", VERSION_1.replace(WARNING, "a-rule-of-old"));
    let (code, findings) = verdict(&folder, "verify dist --baseline known.json");
    assert!(code == 0 && findings.len() == 1 && findings[0].contains(WARNING));
}
