use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use hsa_loader::PathPattern;

use crate::failure::Failure;
use crate::options::{FormatFlag, Severities, Threads, seconds};
use crate::outcome::Verdict;

#[derive(Args)]
pub struct Doctor {
    /// Programs, libraries, packages, Python environments or ROCm trees; none of them is run [default: the active
    /// Python environment, if there is one]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Leave out the files and folders that match, also inside archives
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<PathPattern>,
    /// Only read files, and do not try whether the machine's runtime starts
    #[arg(long)]
    no_start: bool,
    /// How long the runtime may take to start, and a device file to open [default: 20]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    wait: Option<Duration>,
    /// Print every finding, every GPU and every package
    #[arg(long)]
    show_all: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    severities: Severities,
}

impl Doctor {
    pub fn run(self) -> Result<Verdict, Failure> {
        let doctor = hsa_loader::Doctor::new().verifier(self.severities.verifier());
        let doctor = self.paths.into_iter().fold(doctor, hsa_loader::Doctor::path);
        let doctor = self.exclude.into_iter().fold(doctor, hsa_loader::Doctor::exclude);
        let doctor = self.wait.into_iter().fold(doctor, hsa_loader::Doctor::wait);
        let doctor = doctor.start_runtime_with(if self.no_start { Vec::new() } else { this_command() });
        let checkup = doctor.examine_with(self.threads.inputs([]))?;
        self.format.print(&checkup, self.show_all)?;
        Verdict::of(checkup.outcome())
    }
}

/// Under `ld.so --library-path DIR hsa-loader`, the process's file is the loader, and the kernel has more of its words.
fn this_command() -> Vec<OsString> {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    let words = Vec::from_iter(line.split_terminator('\0'));
    let of_the_loader = words.iter().skip(1).take(words.len().saturating_sub(env::args_os().len()));
    let file = env::current_exe().map_or_else(|_| env::args_os().next().unwrap_or_default(), OsString::from);
    [file].into_iter().chain(of_the_loader.map(OsString::from)).collect()
}
