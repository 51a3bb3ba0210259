//! Turns what a kernel's `printf` leaves for the host into text. Formats, arguments and sizes are all untrusted.

mod buffer;
mod conversion;
mod float;
mod format;

use std::fmt;

pub(crate) use buffer::PRINTF_HEADER_BYTES;
pub use buffer::PrintfDecoder;
pub(crate) use format::{format_message, is_assertion};

/// The text of one work-item's call of `printf`, or of its failed `assert`.
///
/// `Display` gives it unescaped, with U+FFFD in place of bytes that are not UTF-8.
/// [`Device::on_printf`](crate::Device::on_printf) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Printed<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) is_stderr: bool,
}

impl<'a> Printed<'a> {
    /// The text as the kernel made it. It need not be UTF-8, nor end a line.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Whether it is meant for standard error, as an assertion's is.
    pub fn is_stderr(&self) -> bool {
        self.is_stderr
    }
}

impl fmt::Display for Printed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.bytes))
    }
}
