//! Printing for lists that may run to many thousands of kernels.

use std::io::{self, Write};

use serde_json::Value;

use crate::output::json::FORMAT_VERSION;
use crate::output::shown;

/// Escaped, and cut in the middle: templates of one family tend to differ at their ends.
pub fn shortened(name: &str, width: usize) -> String {
    let characters: Vec<_> = shown(name).chars().collect();
    if characters.len() <= width {
        return characters.into_iter().collect();
    }
    let tail = width / 3;
    characters[..width - tail - 1]
        .iter()
        .chain(&['…'])
        .chain(&characters[characters.len() - tail..])
        .collect()
}

/// A demangled name that is too long first loses its parameters and the casts of its template arguments.
pub fn short_name(demangled: &str, width: usize) -> String {
    if demangled.len() <= width {
        return shown(demangled);
    }
    let mut depth = 0_usize;
    let outside_parentheses = demangled.chars().filter(|character| {
        depth += usize::from(*character == '(');
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(*character == ')'));
        outside
    });
    shortened(outside_parentheses.collect::<String>().trim_start_matches("::"), width)
}

/// A JSON document that is written as it is made, a list item to a line.
pub struct JsonStream<'a>(&'a mut dyn Write);

impl<'a> JsonStream<'a> {
    pub fn start(output: &'a mut dyn Write) -> io::Result<Self> {
        write!(output, "{{\n  \"format_version\": {FORMAT_VERSION}")?;
        Ok(Self(output))
    }

    pub fn member(&mut self, key: &str, value: &Value) -> io::Result<()> {
        write!(self.0, ",\n  \"{key}\": {value}")
    }

    /// Each item prints as JSON.
    pub fn list(&mut self, key: &str, items: impl Iterator<Item = impl std::fmt::Display>) -> io::Result<()> {
        write!(self.0, ",\n  \"{key}\": [")?;
        let mut any = false;
        for item in items {
            write!(self.0, "{}\n    {item}", if any { "," } else { "" })?;
            any = true;
        }
        write!(self.0, "{}]", if any { "\n  " } else { "" })
    }

    pub fn end(self) -> io::Result<()> {
        writeln!(self.0, "\n}}")
    }
}
