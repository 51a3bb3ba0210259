use std::path::PathBuf;

use clap::Args;

use crate::failure::Failure;
use crate::options::{FormatFlag, Threads};
use crate::outcome::Verdict;

#[derive(Args)]
pub struct Diff {
    /// The earlier build: a code object, or anything that holds some
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Exit with 1 on a lost target or kernel, a changed argument layout, more of a resource or lower occupancy
    #[arg(long)]
    fail_on_regression: bool,
    /// Print every change, rather than the first few of each kind
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
}

impl Diff {
    pub fn run(self) -> Result<Verdict, Failure> {
        let diff = self.threads.inputs([&self.old]).diff(&self.threads.inputs([&self.new]))?;
        let diff = diff.fail_on_regression(self.fail_on_regression);
        self.format.print(&diff, self.show_all)?;
        Verdict::of(diff.outcome()).map(|_| Verdict::passed_if(diff.is_ok()))
    }
}
