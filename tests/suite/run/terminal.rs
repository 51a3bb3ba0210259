//! Keys, job control and hang-ups on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use libc::{SIGINT, SIGQUIT, SIGRTMAX, SIGTSTP, SIGWINCH};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{ioctl_tiocsctty, setsid};
use rustix::pty::{ptsname, unlockpt};
use rustix::termios::{LocalModes, OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::{PROBE, run_with, send, state_of, wait_until};
use crate::support::HANG_GUARD;

/// A terminal with no echo, and the leader of its session.
struct Terminal {
    master: File,
    leader: Child,
}

impl Terminal {
    fn start(mut command: Command) -> Self {
        let open =
            |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path);
        let master = open("/dev/ptmx").unwrap();
        unlockpt(&master).unwrap();
        let slave = open(ptsname(&master, []).unwrap().to_str().unwrap()).unwrap();
        let mut modes = tcgetattr(&slave).unwrap();
        modes.local_modes = (modes.local_modes - LocalModes::ECHO) | LocalModes::NOFLSH;
        tcsetattr(&slave, OptionalActions::Now, &modes).unwrap();
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: these calls are async-signal-safe. Tests that run in the background inherit ignored signals.
        unsafe {
            command.pre_exec(|| {
                (1..libc::SIGSYS).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
                Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        Self { master, leader: command.spawn().unwrap() }
    }

    /// A shell in which `$RUN` is the command up to its `--`.
    fn bash(arguments: &[&str]) -> Self {
        let mut bash = Command::new("bash");
        bash.args(["--norc", "--noediting"])
            .args(arguments)
            .env("PS1", "")
            .env("HISTFILE", "")
            .env("LC_ALL", "C");
        bash.env("RUN", format!("{} run --layer /dev/null --", env!("CARGO_BIN_EXE_hsa-loader")));
        Self::start(bash)
    }

    fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// What is printed before this text.
    #[track_caller]
    fn up_to(&mut self, wanted: &str) -> String {
        let (mut text, mut byte) = (String::new(), [0]);
        while !text.ends_with(wanted) {
            let patience = Timespec::try_from(HANG_GUARD).unwrap();
            let is_ready = poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience)) == Ok(1);
            assert!(is_ready && self.master.read_exact(&mut byte).is_ok(), "no {wanted:?} after {text:?}");
            text.push(byte[0].into());
        }
        text[..text.len() - wanted.len()].into()
    }

    fn number(&mut self) -> i32 {
        self.up_to("\r\n").parse().unwrap()
    }
}

#[test]
#[ignore = "needs gcc"]
fn each_key_and_a_new_size_arrive_once_and_so_does_a_hang_up() {
    let mut terminal = Terminal::start(run_with("", &[PROBE.to_str().unwrap()]));
    let run = terminal.leader.id() as i32;
    terminal.number();
    for (key, signal) in [("\x03", SIGINT), ("\x1c", SIGQUIT), ("\x1a", SIGTSTP), ("", SIGWINCH)] {
        match key {
            "" => {
                tcsetwinsize(&terminal.master, Winsize { ws_row: 9, ws_col: 9, ws_xpixel: 0, ws_ypixel: 0 })
                    .unwrap()
            }
            key => terminal.press(key),
        }
        assert_eq!(terminal.number(), signal);
        send(run, SIGRTMAX());
        assert_eq!(terminal.number(), SIGRTMAX());
    }
    terminal.leader.kill().and_then(|()| terminal.leader.wait()).unwrap();

    // The kernel tells only the session's leader.
    let mut terminal = Terminal::start(run_with("", &["sh", "-c", "echo ready; exec sleep 600"]));
    terminal.up_to("ready");
    drop(terminal.master);
    assert_eq!(terminal.leader.wait().unwrap().signal(), Some(libc::SIGHUP));
}

#[test]
fn ctrl_c_ends_a_loop_of_runs() {
    let mut terminal = Terminal::bash(&["-c", "for round in 1 2; do $RUN cat; exit 7; done"]);
    terminal.press("ready\n");
    terminal.up_to("ready");
    terminal.press("\x03");
    assert_eq!(terminal.leader.wait().unwrap().signal(), Some(SIGINT));
}

#[test]
fn ctrl_c_ends_the_wait_for_the_background() {
    let mut terminal = Terminal::start(run_with("--wait inf", &["sh", "-c", "sleep 600 & exit"]));
    terminal.up_to("waiting for `sleep`");
    terminal.press("\x03");
    assert_eq!(terminal.leader.wait().unwrap().signal(), Some(SIGINT));
}

#[test]
fn a_shell_stops_and_resumes_the_job_which_reads_the_terminal() {
    // `timeout` puts itself into a group of its own.
    for program in ["READER", "timeout 600 READER", "READER | cat"] {
        let mut terminal = Terminal::bash(&["-i"]);
        let line = program.replace("READER", "sh -c 'echo pid $$; exec sed -u s/^/got:/'");
        terminal.press(&format!("$RUN {line}\none\n"));
        terminal.up_to("pid ");
        let reader = terminal.number();
        terminal.up_to("got:one");
        terminal.press("\x1a");
        terminal.up_to("Stopped");
        // A read that is under way would take what is meant for the shell.
        wait_until(|| state_of(reader) == 'T');
        terminal.press("fg\ntwo\n");
        terminal.up_to("got:two");
        terminal.press("\x03");
        terminal.up_to("ended by SIGINT");
        terminal.press("exit\n");
        assert_eq!(terminal.leader.wait().unwrap().code(), Some(128 + SIGINT), "{program}");
    }
}
