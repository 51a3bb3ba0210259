//! Finds the declarations that a later release has added to bindgen's output.

use std::collections::HashSet;

/// Each declaration with its attributes. bindgen's output has no empty lines, and indents what is inside braces.
fn items(text: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    for line in text.split_inclusive('\n') {
        item += line;
        if line == "}\n" || line.ends_with(";\n") && !item.contains("{\n") {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

/// The C name that a declaration belongs to. That of an anonymous union is the struct's around it.
fn name(item: &str) -> Option<&str> {
    let head = item.lines().find(|line| !line.starts_with('#'))?;
    let mut words = head.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| ["const", "type", "struct", "union", "fn", "as", "for"].contains(word))?;
    words.next()?.split("__bindgen").next()
}

/// The declarations of `later` whose names `base` does not have.
pub(crate) fn added(base: &str, later: &str) -> String {
    let base = items(base);
    let known: HashSet<_> = base.iter().map(|item| name(item)).collect();
    items(later).into_iter().filter(|item| !known.contains(&name(item))).collect()
}
