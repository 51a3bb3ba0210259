//! `hsa-loader.toml` and `[tool.hsa-loader]`.

use super::*;
use crate::support::archive::zipped;
use crate::support::command::{Ran, command};
use crate::support::{assert_mentions, fixture};

fn project(settings: &str) -> Folder {
    Folder::with(&[("hsa-loader.toml", settings.as_bytes()), ("a/k.co", &faulty()), ("b/k.co", &faulty())])
}

fn run_in(folder: &Folder, below: &str, line: &str) -> Ran {
    Ran::of(command(line.split(' ')).current_dir(folder.0.path().join(below)))
}

#[test]
fn a_later_table_wins_over_an_earlier_one_and_a_flag_over_all() {
    let folder = project(&format!(
        "allow = ['{ERROR}']\n[[per-path]]\npaths = ['*.co']\ndeny = ['{ERROR}']\n[[per-path]]\npaths = 'b'\nwarn = '{ERROR}'"
    ));
    let said = |severities: [&str; 2]| {
        vec![format!("{} {ERROR} a/k.co", severities[0]), format!("{} {ERROR} b/k.co", severities[1])]
    };
    assert_eq!(verdict(&folder, "verify a b"), (1, said(["error", "warning"])));
    assert_eq!(verdict(&folder, "verify a/k.co b/k.co"), (1, said(["error", "warning"])));
    assert_eq!(verdict(&folder, &format!("verify a b --warn {ERROR}")), (0, said(["warning"; 2])));
    assert_eq!(verdict(&folder, &format!("verify a b --allow {ERROR}")), (0, vec![]));
    assert_eq!(verdict(&folder, "verify a b --no-config"), (1, said(["error"; 2])));
}

#[test]
fn severities_by_path_reach_into_archives_and_hold_for_verdicts_and_damage() {
    let wheel = zipped(&[
        ("a/own.co", &doubtful()),
        ("a/vendor/k.co", &doubtful()),
        ("a/vendor/empty.co", b""),
        ("a/vendor/libhost.so", &fixture("libhost.so")),
        ("a/libown.so", &fixture("libhost.so")),
    ]);
    let settings = format!(
        "deny = 'warnings'\n[[per-path]]\npaths = ['vendor', 'vendors']\nallow = '{WARNING}, target-missing, kernel-file-unusable'"
    );
    let folder = Folder::with(&[("a.whl", &wheel), ("hsa-loader.toml", settings.as_bytes())]);
    let ran = folder.run("verify a.whl --target gfx90a:xnack- --show-all --format json");
    assert_eq!((ran.code, ran.json()["findings"].as_array().unwrap().len()), (1, 1));
    assert_eq!(ran.json()["findings"][0]["within"][0], "a/own.co");
    assert_eq!(ran.json()["left_out"]["idle_patterns"], serde_json::json!(["vendors"]));
    let text = folder.run("verify a.whl --target gfx1030").stdout;
    assert!(text.contains("libown.so") && !text.contains("libhost.so"), "{text}");
}

#[test]
fn the_nearest_file_counts_and_its_paths_start_from_its_folder() {
    let folder = project("exclude = './a'\nbaseline = 'ci/known.json'");
    write(&folder, "ci/pyproject.toml", "[project]\nname = {{ a template }}");
    assert_eq!(run_in(&folder, "ci", "verify .. --write-baseline known.json").code, 0);
    let ran = run_in(&folder, "ci", "verify ..");
    assert_eq!(ran.code, 0);
    assert_mentions(&ran.stdout, &["excluded: ../a\n", "settings: ", "hsa-loader.toml\n", "1 known finding"]);
    assert_eq!(run_in(&folder, "ci", "verify .. --no-baseline").code, 1);
    assert_eq!(run_in(&folder, "ci", "list .. --format json").json()["summary"]["objects"], 1);

    write(&folder, "ci/pyproject.toml", "[project]\nname = 'a'\n[tool.hsa-loader]\nexclude = ['b']");
    assert_eq!(run_in(&folder, "ci", "verify ..").code, 1);
    assert_eq!(run_in(&folder, "ci", "verify .. --config ../hsa-loader.toml").code, 0);
}

#[test]
fn neither_an_input_nor_the_settings_choose_what_is_loaded() {
    let allowance = format!("allow = '{ERROR}'");
    let folder = Folder::with(&[("in/hsa-loader.toml", allowance.as_bytes()), ("in/k.co", &faulty())]);
    assert_eq!(folder.run("verify in").code, 1);
    assert_eq!(["verify k.co", "load k.co"].map(|line| run_in(&folder, "in", line).code), [0, 1]);
}

