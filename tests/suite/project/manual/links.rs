//! Links within the project.

use std::fs;

use super::pages;
use crate::support::project_file;

/// The lines outside fenced blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

fn links(page: &str) -> impl Iterator<Item = &str> {
    let targets = prose(page).flat_map(|line| line.split("](").skip(1));
    targets.map(|rest| rest.split(')').next().unwrap()).filter(|target| !target.contains("://"))
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    let changelog = ("CHANGELOG.md".to_owned(), fs::read_to_string(project_file("CHANGELOG.md")).unwrap());
    for (path, page) in pages().into_iter().chain([changelog]) {
        for link in links(&page) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let own = project_file(&path);
            let target = if file.is_empty() { own } else { own.parent().unwrap().join(file) };
            let has_heading =
                |text: String| prose(&text).any(|it| it.starts_with('#') && anchor(it) == fragment);
            if !target.exists() || !(fragment.is_empty() || fs::read_to_string(target).is_ok_and(has_heading))
            {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(project_file("README.md")).unwrap();
    let is_listed = |path: &String| path == "README.md" || links(&readme).any(|link| link == path);
    let unlisted = Vec::from_iter(pages().into_iter().map(|(path, _)| path).filter(|path| !is_listed(path)));
    assert!(unlisted.is_empty(), "README.md has no link to {unlisted:?}");
}
