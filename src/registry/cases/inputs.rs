//! Cases that take a bundle, a folder or a run of the command.

use serde_json::Value;
use test_support::bundle::{HOST, bundle};
use test_support::command::{self, Folder, Ran};
use test_support::gpu::Rocr;
use test_support::object::Object;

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
pub(super) fn from_json(finding: &Value) -> Finding {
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
