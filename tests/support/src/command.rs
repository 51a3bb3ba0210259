//! Runs the `hsa-loader` command from the project's root.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::gpu::Rocr;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status)),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}{}", self.stdout, self.stderr))
    }
}

fn program() -> std::path::PathBuf {
    super::build_folder().join("hsa-loader")
}

/// It sees no real GPU, so `load` does the same on every machine.
pub fn command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(program());
    command.args(arguments).current_dir(super::project_file("")).env("ROCR_VISIBLE_DEVICES", "");
    command.env_remove("HSA_LOADER_SOURCES");
    command
}

/// `hsa-loader doctor` on simulated GPUs, with none of the caller's variables.
pub fn doctor(rocr: Rocr, gpus: &str, arguments: &[&str]) -> Command {
    let mut doctor = command(["doctor"].iter().chain(arguments));
    for (name, _) in std::env::vars_os() {
        let prefixes = ["HSA_", "HIP_", "ROCM_", "CUDA_", "CONDA_", "VIRTUAL_ENV", "KUBERNETES_"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            doctor.env_remove(name);
        }
    }
    rocr.simulate(&mut doctor, gpus);
    doctor
}

/// One of the programs in `examples/`, which `cargo test` builds.
pub fn example(name: &str) -> Command {
    let mut command = Command::new(super::build_folder().join("examples").join(name));
    command.current_dir(super::project_file(""));
    command
}

pub fn run(line: &str) -> Ran {
    Ran::of(&mut command(line.split_whitespace()))
}

/// A temporary folder with files in it, for commands to run in.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        Self(folder)
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(command(line.split_whitespace()).current_dir(&self.0))
    }

    /// The command on one thread, with a cap on its heap. It dies past that, or if it spins.
    pub fn capped(&self, line: &str, megabytes: u32) -> Command {
        self.capped_for(super::HANG_GUARD, line, megabytes)
    }

    pub fn capped_for(&self, cpu_time: Duration, line: &str, megabytes: u32) -> Command {
        let script = format!(
            "ulimit -t {} && ulimit -d {} && exec \"$0\" \"$@\"",
            cpu_time.as_secs(),
            megabytes << 10
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).arg(program()).args(line.split_whitespace());
        shell.env("RAYON_NUM_THREADS", "1").current_dir(&self.0);
        shell
    }

    pub fn run_capped(&self, line: &str, megabytes: u32) -> Ran {
        Ran::of(&mut self.capped(line, megabytes))
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }
}

/// Permissions do not stop root. This is a regular file whose first page nobody can read.
pub fn unreadable_file(folder: &Folder, name: &str) {
    std::os::unix::fs::symlink("/proc/self/mem", folder.0.path().join(name)).unwrap();
}
