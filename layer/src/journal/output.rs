//! Where events go: to standard error, to the log, and to each `hsa-loader run` around the process.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;

use hsa_loader::Name;
use hsa_loader::validation::events::{Event, Message};

use super::run::Run;

/// The settings that concern what is written.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) show_all: bool,
    pub(crate) log_file: Option<PathBuf>,
    pub(crate) runs: Vec<Run>,
    /// What could not be understood in the settings.
    pub(crate) ignored_settings: Vec<String>,
}

/// Opened for each line, because programs close descriptors that they do not know, and processes share the file.
fn append(path: &Path, line: &str) -> io::Result<()> {
    File::options().append(true).create(true).open(path)?.write_all(format!("{line}\n").as_bytes())
}

pub(super) fn say(text: impl std::fmt::Display) {
    // There is nowhere left to report a failure to write this.
    let _ = io::stderr().write_all(format!("hsa-loader: {text}\n").as_bytes());
}

impl Output {
    /// Whether every `run` was reached. The process may well outlive them.
    pub(super) fn tell_runs(&self, message: &Message) -> bool {
        self.runs.iter().filter(|run| run.tell(message).is_err()).count() == 0
    }

    /// Adds the event to the log, if there is one. Where that fails, it says so and gives false.
    pub(super) fn log(&self, event: &Event) -> bool {
        let Some(path) = &self.log_file else { return true };
        let line = event.to_json(process::id());
        let Err(error) = append(path, &line) else { return true };
        // `run` has the log open, and writes for a process whose user may not.
        let message = Message::Log(line);
        let is_passed_on = self.runs.iter().any(|run| run.has_log && run.tell(&message).is_ok());
        if !is_passed_on {
            say(format_args!("warning: cannot write {}: {error}", Name::from(&*path.to_string_lossy())));
        }
        is_passed_on
    }
}
