//! Makes and damages inputs, and runs tools and programs, for the unit tests and the suite alike.
//!
//! It does not depend on hsa-loader, so no expected value here can come from the code under test.

#![allow(missing_docs, reason = "only tests use it")]

pub mod archive;
pub mod brig;
pub mod bundle;
pub mod command;
pub mod corpus;
pub mod gpu;
pub mod hip;
pub mod host;
pub mod metadata;
pub mod mutate;
pub mod object;
pub mod package;
pub mod programs;
pub mod side_files;
pub mod spirv;
pub mod tools;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

/// Ends a wait that would otherwise never end. What it guards takes seconds, so no machine is slow enough to meet it.
pub const HANG_GUARD: Duration = Duration::from_secs(600);

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Where `cargo build` leaves the command, the libraries and the examples.
pub fn build_folder() -> &'static Path {
    // Not `current_exe`, which names the dynamic loader where a test runs behind one.
    static TEST_PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| std::path::absolute(std::env::args_os().next().unwrap()).unwrap());
    TEST_PROGRAM.ancestors().nth(2).unwrap()
}

/// For programs that the tests compile.
pub fn scratch_folder() -> PathBuf {
    let folder = build_folder().with_file_name("tmp");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(project_file("tests/fixtures").join(name)).unwrap()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Compares a generated file with what it should say, or with `UPDATE_DOCS=1` rewrites it.
#[track_caller]
pub fn assert_is_current(path: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(project_file(path), text).unwrap();
    }
    let stored = std::fs::read_to_string(project_file(path)).unwrap();
    let lost: Vec<_> = stored.lines().filter(|old| !text.lines().any(|new| new == *old)).collect();
    assert!(stored == text, "{path} is out of date, and would lose {lost:#?}; UPDATE_DOCS=1 rewrites it");
}
