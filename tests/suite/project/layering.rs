//! The library's modules import only from those before them, so there is no cycle.

use std::fs;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::support::project_file;

/// The order of docs/architecture.md.
const ORDER: &str = "base target rule report error format container brig spirv code_object namesakes coverage analysis verify input launch inspect \
    edit runtime output validation registry internal";

/// The first name after each `crate::`, and each one in `crate::{…}`.
fn imports(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name =
        |text: &str| text.trim().chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').collect();
    let names = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').map(first_name).collect(),
        None => vec![first_name(rest)],
    });
    names.filter(|name: &String| !name.is_empty()).collect()
}

/// Each file's path below `src` without its ending, and its text.
fn sources() -> impl Iterator<Item = (PathBuf, String)> {
    let files = WalkDir::new(project_file("src")).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")).map(|file| {
        (
            file.strip_prefix(project_file("src")).unwrap().with_extension(""),
            fs::read_to_string(&file).unwrap(),
        )
    })
}

#[test]
fn no_module_imports_from_a_later_one() {
    assert_eq!(imports("use crate::a::B;\nuse crate::{c, d::E};\n// crate::f"), ["a", "c", "d"]);
    let rank = |module: &str| ORDER.split(' ').position(|known| known == module).expect(module);
    for (file, text) in sources().filter(|(file, _)| !file.starts_with("bin") && !file.starts_with("lib")) {
        let module = file.iter().next().unwrap().to_str().unwrap();
        for import in imports(&text) {
            assert!(rank(&import) <= rank(module), "{} imports {import}", file.display());
        }
    }
}
