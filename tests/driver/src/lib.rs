//! Plays the amdkfd kernel driver inside one process, so that the unmodified ROCr runs with no GPU.
//! Load it with `LD_PRELOAD`; README.md has the settings and the limits.

#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod controls;
mod device_file;
mod driver;
mod engine;
mod events;
mod interpose;
mod ioctl;
mod kfd;
mod memory;
mod memory_fault;
mod page_table;
mod pci;
mod settings;
mod sharing;
mod stand_ins;
mod system;
mod topology;