#[test]
fn each_key_does_what_its_flag_does() {
    let folder = Folder::with(&[
        ("in/a.co", &Object::sample().set("0/.sgpr_count", "20").0),
        ("in/b.co", &fixture("external.hsaco")),
        ("in/c.co", &fixture("gfx11-generic.hsaco")),
    ]);
    let output =
        |flags: &str| folder.run(&format!("verify in {flags}")).stdout.replace("settings: file\n", "");
    for (setting, flags) in [
        ("target = ['MI300X', 'gfx90a;gfx1030']", "--target gfx942,gfx90a,gfx1030"),
        ("only = 'gfx1100'", "--only gfx1100"),
        ("rocm = 6.0", "--rocm 6.0"),
        ("\u{feff}Non_Strict = true\r\n", "--non-strict"),
        ("format-version = 1\nno-code = true", "--no-code"),
        ("no-flow = true", "--no-flow"),
        ("[tool.hsa_loader]\ncapability = ['external-symbols']", "--capability external-symbols"),
    ] {
        write(&folder, "file", setting);
        assert_eq!(output("--config file"), output(flags), "{setting}");
        assert_ne!(output(flags), output(""), "{setting}");
    }
    write(&folder, "file", "target = 'gfx942'");
    assert_eq!(output("--config file --only gfx1100"), output("--only gfx1100"));
}

#[test]
fn a_wrong_file_is_refused_with_its_line_and_the_nearest_name() {
    let (own, shared) = ("hsa-loader.toml", "pyproject.toml");
    for (name, text, line, said) in [
        (own, "# gate\n\nexlude = ['a']", 3, "`exclude`"),
        (own, "zzz = 1", 1, "baseline"),
        (own, "allow = [\n'target-missing',\n'target-mising',\n]", 3, "`target-missing`"),
        (own, "no-code = 'yes'", 1, "true or false"),
        (own, "no-code = true\nno_code = false", 2, "twice"),
        (own, "\ntarget = gfx942", 2, "not TOML"),
        (own, "no-code\u{a0}= true", 1, "no-code\\u{a0}"),
        (own, "\nexclude = ['a[']", 2, "no path pattern"),
        (own, "[[per-path]]\npath = 'a'", 2, "`paths`"),
        (own, "[[per-path]]\npaths = 'a'\n[[per-path]]\nallow = 'target-missing'", 3, "no `paths`"),
        (own, "[diff]\nexclude = 'a'", 2, "above this table"),
        (own, "[diff.threshold]\nvgprs = 1\nsgpr = 1", 3, "`sgprs`"),
        (own, "later = 1\nformat-version = 2", 2, "update hsa-loader"),
        (shared, "[project]\n[tool.hsa-loader]\ntagret = 'gfx942'", 3, "`target`"),
        (shared, "[project]\n[tool.hsa-laoder]\ntarget = 'gfx942'", 2, "[tool.hsa-loader]"),
        (shared, "[project]\n[hsa-loader]\ntarget = 'gfx942'", 2, "[tool.hsa-loader]"),
    ] {
        let ran = Folder::with(&[(name, text.as_bytes()), ("k.co", &sound())]).run("verify k.co");
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{text}");
        assert_mentions(&ran.stderr, &[&format!("{name}:{line}: "), said]);
    }
}

#[test]
fn native_with_no_gpu_stops_only_what_needs_the_device() {
    // No GPU is of use under this override, so the test holds on a machine that has one.
    let folder = project("\ntarget = ['gfx90a', 'Native']");
    let run = |line: &str| {
        Ran::of(command(line.split(' ')).current_dir(&folder.0).env("HSA_OVERRIDE_GFX_VERSION", "none"))
    };
    let lines = ["list a", "diff a b", "verify a --target gfx90a", "verify a"];
    assert_eq!(lines.map(|line| run(line).code), [0, 0, 1, 2]);
    assert_mentions(&run("verify a").stderr, &["hsa-loader.toml:2: ", "no GPU"]);
    write(&folder, "hsa-loader.toml", "only = ['native', 'sm_90']");
    assert_eq!(run("list a").code, 2);
}

#[test]
fn a_text_under_a_target_is_told_what_demands_code_and_how_to_check_it() {
    let folder = project("target = 'gfx90a'");
    write(
        &folder,
        "k.s",
        ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels: []\n...\n.end_amdgpu_metadata\n",
    );
    let ran = folder.run("verify k.s");
    assert_mentions(&ran.stdout, &["`target` in the settings, demands code for gfx90a", "--only gfx90a"]);
    assert_eq!((ran.code, folder.run("verify k.s --only gfx90a").code), (1, 0));
}
