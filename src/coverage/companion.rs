//! What is kept of the files that a verdict needs beside the device code. `input/companions.rs` reads them.

use crate::report::Subject;

#[derive(Clone, Debug)]
#[allow(dead_code, reason = "the verdict does not read them yet")]
pub(crate) struct Companion {
    /// Where the file lies in its input. `within` is empty if it is the input itself.
    pub(crate) subject: Subject,
    pub(crate) facts: Facts,
}

#[derive(Clone, Debug)]
#[allow(dead_code, reason = "the verdict does not read them yet")]
pub(crate) enum Facts {
    Host,
    TensileLibrary,
    Record,
    /// A link, with its target as `readlink` gives it.
    Link(String),
}
