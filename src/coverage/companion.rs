//! What is kept of the files that a verdict needs beside the device code. `input/companions.rs` reads them.

use std::path::Path;

use crate::format::tensile::{Library, Unread};
use crate::report::{Origin, Subject};

#[derive(Clone, Debug)]
#[allow(dead_code, reason = "the verdict does not read them yet")]
pub(crate) struct Companion {
    /// Where the file lies in its input. `within` is empty if it is the input itself.
    pub(crate) subject: Subject,
    /// The file's own name, also where it is the input itself.
    pub(crate) name: String,
    pub(crate) facts: Facts,
}

#[derive(Clone, Debug)]
#[allow(dead_code, reason = "the verdict does not read them yet")]
pub(crate) enum Facts {
    Host,
    TensileLibrary(Result<Library, Unread>),
    Record,
    /// A link, with its target as `readlink` gives it.
    Link(String),
    /// A file or a folder that the user left out.
    Excluded,
}

impl Companion {
    /// `path` leads to it from the input, and goes on through archives.
    pub(crate) fn excluded(path: &Path) -> Self {
        let origin = Origin { file_depth: 1, library_depth: 1, ..Origin::default() };
        let subject =
            Subject { within: [path.to_string_lossy().into()].into(), origin, ..Subject::default() };
        Self { subject, name: String::new(), facts: Facts::Excluded }
    }
}
