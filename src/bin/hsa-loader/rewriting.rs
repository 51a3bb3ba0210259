//! What `edit` and `fix` share: from the input through the editor to the output, and the account of it.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use hsa_loader::{Change, Editor, Error};
use serde_json::json;

use crate::escape::shown_path;
use crate::failure::Failure;
use crate::input;
use crate::options::{Checks, Format, FormatFlag};
use crate::outcome::{Outcome, Verdict};
use crate::output::file::Written;
use crate::output::{self, changes, counted, file, json, text};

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
        let input = input::read(&self.file)?;
        let result = Editor::new(&input).and_then(|mut editor| {
            change(&mut editor)?;
            editor.finish(&self.checks.verifier())
        });
        let (reports, changes, written) = match &result {
            Ok(edited) => (edited.reports(), edited.changes(), file::replace(&self.output, edited.bytes())?),
            Err(Error::Rejected { reports, .. }) => (&reports[..], &[][..], Written::NotAtAll),
            Err(error) => return Err(Failure(format!("{}: {error}", shown_path(&self.file)))),
        };
        let source = if result.is_ok() { &self.output } else { &self.file };
        let outcome = Outcome::of_file(source.clone(), reports.to_vec()).showing_all(self.show_all);
        match self.format.format {
            Format::Json => {
                let written = result.is_ok().then(|| self.output.to_string_lossy());
                json::print([
                    json!({"output": written, "changes": changes::json(changes)}),
                    json::outcome(&outcome),
                ])?;
            }
            Format::Text => output::print(|output| self.write_text(output, &outcome, changes, written))?,
        }
        Ok(outcome.verdict())
    }

    fn write_text(
        &self,
        output: &mut dyn Write,
        outcome: &Outcome,
        changes: &[Change],
        written: Written,
    ) -> io::Result<()> {
        text::findings(output, outcome)?;
        if outcome.verdict() == Verdict::Failed {
            return text::verdict(
                output,
                outcome,
                &format!("nothing was written to {}", shown_path(&self.output)),
            );
        }
        changes::write_text(output, changes, outcome, self.show_all)?;
        text::not_checked(output, outcome)?;
        let (path, count) = (shown_path(&self.output), counted(changes.len(), "change"));
        let subject = match written {
            Written::Anew => format!("wrote {path} with {count}"),
            Written::NotAtAll => format!("{path} is up to date with {count}, and was left as it is"),
        };
        text::verdict(output, outcome, &subject)
    }
}
