//! What is kept of the files that a verdict needs beside the device code. `input/companions.rs` reads them.

use std::path::Path;

use super::HostFacts;
use crate::format::tensile::{Library, Unread};
use crate::report::{Origin, Subject};

#[derive(Clone, Debug)]
pub(crate) struct Companion {
    /// Where the file lies in its input. `within` is empty if it is the input itself.
    pub(crate) subject: Subject,
    /// The file's own name, also where it is the input itself.
    pub(crate) name: String,
    pub(crate) facts: Facts,
}

#[derive(Clone, Debug)]
pub(crate) enum Facts {
    /// `None` unless it is a dynamically linked ELF file.
    Host(Option<HostFacts>),
    TensileLibrary(Result<Library, Unread>),
    /// The paths in it that may hold device code.
    Record(Vec<Box<str>>),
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
