//! Runs a test's body in child processes, each with a real ROCr on the simulated driver or on a real GPU.

use std::ffi::{CStr, OsString, c_char, c_void};
use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use super::build_folder;
use super::tools::installed;

const SETUP: &str = "HSA_LOADER_TEST_SETUP";

/// A release of ROCr, with its HIP. Later ones compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rocr {
    V5_2_3,
    V6_3_3,
    /// Or the later release that Debian has by now. `ci/setup` says which.
    V7_2_4,
}

pub const RUNTIMES: [Rocr; 3] = [Rocr::V5_2_3, Rocr::V6_3_3, Rocr::V7_2_4];

impl Rocr {
    pub fn folder(self) -> PathBuf {
        match self {
            Self::V5_2_3 => "/usr/lib/x86_64-linux-gnu".into(),
            Self::V6_3_3 => installed("rocm-6.3.3/prefix/lib"),
            Self::V7_2_4 => installed("rocm-7/root/usr/lib/x86_64-linux-gnu"),
        }
    }

    /// The words to put before the path of a program that is to use this runtime. The newest one needs a later glibc
    /// than the machine's, so it comes with a dynamic loader of its own, which the program's children do not inherit.
    pub fn launcher(self) -> Vec<OsString> {
        if self < Self::V7_2_4 {
            return Vec::new();
        }
        vec![self.folder().join("ld-linux-x86-64.so.2").into(), "--library-path".into(), self.folder().into()]
    }

    /// Makes a command use this runtime on simulated GPUs, such as `gfx1030,gfx90a`. Set its streams afterwards.
    pub fn simulate<'c>(self, command: &'c mut Command, gpus: &str) -> &'c mut Command {
        if let [loader, flags @ ..] = &self.launcher()[..] {
            let mut launched = Command::new(loader);
            launched.args(flags).arg(command.get_program()).args(command.get_args());
            for (name, value) in command.get_envs() {
                match value {
                    Some(value) => launched.env(name, value),
                    None => launched.env_remove(name),
                };
            }
            if let Some(folder) = command.get_current_dir() {
                launched.current_dir(folder);
            }
            *command = launched;
        }
        self.simulate_below(command, gpus)
    }

    /// As [`simulate`](Self::simulate), for a shell or `hsa-loader run` that starts the program behind the
    /// [`launcher`](Self::launcher).
    pub fn simulate_below<'c>(self, command: &'c mut Command, gpus: &str) -> &'c mut Command {
        let driver = build_folder().join("libsimulated_driver.so");
        assert!(driver.exists(), "run `cargo build -p simulated-driver` first");
        if self.launcher().is_empty() {
            command.env("LD_LIBRARY_PATH", self.folder());
        }
        command.env("LD_PRELOAD", driver).env("SIMULATED_GPUS", gpus).env_remove("ROCR_VISIBLE_DEVICES")
    }
}

/// A command that runs the calling test again, alone, and tells it which of its set-ups it is in.
pub fn this_test_again(setup: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(SETUP, setup);
    command
}

/// What [`this_test_again`] passed, if this process is such a child.
pub fn setup_of_this_child() -> Option<String> {
    env::var(SETUP).ok()
}

#[track_caller]
pub fn expect_pass(command: &mut Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(4000))..];
    assert!(output.status.success() && text.contains("1 passed"), "{command:?}\n{}\n{end}", output.status);
}

/// With a trace for [`arrived`].
#[track_caller]
pub fn expect_pass_traced(command: &mut Command) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    expect_pass(command.env("SIMULATED_TRACE", trace.path()));
}

/// Runs `body` on each runtime over these simulated GPUs.
pub fn on_simulated(gpus: &str, body: impl Fn(Rocr)) {
    for rocr in RUNTIMES {
        let setup = format!("{rocr:?} {gpus}");
        match setup_of_this_child() {
            Some(own) if own == setup => body(rocr),
            Some(_) => {}
            None => expect_pass_traced(rocr.simulate(&mut this_test_again(&setup), gpus)),
        }
    }
}

