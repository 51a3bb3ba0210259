//! The one way out: results as text, JSON and SARIF, exactly as the command prints them.
//!
//! ```
//! use hsa_loader::output::{Document, Options};
//! use hsa_loader::{Inputs, Verifier};
//!
//! let outcome = Verifier::new().check_inputs(&Inputs::new().path("examples/saxpy.hsaco"))?;
//! let mut text = Vec::new();
//! outcome.write_text(&mut text, Options::new())?;
//! assert!(String::from_utf8(text)?.ends_with("no errors, no warnings\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod anonymous;
mod changes;
mod devices;
mod diff;
mod disassembly;
mod disassembly_text;
mod doctor;
mod findings;
mod gate;
mod inspection;
mod inspection_text;
mod json;
mod launch;
mod listing;
mod loading;
mod missing_code;
mod packages;
mod rules;
mod sarif;
mod text;
mod verification;
mod yaml;

use std::io::{self, Write};

pub use changes::EditAttempt;
pub use devices::DeviceList;
pub use json::FORMAT_VERSION;
use json::write_json;
pub use listing::Extraction;
pub use sarif::write_sarif;

/// A result that can be printed. Writes are many and small, so give it a buffered writer.
pub trait Document {
    /// For people. Names from files are escaped, and the wording may change.
    fn write_text(&self, output: &mut dyn Write, options: Options) -> io::Result<()>;

    /// For programs, with the keys that the command's manual lists.
    fn write_json(&self, output: &mut dyn Write, options: Options) -> io::Result<()>;

    /// Whether the text ends with `inconclusive`: no error was found, but what matters was not looked at.
    fn is_inconclusive(&self) -> bool {
        false
    }
}

/// How much is printed, and whether in color.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    shows_all: bool,
    has_color: bool,
}

impl Options {
    /// No color, each cause once, and in text only the first few of anything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each finding stands by itself, and text leaves nothing out.
    #[must_use]
    pub fn show_all(self, shows_all: bool) -> Self {
        Self { shows_all, ..self }
    }

    /// Whether text has a terminal's escape codes for color.
    #[must_use]
    pub fn color(self, has_color: bool) -> Self {
        Self { has_color, ..self }
    }

    /// How many of `count` things to print, where `few` are enough by default.
    fn shown(self, count: usize, few: usize) -> usize {
        if self.shows_all { count } else { count.min(few) }
    }

    fn palette(self) -> crate::report::Palette {
        if self.has_color { crate::report::Palette::COLORED } else { Default::default() }
    }
}
