use std::path::{Path, PathBuf};

use clap::Args;
use hsa_loader::Entry;

use crate::dump::Dumps;
use crate::failure::Failure;
use crate::options::{Checks, Format, FormatFlag, Threads};
use crate::outcome::{Checked, Outcome, Verdict};
use crate::output::{self, json, text};
use crate::walk::walk;

#[derive(Args)]
pub struct Verify {
    /// Code objects, offload bundles, or host programs and libraries
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write each object's metadata and descriptors there as JSON; with --non-strict, also as coerced
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Print every finding, rather than the first few of each rule
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    checks: Checks,
}

impl Verify {
    pub fn run(self) -> Result<Verdict, Failure> {
        self.threads.start()?;
        let outcome = self.check()?;
        match self.format.format {
            Format::Json => json::print([json::outcome(&outcome)])?,
            Format::Text => output::print(|output| {
                text::findings(output, &outcome, self.show_all)?;
                text::summary(output, &outcome)
            })?,
        }
        Ok(outcome.verdict())
    }

    fn check(&self) -> Result<Outcome, Failure> {
        let verifier = self.checks.verifier();
        let visit = |source: &Path, entry: &Entry| {
            let dumps =
                self.dump.as_ref().map(|folder| Dumps::stage(folder, source, entry, self.checks.non_strict));
            (verifier.check_entry(entry), dumps)
        };
        let (mut outcome, mut objects) = (Outcome::default(), 0);
        for file in walk(&self.paths, &verifier, visit)? {
            let mut reports = Vec::new();
            for result in file.results {
                let (report, dumps) = result.unwrap_or_else(|report| (report, None));
                if let Some((dumps, folder)) = dumps.zip(self.dump.as_ref()) {
                    dumps?.keep(folder, objects)?;
                }
                objects += usize::from(report.kind().is_some());
                reports.push(report);
            }
            outcome.files.push(Checked { source: file.source, reports });
        }
        Ok(outcome)
    }
}
