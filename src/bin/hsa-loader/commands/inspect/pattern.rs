use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::escape::shown;

/// Part of a kernel's name, in which `*` stands for anything. Letter case and spaces do not count.
#[derive(Clone)]
pub struct Pattern {
    typed: String,
    folded: String,
}

fn fold(text: &str) -> String {
    text.to_lowercase().replace(char::is_whitespace, "")
}

impl FromStr for Pattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        // Profilers print a return type and ROCr a symbol's suffix, but the names matched have neither.
        let name = text.trim();
        let name = name.strip_prefix("void ").or(name.strip_suffix(".kd")).unwrap_or(name);
        Ok(Self { typed: text.into(), folded: fold(name) })
    }
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let name = fold(name);
        self.folded.split('*').try_fold(name.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", shown(&self.typed))
    }
}
