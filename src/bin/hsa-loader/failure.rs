use std::fmt;
use std::path::Path;

use crate::escape::shown_path;

/// Why a command could not do its job. It ends with exit code 2.
#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    pub fn reading(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("cannot read {}: {cause}", shown_path(path)))
    }

    pub fn writing(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("cannot write {}: {cause}", shown_path(path)))
    }
}

impl From<hsa_loader::Error> for Failure {
    fn from(error: hsa_loader::Error) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
