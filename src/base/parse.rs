//! Names and numbers as people type them.

use std::fmt;

use crate::base::name::Name;

/// Text that is not the target, rule, release or other name that it was read as. `?` turns it into an
/// [`Error`](crate::Error).
///
/// ```
/// let error = "argument-overlaps".parse::<hsa_loader::Rule>().unwrap_err();
/// assert!(error.to_string().contains("`argument-overlap`"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(pub(crate) String);

impl ParseError {
    /// `problem` is the end of a sentence about the text.
    pub(crate) fn of(text: &str, problem: impl fmt::Display) -> Self {
        Self(format!("{} {problem}", Name::from(text).quoted()))
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ParseError {}

/// Finds `text` among `names`, in any letter case and with `_` for `-`. The error suggests the nearest.
pub(crate) fn look_up<T: Copy>(what: &str, text: &str, names: &[(&str, T)]) -> Result<T, ParseError> {
    let wanted = text.trim().to_lowercase().replace('_', "-");
    names.iter().find(|(name, _)| name.replace('_', "-") == wanted).map(|(_, item)| *item).ok_or_else(|| {
        let nearest = Name::from(wanted.as_str()).nearest(names.iter().map(|(name, _)| Name::from(*name)));
        ParseError(Name::from(text).is_no(what, nearest))
    })
}
