//! The settings and the commands that docs/ci.md shows.

use super::*;
use crate::support::archive::zipped;
use crate::support::bundle::bundle;
use crate::support::project_file;

#[test]
fn the_manuals_recipe_passes_a_known_fault_and_stops_a_new_one() {
    let manual = std::fs::read_to_string(project_file("docs/ci.md")).unwrap();
    let block = |language: &str| {
        manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    let wheel = |code: &[u8]| zipped(&[("demo/libk.so", &bundle(&[("gfx90a", code)]))]);
    let folder = Folder::with(&[
        ("pyproject.toml", block("toml").as_bytes()),
        ("released/demo-1.0-py3-none-any.whl", &wheel(&faulty())),
        ("dist/demo-1.1-py3-none-any.whl", &wheel(&faulty())),
    ]);
    let codes = |language| {
        let commands = block(language).lines().filter_map(|line| line.split_once("hsa-loader "));
        commands.map(|(_, line)| folder.run(line.split(['>', '#']).next().unwrap()).code).collect::<Vec<_>>()
    };
    assert_eq!((codes("sh"), codes("yaml")), (vec![0, 0], vec![0, 0, 0]));
    write(&folder, "dist/demo-1.1-py3-none-any.whl", wheel(&with_error(Object(faulty()), 0, 70_000).0));
    assert_eq!(codes("yaml"), [1, 1, 1]);
}
