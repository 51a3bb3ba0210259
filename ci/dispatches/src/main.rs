//! `compare-dispatches OBJECTS BARE LAYERED LOG`, for `ci/false-alarms`. It takes a folder with the code objects that a
//! program loads, the simulated driver's traces of it without the layer and with it, and the layer's log.

mod kernels;
mod log;
mod trace;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use serde_json::Value;

use kernels::Kernels;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match compare(&Vec::from_iter(env::args_os().skip(1).map(PathBuf::from))) {
        Ok(line) => {
            println!("{line}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            println!("FAILED: {error}");
            ExitCode::FAILURE
        }
    }
}

fn compare(paths: &[PathBuf]) -> Result<String> {
    let [objects, bare, layered, log] = paths else {
        return Err("usage: compare-dispatches OBJECTS BARE LAYERED LOG".into());
    };
    let kernels = Kernels::in_folder(objects)?;
    let (bare, layered) =
        (trace::read(&json_lines(bare)?, &kernels)?, trace::read(&json_lines(layered)?, &kernels)?);
    let remarks = log::check(&json_lines(log)?, layered.len())?;
    trace::compare(&bare, &layered)?;
    Ok(format!("{:>5} equal dispatches of {:>3} kernels{remarks}", bare.len(), trace::kernel_count(&bare)))
}

fn json_lines(path: &Path) -> Result<Vec<Value>> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<std::result::Result<_, _>>()?)
}
