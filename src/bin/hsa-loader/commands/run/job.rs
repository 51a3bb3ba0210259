//! The processes that descend from the program. Orphans are adopted, so that going into the background hides none.

use std::collections::HashMap;
use std::io;

use rustix::process::{WaitId, WaitIdOptions, getpid, set_child_subreaper, waitid};

use super::procfs::Process;

/// Deeper than any real tree. Ids that are reused during a walk could make a cycle.
const MOST_ANCESTORS: usize = 4096;

pub struct Job {
    command: i32,
    /// Children that are no part of it, such as the `tee` that a shell starts for `2> >(tee log)` before its `exec`.
    strangers: Vec<i32>,
}

fn has_children() -> bool {
    waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

impl Job {
    /// Must come before the program's start.
    pub fn new() -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        let command = getpid().as_raw_pid();
        let all = if has_children() { Process::all() } else { Vec::new() };
        let strangers = all.iter().filter(|process| process.parent == command).map(|it| it.pid).collect();
        Ok(Self { command, strangers })
    }

    pub fn has(&self, process: &Process) -> bool {
        self.descends(process.pid, |pid| Some(Process::read(pid)?.parent))
    }

    fn descends(&self, mut pid: i32, parent_of: impl Fn(i32) -> Option<i32>) -> bool {
        for _ in 0..MOST_ANCESTORS {
            match parent_of(pid) {
                Some(parent) if parent == self.command => return !self.strangers.contains(&pid),
                Some(parent) => pid = parent,
                None => break,
            }
        }
        false
    }

    /// Whether any of it may be left, even where `/proc` shows none: it can hide other users' processes, and a listing
    /// can miss one that forks and exits.
    pub fn has_more(&self) -> bool {
        has_children() && (self.strangers.is_empty() || !self.processes().is_empty())
    }

    pub fn processes(&self) -> Vec<Process> {
        let mut all = Process::all();
        let parents: HashMap<_, _> = all.iter().map(|process| (process.pid, process.parent)).collect();
        all.retain(|it| !it.has_ended() && self.descends(it.pid, |pid| parents.get(&pid).copied()));
        all
    }
}
