//! Signals that processes send, and the state of them that a program inherits.

use std::io::{BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{fs, ptr};

use libc::*;

use super::{PROBE, line_of, run_with, send, state_of, wait_until};
use crate::support::command::Ran;

/// `signals.c` under `run`, which leads a process group.
struct Probed {
    child: Child,
    output: BufReader<ChildStdout>,
    run: i32,
    program: i32,
}

impl Probed {
    fn start(before: &[&str], arguments: &[&str]) -> Self {
        let mut run = run_with("", &[before, &[PROBE.to_str().unwrap()], arguments].concat());
        let mut child = run.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        Self { run: child.id() as i32, program: line_of(&mut output).parse().unwrap(), child, output }
    }

    /// The program has had these and no more: a signal that is passed on after them comes next.
    #[track_caller]
    fn expect(&mut self, signals: &[impl ToString]) {
        signals.iter().for_each(|signal| assert_eq!(line_of(&mut self.output), signal.to_string()));
        send(self.run, SIGRTMAX());
        assert_eq!(line_of(&mut self.output), SIGRTMAX().to_string());
    }

    fn await_stop(&self, is_stopped: bool) {
        wait_until(|| [self.run, self.program].iter().all(|pid| (state_of(*pid) == 'T') == is_stopped));
    }
}

impl Drop for Probed {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn catchable() -> impl Iterator<Item = i32> {
    (1..=SIGSYS).chain(SIGRTMIN()..SIGRTMAX()).filter(|signal| ![SIGKILL, SIGSTOP, SIGALRM].contains(signal))
}

#[test]
#[ignore = "needs gcc"]
fn each_signal_arrives_once_from_the_command_and_from_the_group() {
    // `setsid` as a group's leader would fork, but `perl` only makes a group of its own, as `timeout` does.
    for before in [&[][..], &["perl", "-e", "setpgrp; exec @ARGV"]] {
        let mut probed = Probed::start(before, &[]);
        for signal in catchable() {
            for receiver in [probed.run, -probed.run, probed.run] {
                send(receiver, signal);
                probed.expect(&[signal]);
            }
        }
    }
}

#[test]
#[ignore = "needs gcc"]
fn real_time_signals_keep_their_number_and_values() {
    let mut probed = Probed::start(&[], &[]);
    (0..100).for_each(|index| send(if index % 3 == 0 { probed.run } else { -probed.run }, SIGRTMIN()));
    probed.expect(&[SIGRTMIN(); 100]);
    for value in 1..=3 {
        let value = sigval { sival_ptr: ptr::without_provenance_mut(value) };
        // SAFETY: the value is only copied.
        assert_eq!(unsafe { sigqueue(probed.run, SIGRTMIN(), value) }, 0);
    }
    probed.expect(&[1, 2, 3].map(|value| format!("{}={value}", SIGRTMIN())));
}

#[test]
#[ignore = "needs gcc"]
fn the_two_stop_and_continue_together() {
    let mut probed = Probed::start(&[], &["stoppable"]);
    let (run, group, program) = (probed.run, -probed.run, probed.program);
    for signal in [SIGTSTP, SIGSTOP] {
        for (stopped, continued) in
            [(run, run), (group, group), (program, program), (run, group), (group, run)]
        {
            send(stopped, signal);
            probed.await_stop(true);
            send(continued, SIGCONT);
            probed.await_stop(false);
            probed.expect(&[SIGCONT]);
        }
    }
}

#[test]
#[ignore = "needs gcc and root"]
fn as_root_killing_the_command_kills_the_program_whoever_it_has_become() {
    for before in [&[][..], &["setpriv", "--regid=65534", "--clear-groups"]] {
        let probed = Probed::start(before, &[]);
        send(probed.run, SIGKILL);
        wait_until(|| state_of(probed.program) == 'Z');
    }
}

#[test]
#[ignore = "needs gcc"]
fn the_sentinel_does_not_go_by_the_commands_name() {
    let mut probed = Probed::start(&[], &[]);
    probed.expect(&[0; 0]);
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", probed.run)).unwrap();
    let sentinel = children.split_whitespace().find(|pid| *pid != probed.program.to_string()).unwrap();
    for file in ["comm", "cmdline"] {
        let text = fs::read_to_string(format!("/proc/{sentinel}/{file}")).unwrap();
        assert_eq!(text.trim_end_matches(['\0', '\n']), "signal-sentinel");
    }
}

#[test]
fn it_dies_by_the_signal_that_the_program_died_by() {
    for signal in [SIGHUP, SIGINT, SIGABRT, SIGKILL, SIGSEGV, SIGPIPE, SIGTERM, SIGRTMIN()] {
        let script = format!("ulimit -c 0; exec env --default-signal sh -c 'kill -{signal} $$'");
        let status = run_with("", &["sh", "-c", &script]).stderr(Stdio::null()).status().unwrap();
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
    }
}

#[test]
fn the_program_inherits_the_mask_the_ignored_signals_and_the_descriptors() {
    let probes = [&["grep", "^Sig[BI]", "/proc/self/status"][..], &["ls", "/proc/self/fd"]];
    for state in ["--default-signal", "--ignore-signal=HUP,PIPE,CHLD,INT", "--block-signal=TERM,CHLD,RTMIN"] {
        for probe in probes {
            let run = run_with("", probe);
            let alone = Ran::of(Command::new("env").arg(state).args(probe));
            let under = Ran::of(Command::new("env").arg(state).arg(run.get_program()).args(run.get_args()));
            assert_eq!((under.code, under.stdout), (0, alone.stdout), "{state}");
        }
    }
}

#[test]
fn a_reader_sees_the_end_when_the_program_closes_its_output() {
    let mut run = run_with("", &["sh", "-c", "exec >&-; read line"]);
    let mut child = run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(child.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_reader_sees_the_end_when_the_program_closes_another_descriptor() {
    let run = run_with("", &["sh", "-c", "exec 7>&-; read line"]);
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec \"$@\" 7>&1 >/dev/null 2>&1", "sh"]).arg(run.get_program()).args(run.get_args());
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(child.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_signal_to_the_programs_parent_reaches_the_commands_parent() {
    let parent = "$SIG{USR1} = sub { print 'told ' }; system @ARGV; print $?";
    // The second lives until a signal that is passed on later has arrived.
    let waits = "$SIG{USR2} = sub { exit }; $run = getppid; kill USR1, $run; fork or exec 'sh', '-c', qq(kill -USR2 $run); \
                 sleep 1 while 1";
    for program in ["kill USR1, getppid", waits] {
        let run = run_with("", &["perl", "-e", program]);
        let ran =
            Ran::of(Command::new("perl").args(["-e", parent]).arg(run.get_program()).args(run.get_args()));
        assert_eq!(ran.stdout, "told 0", "{}", ran.stderr);
    }
}

/// The orphan's own child sends the signal that ends the program, which is passed on later.
#[test]
fn a_signal_to_an_orphans_parent_does_not_reach_the_program() {
    let script = "$SIG{USR2} = sub { exit }; ($run, $program) = (getppid, $$); \
                  if (fork) { sleep 1 while 1 } exit if fork; \
                  select undef, undef, undef, 0.01 until getppid == $run; \
                  kill USR1, $run; system 'sh', '-c', qq(kill -USR2 $run); \
                  select undef, undef, undef, 0.01 while kill 0, $program";
    let ran = Ran::of(&mut run_with("--wait inf", &["perl", "-e", script]));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}
