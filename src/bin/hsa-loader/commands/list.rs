use std::path::PathBuf;

use clap::Args;

use crate::failure::Failure;
use crate::options::{FormatFlag, Threads};
use crate::outcome::Verdict;
use crate::settings::SettingsFlags;

#[derive(Args)]
pub struct List {
    /// Files or directories, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl List {
    pub fn run(self) -> Result<Verdict, Failure> {
        let listing = self.settings.read()?.list(self.threads.inputs(&self.paths))?;
        self.format.print(&listing, false)?;
        Verdict::of(listing.outcome())
    }
}
