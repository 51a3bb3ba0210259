//! Finds out why there is no GPU. ROCr gives the same status whatever the cause.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Missing, Unavailable};
use crate::report::{Finding, Report};
use crate::rule::{Rule, rules};

rules! {
    DEVICE_UNAVAILABLE {
        name: "device-unavailable",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A GPU was required, but the runtime, the driver, the permission or the GPU itself is \
            missing.",
        help: "install ROCm and the amdgpu driver, and join the `render` group",
        reference: "HSA Runtime Programmer's Reference Manual, \"Initialization and shut down\"",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: none starts without the driver or the permission. It \
            is reported only where a GPU is required.",
        example: Shell ["ROCR_VISIBLE_DEVICES= hsa-loader load kernel.hsaco --require-device"],
        #[ignore = "needs the command and ROCr"]
        cases: [command("", "gfx90a", |gpus| load(Rocr::V6_3_3, &sample().0, &[("SIMULATED_GPUS", gpus)]))],
    }
}

const DRIVER: &str = "/dev/kfd";

fn refusal(device_file: &Path) -> Option<ErrorKind> {
    OpenOptions::new().read(true).write(true).open(device_file).err().map(|error| error.kind())
}

fn forbidden(device_file: &Path) -> Unavailable {
    Unavailable {
        missing: Missing::Permission,
        detail: format!("there is no permission to open {}", device_file.display()),
    }
}

/// What keeps any ROCr from starting, if something does.
pub(super) fn driver_fault() -> Option<Unavailable> {
    let no_driver = |detail| Some(Unavailable { missing: Missing::Driver, detail });
    match refusal(Path::new(DRIVER)) {
        Some(ErrorKind::PermissionDenied) => Some(forbidden(Path::new(DRIVER))),
        Some(ErrorKind::NotFound) => no_driver(format!("there is no amdgpu driver: {DRIVER} does not exist")),
        Some(other) => {
            no_driver(format!("the amdgpu driver does not answer: opening {DRIVER} gives {other}"))
        }
        None => forbidden_gpu(),
    }
}

pub(super) fn why_no_gpu() -> Unavailable {
    forbidden_gpu()
        .unwrap_or_else(|| Unavailable { missing: Missing::Gpu, detail: "the runtime sees no GPU".into() })
}

/// ROCr passes over a GPU whose render node it may not open.
fn forbidden_gpu() -> Option<Unavailable> {
    let nodes = fs::read_dir("/dev/dri").ok()?.flatten();
    let mut render_nodes = nodes.filter(|node| node.file_name().as_encoded_bytes().starts_with(b"renderD"));
    render_nodes
        .find(|node| refusal(&node.path()) == Some(ErrorKind::PermissionDenied))
        .map(|node| forbidden(&node.path()))
}

/// A report with one `device-unavailable` error, for a program that cannot do without a GPU.
pub(super) fn device_required(unavailable: &Unavailable) -> Report {
    let finding = Finding::new(Rule::DEVICE_UNAVAILABLE, format!("a GPU is required, but {unavailable}"));
    Report::of_container(Vec::new(), finding.with_help(unavailable.help().to_string()))
}
