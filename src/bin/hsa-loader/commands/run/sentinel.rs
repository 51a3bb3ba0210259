//! A second process in the command's process group, which nobody has a reason to signal by its id.
//!
//! Nothing in a signal says whether it was sent to a process or to its group, but one that the sentinel has too was
//! sent to the group. Linux signals a group's newest members first, so the sentinel has it by the time the command
//! does. It also acts for the command on the two signals that cannot be caught, SIGKILL and SIGSTOP.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;
use std::{process, thread};

use libc::{SIGCONT, SIGKILL, SIGSTOP};

use super::procfs::Process;
use super::signals::{self, Arrival, Signals, send};

const NAME: &str = "signal-sentinel";
const INTERVAL: Duration = Duration::from_millis(50);
/// The command asks for the signals that the sentinel has had.
const ASK: u8 = b'?';
/// The command is about to stop, because the program has.
const STOPPING: u8 = b'S';

pub struct Sentinel {
    pub pid: i32,
    line: UnixStream,
}

impl Sentinel {
    /// If the command is killed, the sentinel kills the program and removes `litter`.
    pub fn start(signals: &Signals, program: i32, litter: &Path) -> io::Result<Self> {
        let (command, (line, far_end)) = (process::id() as i32, UnixStream::pair()?);
        [&line, &far_end].iter().try_for_each(|end| end.set_read_timeout(Some(INTERVAL)))?;
        if let Some(pid) = signals::fork()? {
            return Ok(Self { pid, line });
        }
        drop(line);
        let _ = rename();
        serve(far_end, signals, command, program);
        // The kernel's own signal for a parent's death is lost when the program changes its user.
        send(program, SIGKILL);
        let _ = fs::remove_file(litter);
        signals::exit_child(0)
    }

    /// The signals that it has had since the last call. There are none if it was killed.
    pub fn take(&mut self) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        let _ = self.line.write_all(&[ASK]);
        let (mut record, mut filled) = ([0; Arrival::BYTES], 0);
        loop {
            match self.line.read(&mut record[filled..]) {
                Ok(0) => return arrivals,
                Ok(count) => filled = (filled + count) % Arrival::BYTES,
                Err(error) if is_timeout(&error) => {
                    // The group was stopped, and the command alone continued.
                    if Process::read(self.pid).is_some_and(|sentinel| sentinel.is_stopped()) {
                        send(self.pid, SIGCONT);
                    }
                    continue;
                }
                Err(_) => return arrivals,
            }
            match Arrival::parse(&record) {
                _ if filled > 0 => {}
                Arrival { signal: 0, .. } => return arrivals,
                arrival => arrivals.push(arrival),
            }
        }
    }

    pub fn announce_stop(&mut self) {
        let _ = self.line.write_all(&[STOPPING]);
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Otherwise `pkill hsa-loader` would signal both, which reads as a signal to the group that the program has had.
fn rename() -> io::Result<()> {
    fs::write("/proc/self/comm", NAME)?;
    let arguments = Process::read(process::id() as i32).ok_or(ErrorKind::NotFound)?.arguments;
    let mut title = vec![0; (arguments.end - arguments.start) as usize];
    title.iter_mut().rev().skip(1).rev().zip(NAME.bytes()).for_each(|(place, byte)| *place = byte);
    File::options().write(true).open("/proc/self/mem")?.write_all_at(&title, arguments.start)
}

/// Returns when the command is gone.
fn serve(mut line: UnixStream, signals: &Signals, command: i32, program: i32) {
    let is_stopped = |pid| Process::read(pid).is_some_and(|process| process.is_stopped());
    // Whether the program has been stopped during this stop of the command.
    let mut stopped_together = false;
    // A signal to the group reaches the two one after the other, so one look is not enough.
    let mut was_apart = false;
    loop {
        let mut request = [0];
        match line.read(&mut request) {
            Ok(1) if request == [STOPPING] => (stopped_together, was_apart) = (true, false),
            Ok(1) => {
                (stopped_together, was_apart) = (false, false);
                let mut records = signals.take_records();
                records.push([0; Arrival::BYTES]);
                let _ = line.write_all(records.as_flattened());
            }
            Err(error) if is_timeout(&error) => {
                let command_is_stopped = is_stopped(command);
                let is_apart = command_is_stopped && !is_stopped(program);
                stopped_together |= command_is_stopped && !is_apart;
                if is_apart && was_apart && stopped_together {
                    send(command, SIGCONT);
                } else if is_apart && was_apart {
                    send(program, SIGSTOP);
                    stopped_together = true;
                    // The group may have been continued just before.
                    thread::sleep(INTERVAL);
                    if signals.is_pending(SIGCONT) && is_stopped(program) && !is_stopped(command) {
                        send(program, SIGCONT);
                    }
                }
                was_apart = is_apart && !was_apart;
            }
            _ => return,
        }
    }
}
