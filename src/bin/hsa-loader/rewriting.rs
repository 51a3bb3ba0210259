//! What `edit` and `fix` share: from the input through the editor to the output, and the account of it.

use std::path::PathBuf;

use clap::Args;
use hsa_loader::output::EditAttempt;
use hsa_loader::{Editor, Error, read_file, read_stream};

use crate::escape::shown_path;
use crate::failure::Failure;
use crate::options::{Checks, FormatFlag};
use crate::outcome::Verdict;
use crate::output::file::{self, Written};

#[derive(Args)]
pub struct Rewriting {
    /// A code object or an offload bundle, or - for standard input
    file: PathBuf,
    /// Where to write the result, which may be FILE itself
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Print every change and finding, rather than the first few
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    pub checks: Checks,
}

impl Rewriting {
    pub fn run(
        &self,
        change: impl FnOnce(&mut Editor) -> hsa_loader::Result<()>,
    ) -> Result<Verdict, Failure> {
        if self.output == *"-" {
            return Err(Failure(
                "standard output takes the list of changes; give -o the name of a file".into(),
            ));
        }
        let input = if self.file == *"-" {
            read_stream(&self.file, std::io::stdin())
        } else {
            read_file(&self.file)
        }?;
        let result = Editor::new(&input).and_then(|mut editor| {
            change(&mut editor)?;
            editor.finish(&self.checks.verifier())
        });
        let attempt = match &result {
            Ok(edited) => {
                let written = file::replace(&self.output, edited.bytes())?;
                EditAttempt::saved(edited, &self.output, written == Written::NotAtAll)
            }
            Err(Error::Rejected { reports, .. }) => EditAttempt::rejected(reports, &self.file, &self.output),
            Err(error) => return Err(Failure(format!("{}: {error}", shown_path(&self.file)))),
        };
        self.format.print(&attempt, self.show_all)?;
        Ok(Verdict::passed_if(attempt.outcome().is_ok()))
    }
}
