//! A small file whose loaded image is large, on hosts and in control groups that the simulated driver makes up.

use std::fs;

use crate::support::assert_mentions;
use crate::support::command::{Folder, Ran, command};
use crate::support::gpu::{RUNTIMES, Rocr};
use crate::support::tools::hip;

const MIB: u64 = 1 << 20;

fn with_array(mib: u64) -> Vec<u8> {
    hip(&format!("__attribute__((device, used)) char table[{}];", mib * MIB), "gfx90a", "")
}

/// In MiB. A gigabyte of it is cached files, which count as free.
fn meminfo(total: u64, anonymous: u64, shared: u64, free_swap: u64) -> String {
    let zeros = "MemFree MemAvailable Buffers SwapCached Active Inactive Dirty Writeback Mapped Slab Committed_AS \
        VmallocTotal VmallocUsed VmallocChunk";
    let sizes = [
        ("MemTotal", total),
        ("AnonPages", anonymous),
        ("Shmem", shared),
        ("Cached", 1024),
        ("SwapTotal", 4096),
        ("SwapFree", free_swap),
    ];
    let lines = sizes.into_iter().chain(zeros.split_whitespace().map(|key| (key, 0)));
    lines.map(|(key, mib)| format!("{key}: {} kB\n", mib << 10)).collect()
}

/// `files` lie below a folder that has `proc` in it, and `@` in them stands for that folder.
fn load(rocr: Rocr, object: &[u8], files: &[(&str, String)]) -> Ran {
    let folder = Folder::with(&[("object", object)]);
    for (name, text) in files {
        let path = folder.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace('@', folder.0.path().to_str().unwrap())).unwrap();
    }
    let mut load = command(["load", "object", "--require-device"]);
    rocr.simulate(&mut load, "gfx90a").env("SIMULATED_ROOT", folder.0.path());
    Ran::of(load.current_dir(&folder.0))
}

/// `says` is part of the refusal, or empty if the object must load.
#[track_caller]
fn assert_verdict(ran: &Ran, says: &str) {
    assert_eq!(ran.code, i32::from(!says.is_empty()), "{}{}", ran.stdout, ran.stderr);
    assert_mentions(
        &ran.stdout,
        &[if says.is_empty() { "loaded no kernels" } else { "image-exceeds-memory" }, says],
    );
}

#[test]
#[ignore = "needs ROCr and clang"]
fn an_image_is_held_against_the_gpu_and_the_host() {
    let (large, huge) = (with_array(20), with_array(8192));
    for rocr in RUNTIMES {
        assert_verdict(
            &load(rocr, &huge, &[]),
            "8193 MiB, 8192 of them for `table`, and the GPU has 8192 MiB",
        );
        let on = |host| load(rocr, &large, &[("proc/meminfo", host)]);
        assert_verdict(&on(meminfo(2048, 2000, 28, 0)), "the host has at most 20 MiB left");
        assert_verdict(&on(meminfo(2048, 2000, 27, 0)), "");
        assert_verdict(&on(meminfo(2048, 2000, 28, 1)), "");
        assert_verdict(&on("unknown".into()), "");
    }
}

/// A process in the group `/job/step` of a hierarchy that is mounted as `mount` says, at the folder `g`.
fn load_in_cgroup(object: &[u8], [membership, mount]: [&str; 2], free_swap: u64, settings: &str) -> Ran {
    let mut files = vec![
        ("proc/meminfo", meminfo(1 << 20, 0, 0, free_swap)),
        ("proc/self/cgroup", format!("3:cpu:/other\n{membership}:/job/step\n")),
        ("proc/self/mountinfo", format!("20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 {mount}\n")),
    ];
    let in_bytes = |word: &str| {
        word.strip_suffix('M').map_or(word.into(), |mib| (mib.parse::<u64>().unwrap() * MIB).to_string())
    };
    for (file, text) in settings.split(", ").map(|setting| setting.split_once('=').unwrap()) {
        let lines =
            text.split(';').map(|line| Vec::from_iter(line.split(' ').map(in_bytes)).join(" ") + "\n");
        files.push((file, lines.collect()));
    }
    load(Rocr::V7_2_4, object, &files)
}

#[test]
#[ignore = "needs ROCr and clang"]
fn an_image_is_held_against_each_control_group_above_the_process() {
    const V2: [&str; 2] = ["0:", "/ @/g rw - cgroup2 cgroup2 rw"];
    const V1: [&str; 2] = ["4:memory", "/ @/g rw - cgroup cgroup rw,memory"];
    // As Docker mounts version 1: the container's own group is the root of the mount.
    const CONTAINER: [&str; 2] = ["4:memory", "/job/step @/g ro - cgroup cgroup rw,memory"];
    let object = with_array(20);
    for (hierarchy, free_swap, settings, says) in [
        (V2, 0, "g/job/step/memory.max=20M", "g/job/step has at most 20 MiB"),
        (V2, 0, "g/job/step/memory.max=21M", ""),
        (V2, 0, "g/job/step/memory.max=max, g/job/memory.max=20M", "g/job has at most 20 MiB"),
        (V2, 0, "g/job/memory.max=max, g/other/memory.max=1M", ""),
        (V2, 0, "g/memory.max=100M, g/memory.stat=anon 70M;file 30M;shmem 11M", "at most 19 MiB"),
        (V2, 0, "g/memory.max=100M, g/memory.stat=anon 70M;file 30M;anon_thp 70M;shmem 0", ""),
        (V2, 64, "g/memory.max=10M, g/memory.swap.max=max", ""),
        (V2, 64, "g/memory.max=10M, g/memory.swap.max=30M, g/memory.swap.current=25M", "at most 15 MiB"),
        (V2, 2, "g/memory.max=10M, g/memory.swap.max=30M", "at most 12 MiB"),
        (V1, 0, "g/job/memory.limit_in_bytes=100M, g/job/memory.stat=rss 0;total_rss 90M", "at most 10 MiB"),
        (V1, 0, "g/job/memory.limit_in_bytes=9223372036854771712", ""),
        (V1, 0, "g/job/memory.limit_in_bytes=10M, g/job/memory.use_hierarchy=0", ""),
        (V1, 64, "g/job/memory.limit_in_bytes=10M", ""),
        (V1, 64, "g/job/memory.limit_in_bytes=10M, g/job/memory.memsw.limit_in_bytes=16M", "at most 16 MiB"),
        (CONTAINER, 0, "g/memory.limit_in_bytes=10M", "g has at most 10 MiB"),
    ] {
        println!("{settings}");
        assert_verdict(&load_in_cgroup(&object, hierarchy, free_swap, settings), says);
    }
}
