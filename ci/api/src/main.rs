//! Prints a line for each public item in the rustdoc JSON file that it is given.

use std::collections::{BTreeSet, HashSet};
use std::error::Error;

/// Automatic traits that are unstable, or that no caller of this crate has a reason to rely on.
const NOT_PROMISED: [&str; 4] = ["Freeze for", "Unpin for", "UnwindSafe for", "StructuralPartialEq for"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-api RUSTDOC_JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    // Sorted, so that the listing does not change when an item moves to another file.
    let (mut trait_impls, mut lines) = (HashSet::new(), BTreeSet::new());
    for item in api.items() {
        let line = item.to_string().replace("hsa_loader::", "");
        if line.starts_with("impl") && line.contains(" for ") {
            trait_impls.insert(item.id());
        } else if line.starts_with("impl") {
            continue;
        }
        // A trait's methods follow from the line that names it.
        let is_implied =
            line.starts_with("pub fn") && item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        if !is_implied && !NOT_PROMISED.iter().any(|name| line.contains(name)) {
            lines.insert(line);
        }
    }
    lines.iter().for_each(|line| println!("{line}"));
    Ok(())
}
