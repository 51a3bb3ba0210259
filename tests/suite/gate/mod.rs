//! What keeps the checks on in a project's CI: patterns, settings, a baseline, fingerprints and thresholds.

mod baseline;
mod fingerprints;
mod leaving_out;
mod recipe;
mod rewriting;
mod settings;
mod thresholds;

use crate::support::command::Folder;
use crate::support::object::{KD_LDS, Object};

const ERROR: &str = "lds-limit-exceeded";
const WARNING: &str = "lds-size-mismatch";

fn sound() -> Vec<u8> {
    Object::sample().0
}

/// Kernel 0 or 1 asks for more LDS than there is, which is one [`ERROR`].
fn with_error(object: Object, kernel: usize, bytes: u32) -> Object {
    let object = object.set(&format!("{kernel}/.group_segment_fixed_size"), bytes);
    object.in_descriptor(["saxpy", "reverse"][kernel], KD_LDS, bytes.into())
}

fn faulty() -> Vec<u8> {
    with_error(Object::sample(), 1, 70_000).0
}

/// It has one [`WARNING`].
fn doubtful() -> Vec<u8> {
    Object::sample().set("1/.group_segment_fixed_size", 512).0
}

/// The exit code, and each finding as its severity, rule and file.
#[track_caller]
fn verdict(folder: &Folder, line: &str) -> (i32, Vec<String>) {
    let ran = folder.run(&format!("{line} --show-all --format json"));
    let brief = |finding: &serde_json::Value| {
        ["severity", "rule", "source"].map(|key| finding[key].as_str().unwrap()).join(" ")
    };
    (ran.code, ran.json()["findings"].as_array().unwrap().iter().map(brief).collect())
}

fn write(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.0.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}
