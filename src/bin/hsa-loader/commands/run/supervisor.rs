//! Follows the job from the program's start until there is a verdict.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{WaitOptions, wait};

use super::account::{Account, listed, say};
use super::background::Background;
use super::channel::Channel;
use super::job::Job;
use super::program::Program;
use super::signals::{self, Signals};
use super::watch::Watch;

/// Helpers that end with the program, such as Python's resource tracker, are gone before anything is said.
const QUIET_WAIT: Duration = Duration::from_secs(1);
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const CENSUS_INTERVAL: Duration = Duration::from_millis(250);

pub struct Supervisor<'a> {
    pub signals: &'a Signals,
    pub channel: Channel,
    pub job: &'a Job,
    pub watch: Watch,
    pub account: Account,
}

impl Supervisor<'_> {
    pub fn follow(&mut self, mut program: Program) -> ExitStatus {
        loop {
            self.step();
            if let Some(status) = program.attend() {
                self.listen();
                return status;
            }
        }
    }

    fn step(&mut self) {
        let descriptors = self.channel.descriptors().chain([self.signals.as_fd()]);
        let mut sources: Vec<_> = descriptors.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
        if poll(&mut sources, Timespec::try_from(self.watch.interval()).ok().as_ref()) != Ok(0) {
            self.listen();
        }
        self.watch.look(self.job);
    }

    fn listen(&mut self) {
        self.channel.receive().into_iter().for_each(|(sender, message)| self.account.hear(sender, message));
    }

    /// Waits for what the program has left running, and gives the signal that ended the wait, if one did. Unless the
    /// user has given its length, the wait also ends at an error, or when only daemons are left.
    pub fn await_background(&mut self, given: Option<Duration>) -> Option<i32> {
        let limit = given.unwrap_or(DEFAULT_WAIT);
        let (start, mut background) = (Instant::now(), Background::default());
        let (mut next_census, mut has_spoken) = (Duration::ZERO, false);
        loop {
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
            let has_more = self.job.has_more();
            self.listen();
            if !has_more || (self.account.has_error && given.is_none()) {
                return None;
            }
            let waited = start.elapsed();
            if waited >= next_census.min(limit) {
                next_census = waited + CENSUS_INTERVAL;
                let left = self.job.processes();
                if background.has_only_daemons(&left) && (given.is_none() || waited >= limit) {
                    let what =
                        format!("whatever is done from now on by {}, idle in the background", listed(&left));
                    self.account.not_checked(&what, None);
                    return None;
                }
                if waited >= limit {
                    self.account.is_incomplete = true;
                    self.account.not_checked(
                        &format!(
                            "the rest of the work of {}, still running in the background",
                            listed(&left)
                        ),
                        Some("have the program wait for it or end it, or give --wait more seconds"),
                    );
                    return None;
                }
                if waited >= QUIET_WAIT && !std::mem::replace(&mut has_spoken, true) {
                    let how_long = if limit == Duration::MAX {
                        String::new()
                    } else {
                        format!(" up to {} s", limit.as_secs_f64())
                    };
                    say(&format!(
                        "the program has ended; waiting{how_long} for {} in the background",
                        listed(&left)
                    ));
                }
            }
            self.step();
            if let Some(signal) = self.fatal_signal() {
                return Some(signal);
            }
        }
    }

    /// With no program to pass them to, signals have their usual effect.
    fn fatal_signal(&self) -> Option<i32> {
        let heeded =
            self.signals.take().into_iter().map(|it| it.signal).filter(|it| self.signals.is_heeded(*it));
        for signal in heeded {
            match signal {
                SIGCHLD | SIGCONT | SIGURG | SIGWINCH => {}
                SIGTSTP | SIGTTIN | SIGTTOU => signals::suffer(signal, || true),
                _ => return Some(signal),
            }
        }
        None
    }
}

/// SIGPIPE is how a pipeline usually ends.
pub fn mention_signal(status: ExitStatus) {
    if let Some(signal) = status.signal().filter(|signal| *signal != SIGPIPE) {
        let name =
            signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), String::from);
        say(&format!("the program was ended by {name}"));
    }
}
