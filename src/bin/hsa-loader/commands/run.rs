//! Starts a program with the validation layer as one of ROCr's tools libraries.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus};

use clap::Args;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::escape::shown_path;
use crate::failure::Failure;
use crate::options::Checks;
use crate::outcome::Verdict;
use crate::output::json::FORMAT_VERSION;

const LIBRARY: &str = "libhsa_loader.so";

#[derive(Args)]
#[command(after_help = "Exits as the program does, or with 1 where that is 0 and an error was reported.")]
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
    /// The layer's library [default: libhsa_loader.so beside this command, or in ../lib]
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
        let code = self.supervise()?;
        process::exit(code)
    }

    fn supervise(&self) -> Result<i32, Failure> {
        let layer = self.find_layer()?;
        // Each process that loads the layer adds a word as it begins, at its first error, and as it ends.
        let folder = tempfile::tempdir().map_err(|error| Failure::writing(&env::temp_dir(), error))?;
        let status_file = folder.path().join("status");
        let mut command = self.command(&layer);
        command.env("HSA_LOADER_STATUS_FILE", &status_file);
        let log = self.log.as_deref().map(|path| start_log(path, &mut command)).transpose()?;
        let cannot_run =
            |error| Failure(format!("cannot run {}: {error}", shown_path(self.program[0].as_ref())));
        let status = command.spawn().and_then(wait_and_pass_signals_on).map_err(cannot_run)?;

        let words = fs::read_to_string(status_file).unwrap_or_default();
        let count = |word| words.lines().filter(|line| *line == word).count();
        if let Some(signal) = status.signal() {
            let name =
                signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from);
            say(&format!("the program was ended by {name}"));
        }
        if count("began") == 0 {
            report_nothing_checked(&layer, log);
        } else if let cut_short @ 1.. = count("began").saturating_sub(count("ended")) {
            say(&format!(
                "no summary from {cut_short} of the checked processes: still running, or cut short"
            ));
        }
        Ok(match status.code() {
            Some(0) => (count("error") > 0).into(),
            Some(code) => code,
            None => 128 + status.signal().unwrap_or(0),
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
                 program was not started\n  help: `cargo install` installs no library. In hsa-loader's source, run \
                 `cargo build --release --workspace`, then copy target/release/{LIBRARY} to {folder} or name it with \
                 --layer. The tarball and the wheel from `ci/package` include it",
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
            ("HSA_LOADER_NON_STRICT", self.checks.non_strict),
            ("HSA_LOADER_NO_CODE", self.checks.no_code),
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
    let log = File::create(path).and_then(|log| Ok((log, path::absolute(path)?)));
    let (log, absolute) = log.map_err(|error| Failure::writing(path, error))?;
    command.env("HSA_LOADER_LOG_FILE", absolute);
    Ok(log)
}

/// The handlers come after the program's start, so that it inherits the signals that were being ignored.
fn wait_and_pass_signals_on(mut child: Child) -> io::Result<ExitStatus> {
    let mut signals =
        SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the kernel sends, for a terminal's Ctrl-C, has reached the program too.
        let sent_by_processes = signals.wait().filter(|info| info.si_code <= 0 && info.si_signo != SIGCHLD);
        for signal in sent_by_processes.filter_map(|info| Signal::from_named_raw(info.si_signo)) {
            // It fails only if the program has just ended, or has become another user's.
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}

fn report_nothing_checked(layer: &Path, log: Option<File>) {
    let what = format!("everything: no ROCm runtime loaded the layer, {}", shown_path(layer));
    say(&format!(
        "not checked: {what}\n  help: the program may never have started ROCr, may have found no driver, or may have \
         lost HSA_TOOLS_LIB on the way, as through sudo, ssh or a container"
    ));
    let line =
        json!({"format_version": FORMAT_VERSION, "event": "not-checked", "pid": process::id(), "what": what});
    if let Some(Err(error)) = log.map(|mut log| writeln!(log, "{line}")) {
        say(&format!("warning: cannot write the log: {error}"));
    }
}

fn say(text: &str) {
    // There is nowhere left to report a failure to write this.
    let _ = writeln!(io::stderr(), "hsa-loader: {text}");
}
