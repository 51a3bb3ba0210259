use std::path::PathBuf;

use clap::Args;

use super::devices::RuntimeFlag;
use crate::failure::Failure;
use crate::input::inputs;
use crate::options::{Checks, FormatFlag};
use crate::outcome::Verdict;

#[derive(Args)]
pub struct Load {
    /// A file or a directory, or - for standard input
    file: PathBuf,
    /// Fail where there is no GPU, rather than stop after the software checks
    #[arg(long)]
    require_device: bool,
    #[command(flatten)]
    runtime: RuntimeFlag,
    /// Print every finding, rather than the first few of each rule
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    checks: Checks,
}

impl Load {
    pub fn run(self) -> Result<Verdict, Failure> {
        let loader = self.runtime.loader().verifier(self.checks.verifier()).check_code_at_load(true);
        let attempt = loader.attempt(&inputs([&self.file]), self.require_device)?;
        self.format.print(&attempt, self.show_all)?;
        Verdict::of(attempt.outcome())
    }
}
