//! The targets of links, as paths inside an input with `/` between their names.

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
