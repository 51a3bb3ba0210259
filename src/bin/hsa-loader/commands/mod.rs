//! One file a command.

mod check_launch;
mod devices;
mod diff;
mod disassemble;
mod doctor;
mod edit;
mod explain;
mod extract;
mod fix;
mod inspect;
mod list;
mod load;
mod manuals;
#[cfg(target_os = "linux")]
mod run;
mod verify;

use clap::Subcommand;

use crate::failure::Failure;
use crate::outcome::Verdict;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Say why ROCm does not work on this machine, and whether these programs or environments will run on it
    Doctor(doctor::Doctor),
    /// Check all the device code in files, archives, wheels and directories
    Verify(verify::Verify),
    /// Show what is inside: containers, targets, versions, kernel counts and sizes
    List(list::List),
    /// Write the device objects out
    Extract(extract::Extract),
    /// Show the resources, occupancy and arguments of kernels
    Inspect(inspect::Inspect),
    /// Show the instructions, with labels, source lines, findings, and what the registers hold at each kernel's entry
    Disassemble(disassemble::Disassemble),
    /// Say what changed between two builds, kernel by kernel
    Diff(diff::Diff),
    /// Change the metadata of a code object or a bundle
    Edit(edit::Edit),
    /// Give untyped metadata values their type, and merge several notes into one
    Fix(fix::Fix),
    /// Check one launch of a kernel against a target's limits, with no GPU
    CheckLaunch(check_launch::CheckLaunch),
    /// Verify a file, then load it on a GPU; where there is none, do the software checks and say why
    Load(load::Load),
    /// Run an HSA or HIP program under the validation layer, which checks each load and dispatch
    #[cfg(target_os = "linux")]
    Run(run::Run),
    /// Show the runtime's version, and its GPUs with their limits
    Devices(devices::Devices),
    /// Say what a rule means and how to mend it, or list the rules
    Explain(explain::Explain),
    /// Print the completion script for a shell
    Completions(manuals::Completions),
    /// Print the man page
    Man,
}

impl Command {
    /// `definition` describes the whole command line.
    pub fn run(self, definition: fn() -> clap::Command) -> Result<Verdict, Failure> {
        match self {
            Self::Doctor(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Disassemble(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Edit(command) => command.run(),
            Self::Fix(command) => command.run(),
            Self::CheckLaunch(command) => command.run(),
            Self::Load(command) => command.run(),
            #[cfg(target_os = "linux")]
            Self::Run(command) => command.run(),
            Self::Devices(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Extract(command) => command.run(),
            Self::Completions(command) => command.run(definition()),
            Self::Man => manuals::man(definition()),
        }
    }
}
