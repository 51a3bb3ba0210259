//! Cases that take a bundle, a folder or a run of the command or the layer.

use serde_json::Value;
use test_support::bundle::{HOST, bundle};
use test_support::command::{self, Folder, Ran};
use test_support::gpu::{RUNTIMES, Rocr};
use test_support::object::Object;
use test_support::programs::{faulting, plain};

use super::Case;
use super::runner::Input;
use crate::{Finding, Report, Verifier, scan_path};

/// A bundle that has the sample under this label.
pub(crate) fn labelled(label: &str) -> Object {
    Object(bundle(&[HOST, (label, &Object::sample().0)]))
}

pub(crate) fn for_device(device: &str) -> Verifier {
    Verifier::new().target(device.parse().unwrap())
}

/// The findings on one file in a folder, or with an empty `path` on the whole folder.
pub(crate) fn on_disk(verifier: Verifier, folder: Folder, path: &str) -> Vec<Finding> {
    let reports = verifier.check_scan(scan_path(folder.0.path().join(path)).unwrap());
    reports.iter().flat_map(Report::findings).cloned().collect()
}

/// A finding as the command or the layer has printed it.
fn from_json(finding: &Value) -> Finding {
    let text = |key: &str| finding[key].as_str().unwrap().to_owned();
    let read = Finding::new(text("rule").parse().unwrap(), text("message"));
    read.with_help(text("help")).warning_if(text("severity") == "warning")
}

/// Two runs of the command with `--format json`. The failing one must exit with 1, and the passing one with 0.
pub(crate) fn command<T: Copy + 'static>(failing: T, passing: T, run: fn(T) -> Ran) -> Case {
    let input = |value, code| {
        Input::Process(Box::new(move || {
            let ran = run(value);
            assert_eq!(ran.code, code, "{}{}", ran.stdout, ran.stderr);
            ran.json()["findings"].as_array().unwrap().iter().map(from_json).collect()
        }))
    };
    Case::new(input(failing, 1), input(passing, 0)).alone()
}

/// Runs `hsa-loader load` on a simulated gfx90a.
pub(crate) fn load(rocr: Rocr, object: &[u8], environment: &[(&str, &str)]) -> Ran {
    let folder = Folder::with(&[("object", object)]);
    let mut load = command::command(["load", "object", "--require-device", "--format", "json"]);
    let ran =
        Ran::of(rocr.simulate(&mut load, "gfx90a").envs(environment.iter().copied()).current_dir(&folder.0));
    assert!(ran.code != 0 || ran.json()["mode"] == "device", "{}", ran.stdout);
    ran
}

/// Runs `hsa-loader doctor` on these simulated GPUs. A warning fails it too.
pub(crate) fn doctor(gpus: &str, environment: &[(&str, &str)]) -> Ran {
    doctor_on(&[], gpus, environment)
}

pub(crate) fn doctor_on(paths: &[&str], gpus: &str, environment: &[(&str, &str)]) -> Ran {
    let flags = [paths, &["--deny", "warnings", "--format", "json"]].concat();
    Ran::of(command::doctor(Rocr::V6_3_3, gpus, &flags).envs(environment.iter().copied()))
}

/// A case for each runtime, from two settings of `plain.c`. The layer must withhold the failing one's dispatch.
pub(crate) fn withheld_by_the_layer(failing: &'static str, passing: &'static str) -> [Case; RUNTIMES.len()] {
    RUNTIMES.map(|rocr| {
        let run = move |settings| plain(rocr, &Object::sample().0, "", settings).observe();
        let failing = move || {
            let seen = run(failing);
            assert_eq!((seen.rules().len(), seen.arrived.len(), &*seen.ran.stdout), (1, 0, "done\n"));
            assert!(seen.ran.stderr.contains("queue error"), "the program was not told");
            seen.of_kind("finding").into_iter().map(from_json).collect()
        };
        let passing = move || {
            run(passing).assert_clean();
            Vec::new()
        };
        Case::new(Input::Process(Box::new(failing)), Input::Process(Box::new(passing)))
    })
}

/// A case for each runtime, from two lists of words for `faults.c`. The failing one's dispatch reaches the GPU.
pub(crate) fn explained_by_the_layer(failing: &'static str, passing: &'static str) -> [Case; RUNTIMES.len()] {
    RUNTIMES.map(|rocr| {
        let input = |words| {
            let run = move || faulting(rocr, Some(""), words).observe();
            Input::Process(Box::new(move || run().of_kind("finding").into_iter().map(from_json).collect()))
        };
        Case::new(input(failing), input(passing)).alone()
    })
}
