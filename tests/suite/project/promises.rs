//! The command's flags and JSON keys against their listings in `api/`. `UPDATE_DOCS=1` rewrites those.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::command::{Folder, Ran, command, run};
use crate::support::gpu::on_simulated;
use crate::support::{assert_is_current, fixture, project_file};

/// The first words of the indented lines under a heading of the help.
fn items<'h>(help: &'h str, heading: &str) -> impl Iterator<Item = &'h str> {
    let section = help.split(heading).nth(1).unwrap().split("\n\n").next().unwrap();
    section.lines().filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next())
}

#[test]
fn the_flags_are_those_in_the_listing() {
    let mut listing = String::new();
    for command in items(&run("-h").stdout, "Commands:").filter(|command| *command != "help") {
        listing += &format!("{command}\n");
        for line in run(&format!("{command} -h")).stdout.lines() {
            // Long names stand in a column of their own, after any short one.
            let flag = line.trim_start().split("  ").next().unwrap();
            if line.find("--") == Some("  -h, ".len()) && flag != "-h, --help" {
                listing += &format!("{command} {flag}\n");
            }
        }
    }
    assert_is_current("api/flags.txt", &listing);
}

fn add_keys(path: &str, value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        // These hold the file's own keys.
        _ if path.ends_with(".notes") => {}
        Value::Array(items) => items.iter().for_each(|item| add_keys(&format!("{path}[]"), item, keys)),
        Value::Object(members) => members.iter().for_each(|(key, value)| {
            keys.insert(format!("{path}.{key}"));
            add_keys(&format!("{path}.{key}"), value, keys);
        }),
        _ => {}
    }
}

const MENDED: &[u8] = br#"{"format": "hsa-loader baseline", "format_version": 1,
    "findings": [{"file": "other", "rule": "metadata-missing", "count": 1}]}"#;

#[test]
#[ignore = "needs ROCr"]
fn the_json_keys_are_those_in_the_listing() {
    on_simulated("gfx90a", |_| {
        let example = |name: &str| std::fs::read(project_file("examples").join(name)).unwrap();
        let folder = Folder::with(&[
            ("all/bare", &example("fill.hsaco")),
            ("all/brig", &example("scale.brig")),
            ("all/cut", &example("saxpy.hsaco")[..100]),
            ("all/empty-1.co", b""),
            ("all/empty-2.co", b""),
            ("all/faulty", &crate::command::source_lines::without_its_wait()),
            ("all/sound", &fixture("gfx90a.hsaco")),
            ("mended.json", MENDED),
            ("settings.toml", b"format-version = 1"),
            ("other", &fixture("launches.hsaco")),
        ]);
        let mut keys = BTreeSet::new();
        for line in [
            "verify all",
            "verify all --write-baseline known.json",
            "verify all other --config settings.toml --baseline known.json --exclude cut --only gfx90a",
            "verify other --baseline mended.json",
            "verify all other --target gfx90a,gfx1030",
            "list all",
            "extract all -o out",
            "inspect all --metadata --instructions",
            "disassemble all",
            "diff all other",
            "edit all/sound -o edited --set amdhsa.kernels[0].sgpr_count=200",
            "check-launch all/sound --kernel saxpy --target gfx90a --blocks 0 --block 64",
            "check-launch all/sound --kernel reverse --target gfx90a --blocks 1 --block 64 --arg buffer:256",
            "load all/bare",
            "devices",
            "doctor all --exclude cut",
            "explain",
        ] {
            let mut with_gpus = command(line.split(' ').chain(["--format", "json"]));
            let document =
                Ran::of(with_gpus.env_remove("ROCR_VISIBLE_DEVICES").current_dir(&folder.0)).json();
            add_keys(&format!("{} ", line.split(' ').next().unwrap()), &document, &mut keys);
        }
        assert_is_current("api/json.txt", &keys.into_iter().map(|key| key + "\n").collect::<String>());
    });
}
