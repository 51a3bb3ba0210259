//! Runs a process that may abort or hang.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::limits;

pub(super) struct Ended {
    /// `None` if it was killed for taking too long.
    pub(super) status: Option<ExitStatus>,
    pub(super) output: Vec<u8>,
    pub(super) complaints: Vec<u8>,
}

/// In pieces, since something that the child has started may keep the pipe open.
fn drain(mut pipe: impl Read + Send + 'static) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let (mut piece, mut total) = ([0; 4096], 0);
        while let Ok(count @ 1..) = pipe.read(&mut piece) {
            total += count;
            if total <= limits::CHILD_OUTPUT_BYTES && sender.send(piece[..count].to_vec()).is_err() {
                return;
            }
        }
    })?;
    Ok(receiver)
}

/// An abort must leave no core file in the user's folder.
#[cfg(target_os = "linux")]
fn forbid_core(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let _ =
        prlimit(Some(Pid::from_child(child)), Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

#[cfg(not(target_os = "linux"))]
fn forbid_core(_: &Child) {}

pub(super) fn run(command: &mut Command, patience: Duration) -> io::Result<Ended> {
    const LAST_WORDS: Duration = Duration::from_millis(500);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    forbid_core(&child);
    let (output, complaints) =
        (child.stdout.take().map(drain).transpose()?, child.stderr.take().map(drain).transpose()?);
    let start = Instant::now();
    let status = loop {
        match child.try_wait()? {
            None if start.elapsed() < patience => thread::sleep(Duration::from_millis(2)),
            status => break status,
        }
    };
    if status.is_none() {
        // One that is stuck in the driver does not die, so nobody waits for it here.
        let _ = child.kill();
        let _ = thread::Builder::new().spawn(move || child.wait());
    }
    let all = |pieces: Option<Receiver<Vec<u8>>>| {
        std::iter::from_fn(|| pieces.as_ref()?.recv_timeout(LAST_WORDS).ok()).flatten().collect()
    };
    Ok(Ended { status, output: all(output), complaints: all(complaints) })
}
