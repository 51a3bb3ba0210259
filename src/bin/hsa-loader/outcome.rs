//! How a command ends.

use std::process::ExitCode;

use hsa_loader::Outcome;

use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
}

impl Verdict {
    pub fn passed_if(is_ok: bool) -> Self {
        if is_ok { Self::Passed } else { Self::Failed }
    }

    /// For when all is printed. A file in a directory that could not be read ends the command as a named one does.
    pub fn of(outcome: &Outcome) -> Result<Self, Failure> {
        match outcome.unreadable() {
            Some(finding) => Err(Failure(finding.message().into())),
            None => Ok(Self::passed_if(outcome.is_ok())),
        }
    }
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(u8::from(verdict == Verdict::Failed))
    }
}
