//! `hsa-loader run` as the parent of a job: its verdict, and the signals that the program sees.

mod background;
mod signals;
mod terminal;
mod verdict;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::HANG_GUARD;
use crate::support::command::command;
use crate::support::programs::compile;

static PROBE: LazyLock<PathBuf> =
    LazyLock::new(|| compile("signals.c".as_ref(), "signals", "gcc -Wall -Wextra -Werror", &[]));

/// A program that never starts ROCr can do with any file for a layer.
fn run_with(flags: &str, program: &[&str]) -> Command {
    let mut run = command(["run", "--layer", "/dev/null"]);
    run.args(flags.split_whitespace()).arg("--").args(program);
    run
}

fn line_of(output: &mut BufReader<impl Read>) -> String {
    let mut line = String::new();
    assert!(output.read_line(&mut line).unwrap() > 0, "the output has ended");
    line.trim().into()
}

fn send(pid: i32, signal: i32) {
    // SAFETY: the call takes any numbers.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// As in `ps`. A process that is gone counts as a zombie.
fn state_of(pid: i32) -> char {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or(") Z".into());
    stat.rsplit_once(") ").unwrap().1.chars().next().unwrap()
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG_GUARD);
        thread::sleep(Duration::from_millis(5));
    }
}
