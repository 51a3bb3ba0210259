//! Printing, one file a format.

pub mod changes;
pub mod file;
pub mod json;
pub mod json_stream;
pub mod names;
pub mod sarif;
pub mod style;
pub mod text;

use std::io::{self, BufWriter, ErrorKind, Write};

use crate::failure::Failure;

/// Writes to standard output, with colour only on a terminal. A reader that has left is no failure.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut output = BufWriter::new(anstream::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// `1 kernel`, `88,137 kernels`, `no errors`.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{} {noun}s", with_commas(count as u64)),
    }
}

pub fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}
