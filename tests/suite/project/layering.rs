//! The library's modules import only from those before them in the table of docs/architecture.md.
//!
//! It reads paths, so it does not see a call of a method that a later module adds to an earlier one's type.

use std::collections::HashMap;
use std::fs;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

use crate::support::project_file;

type Path = Vec<String>;

/// What a file says outside its `#[cfg(test)]` parts.
#[derive(Default)]
struct Source {
    /// The paths that start with `crate`, `self` or `super`, each from the crate's root.
    paths: Vec<Path>,
    /// The modules that it declares for tests alone.
    test_modules: Vec<Path>,
    /// The constants of `Rule` that it declares, and those that it names.
    rules_declared: Vec<String>,
    rules_named: Vec<String>,
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Reads the path or `use` tree at the start of `rest` onto `path`, and gives what follows it.
fn read_tree<'t>(mut path: Path, mut rest: &'t [TokenTree], paths: &mut Vec<Path>) -> &'t [TokenTree] {
    while let [first, after @ ..] = rest {
        rest = after;
        match first {
            TokenTree::Group(branches) => {
                for branch in tokens(branches.stream()).split(|it| is(it, ",")).filter(|it| !it.is_empty()) {
                    read_tree(path.clone(), branch, paths);
                }
                return rest;
            }
            _ if is(first, "crate") => path.clear(),
            _ if is(first, "super") => drop(path.pop()),
            _ if is(first, "self") => {}
            _ => path.push(first.to_string()),
        }
        match rest {
            [one, two, after @ ..] if is(one, ":") && is(two, ":") => rest = after,
            _ => break,
        }
    }
    paths.push(path);
    rest
}

impl Source {
    fn of(module: &[String], text: &str) -> Self {
        let mut source = Self::default();
        source.read(module, &tokens(text.parse().unwrap()));
        source
    }

    fn read(&mut self, module: &[String], mut rest: &[TokenTree]) {
        let inside = |name: &TokenTree| [module, &[name.to_string()]].concat();
        loop {
            rest = match rest {
                [hash, attribute, item @ ..] if is(hash, "#") && is_for_tests(attribute) => {
                    let end = item.iter().position(|it| is_block(it) || is(it, ";") || is(it, ","));
                    let (item, after) = item.split_at(end.map_or(item.len(), |end| end + 1));
                    if let [.., word, name, _] = item
                        && is(word, "mod")
                    {
                        self.test_modules.push(inside(name));
                    }
                    after
                }
                // In a macro, the name has a `$` before it.
                [word, name, TokenTree::Group(body), after @ ..]
                | [word, _, name @ TokenTree::Ident(_), TokenTree::Group(body), after @ ..]
                    if is(word, "mod") =>
                {
                    self.read(&inside(name), &tokens(body.stream()));
                    after
                }
                [start, one, two, ..]
                    if ["crate", "self", "super"].iter().any(|it| is(start, it))
                        && is(one, ":")
                        && is(two, ":") =>
                {
                    read_tree(module.into(), rest, &mut self.paths)
                }
                [word, bang, body @ TokenTree::Group(rules), ..]
                    if is(word, "rules") && is(bang, "!") && is_block(body) =>
                {
                    self.rules_declared
                        .extend(tokens(rules.stream()).iter().step_by(2).map(ToString::to_string));
                    // Its `cases` are for tests alone.
                    &rest[3..]
                }
                [word, one, _, name, after @ ..] if is(word, "Rule") && is(one, ":") => {
                    self.rules_named.push(name.to_string());
                    after
                }
                [TokenTree::Group(group), after @ ..] => {
                    self.read(module, &tokens(group.stream()));
                    after
                }
                [_, after @ ..] => after,
                [] => return,
            }
        }
    }
}

fn is_for_tests(attribute: &TokenTree) -> bool {
    let text = attribute.to_string().replace(' ', "");
    text == "[cfg(test)]" || text.starts_with("[cfg(all(test,")
}

/// The modules in order, and the one that each rule and each of the root's re-exports comes from.
struct Layers {
    order: Vec<String>,
    exported: HashMap<String, String>,
}

impl Layers {
    fn new(order: Vec<String>, root: &str) -> Self {
        let paths = Source::of(&[], &root.replace("pub use ", "use crate::")).paths;
        let exported =
            paths.into_iter().map(|path| (path.last().unwrap().clone(), path[0].clone())).collect();
        Self { order, exported }
    }

