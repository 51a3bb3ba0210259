//! What a program leaves running when it ends.

use std::io::{BufReader, Read};
use std::process::{Command, Stdio};

use super::{line_of, run_with, send};
use crate::support::assert_mentions;
use crate::support::command::Ran;

/// The script prints the id of a process that outlives it.
fn leaving(flags: &str, script: &str) -> Ran {
    let ran = Ran::of(&mut run_with(flags, &["sh", "-c", script]));
    send(ran.stdout.trim().parse().unwrap(), libc::SIGKILL);
    ran
}

const SLEEPER: &str = "sleep 600 >/dev/null 2>&1 & echo $!";

#[test]
fn it_says_that_it_waits_and_passes_once_the_work_is_done() {
    let mut run = run_with("--wait inf", &["sh", "-c", "exec 3<&0; cat <&3 & exit"]);
    let mut child = run.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap());
    assert_mentions(&line_of(&mut messages), &["waiting for", "in the background"]);
    assert!(child.try_wait().unwrap().is_none());
    assert!(child.wait().unwrap().success());
}

#[test]
fn work_that_outlasts_the_wait_is_no_pass() {
    let ran = leaving("--wait 0", SLEEPER);
    assert_mentions(&ran.stderr, &[&format!("(pid {})", ran.stdout.trim()), "still running", "--wait"]);
    assert_eq!(ran.code, 2);
    assert_eq!(leaving("--wait 0 --allow-unchecked", SLEEPER).code, 0);
    assert_eq!(leaving("--wait inf", &format!("{SLEEPER}; exit 9")).code, 9);
    // It is idle for longer than a daemon must be, but it is none.
    assert_eq!(leaving("--wait 7", &format!("setsid {SLEEPER}")).code, 2);
}

#[test]
fn a_daemon_is_named_and_the_exit_code_stays() {
    let ran = leaving("", &server("exit if fork; print $$; close STDOUT; close STDERR; sleep 600"));
    assert_mentions(&ran.stderr, &[&format!("(pid {}), idle in the background", ran.stdout.trim())]);
    assert_eq!(ran.code, 0);
}

/// It is idle for longer than a daemon must be.
#[test]
fn a_daemon_does_not_shorten_a_wait_that_was_given() {
    let ran = Ran::of(&mut run_with("--wait inf", &["sh", "-c", &server("exit if fork; sleep 7")]));
    assert!(ran.code == 0 && !ran.stderr.contains("idle in the background"), "{}", ran.stderr);
}

fn server(then: &str) -> String {
    format!(
        "perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Local => qq(\\0test$$), Listen => 1); {then}'"
    )
}

#[test]
fn a_child_of_the_shell_that_the_command_replaced_is_not_waited_for() {
    let run = run_with("--wait 0", &["true"]);
    let mut bash = Command::new("bash");
    bash.args(["-c", "exec \"$@\" 2> >(cat)", "bash"]).arg(run.get_program()).args(run.get_args());
    let mut child = bash.stdout(Stdio::piped()).spawn().unwrap();
    let mut text = String::new();
    child.stdout.take().unwrap().read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success(), "{text}");
}
