//! One file a command.

mod check_launch;
mod devices;
mod explain;
mod load;
mod verify;

use clap::Subcommand;

use crate::failure::Failure;
use crate::outcome::Verdict;

#[derive(Subcommand)]
pub enum Command {
    /// Check all the device code in files
    Verify(verify::Verify),
    /// Check one launch of a kernel against a target's limits, with no GPU
    CheckLaunch(check_launch::CheckLaunch),
    /// Verify a file, then load it on a GPU; where there is none, do the software checks and say why
    Load(load::Load),
    /// Show the runtime's version, and its GPUs with their limits
    Devices(devices::Devices),
    /// Say what a rule means and how to mend it, or list the rules
    Explain(explain::Explain),
}

impl Command {
    pub fn run(self) -> Result<Verdict, Failure> {
        match self {
            Self::Verify(command) => command.run(),
            Self::CheckLaunch(command) => command.run(),
            Self::Load(command) => command.run(),
            Self::Devices(command) => command.run(),
            Self::Explain(command) => command.run(),
        }
    }
}
