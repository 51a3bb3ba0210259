//! Starts the machine's ROCr once, as `hsa-loader devices` in a process of its own.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use super::child::{self, Ended};
use crate::base::text::{counted, escaped, escaped_path};
use crate::machine::{Area, Installation, Machine, Notes, VisibleGpu};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::target::Target;

rules! {
    RUNTIME_MISSING {
        name: "runtime-missing",
        severity: Error,
        problem: "There is no ROCr on the dynamic loader's path, in `$ROCM_PATH` or in /opt/rocm, and no path that \
            was named brings its own.",
        help: "install ROCm, or run `export ROCM_PATH=/where/it/is`; if a wheel brings its own, activate its \
            environment or name it: `hsa-loader doctor PATH`",
        reference: "ROCm's installation guide",
        evidence: "Every HIP and HSA program loads libhsa-runtime64.so.",
        example: Text ["docker run --device /dev/kfd --device /dev/dri debian"],
        cases: [findings(false, true, |is_brought| {
            let mut notes = crate::machine::Notes::default();
            super::Trial::NoRuntime.report(&crate::machine::Machine::read(), false, is_brought, &mut notes);
            notes.findings.into_iter().map(|(_, finding)| finding).collect()
        })],
    }

    RUNTIME_START_FAILED {
        name: "runtime-start-failed",
        severity: Error,
        problem: "ROCr fails, aborts or hangs as it starts, or shows no GPU, and no other rule says why.",
        help: "run `HSAKMT_DEBUG_LEVEL=7 hsa-loader devices` and `sudo dmesg | grep -E 'amdgpu|kfd'` for the \
            runtime's and the driver's own words",
        reference: "HSA Runtime Programmer's Reference Manual, \"Initialization and shut down\"",
        evidence: "`doctor` has just seen it happen, in a process of its own.",
        example: Shell [
            "echo 'void abort(void); int OnLoad(void) { abort(); }' | clang -x c -shared - -o tool.so",
            "HSA_TOOLS_LIB=./tool.so hsa-loader doctor",
        ],
        #[ignore = "needs the command and ROCr"]
        cases: [command("aborts", "", |access| doctor("gfx90a", &[("SIMULATED_KFD", access)])).says("SIGABRT")],
    }
}

/// The keys of `devices` that matter here.
#[derive(Deserialize)]
struct Listed {
    devices: Vec<ListedDevice>,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct ListedDevice {
    target: String,
    pci_address: String,
    uuid: String,
}

pub(super) enum Trial {
    NoRuntime,
    NotMade(String),
    Started(Vec<VisibleGpu>),
    /// It fails cleanly, or shows no GPU.
    Refused(Finding),
    /// It aborts or hangs.
    Crashed(Finding),
}

impl ListedDevice {
    fn read(self) -> Option<VisibleGpu> {
        let (target, address) = (self.target.parse::<Target>().ok()?, self.pci_address.parse().ok()?);
        Some(VisibleGpu { target, real: target.processor, address, uuid: self.uuid, override_variable: None })
    }
}

impl Trial {
    pub(super) fn run(installation: &Installation, command: &[OsString], patience: Duration) -> Self {
        let Some(rocr) = &installation.rocr else { return Self::NoRuntime };
        let [program, arguments @ ..] = command else {
            return Self::NotMade("that was not asked for".into());
        };
        match child::run(
            Command::new(program).args(arguments).args(["devices", "--format", "json"]),
            patience,
        ) {
            Ok(ended) => Self::judge(ended, &escaped_path(&rocr.path), patience),
            Err(error) => {
                Self::NotMade(format!("{} cannot be run: {error}", escaped(&program.to_string_lossy())))
            }
        }
    }

    fn judge(Ended { status, output, complaints }: Ended, rocr: &str, patience: Duration) -> Self {
        // A tools library may print before and after it.
        let starts = memchr::memmem::find_iter(&output, b"{\n");
        let mut documents =
            starts.filter_map(|at| serde_json::Deserializer::from_slice(&output[at..]).into_iter().next());
        let listed: Option<Listed> = documents.find_map(Result::ok);
        let doing = if listed.is_some() { "shuts down" } else { "starts" };
        let complaints = String::from_utf8_lossy(&complaints);
        let last_words = complaints.lines().map(str::trim).rfind(|line| !line.is_empty());
        let failed = |what| {
            Finding::new(Rule::RUNTIME_START_FAILED, what)
                .with_notes(last_words.map(|it| format!("it last said: {}", escaped(it))))
        };
        match (status, listed) {
            (None, _) => Self::Crashed(failed(format!(
                "{rocr} hangs as it {doing}: it had not finished after {patience:?}"
            ))),
            (Some(status), Some(Listed { devices, reason })) if status.success() => match reason {
                Some(reason) => Self::Refused(failed(escaped(&reason))),
                None => Self::Started(devices.into_iter().filter_map(ListedDevice::read).collect()),
            },
            (Some(status), _) => {
                Self::Crashed(failed(format!("{rocr} ends the process as it {doing}, with {status}")))
            }
        }
    }

    /// Puts what ROCr has shown in place of the prediction. Of another runtime's start only the driver's XNACK counts.
    pub(super) fn correct(
        &self,
        predicted: Option<Vec<VisibleGpu>>,
        is_same_runtime: bool,
        notes: &mut Notes,
    ) -> Option<Vec<VisibleGpu>> {
        let shown = match self {
            Self::Started(shown) => shown,
            Self::Refused(_) | Self::Crashed(_) if is_same_runtime => return Some(Vec::new()),
            _ => return predicted,
        };
        let Some(mut predicted) = predicted else { return is_same_runtime.then(|| shown.clone()) };
        let key = |gpu: &VisibleGpu| (gpu.address, gpu.target.processor);
        for gpu in &mut predicted {
            gpu.target = shown.iter().find(|it| key(it) == key(gpu)).map_or(gpu.target, |it| it.target);
        }
        if !is_same_runtime || predicted.iter().map(key).eq(shown.iter().map(key)) {
            return Some(predicted);
        }
        let expected = counted(predicted.len(), "GPU");
        notes.unknown(
            Area::Gpus,
            format!("why ROCr's list is not the {expected} that the driver and the variables give"),
        );
        let known = |gpu: &VisibleGpu| predicted.iter().find(|it| key(it) == key(gpu)).unwrap_or(gpu).clone();
        Some(shown.iter().map(known).collect())
    }

    /// `is_explained` if another error says why it shows no GPU.
    pub(super) fn report(&self, machine: &Machine, is_explained: bool, is_brought: bool, notes: &mut Notes) {
        let area = Area::Runtime;
        match self {
            Self::NoRuntime if is_brought => {
                notes.fine(area, "the machine has none, and the paths bring their own")
            }
            Self::NoRuntime => {
                let message =
                    "there is no libhsa-runtime64.so.1 on the loader's path, in $ROCM_PATH or in /opt/rocm";
                notes.add(area, Finding::new(Rule::RUNTIME_MISSING, message));
            }
            Self::NotMade(why) => notes.unknown(area, format!("whether ROCr starts: {why}")),
            Self::Started(gpus) => {
                notes.fine(area, format!("ROCr starts, and shows {}", counted(gpus.len(), "GPU")))
            }
            Self::Refused(_) if is_explained => {}
            Self::Refused(finding) | Self::Crashed(finding) => {
                notes.add(
                    area,
                    finding.clone().with_help(machine.start_advice().unwrap_or(finding.rule().help())),
                );
            }
        }
    }
}
