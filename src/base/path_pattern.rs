//! Globs on the paths of inputs, which go on inside archives.

use std::fmt;
use std::path::{self, Component, Path, PathBuf};
use std::str::FromStr;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::limits;
use super::parse::ParseError;

/// A glob, as `--exclude` takes it. An archive counts as a folder, and what matches a folder matches all that is in it.
///
/// A pattern matches at any depth, unless it starts with `/`, `./` or `../`. `*` and `?` stay within one name, `**`
/// stands for any folders, and `[ab]` and `{a,b}` are alternatives.
///
/// ```
/// let inputs = hsa_loader::Inputs::new().path("examples").exclude("fill.*".parse()?);
/// assert!(hsa_loader::Verifier::new().check_inputs(&inputs)?.is_ok());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone)]
pub struct PathPattern {
    text: String,
    /// The folder that it is read from.
    folder: PathBuf,
    is_anchored: bool,
    globs: GlobSet,
}

/// Where an input lies, whatever the working folder is. Links are not followed: patterns are on the names that users see.
#[derive(Clone, Debug, Default)]
pub(crate) struct InputPath(pub(crate) PathBuf);

impl InputPath {
    pub(crate) fn of(path: &Path) -> Self {
        let mut plain = PathBuf::new();
        for part in path::absolute(Path::new(".").join(path)).as_deref().unwrap_or(path).components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                part => plain.push(part),
            }
        }
        Self(plain)
    }
}

impl PathPattern {
    /// A pattern that is read from `folder`, as a settings file's are from its own. Parsing takes the working folder.
    pub fn in_folder(text: &str, folder: impl AsRef<Path>) -> Result<Self, ParseError> {
        let refused = |why: &str| ParseError::of(text, format_args!("is no path pattern: {why}"));
        // As it is pasted from a finding.
        let whole = text.trim().replace(" › ", "/");
        let mut glob = &whole[..];
        while let Some(rest) = ["/", "./", "../"].iter().find_map(|start| glob.strip_prefix(start)) {
            glob = rest;
        }
        let start = &whole[..whole.len() - glob.len()];
        let glob = glob.trim_end_matches('/');
        match glob {
            "" | "." | ".." => return Err(refused("it names no file or folder")),
            _ if whole.starts_with('!') => return Err(refused("`!` cannot take another pattern back")),
            _ if whole.len() > limits::PATTERN_BYTES => return Err(refused("it is too long")),
            _ => {}
        }
        let (mut globs, depth) = (GlobSetBuilder::new(), if start.is_empty() { "**/" } else { "" });
        let invalid = |error: globset::Error| refused(&error.kind().to_string().escape_debug().to_string());
        for below in ["", "/**"] {
            let glob = format!("{depth}{glob}{below}");
            globs.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
        }
        Ok(Self {
            text: text.trim().into(),
            folder: InputPath::of(&folder.as_ref().join(start)).0,
            is_anchored: !start.is_empty(),
            globs: globs.build().map_err(invalid)?,
        })
    }

    /// `steps` lead from the input to a file in it.
    pub(crate) fn matches(&self, input: &InputPath, steps: &[impl AsRef<str>]) -> bool {
        let names = steps.iter().flat_map(|step| step.as_ref().split('/'));
        let mut path = input.0.clone();
        path.extend(names.filter(|name| !["", "."].contains(name)));
        // The folders above a project or above an input are not theirs: a checkout may well lie in `/home/tests`.
        let top = match input.0.parent() {
            Some(parent) if !self.is_anchored && !input.0.starts_with(&self.folder) => parent,
            _ => &self.folder,
        };
        path.strip_prefix(top).is_ok_and(|path| path != "" && self.globs.is_match(path))
    }
}

impl FromStr for PathPattern {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::in_folder(text, ".")
    }
}

/// As it was written. Not escaped.
impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, input: &str, steps: &[&str]) -> bool {
        let pattern = PathPattern::in_folder(pattern, "/home/tests/project").unwrap();
        pattern.matches(&InputPath::of(&Path::new("/home/tests/project").join(input)), steps)
    }

    #[test]
    fn a_pattern_matches_whole_names_at_any_depth_and_inside_archives() {
        let in_wheel = |pattern| matches(pattern, "dist", &["a.whl", "./a/lib/libk.so"]);
        let found =
            ["libk.so", "*.so", "lib", "lib/", "a/lib", "a.whl/a", "*.whl › a/lib", "a/**/*.so", "dist"];
        for pattern in
            found.into_iter().chain(["lib{j,k}.so", " lib[jk].s?\r\n", "**/lib/**", "./dist/*.whl"])
        {
            assert!(in_wheel(pattern), "{pattern}");
        }
        for pattern in ["k.so", "libk", "LIBK.SO", "a/*.so", "./a.whl", "/dist", "../dist"] {
            assert!(!in_wheel(pattern), "{pattern}");
        }
        assert!(in_wheel("/home/*/project/dist") && in_wheel("../project/dist/a.whl/a"));
    }

    #[test]
    fn the_folders_above_the_project_or_the_input_do_not_count() {
        for input in [".", "build", "../other", "/opt/tests/lib"] {
            assert!(
                !matches("tests", input, &["k.co"]) && !matches("**/tests/**", input, &["k.co"]),
                "{input}"
            );
        }
        assert!(matches("build/vendor", "build/vendor/k.co", &[]));
        assert!(matches("lib/rocblas", "/opt/rocm/lib", &["rocblas/k.co"]));
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        for text in ["", " ", "/", "./", ".", "!keep.so", "lib[k.so", "{a,b", &"a".repeat(2000)] {
            assert!(
                text.parse::<PathPattern>().unwrap_err().to_string().contains("no path pattern"),
                "{text}"
            );
        }
    }
}
