//! The interposer: it reaches every way of calling HIP, and changes nothing else.

mod bystanders;
mod callers;
mod copies;
mod environment;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::support::gpu::Rocr;
use crate::support::programs::{Observed, Run, built, compile};
use crate::support::tools;

const INTERPOSER: &str = "libhsa_loader_hip.so";
const LIBRARY: &str = "-shared -fPIC";
/// What `launch.h` prints.
const LAUNCHES: &str = "64 ran\n2048 failed\n";

/// In a version that every HIP loads.
static OBJECT: LazyLock<Vec<u8>> =
    LazyLock::new(|| tools::hip(&tools::source("sample.hip"), "gfx90a", "-mcode-object-version=4"));

/// A file of `tests/programs/preload`, compiled once under each `name`.
fn build(source: &str, name: &str, line: &str, libraries: &[&Path]) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let (source, line) = (Path::new("preload").join(source), format!("{line} -O2 -Wall -Werror"));
    let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let entry = built.entry(name.into());
    entry.or_insert_with(|| compile(&source, &format!("preload-{name}"), &line, libraries)).clone()
}

fn hip(rocr: Rocr) -> PathBuf {
    rocr.folder().join("libamdhip64.so")
}

fn linked_with(hip: &Path, name: &str, flags: &str) -> PathBuf {
    build("linked.c", name, &format!("gcc -Wl,--allow-shlib-undefined {flags}"), &[hip])
}

fn program(rocr: Rocr) -> PathBuf {
    linked_with(&hip(rocr), &format!("program-{rocr:?}"), "")
}

fn plugin(rocr: Rocr) -> PathBuf {
    linked_with(&hip(rocr), &format!("plugin-{rocr:?}.so"), LIBRARY)
}

fn host() -> PathBuf {
    build("host.c", "host", "gcc", &[])
}

fn layered(rocr: Rocr, program: &Path, arguments: &str) -> Run {
    Run::layered(rocr, &OBJECT, "", program, arguments).env("SIMULATED_GPUS", "gfx90a")
}

fn bare(rocr: Rocr, program: &Path, arguments: &str) -> Run {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace());
    Run::bare(rocr, &OBJECT, command).env("SIMULATED_GPUS", "gfx90a")
}

/// A value for `LD_PRELOAD` that keeps the simulated driver.
fn preloading(library: impl AsRef<OsStr>) -> String {
    format!("{}:{}", library.as_ref().display(), built().join("libsimulated_driver.so").display())
}

/// For a command that has been installed.
pub(crate) fn assert_checks_hip(command: &Path) {
    let mut run = Command::new(command);
    run.args(["run", "--log", "log"]).arg(program(Rocr::V6_3_3));
    assert_checked(&Run::above(Rocr::V6_3_3, &OBJECT, run).observe(), 1, LAUNCHES);
}

/// Each of so many pairs of launches was checked once. HIP refuses the large one before ROCr could see it.
#[track_caller]
fn assert_checked(seen: &Observed, pairs: usize, stdout: &str) {
    let stderr = &seen.ran.stderr;
    assert_eq!((&*seen.ran.stdout, seen.arrived.len()), (stdout, pairs), "{stderr}");
    assert_eq!((seen.ran.code, seen.rules().first()), (1, Some(&"workgroup-exceeds-device")), "{stderr}");
    assert_eq!(seen.counts(["errors"]), [pairs as u64], "{stderr}");
}
