//! What links mean, in a directory and in an archive alike. Paths are inside an input, with `/` between their names.

use super::companion::CompanionKind;
use super::unopened::{is_named_like_container, is_named_like_kernels};
use crate::base::limits;

/// The folder that a path is in, and its last name.
pub(super) fn split_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Whether a member's path was kept as it is stored, so that no other path reads the same.
pub(super) fn is_exact(path: &str) -> bool {
    path.len() < limits::MEMBER_NAME_BYTES / 2 && !path.contains(char::REPLACEMENT_CHARACTER)
}

/// Whether its name says that a library opens it from this folder. Such a file counts in each folder that links to it.
pub(super) fn is_side_file(path: &str) -> bool {
    let name = split_name(path).1;
    CompanionKind::named(name).is_some()
        || is_named_like_kernels(name)
        || (is_side_folder(name) && !is_named_like_container(name))
}

/// Whether it is named for a processor. The side files in such a folder count for the folder above it.
pub(super) fn is_side_folder(path: &str) -> bool {
    split_name(path).1.split("gfx").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}

/// What a link at `link` holds, if it leads to `target`.
pub(super) fn relative(link: &str, target: &str) -> String {
    let folders: Vec<_> = link.rsplit_once('/').map_or(Vec::new(), |(folder, _)| folder.split('/').collect());
    let names: Vec<_> = target.split('/').filter(|name| !name.is_empty()).collect();
    let shared = folders.iter().zip(&names).take_while(|(a, b)| a == b).count();
    let way = [&vec![".."; folders.len() - shared][..], &names[shared..]].concat();
    if way.is_empty() { ".".into() } else { way.join("/") }
}

/// Where a link in `folder` leads, if no other link is on the way.
pub(super) fn joined(folder: &str, target: &str) -> String {
    let mut way = Vec::new();
    for name in if target.starts_with('/') { "" } else { folder }.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => way.truncate(way.len().saturating_sub(1)),
            _ => way.push(name),
        }
    }
    way.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_holds_the_shortest_way_to_its_target() {
        for (link, holds, target) in [
            ("a/l", "k", "a/k"),
            ("a/b/l", "../c/k", "a/c/k"),
            ("l", "a/k", "a/k"),
            ("a/l", ".", "a"),
            ("a/l", "..", ""),
        ] {
            assert_eq!(relative(link, target), holds);
            assert_eq!(joined(link.rsplit_once('/').map_or("", |(folder, _)| folder), holds), target);
        }
        assert_eq!(joined("a", "/b/./k"), "b/k");
    }
}
