//! Each limit of `docs/formats.md` at its edge and just past it, with the command under a cap on its memory.

mod brig;
mod containers;
mod files;
mod images;
mod objects;
mod packages;

use crate::support::assert_mentions;
use crate::support::command::Folder;

const REFUSED: &str = "error[limit-exceeded]";

/// What `verify` prints on a file. It must give a verdict within 400 MB.
#[track_caller]
pub(crate) fn verdict(file: &[u8]) -> String {
    let ran = Folder::with(&[("file", file)]).run_capped("verify file", 400);
    assert!(matches!(ran.code, 0 | 1), "{}", ran.stderr);
    ran.stdout
}

/// The output for `last` has no refusal, and that for one more has one that says this.
#[track_caller]
fn assert_edge(last: usize, says: &str, output: impl Fn(usize) -> String) {
    let within = output(last);
    assert!(!within.contains(REFUSED), "at {last}: {within:.2000}");
    assert_mentions(&output(last + 1), &[REFUSED, says]);
}