    /// What a file of `module` takes from a later one. A glob of the root takes from all.
    fn violations(&self, module: &str, source: &Source) -> Vec<String> {
        let rank = |module: &str| self.order.iter().position(|known| known == module).unwrap_or(usize::MAX);
        let is_later = |path: &&Path| {
            path.first().is_none_or(|first| rank(self.exported.get(first).unwrap_or(first)) > rank(module))
        };
        let rules = source.rules_named.iter().filter(|name| self.exported.contains_key(*name));
        let rules: Vec<_> = rules.map(|name| vec![name.clone()]).collect();
        source.paths.iter().chain(&rules).filter(is_later).map(|path| path.join("::")).collect()
    }
}

/// The names in the first column of the table under "The library".
fn documented_order() -> Vec<String> {
    let page = fs::read_to_string(project_file("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("The library\n")).unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(|name| name.trim_end_matches('/').into())
        .collect()
}

#[test]
fn no_module_imports_from_a_later_one() {
    let mut layers =
        Layers::new(documented_order(), &fs::read_to_string(project_file("src/lib.rs")).unwrap());
    let mut sources = Vec::new();
    for file in WalkDir::new(project_file("src")).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = file.strip_prefix(project_file("src")).unwrap().to_str().unwrap();
        let Some(name) = name.strip_suffix(".rs").filter(|it| *it != "lib" && !it.starts_with("bin/")) else {
            continue;
        };
        let module: Path = name.trim_end_matches("/mod").split('/').map(String::from).collect();
        sources.push((Source::of(&module, &fs::read_to_string(&file).unwrap()), module));
    }
    let (mut found, mut documented): (Vec<_>, _) =
        (sources.iter().map(|it| it.1[0].clone()).collect(), layers.order.clone());
    found.sort();
    found.dedup();
    documented.sort();
    assert_eq!(found, documented, "the modules in src, and in docs/architecture.md");

    for (source, module) in &sources {
        layers.exported.extend(source.rules_declared.iter().map(|name| (name.clone(), module[0].clone())));
    }
    assert_eq!(layers.exported["ARGUMENT_OVERLAP"], "verify");
    let for_tests: Vec<_> = sources.iter().flat_map(|(source, _)| &source.test_modules).collect();
    let mut wrong = Vec::new();
    for (source, module) in
        sources.iter().filter(|(_, module)| !for_tests.iter().any(|it| module.starts_with(it)))
    {
        let uses = layers.violations(&module[0], source);
        wrong.extend(uses.iter().map(|path| format!("{} uses {path}", module.join("::"))));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_later_module_is_seen_however_its_path_is_written() {
    let layers = Layers::new(
        ["base", "report", "verify"].map(String::from).into(),
        "pub use verify::{Verifier, LATE_RULE};\npub use base::name::Name;",
    );
    let violations =
        |text| layers.violations("report", &Source::of(&["report".into(), "cause".into()], text)).len();
    for text in [
        "use crate::verify::Verifier;",
        "use crate::Verifier;",
        "use crate::*;",
        "const FIRST: Rule = Rule::LATE_RULE;",
        "use crate::{base::{a, b}, verify};",
        "use super::super::verify::Verifier;",
        "use super::{Finding, super::Verifier};",
        "mod inner { use super::super::super::verify; }",
        "fn f() { println!(\"{:?}\", crate::Verifier::new()); }",
        "macro_rules! m { () => { $crate::verify::check() }; }",
        "#[cfg(test)] mod tests {} use crate::verify;",
    ] {
        assert_eq!(violations(text), 1, "{text}");
    }
    for text in [
        "use crate::{Name, base::limits}; use super::Finding; use self::inner::X; pub(crate) fn f() {}",
        "/// [`crate::Verifier`]\nconst TEXT: &str = \"crate::verify\"; // crate::verify",
        "mod inner { use super::super::Finding; }",
        "macro_rules! m { ($name:ident) => { mod $name { use super::super::Finding; } }; }",
        "#[cfg(test)] mod tests { use crate::Verifier; }",
    ] {
        assert_eq!(violations(text), 0, "{text}");
    }
}

#[test]
fn nothing_is_public_and_hidden() {
    let files = WalkDir::new(project_file("src")).into_iter().map(|entry| entry.unwrap().into_path());
    let hiding =
        files.filter(|file| fs::read_to_string(file).is_ok_and(|text| text.contains("#[doc(hidden)]")));
    assert_eq!(hiding.collect::<Vec<_>>(), [] as [std::path::PathBuf; 0]);
}
