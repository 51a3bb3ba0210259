//! What a project needs to keep the checks on in CI: a settings file, and a baseline of known findings.

mod baseline;
mod entries;
mod identity;
mod known;
mod place;
mod record;
mod scope;
mod settings;

pub use baseline::Baseline;
pub(crate) use identity::Identities;
pub use settings::Settings;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::name::Name;
use crate::base::text::{escaped, escaped_path};
use crate::error::{Error, Result};

/// Reads one byte more than `limit` at most, which is enough for [`check_size`].
fn read_start(file: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Error::io(file, error))
}

fn check_size(file: &Path, size: usize, what: &str, limit: usize) -> Result<()> {
    let problem = || format!("{} is past the limit of {} MiB for a {what}", escaped_path(file), limit >> 20);
    if size > limit { Err(Error::invalid_input(problem())) } else { Ok(()) }
}

/// A fault in a file that the user keeps, in the form that editors jump to.
fn refusal(file: &Path, line: usize, problem: impl Display) -> Error {
    Error::invalid_input(format!("{}:{line}: {problem}", escaped_path(file)))
}

/// A parser's message with the line that it is about, in which a character that cannot be seen is spelt out.
fn quoting(message: &str, text: &str, line: usize) -> String {
    let line = text.lines().nth(line.saturating_sub(1)).map(|line| line.trim_matches([' ', '\t']));
    let place =
        line.filter(|line| !line.is_empty()).map(|line| format!(", in {}", Name::from(line).quoted()));
    (escaped(message) + &place.unwrap_or_default()).replace("\\\"", "\"").replace("\\'", "'")
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// Without the byte order mark that some editors write.
fn text_of<'b>(file: &Path, bytes: &'b [u8]) -> Result<&'b str> {
    let text = str::from_utf8(bytes).map_err(|error| {
        refusal(file, line_at(bytes, error.valid_up_to()), "this is not UTF-8 text; save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn too_new(what: &str, version: u64, newest: u64) -> String {
    let release = env!("CARGO_PKG_VERSION");
    format!(
        "this {what} has format version {version}, and hsa-loader {release} reads up to {newest}; update hsa-loader"
    )
}
