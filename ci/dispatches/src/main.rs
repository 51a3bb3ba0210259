//! `compare-dispatches OBJECTS BARE LAYERED LOG`, for `ci/false-alarms`. It takes a folder with the code objects that a
//! program loads, the simulated driver's traces of it without the layer and with it, and the layer's log.

mod kernels;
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
    let remarks = check_log(&json_lines(log)?, layered.len())?;
    trace::compare(&bare, &layered)?;
    Ok(format!("{:>5} equal dispatches of {:>3} kernels{remarks}", bare.len(), trace::kernel_count(&bare)))
}

fn json_lines(path: &Path) -> Result<Vec<Value>> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<std::result::Result<_, _>>()?)
}

/// The layer must have seen every dispatch that arrived, and found nothing. Gives what else it said.
fn check_log(events: &[Value], arrived: usize) -> Result<String> {
    if let Some(finding) = events.iter().find(|event| event["event"] == "finding") {
        return Err(format!("the layer reported {}: {}", finding["rule"], finding["message"]).into());
    }
    let summary =
        events.iter().find(|event| event["event"] == "summary").ok_or("the layer left no summary")?;
    if summary["errors"] != 0 || summary["warnings"] != 0 || summary["dispatches"] != arrived {
        return Err(format!("{arrived} dispatches arrived, and the layer says {summary}").into());
    }
    let counts = summary["not_checked"].as_object().into_iter().flatten();
    Ok(counts.map(|(what, count)| format!("\n    not checked {count} times: {what}")).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::check_log;

    #[test]
    fn the_layer_must_have_checked_every_dispatch_and_found_nothing() {
        let summary = |errors| json!({"event": "summary", "dispatches": 3, "errors": errors, "warnings": 0});
        assert_eq!(check_log(&[summary(0)], 3).unwrap(), "");
        assert!(check_log(&[summary(0)], 4).is_err());
        assert!(check_log(&[summary(1)], 3).is_err());
        assert!(check_log(&[json!({"event": "finding", "severity": "warning"}), summary(0)], 3).is_err());
        assert!(check_log(&[], 0).is_err());
    }
}
