//! Tells the work that a program has left in the background from the daemons that it has started.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::procfs::Process;
use super::watch::has_runtime_library;

/// How long a daemon must have been idle.
const IDLE_TIME: Duration = Duration::from_secs(5);
/// The CPU time that an idle process may use in that time, in hundredths of a second.
const IDLE_CPU_TIME: u64 = 10;

#[derive(Default)]
pub struct Background {
    /// Since when each process has been idle, and its CPU time then.
    idle_since: HashMap<i32, (Instant, u64)>,
}

impl Background {
    /// Whether every process waits for requests that the job, which is over, will not make. Such a one is idle and has
    /// no ROCr, and it listens on a socket.
    pub fn has_only_daemons(&mut self, processes: &[Process]) -> bool {
        let now = Instant::now();
        let since = |process: &Process| {
            let old = self.idle_since.get(&process.pid).copied();
            let is_idle = |(_, before): &(_, u64)| process.cpu_time.saturating_sub(*before) <= IDLE_CPU_TIME;
            (process.pid, old.filter(is_idle).unwrap_or((now, process.cpu_time)))
        };
        self.idle_since = processes.iter().map(since).collect();
        let is_daemon = |process: &Process| process.is_listening() && !has_runtime_library(process);
        !processes.is_empty()
            && self.idle_since.values().all(|(since, _)| now - *since >= IDLE_TIME)
            && processes.iter().all(is_daemon)
    }
}
