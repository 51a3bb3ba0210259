//! How much more of the host's memory this process can fill before the kernel has to kill something.
//!
//! Each figure is an upper bound: it takes every cache as dropped and all free swap as used. `MemAvailable` is only an
//! estimate, which leaves out some caches, such as ZFS's.

use std::path::{Path, PathBuf};
use std::{env, fs};

use procfs_core::process::{MountInfo, MountInfos};
use procfs_core::{FromRead, Meminfo, ProcessCGroup, ProcessCGroups};

pub(super) struct Room {
    pub(super) bytes: u64,
    /// The folder of the control group that sets it, unless the machine itself does.
    pub(super) cgroup: Option<PathBuf>,
}

/// `None` where `/proc` does not tell.
pub(super) fn room() -> Option<Room> {
    let machine = Meminfo::from_file("/proc/meminfo").ok()?;
    let held = machine.anon_pages.unwrap_or(0).saturating_add(machine.shmem.unwrap_or(0));
    let bytes = machine.mem_total.saturating_sub(held).saturating_add(machine.swap_free);
    let of_cgroups = cgroups().unwrap_or_default().into_iter().filter_map(|folder| {
        let bytes =
            room_in_v2(&folder, machine.swap_free).or_else(|| room_in_v1(&folder, machine.swap_free))?;
        Some(Room { bytes, cgroup: Some(folder) })
    });
    [Room { bytes, cgroup: None }].into_iter().chain(of_cgroups).min_by_key(|room| room.bytes)
}

/// The control groups that ROCr's host memory is charged to: this process's, and those above it that can be seen.
fn cgroups() -> Option<Vec<PathBuf>> {
    // With this, the pages are the driver's and not the process's.
    if env::var_os("HSA_USERPTR_FOR_PAGED_MEM").is_some_and(|value| value == "0") {
        return None;
    }
    let groups = ProcessCGroups::from_file("/proc/self/cgroup").ok()?;
    let mounts = MountInfos::from_file("/proc/self/mountinfo").ok()?;
    let folders = mounts.iter().filter_map(|mount| {
        let group = groups.0.iter().find(|group| controls_memory(mount, group))?;
        // A group outside this process's namespace has a path that starts by going up.
        let below = Path::new(&group.pathname)
            .strip_prefix(&mount.root)
            .ok()
            .filter(|path| !path.starts_with(".."))?;
        let folders =
            below.ancestors().map(|group| PathBuf::from_iter(mount.mount_point.iter().chain(group)));
        // Before Linux 5.11, a group of version 1 could leave those below it uncounted.
        let counts = |(level, folder): &(usize, PathBuf)| {
            *level == 0 || number(folder, "memory.use_hierarchy") != Some(0)
        };
        Some(folders.enumerate().take_while(counts).map(|(_, folder)| folder))
    });
    Some(folders.flatten().collect())
}

fn controls_memory(mount: &MountInfo, group: &ProcessCGroup) -> bool {
    match mount.fs_type.as_str() {
        "cgroup2" => group.hierarchy == 0,
        "cgroup" => {
            mount.super_options.contains_key("memory")
                && group.controllers.iter().any(|name| name == "memory")
        }
        _ => false,
    }
}

/// Linux's `admin-guide/cgroup-v2`, "Memory Interface Files".
fn room_in_v2(folder: &Path, free_swap: u64) -> Option<u64> {
    let limit = number(folder, "memory.max")?;
    let swap = number(folder, "memory.swap.max")
        .map_or(free_swap, |limit| limit.saturating_sub(number(folder, "memory.swap.current").unwrap_or(0)));
    Some(limit.saturating_sub(statistics(folder, &["anon", "shmem"])).saturating_add(swap.min(free_swap)))
}

/// Linux's `admin-guide/cgroup-v1/memory`. The second limit is on memory and swap together.
fn room_in_v1(folder: &Path, free_swap: u64) -> Option<u64> {
    let limit = number(folder, "memory.limit_in_bytes")?.saturating_add(free_swap);
    let with_swap = number(folder, "memory.memsw.limit_in_bytes").unwrap_or(u64::MAX);
    Some(limit.min(with_swap).saturating_sub(statistics(folder, &["total_rss", "total_shmem"])))
}

/// `None` also for `max`, which is no limit.
fn number(folder: &Path, file: &str) -> Option<u64> {
    fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok()
}

/// The sum of these lines of `memory.stat`.
fn statistics(folder: &Path, keys: &[&str]) -> u64 {
    let text = fs::read_to_string(folder.join("memory.stat")).unwrap_or_default();
    let wanted = text.lines().filter_map(|line| line.split_once(' ')).filter(|(key, _)| keys.contains(key));
    wanted.filter_map(|(_, bytes)| bytes.parse().ok()).fold(0, u64::saturating_add)
}
