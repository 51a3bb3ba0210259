//! Text that comes from a file.

use std::borrow::Cow;
use std::fmt;

use crate::base::limits;

/// A name or other string from a code object. It need not be UTF-8, and may hold control characters.
///
/// `Display` escapes whatever a terminal could act on.
///
/// ```
/// use hsa_loader::Name;
///
/// assert_eq!(Name::from("_Z5saxpyfPKfPfj").demangled(), "saxpy(float, float const*, float*, unsigned int)");
/// assert_eq!(Name::from("\x1b[2J").to_string(), r"\u{1b}[2J");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name<'a>(pub(crate) &'a [u8]);

impl<'a> Name<'a> {
    /// The bytes as they stand in the file.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The text, unescaped, with U+FFFD in place of bytes that are not UTF-8.
    pub fn to_string_lossy(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.0)
    }

    /// The first `length` bytes, or all of a shorter name.
    pub(crate) fn prefix(self, length: usize) -> Self {
        Self(self.0.get(..length).unwrap_or(self.0))
    }

    /// In backquotes, escaped and cut to a length that suits a message.
    pub(crate) fn quoted(self) -> String {
        let shown = self.prefix(limits::QUOTED_NAME_BYTES);
        format!("`{shown}{}`", if shown == self { "" } else { "…" })
    }

    /// The sentence for a name that was looked for in vain.
    pub(crate) fn is_no(self, what: &str, nearest: Option<Name>) -> String {
        let hint = nearest.map(|nearest| format!("; did you mean {}?", nearest.quoted()));
        format!("no {what} is named {}{}", self.quoted(), hint.unwrap_or_default())
    }

    /// The candidate that this name is most likely a misspelling of.
    pub(crate) fn nearest<'c>(self, candidates: impl IntoIterator<Item = Name<'c>>) -> Option<Name<'c>> {
        // The distance is quadratic in the length of a name.
        let comparable = |name: Name| name.prefix(64).to_string_lossy().to_lowercase();
        let wanted = comparable(self);
        candidates
            .into_iter()
            .map(|candidate| (strsim::jaro_winkler(&wanted, &comparable(candidate)), candidate))
            .filter(|(likeness, _)| *likeness > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, candidate)| candidate)
    }
}

impl<'a> From<&'a [u8]> for Name<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }
}

impl<'a> From<&'a str> for Name<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.as_bytes())
    }
}

impl PartialEq<str> for Name<'_> {
    fn eq(&self, other: &str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl PartialEq<&str> for Name<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.to_string_lossy().escape_debug().to_string())
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// Where a string lies in a code object. Unlike a slice, it can be kept beside the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) length: u32,
}

impl Span {
    /// Both numbers lie inside an object, whose size [`limits::OBJECT_BYTES`] bounds.
    pub(crate) fn new(start: usize, length: usize) -> Self {
        Self { start: start as u32, length: length as u32 }
    }

    pub(crate) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }

    pub(crate) fn name(self, object: &[u8]) -> Name<'_> {
        Name(&object[self.range()])
    }
}
