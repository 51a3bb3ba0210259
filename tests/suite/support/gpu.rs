//! Runs a test's body in child processes, each with a real ROCr on the simulated driver or on a real GPU.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::{env, thread};

use hsa_loader::{Device, Runtime};

use super::tools::installed;

const SETUP: &str = "HSA_LOADER_TEST_SETUP";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rocr {
    V5_2_3,
    V6_3_3,
}

pub(crate) const BOTH: [Rocr; 2] = [Rocr::V5_2_3, Rocr::V6_3_3];

impl Rocr {
    pub(crate) fn folder(self) -> PathBuf {
        match self {
            Self::V5_2_3 => "/usr/lib/x86_64-linux-gnu".into(),
            Self::V6_3_3 => installed("rocm-6.3.3/prefix/lib"),
        }
    }

    /// Makes a command use this runtime on simulated GPUs, such as `gfx1030,gfx90a`.
    pub(crate) fn simulate<'c>(self, command: &'c mut Command, gpus: &str) -> &'c mut Command {
        let driver = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("libsimulated_driver.so");
        assert!(driver.exists(), "run `cargo build -p simulated-driver` first");
        command.env("LD_PRELOAD", driver).env("LD_LIBRARY_PATH", self.folder()).env("SIMULATED_GPUS", gpus)
    }
}

/// A command that runs the calling test again, alone, and tells it which of its set-ups it is in.
pub(crate) fn this_test_again(setup: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(SETUP, setup);
    command
}

/// What [`this_test_again`] passed, if this process is such a child.
pub(crate) fn setup_of_this_child() -> Option<String> {
    env::var(SETUP).ok()
}

#[track_caller]
pub(crate) fn expect_pass(command: &mut Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(4000))..];
    assert!(output.status.success() && text.contains("1 passed"), "{command:?}\n{}\n{end}", output.status);
}

/// Runs `body` on each runtime over these simulated GPUs.
pub(crate) fn on_simulated(gpus: &str, body: impl Fn(Rocr)) {
    for rocr in BOTH {
        let setup = format!("{rocr:?} {gpus}");
        match setup_of_this_child() {
            Some(own) if own == setup => body(rocr),
            Some(_) => {}
            None => {
                let trace = tempfile::NamedTempFile::new().unwrap();
                expect_pass(
                    rocr.simulate(&mut this_test_again(&setup), gpus).env("SIMULATED_TRACE", trace.path()),
                );
            }
        }
    }
}

/// Runs `body` on each runtime over each kind of GPU that it supports, and on this machine's GPU if it has one.
pub(crate) fn on_every_gpu(body: impl Fn(&Device)) {
    if setup_of_this_child().is_some() {
        return body(&device());
    }
    let setups = BOTH.into_iter().flat_map(|rocr| [(rocr, "gfx90a"), (rocr, "gfx1030")]);
    for (rocr, gpu) in setups.chain([(Rocr::V6_3_3, "gfx942"), (Rocr::V6_3_3, "gfx1100")]) {
        expect_pass(rocr.simulate(&mut this_test_again("simulated"), gpu));
    }
    if File::open("/dev/kfd").is_ok() {
        expect_pass(&mut this_test_again("real"));
    }
}

pub(crate) fn device() -> Device {
    Runtime::open().unwrap().default_device().unwrap()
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

pub(crate) fn live_allocations() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_live_allocations")()
}

pub(crate) fn live_device_bytes() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_live_vram_bytes")()
}

pub(crate) fn limit_allocations(bytes: u64) {
    control::<extern "C" fn(u64)>(c"simulated_driver_limit_vram_allocations")(bytes);
}

pub(crate) fn completed_dispatches() -> u64 {
    control::<extern "C" fn() -> u64>(c"simulated_driver_dispatches")()
}

pub(crate) fn hold_dispatches(held: bool) {
    control::<extern "C" fn(bool)>(c"simulated_driver_hold")(held);
}

pub(crate) fn hurry_this_thread(seconds: i64) {
    control::<extern "C" fn(i64)>(c"simulated_driver_hurry_this_thread")(seconds);
}

pub(crate) fn fail_next_dispatch(code: u64) {
    control::<extern "C" fn(u64)>(c"simulated_driver_fail_next_dispatch")(code);
}

/// A dispatch as it reached the simulated GPU.
#[derive(Clone, Debug)]
pub(crate) struct Arrived {
    pub(crate) packet: Vec<u8>,
    pub(crate) descriptor: Vec<u8>,
    pub(crate) code: Vec<u8>,
    pub(crate) kernarg: Vec<u8>,
}

/// Every dispatch so far, inside [`on_simulated`].
pub(crate) fn arrived() -> Vec<Arrived> {
    let parse = |line: &str| {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let [packet, descriptor, code, kernarg] = ["packet", "descriptor", "code", "kernarg"].map(|key| {
            let digits = line[key].as_str().unwrap();
            (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
                .collect()
        });
        Arrived { packet, descriptor, code, kernarg }
    };
    std::fs::read_to_string(env::var_os("SIMULATED_TRACE").unwrap()).unwrap().lines().map(parse).collect()
}
