//! Why a library could not be opened.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fmt;

/// The failure of [`Api::open`](crate::Api::open).
#[derive(Debug, Clone)]
pub struct OpenError {
    library: OsString,
    cause: Cause,
}

#[derive(Debug, Clone)]
enum Cause {
    Load(String),
    MissingSymbol(&'static str),
}

impl OpenError {
    pub(crate) fn load(library: &OsStr, error: &libloading::Error) -> Self {
        // The system's own words are in the source; the error itself only names the call.
        let reason = error.source().unwrap_or(error).to_string();
        Self { library: library.to_owned(), cause: Cause::Load(reason) }
    }

    pub(crate) fn symbol(library: &OsStr, name: &'static str) -> Self {
        Self { library: library.to_owned(), cause: Cause::MissingSymbol(name) }
    }

    /// The first function that every ROCr has and the library lacks, or `None` if it could not be loaded at all.
    pub fn missing_symbol(&self) -> Option<&str> {
        match self.cause {
            Cause::Load(_) => None,
            Cause::MissingSymbol(name) => Some(name),
        }
    }
}

impl fmt::Display for OpenError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let library = self.library.to_string_lossy();
        match &self.cause {
            Cause::Load(reason) => {
                let reason = reason.strip_prefix(&format!("{library}: ")).unwrap_or(reason);
                write!(formatter, "cannot load {library}: {reason}")
            }
            Cause::MissingSymbol(name) => {
                write!(formatter, "{library} has no function `{name}`, so it is not ROCr 5.2 or later")
            }
        }
    }
}

impl Error for OpenError {}
