//! What `/proc` tells of a process. Any of it can fail, because the process has just ended or is another user's.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use procfs_core::process::{Stat, StatFlags};
use procfs_core::{FromRead, LoadAverage};
use rustix::process::{getegid, geteuid, parent_process_death_signal, set_parent_process_death_signal};

use crate::escape::shown;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: i32,
    name: String,
    state: char,
    pub parent: i32,
    pub is_fork: bool,
    /// In hundredths of a second, with that of the children that it has waited for.
    pub cpu_time: u64,
    pub threads: i64,
    pub has_memory: bool,
    /// Its start time and its stack's address, which tell apart the programs that have had this id.
    pub image: (u64, u64),
    pub arguments: Range<u64>,
}

/// After `unshare --pid`, `/proc` may still have the ids of the outer namespace, which mean other processes.
pub static IS_USABLE: LazyLock<bool> =
    LazyLock::new(|| fs::read_link("/proc/self").is_ok_and(|own| own == std::process::id().to_string()));

fn text(path: String) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into())
}

impl Process {
    pub fn read(pid: i32) -> Option<Self> {
        let stat = IS_USABLE.then(|| Stat::from_file(format!("/proc/{pid}/stat")))?.ok()?;
        Some(Self {
            pid,
            state: stat.state,
            parent: stat.ppid,
            is_fork: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
            cpu_time: (stat.utime + stat.stime).saturating_add_signed(stat.cutime + stat.cstime),
            threads: stat.num_threads,
            has_memory: stat.vsize > 0,
            image: (stat.starttime, stat.startstack),
            arguments: stat.arg_start.unwrap_or(0)..stat.arg_end.unwrap_or(0),
            name: stat.comm,
        })
    }

    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    /// By a signal, not by a debugger.
    pub fn is_stopped(&self) -> bool {
        self.state == 'T'
    }

    /// A process whose first thread has ended looks like a zombie too.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }

    pub fn label(&self) -> String {
        format!("`{}` (pid {})", shown(&self.name), self.pid)
    }

    /// Root in a container lacks `CAP_SYS_PTRACE`, and so reads another user's process only under that user's ids.
    #[allow(unsafe_code)]
    fn read_private<T>(&self, read: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && geteuid().is_root() => {
                let owner = fs::metadata(format!("/proc/{}", self.pid))?;
                // A change of ids clears this.
                let death_signal = parent_process_death_signal()?;
                // SAFETY: the calls take any numbers.
                let set_ids = |user, group| unsafe { (libc::setfsgid(group), libc::setfsuid(user)) };
                set_ids(owner.uid(), owner.gid());
                let result = read();
                set_ids(0, getegid().as_raw());
                set_parent_process_death_signal(death_signal)?;
                result
            }
            result => result,
        }
    }

    pub fn open_files(&self) -> io::Result<Vec<PathBuf>> {
        self.read_private(|| {
            let links =
                fs::read_dir(format!("/proc/{}/fd", self.pid))?.flatten().map(|it| fs::read_link(it.path()));
            links
                .filter(|link| !link.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound))
                .collect()
        })
    }

    pub fn maps(&self) -> String {
        self.read_private(|| text(format!("/proc/{}/maps", self.pid))).unwrap_or_default()
    }

    /// Whether it has a Unix or TCP socket that waits for connections.
    pub fn is_listening(&self) -> bool {
        let files: HashSet<_> = self.open_files().unwrap_or_default().into_iter().collect();
        // The table, the value that marks a listener in its fourth column, and the inode's column.
        let tables = [("unix", "00010000", 6), ("tcp", "0A", 9), ("tcp6", "0A", 9)];
        tables.into_iter().any(|(table, mark, inode)| {
            text(format!("/proc/{}/net/{table}", self.pid)).unwrap_or_default().lines().any(|line| {
                let columns: Vec<_> = line.split_whitespace().collect();
                let is_own = |inode| files.contains(&PathBuf::from(format!("socket:[{inode}]")));
                columns.get(3) == Some(&mark) && columns.get(inode).is_some_and(is_own)
            })
        })
    }
}

/// The process that a thread belongs to.
pub fn process_of(thread: i32) -> Option<i32> {
    let status = text(format!("/proc/{thread}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}

/// Those that its first thread has started.
pub fn children_of(pid: i32) -> Vec<Process> {
    let ids = text(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    ids.split_whitespace().filter_map(|id| Process::read(id.parse().ok()?)).collect()
}

/// The id of the newest process or thread.
pub fn last_id() -> Option<i32> {
    LoadAverage::from_file("/proc/loadavg").ok()?.latest_pid.try_into().ok()
}
