//! The README and `docs/`: every example prints what its page shows, and every link leads somewhere.
//! `docs/testing.md` says how to write an example.

mod inputs;
mod links;
mod terminal;

use std::fs;

use self::terminal::Terminal;
use crate::support::project_file;

/// Stands for any text in a line, and on a line of its own for any lines.
const GAP: &str = "…";
const NOT_OUTPUT: &str = "not output";
const SOURCE_LANGUAGES: [&str; 8] = ["sh", "rust", "c", "cpp", "python", "asm", "toml", "yaml"];

/// Each page's path and text.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(project_file("docs")).unwrap();
    let mut paths = Vec::from_iter(docs.map(|it| format!("docs/{}", it.unwrap().file_name().display())));
    paths.push("README.md".into());
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(project_file(&path)).unwrap())).collect()
}

/// A fenced block that is not source code.
struct Output {
    place: String,
    /// What an HTML comment on the line above says.
    comment: String,
    lines: Vec<String>,
}

fn outputs_of(path: &str, page: &str) -> Vec<Output> {
    let (mut outputs, mut above, mut lines) = (Vec::new(), "", page.lines().zip(1..));
    while let Some((line, number)) = lines.next() {
        if let Some(language) = line.trim_start().strip_prefix("```") {
            let body = lines.by_ref().map(|(line, _)| line.to_owned());
            let body = body.take_while(|line| line.trim() != "```").collect();
            let comment = above.strip_prefix("<!--").and_then(|it| it.strip_suffix("-->"));
            let comment = comment.unwrap_or_default().trim().to_owned();
            if !SOURCE_LANGUAGES.contains(&language.split(',').next().unwrap()) && comment != NOT_OUTPUT {
                outputs.push(Output { place: format!("{path}:{number}"), comment, lines: body });
            }
        }
        above = line;
    }
    outputs
}

/// The list of rules is generated, and its examples are tested with their rules.
fn outputs() -> Vec<Output> {
    let written = pages().into_iter().filter(|(path, _)| path != "docs/rules.md");
    written.flat_map(|(path, page)| outputs_of(&path, &page)).collect()
}

impl Output {
    fn has_command(&self) -> bool {
        self.lines.first().is_some_and(|line| line.starts_with("$ "))
    }

    /// Each command, with the lines that are shown below it.
    fn commands(&self) -> impl Iterator<Item = (String, &[String])> {
        self.lines.chunk_by(|_, next| !next.starts_with("$ ")).map(|lines| {
            let continued = lines.iter().take_while(|line| line.ends_with('\\')).count();
            let (typed, shown) = lines.split_at(continued + 1);
            let shown = shown.strip_suffix(&[String::new()]).unwrap_or(shown);
            (typed.join(" ").replace(" \\ ", " ").replacen("$ ", "", 1), shown)
        })
    }
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(GAP) else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|printed| {
        (0..=printed.len()).filter_map(|at| printed.get(at..)).any(|end| line_matches(rest, end))
    })
}

fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([GAP, rest @ ..], _) => (0..=printed.len()).any(|at| lines_match(rest, &printed[at..])),
        ([first, rest @ ..], [line, later @ ..]) => line_matches(first, line) && lines_match(rest, later),
        _ => shown.is_empty() && printed.is_empty(),
    }
}

#[test]
fn only_a_gap_lets_the_output_differ() {
    let printed = ["ok", "at 0x7f00, past", "done"];
    assert!(lines_match(&["…", "at 0x…, past", "done", "…"], &printed));
    for shown in [&["ok", "done"][..], &["ok", "at 0x…, past"], &["…", "at 0x…, before", "…"], &[]] {
        assert!(!lines_match(shown, &printed), "{shown:?}");
    }
}

#[test]
fn every_block_of_output_has_its_command() {
    let bare = |outputs: Vec<Output>| {
        Vec::from_iter(outputs.into_iter().filter(|it| !it.has_command()).map(|it| it.place))
    };
    assert_eq!(bare(outputs_of("page", "```sh\nls\n```\n```\nok\n```\n```text\n$ ls\n```")), ["page:4"]);
    let untested = bare(outputs());
    assert!(
        untested.is_empty(),
        "no test produces {untested:?}: start each with `$ COMMAND`, or put `<!-- {NOT_OUTPUT} -->` above it"
    );
}

#[test]
#[ignore = "needs HIP, clang 22, Python and librocrand"]
fn every_command_prints_what_its_page_shows() {
    let (terminal, mut stale) = (Terminal(inputs::folder()), String::new());
    let examples = Vec::from_iter(outputs().into_iter().filter(Output::has_command));
    assert!(!examples.is_empty());
    for example in examples {
        for (command, shown) in example.commands() {
            let printed = terminal.run(&example.comment, &command);
            let shown = Vec::from_iter(shown.iter().map(String::as_str));
            if !lines_match(&shown, &Vec::from_iter(printed.lines())) {
                stale += &format!("\n--- {}\n$ {command}\n{printed}", example.place);
            }
        }
    }
    assert!(
        stale.is_empty(),
        "{stale}\nThe pages show something else. Paste these in, with {GAP} for what varies or is left out."
    );
}
