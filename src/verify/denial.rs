//! What `--deny` takes, also in the layer's settings and the C API.

use std::str::FromStr;

use super::Verifier;
use crate::base::parse::ParseError;
use crate::rule::Rule;

/// One rule, or with `None` all warnings.
#[derive(Clone, Copy, Debug)]
pub struct Denial(Option<Rule>);

const ALL_WARNINGS: &str = "warnings";

impl Denial {
    /// The text that parses to it.
    pub fn name(self) -> &'static str {
        self.0.map_or(ALL_WARNINGS, Rule::name)
    }

    /// The verifier, with those findings as errors.
    pub fn apply(self, verifier: Verifier) -> Verifier {
        match self.0 {
            Some(rule) => verifier.deny(rule),
            None => verifier.deny_warnings(),
        }
    }
}

impl FromStr for Denial {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Ok(Self(if text.trim().eq_ignore_ascii_case(ALL_WARNINGS) { None } else { Some(text.parse()?) }))
    }
}