/// Each runtime, with each kind of GPU that it supports.
pub fn every_gpu() -> impl Iterator<Item = (Rocr, &'static str)> {
    let first_runtimes = [
        ("gfx90a", Rocr::V5_2_3),
        ("gfx1030", Rocr::V5_2_3),
        ("gfx942", Rocr::V6_3_3),
        ("gfx1100", Rocr::V6_3_3),
        ("gfx950", Rocr::V7_2_4),
        ("gfx1201", Rocr::V7_2_4),
    ];
    RUNTIMES.into_iter().flat_map(move |rocr| {
        first_runtimes.into_iter().filter(move |&(_, first)| first <= rocr).map(move |(gpu, _)| (rocr, gpu))
    })
}

/// A control of the simulated driver. `F` must be its type.
fn control<F>(name: &CStr) -> F {
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    // SAFETY: a null handle searches the whole process, and the callers below name each function's real type.
    unsafe {
        let function = dlsym(std::ptr::null_mut(), name.as_ptr());
        assert!(!function.is_null(), "{name:?} needs the simulated driver");
        std::mem::transmute_copy(&function)
    }
}

pub fn live_allocations() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_live_allocations")()
}

pub fn live_device_bytes() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_live_vram_bytes")()
}

pub fn limit_allocations(bytes: u64) {
    control::<extern "C" fn(u64)>(c"simulated_driver_limit_vram_allocations")(bytes);
}

/// Whether the GPU's page table has the address.
pub fn is_mapped(gpu: u32, address: u64) -> bool {
    control::<extern "C" fn(u32, u64) -> bool>(c"simulated_driver_is_mapped")(gpu, address)
}

pub fn completed_dispatches() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_dispatches")()
}

pub fn hold_dispatches(held: bool) {
    control::<extern "C" fn(bool)>(c"simulated_driver_hold")(held);
}

pub fn let_one_dispatch_pass() {
    control::<extern "C" fn()>(c"simulated_driver_let_one_pass")();
}

/// 8 bytes of a held dispatch's arguments, if there is one yet.
pub fn held_argument(offset: u64) -> Option<u64> {
    let mut value = 0;
    control::<extern "C" fn(u64, &mut u64) -> bool>(c"simulated_driver_held_argument")(offset, &mut value)
        .then_some(value)
}

pub fn add_to_signal(gpu: u32, handle: u64) {
    control::<extern "C" fn(u32, u64)>(c"simulated_driver_add_to_signal")(gpu, handle);
}

pub fn hurry_this_thread(seconds: i64) {
    control::<extern "C" fn(i64)>(c"simulated_driver_hurry_this_thread")(seconds);
}

pub fn fail_next_dispatch(code: u64) {
    control::<extern "C" fn(u64)>(c"simulated_driver_fail_next_dispatch")(code);
}

/// As for a page that is not present.
pub fn fault_next_dispatch(gpu: u32, address: u64) {
    control::<extern "C" fn(u32, u64, u32)>(c"simulated_driver_fault_next_dispatch")(gpu, address, 1);
}

/// A dispatch as it reached the simulated GPU.
#[derive(Clone, Debug)]
pub struct Arrived {
    pub queue: u64,
    pub packet: Vec<u8>,
    pub descriptor: Vec<u8>,
    pub code: Vec<u8>,
    pub kernarg: Vec<u8>,
}

/// Every dispatch so far, inside [`on_simulated`].
pub fn arrived() -> Vec<Arrived> {
    let parse = |line: &str| {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let [packet, descriptor, code, kernarg] = ["packet", "descriptor", "code", "kernarg"].map(|key| {
            let digits = line[key].as_str().unwrap();
            (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
                .collect()
        });
        Arrived { queue: line["queue"].as_u64().unwrap(), packet, descriptor, code, kernarg }
    };
    std::fs::read_to_string(env::var_os("SIMULATED_TRACE").unwrap()).unwrap().lines().map(parse).collect()
}
