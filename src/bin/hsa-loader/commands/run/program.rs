//! The program's own process. It stays in the command's process group, and so has the terminal as it would alone.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTTIN, SIGTTOU};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, set_parent_process_death_signal, wait, waitpid,
};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::job::Job;
use super::procfs::{Process, children_of};
use super::sentinel::Sentinel;
use super::signals::{self, Arrival, Signals, group_of, send};

/// A signal that only the sentinel got must not cancel a later one, so it is asked at least this often.
const LONGEST_SILENCE: Duration = Duration::from_millis(200);
/// Bounds the time for one batch under a flood of signals.
const MOST_ROUNDS: usize = 8;

pub struct Program<'a> {
    pid: i32,
    signals: &'a Signals,
    job: &'a Job,
    has_ended: bool,
    /// `None` once the program has ended.
    sentinel: Option<Sentinel>,
    last_asked: Instant,
}

/// The other end of a pipe must see it close when the program closes it.
#[allow(unsafe_code)]
fn release_descriptors() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (rustix::stdio::dup2_stdin(&null), rustix::stdio::dup2_stdout(&null));
    }
    let open: Vec<i32> = match fs::read_dir("/proc/self/fd") {
        Ok(entries) => entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect(),
        Err(_) => (0..libc::FD_SETSIZE as i32).collect(),
    };
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: all that the command opens has `FD_CLOEXEC`, so one without it is inherited and has no owner here.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}

impl<'a> Program<'a> {
    /// The new process waits, with its signals held, until the sentinel is there. So no signal is lost or doubled.
    pub fn start(
        mut command: Command,
        signals: &'a Signals,
        job: &'a Job,
        socket: &Path,
    ) -> io::Result<Self> {
        let (own, (mut gate, mut far_end)) = (getpid(), UnixStream::pair()?);
        signals.bequeath(&mut command);
        let Some(pid) = signals::fork()? else {
            drop(gate);
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            if getppid() == Some(own) && far_end.read_exact(&mut [0]).is_ok() {
                let code = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
                let _ = far_end.write_all(&code.to_ne_bytes());
            }
            signals::exit_child(127)
        };
        drop(far_end);
        release_descriptors();
        let sentinel = Some(Sentinel::start(signals, pid, socket)?);
        let mut program = Self { pid, signals, job, has_ended: false, sentinel, last_asked: Instant::now() };
        program.pass_on(signals.take());
        let mut code = [0; 4];
        match gate.write_all(&[0]).and_then(|()| gate.read_exact(&mut code)) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(code))),
            Err(_) => Ok(program),
        }
    }

    pub fn sentinel(&self) -> Option<i32> {
        self.sentinel.as_ref().map(|sentinel| sentinel.pid)
    }

    /// Passes signals on, stops while the program is stopped, and gives its status once it has ended.
    pub fn attend(&mut self) -> Option<ExitStatus> {
        let arrivals = self.signals.take();
        if arrivals.is_empty() && self.last_asked.elapsed() < LONGEST_SILENCE {
            return None;
        }
        self.pass_on(arrivals);
        // The job's orphans are children too.
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            match (pid.as_raw_pid(), status.stopping_signal()) {
                (pid, Some(signal)) if pid == self.pid => self.follow_stop(signal),
                (pid, None) if pid == self.pid => {
                    // Its last act may have been to signal its parent.
                    self.has_ended = true;
                    self.pass_on(self.signals.take());
                    self.dismiss_sentinel();
                    return Some(ExitStatus::from_raw(status.as_raw()));
                }
                (pid, None) if Some(pid) == self.sentinel() => self.sentinel = None,
                _ => {}
            }
        }
        // `timeout` ignores the signal that stops its child.
        self.lend_terminal(|| children_of(self.pid).iter().any(Process::is_stopped));
        None
    }

    fn pass_on(&mut self, mut arrivals: Vec<Arrival>) {
        let mut to_group = Vec::new();
        // Either process may have had two of a signal merged into one, so both are emptied together.
        for round in 1.. {
            to_group.extend(self.sentinel.iter_mut().flat_map(Sentinel::take));
            let more = if round < MOST_ROUNDS { self.signals.take() } else { Vec::new() };
            if more.is_empty() {
                break;
            }
            arrivals.extend(more);
        }
        self.last_asked = Instant::now();
        for arrival in arrivals {
            let is_about_a_child = arrival.signal == SIGCHLD && arrival.code > 0;
            if is_about_a_child
                || [Some(process::id() as i32), self.sentinel()].contains(&Some(arrival.sender))
            {
                continue;
            }
            match to_group.iter().position(|other| *other == arrival) {
                None => _ = self.receiver_of(arrival).inspect(|pid| arrival.pass_on(*pid)),
                Some(index) => {
                    if arrival.is_real_time() {
                        to_group.remove(index);
                    }
                    self.own_group().inspect(|group| send(-group.as_raw_pid(), arrival.signal));
                }
            }
        }
    }

    /// Who would have had a signal that was sent to the command's id, with no command there.
    fn receiver_of(&self, arrival: Arrival) -> Option<i32> {
        if arrival.sender == self.pid {
            return getppid().map(Pid::as_raw_pid);
        }
        // An orphan means its parent, which would have been init.
        let is_orphan = |sender: Process| sender.parent == process::id() as i32 && self.job.has(&sender);
        (!self.has_ended && !Process::read(arrival.sender).is_some_and(is_orphan)).then_some(self.pid)
    }

    /// The group that the program has made for itself, as `timeout` does, where alone it would have led ours.
    fn own_group(&self) -> Option<Pid> {
        let program = Pid::from_raw(self.pid)?;
        (group_of(0) == Some(getpid()) && group_of(self.pid) == Some(program)).then_some(program)
    }

    /// A group of the program's own stops when it reads the terminal, which it would have had alone. Gives whether it
    /// has been given the terminal and continued.
    fn lend_terminal(&self, is_waiting: impl FnOnce() -> bool) -> bool {
        let Some(group) = self.own_group() else { return false };
        let is_lent = File::open("/dev/tty").is_ok_and(|terminal| {
            tcgetpgrp(&terminal) == Ok(getpid()) && is_waiting() && tcsetpgrp(&terminal, group).is_ok()
        });
        if is_lent {
            send(-group.as_raw_pid(), SIGCONT);
        }
        is_lent
    }

    fn follow_stop(&mut self, signal: i32) {
        if self.lend_terminal(|| matches!(signal, SIGTTIN | SIGTTOU)) {
            return;
        }
        // Stopping would discard a SIGCONT that is yet to be passed on.
        self.pass_on(self.signals.take());
        self.sentinel.iter_mut().for_each(Sentinel::announce_stop);
        signals::suffer(signal, || Process::read(self.pid).is_none_or(|program| program.is_stopped()));
        self.pass_on(self.signals.take());
    }

    fn dismiss_sentinel(&mut self) {
        if let Some(sentinel) = self.sentinel.take() {
            send(sentinel.pid, SIGKILL);
            let _ = waitpid(Pid::from_raw(sentinel.pid), WaitOptions::empty());
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        self.dismiss_sentinel();
    }
}
