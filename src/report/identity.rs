//! What makes two findings of different builds the same one, and what a baseline has made of an outcome.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Baselines store it, so it holds no message, offset or version. Entries are sorted by its fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) file: String,
    /// As text, since a baseline may outlive a rule.
    pub(crate) rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kernel: Option<String>,
    /// Whether it is only a warning before the user's severities. A harmless case must not stand for one that fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) warning: bool,
}

/// One of the things that a finding on a whole library or folder says are lacking.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// By its stable name.
    File(Box<str>),
    /// By a checksum, since names are too many and too long to keep.
    Kernel(u32),
}

/// As a baseline stores it. Not escaped.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(name) => f.write_str(name),
            Self::Kernel(checksum) => write!(f, "#{checksum:08x}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BaselineUse {
    pub(crate) file: Option<PathBuf>,
    /// The findings that it has set aside.
    pub(crate) known: usize,
    pub(crate) stale: Vec<StaleEntry>,
    /// If the baseline was made from this very outcome.
    pub(crate) rewrite: Option<Rewrite>,
}

/// What became of the entries of the baseline that was in the file before.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rewrite {
    pub(crate) dropped: Vec<Identity>,
    /// Those that the check has not looked for.
    pub(crate) kept: Vec<Identity>,
}

/// An entry of a baseline, of which fewer were found.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct StaleEntry {
    #[serde(flatten)]
    pub(crate) identity: Identity,
    pub(crate) count: usize,
    pub(crate) found: usize,
    /// It does not say which input it is from, so no check drops it.
    #[serde(skip)]
    pub(crate) is_of_version_1: bool,
}
