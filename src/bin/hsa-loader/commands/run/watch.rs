//! Finds the processes of the job in which ROCr has started, whether or not it has loaded the layer.
//!
//! It looks from outside, because whatever `run` could put into a process is lost in the same ways as the layer: with
//! the environment, or for a user who may not read it. ROCr opens the driver and then starts a thread, so a process is
//! looked at whenever it gains one, and ever more rarely after that.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::job::Job;
use super::procfs::{Process, last_id, process_of};

/// How often to look for new ids while the job is starting processes and threads, and once it has been quiet.
const BUSY_INTERVAL: Duration = Duration::from_millis(2);
const QUIET_INTERVAL: Duration = Duration::from_millis(10);
const QUIET_AFTER: Duration = Duration::from_millis(500);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
/// An id is taken a moment before `/proc` shows it.
const LONGEST_BIRTH: Duration = Duration::from_millis(50);
/// Past so many new ids, a listing of `/proc` is the quicker way.
const MOST_NEW_IDS: i32 = 2048;

const RUNTIME: &str = "/libhsa-runtime64";
/// The kernel's driver, and the simulated one that stands in for it where there is no GPU.
const DRIVERS: [&str; 2] = [KFD, SIMULATED_KFD];
const KFD: &str = "/dev/kfd";
const SIMULATED_KFD: &str = "/memfd:simulated-kfd (deleted)";
const RENDER_NODES: &str = "/dev/dri/renderD";
const PAGE_BYTES: u64 = 4096;
/// The driver lists its processes here, for any user to see.
const DRIVER_PROCESSES: &str = "/sys/class/kfd/kfd/proc";

/// When to look at something again. The interval doubles each time.
#[derive(Clone, Copy)]
struct Schedule {
    since: Instant,
    next: Instant,
}

impl Schedule {
    fn from(now: Instant) -> Self {
        Self { since: now, next: now }
    }

    fn take_turn(&mut self, now: Instant) -> bool {
        let is_due = self.next <= now;
        if is_due {
            self.next = now + (now - self.since).min(LONGEST_INTERVAL);
        }
        is_due
    }
}

pub struct Watch {
    layer: PathBuf,
    last_id: Option<i32>,
    last_change: Instant,
    new_ids: Vec<(i32, Schedule)>,
    members: HashMap<i32, Schedule>,
    /// For each id, the programs that had it and in which ROCr had started.
    pub runtimes: BTreeMap<i32, Vec<Process>>,
    /// Processes with threads, as ROCr would have, that this user may not look into.
    pub closed: BTreeMap<i32, Process>,
}

/// Whether ROCr is loaded in it, and so may start at any time.
pub fn has_runtime_library(process: &Process) -> bool {
    process.maps().contains(RUNTIME)
}

/// A failed `hsa_init` leaves the driver open, with a page of registers mapped for each GPU, or the simulated driver's
/// doorbells. One that goes on maps memory for its events and signals, from the driver or a render node.
fn has_driver_memory(maps: &str) -> bool {
    let size = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        u64::from_str_radix(end, 16).ok()?.checked_sub(u64::from_str_radix(start, 16).ok()?)
    };
    maps.contains(RENDER_NODES)
        || maps.lines().any(|line| line.ends_with(KFD) && size(line) > Some(PAGE_BYTES))
        || maps.matches(SIMULATED_KFD).count() > 1
}

impl Watch {
    pub fn new(layer: &Path) -> Self {
        Self {
            layer: layer.into(),
            last_id: last_id(),
            last_change: Instant::now(),
            new_ids: Vec::new(),
            members: HashMap::new(),
            runtimes: BTreeMap::new(),
            closed: BTreeMap::new(),
        }
    }

    /// The time until the next look.
    pub fn interval(&self) -> Duration {
        if self.last_change.elapsed() < QUIET_AFTER { BUSY_INTERVAL } else { QUIET_INTERVAL }
    }

    pub fn look(&mut self, job: &Job) {
        let now = Instant::now();
        let mut changed = self.changed_processes(job, now);
        changed.sort_unstable();
        changed.dedup();
        for process in changed.into_iter().filter_map(Process::read) {
            if job.has(&process) {
                self.members.insert(process.pid, Schedule::from(now));
                self.last_change = now;
            }
        }
        let due =
            self.members.iter_mut().filter_map(|(pid, schedule)| schedule.take_turn(now).then_some(*pid));
        for pid in due.collect::<Vec<_>>() {
            match Process::read(pid).filter(|process| !process.has_ended()) {
                Some(process) => self.examine(process, job),
                None => _ = self.members.remove(&pid),
            }
        }
    }

    /// Those that have started, or have gained a thread.
    fn changed_processes(&mut self, job: &Job, now: Instant) -> Vec<i32> {
        let newest = last_id();
        let mut changed = Vec::new();
        match std::mem::replace(&mut self.last_id, newest).zip(newest) {
            Some((last, newest)) if (0..=MOST_NEW_IDS).contains(&(newest - last)) => {
                self.new_ids.extend((last + 1..=newest).map(|id| (id, Schedule::from(now))));
            }
            _ => changed.extend(job.processes().iter().map(|process| process.pid)),
        }
        self.new_ids.retain_mut(|(id, schedule)| {
            if !schedule.take_turn(now) {
                return true;
            }
            let process = process_of(*id);
            changed.extend(process);
            process.is_none() && now - schedule.since < LONGEST_BIRTH
        });
        changed
    }

    fn examine(&mut self, process: Process, job: &Job) {
        // The stack's address reads as 0 once a process has changed its user.
        let is_seen = |it: &Process| it.image == process.image || process.image == (it.image.0, 0);
        if self.runtimes.get(&process.pid).is_some_and(|seen| seen.iter().any(is_seen)) {
            return;
        }
        let has_started = match process.open_files() {
            Ok(files) if files.iter().any(|file| DRIVERS.iter().any(|driver| file == Path::new(driver))) => {
                let maps = process.maps();
                // A fork has its parent's descriptors and libraries, but no runtime of its own.
                maps.contains(RUNTIME)
                    && has_driver_memory(&maps)
                    && !(process.is_fork && maps.contains(&*self.layer.to_string_lossy()))
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied && process.threads > 1 => {
                // Any process closes as it exits.
                if Process::read(process.pid).is_none_or(|now| !now.has_memory) {
                    return;
                }
                self.closed.insert(process.pid, process.clone());
                Path::new(DRIVER_PROCESSES).join(process.pid.to_string()).exists()
            }
            _ => false,
        };
        // What was read must all be of one program, and its id must not have passed to a stranger.
        let has_changed = || {
            let is_other = |now: Process| now.image != process.image || !job.has(&now);
            Process::read(process.pid).filter(|now| now.has_memory).is_some_and(is_other)
        };
        if has_started && !has_changed() {
            self.runtimes.entry(process.pid).or_default().push(process);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// libhsakmt's `map_mmio` maps the registers, and `hsaKmtCreateEvent` the 32 KiB for events.
    #[test]
    fn the_registers_of_many_gpus_are_no_finished_start() {
        let registers = "7f0000001000-7f0000002000 rw-s 1a2b00000000 00:05 7    /dev/kfd\n".repeat(8);
        assert!(!has_driver_memory(&registers));
        for file in ["/dev/kfd", "/dev/dri/renderD128"] {
            let events = format!("7f0000010000-7f0000018000 rw-s 100000000 00:05 9    {file}\n");
            assert!(has_driver_memory(&(events + &registers)));
        }
    }
}
