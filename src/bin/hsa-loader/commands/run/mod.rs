//! Starts a program with the validation layer as one of ROCr's tools libraries, and with the interposer for HIP.

mod account;
mod background;
mod channel;
mod job;
mod preload;
mod procfs;
mod program;
mod sentinel;
mod signals;
mod supervisor;
mod watch;

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::{self, Command, ExitStatus};
use std::time::Duration;

use clap::Args;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use self::account::{Account, say};
use self::channel::Channel;
use self::job::Job;
use self::preload::{INTERPOSER, NoInterposer, add_interposer};
use self::program::Program;
use self::signals::Signals;
use self::supervisor::{Supervisor, mention_signal};
use self::watch::Watch;
use crate::escape::shown_path;
use crate::failure::Failure;
use crate::options::{Checks, seconds};
use crate::outcome::Verdict;

const LIBRARY: &str = "libhsa_loader.so";

const ENDING: &str = "Ends as the program does. Where that is with 0, it exits with 1 if an error was reported, and with 2 \
    if a ROCm runtime ran unchecked or work goes on in the background.";

#[derive(Args)]
#[command(after_help = ENDING)]
pub struct Run {
    /// Report errors, but refuse no load and withhold no dispatch
    #[arg(long)]
    warn_only: bool,
    /// Also write the findings and the summary to this file, as JSON lines
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Report every finding, rather than the first few different ones of each rule
    #[arg(long)]
    show_all: bool,
    /// Do not work out each launch's addresses before it is dispatched
    #[arg(long)]
    no_dry_run: bool,
    /// How long to wait for work that the program leaves in the background, or `inf` [default: 30, and less after an
    /// error or if only idle daemons are left]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    wait: Option<Duration>,
    /// Keep the program's exit code 0 when a runtime ran unchecked, or work goes on in the background
    #[arg(long)]
    allow_unchecked: bool,
    /// The layer's library, with libhsa_loader_hip.so beside it [default: libhsa_loader.so beside this command, or in ../lib]
    #[arg(long, value_name = "LIB")]
    layer: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    #[command(flatten)]
    checks: Checks,
}

impl Run {
    pub fn run(self) -> Result<Verdict, Failure> {
        let status = self.supervise()?;
        if let Some(signal) = status.signal() {
            // A core of this process would take the place of the program's.
            let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
            signals::suffer(signal, || true);
        }
        // The first process of a container cannot end itself by a signal.
        process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }

    fn supervise(&self) -> Result<ExitStatus, Failure> {
        let layer = self.find_layer()?;
        let mut command = self.command(&layer);
        let interposer = add_interposer(&mut command, &layer);
        let log = self.log.as_deref().map(|path| start_log(path, &mut command)).transpose()?;
        let cannot_run =
            |error| Failure(format!("cannot run {}: {error}", shown_path(self.program[0].as_ref())));
        let signals = &Signals::hold().map_err(cannot_run)?;
        let channel = Channel::open().map_err(cannot_run)?;
        command.envs([channel.variable(log.is_some())]);
        let (job, watch) = (&Job::new().map_err(cannot_run)?, Watch::new(&layer));
        let mut supervisor = Supervisor { signals, channel, job, watch, account: Account::new(log) };

        let program = Program::start(command, signals, job, &supervisor.channel.path).map_err(cannot_run)?;
        let status = supervisor.follow(program);
        mention_signal(status);
        let interruption = if status.success() { supervisor.await_background(self.wait) } else { None };
        let Supervisor { mut account, watch, .. } = supervisor;
        if let Err(NoInterposer { cause, help }) = interposer {
            account.not_checked(&format!("HIP's calls: {cause}"), help);
        }
        account.settle(&watch, &layer);
        let exit = |code| ExitStatus::from_raw(code << 8);
        Ok(match interruption {
            Some(signal) => ExitStatus::from_raw(signal),
            None if !status.success() => status,
            None if account.has_error => exit(1),
            None if account.is_incomplete && !self.allow_unchecked => {
                say(
                    "failed: the program exited with 0, but was not checked throughout; --allow-unchecked accepts that",
                );
                exit(2)
            }
            None => status,
        })
    }

    fn find_layer(&self) -> Result<PathBuf, Failure> {
        if let Some(layer) = &self.layer {
            return fs::canonicalize(layer).map_err(|error| Failure::reading(layer, error));
        }
        let command =
            env::current_exe().map_err(|error| Failure(format!("cannot find this command: {error}")))?;
        let folder = command.parent().unwrap_or(&command);
        let places = [".", "../lib", "../lib64"].map(|place| folder.join(place).join(LIBRARY));
        places.iter().find_map(|place| fs::canonicalize(place).ok()).ok_or_else(|| {
            Failure(format!(
                "the layer, {LIBRARY}, is neither in {folder} nor in ../lib, so nothing could be checked and the \
                 program was not started\n  help: `cargo install` installs no library, and `pip install` installs both. \
                 Or in hsa-loader's source, run `cargo build --release --workspace`, then copy {LIBRARY} and \
                 {INTERPOSER} from target/release to {folder}, or name the first with --layer",
                folder = shown_path(folder)
            ))
        })
    }

    fn command(&self, layer: &Path) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).env("HSA_TOOLS_LIB", tools_with(layer));
        // Without it, a ROCr that is built with rocprofiler-register loads no tools library beside a profiler.
        command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1").env("HSA_TOOLS_REPORT_LOAD_FAILURE", "1");
        let switches = [
            ("HSA_LOADER_WARN_ONLY", self.warn_only),
            ("HSA_LOADER_SHOW_ALL", self.show_all),
            ("HSA_LOADER_NO_DRY_RUN", self.no_dry_run),
            ("HSA_LOADER_NON_STRICT", self.checks.non_strict),
            ("HSA_LOADER_NO_CODE", self.checks.no_code),
            ("HSA_LOADER_NO_FLOW", self.checks.no_flow),
        ];
        command.envs(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| (name, "1")));
        for (name, items) in self.checks.layer_lists().into_iter().filter(|(_, items)| !items.is_empty()) {
            command.env(name, format!("{},{}", env::var(name).unwrap_or_default(), items.join(",")));
        }
        command
    }
}

/// The first tool is the one nearest to ROCr, which sees objects and packets after the others have changed them.
/// ROCr splits the list at spaces, and takes a backslash as an escape.
fn tools_with(layer: &Path) -> OsString {
    let escaped = |byte: &u8| b" \"\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
    let mut tools: Vec<_> = layer.as_os_str().as_bytes().iter().flat_map(escaped).collect();
    let others = env::var_os("HSA_TOOLS_LIB").unwrap_or_default();
    if !others.as_bytes().trim_ascii().is_empty() {
        tools.push(b' ');
        tools.extend(others.as_bytes().trim_ascii());
    }
    OsString::from_vec(tools)
}

fn start_log(path: &Path, command: &mut Command) -> Result<File, Failure> {
    // The layers append to it too, and `std` refuses `append` with `truncate`.
    let log = File::options().write(true).create(true).truncate(true).custom_flags(libc::O_APPEND).open(path);
    let log = log.and_then(|log| Ok((log, path::absolute(path)?)));
    let (log, absolute) = log.map_err(|error| Failure::writing(path, error))?;
    command.env("HSA_LOADER_LOG_FILE", absolute);
    Ok(log)
}
