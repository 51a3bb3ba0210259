use std::path::PathBuf;

use clap::Args;
use hsa_loader::Settings;
use hsa_loader::inspect::Threshold;

use crate::failure::Failure;
use crate::options::{FormatFlag, Threads};
use crate::outcome::Verdict;
use crate::settings::SettingsFlags;

#[derive(Args)]
pub struct Diff {
    /// The earlier build: a code object, or anything that holds some
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Exit with 1 on a lost target or kernel, a changed argument layout, more of a resource or lower occupancy
    #[arg(long)]
    fail_on_regression: bool,
    /// Let a resource get so much worse before that is a regression: sgprs=4, vgprs=10%, or 5% for all but occupancy
    #[arg(long, value_name = "RESOURCE=N", value_delimiter = ',')]
    threshold: Vec<Threshold>,
    /// Print every change, rather than the first few of each kind
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Diff {
    pub fn run(self) -> Result<Verdict, Failure> {
        let mut flags = Settings::default();
        flags.fail_on_regression = self.fail_on_regression;
        flags.thresholds = self.threshold.into_iter().collect();
        let settings = self.settings.read()?.overridden_by(flags);
        let diff = settings.diff(self.threads.inputs([&self.old]), self.threads.inputs([&self.new]))?;
        self.format.print(&diff, self.show_all)?;
        Verdict::of(diff.outcome()).map(|_| Verdict::passed_if(diff.is_ok()))
    }
}
