//! The library's modules import only from those before them, so there is no cycle.

use std::fs;

use walkdir::WalkDir;

use crate::support::project_file;

/// The order of docs/architecture.md.
const ORDER: &str = "limits name demangle parse target rule report error file elf msgpack isa container brig spirv \
    metadata descriptor code_object kernel_names verify launch edit runtime internal";

/// The first name after each `crate::`, and each one in `crate::{…}`.
fn imports(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name =
        |text: &str| text.trim().chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').collect();
    let names = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').map(first_name).collect(),
        None => vec![first_name(rest)],
    });
    names.filter(|name: &String| !name.is_empty()).collect()
}

#[test]
fn no_module_imports_from_a_later_one() {
    assert_eq!(imports("use crate::a::B;\nuse crate::{c, d::E};\n// crate::f"), ["a", "c", "d"]);
    let rank = |module: &str| ORDER.split(' ').position(|known| known == module).expect(module);
    let root = project_file("src");
    for file in WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let inside = file.strip_prefix(&root).unwrap().with_extension("");
        let module = inside.iter().next().unwrap_or_default().to_str().unwrap();
        if file.extension().is_some_and(|ending| ending == "rs") && !["bin", "lib"].contains(&module) {
            for import in imports(&fs::read_to_string(&file).unwrap()) {
                assert!(rank(&import) <= rank(module), "{} imports {import}", file.display());
            }
        }
    }
}
