//! JSON for lists that may run to many thousands of kernels.

use std::io::{self, Write};

use serde_json::Value;

use super::json::FORMAT_VERSION;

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
