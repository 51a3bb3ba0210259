//! What is wrong with a program's use of HIP itself, rather than with its code.

use super::validator::Validator;
use crate::base::name::Name;
use crate::error::Unavailable;
use crate::launch::HipLaunch;
use crate::machine::check_loaded;
use crate::report::{Finding, Report, Subject};
use crate::rule::{Rule, rules};

rules! {
    HIP_CALL_FAILED {
        name: "hip-call-failed",
        severity: Error,
        problem: "HIP has failed a load or a launch, and no other rule says why. A failed load is only a \
            warning if the program goes on to launch kernels, and no finding if its next load succeeds.",
        help: "run it with AMD_LOG_LEVEL=1, which has HIP print its reason",
        reference: "HIP, hip_runtime_api.h",
        evidence: "The status is the one that HIP has just returned to the program.",
        example: Text [
            "hipStreamDestroy(stream);",
            "k<<<1, 64, 0, stream>>>(x);",
        ],
        cases: [
            findings(true, false, |is_reported| {
                let verifier = if is_reported { Verifier::new() } else { Verifier::new().allow(Rule::HIP_CALL_FAILED) };
                let call = FailedHipCall::new("hipModuleLoad", 301, "hipErrorFileNotFound");
                Validator::new(verifier).explain_failed_call(&call).findings().into()
            })
            .says("hipModuleLoad failed with hipErrorFileNotFound (301)"),
        ],
    }
}

/// A call that HIP has failed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FailedHipCall<'a> {
    /// The function, such as `hipLaunchKernel`.
    pub call: &'a str,
    /// Its `hipError_t`.
    pub status: i32,
    /// What `hipGetErrorName` gives for that.
    pub status_name: &'a str,
    /// The kernel that it is about, if that is known.
    pub kernel: Option<Name<'a>>,
    /// The launch that it asks for.
    pub launch: Option<&'a HipLaunch>,
}

impl<'a> FailedHipCall<'a> {
    /// With no kernel and no launch.
    pub fn new(call: &'a str, status: i32, status_name: &'a str) -> Self {
        Self { call, status, status_name, kernel: None, launch: None }
    }

    fn help(&self) -> Option<&'static str> {
        Some(match self.status_name {
            "hipErrorCooperativeLaunchTooLarge" => {
                "all blocks of a cooperative launch must be on the GPU at once: launch at most \
                 hipOccupancyMaxActiveBlocksPerMultiprocessor times its multiProcessorCount"
            }
            "hipErrorNoDevice" => "run `hsa-loader doctor PROGRAM`",
            "hipErrorFileNotFound" => {
                "check the path, which starts from the program's current folder. If a library chose it by the GPU's \
                 name, run `hsa-loader doctor` on that library's folder"
            }
            "hipErrorInvalidDeviceFunction" if self.kernel.is_none() => {
                "pass the address of a __global__ function that this HIP has registered; `dlclose` and the \
                 program's exit take it back, perhaps before a static destructor runs"
            }
            "hipErrorInvalidHandle"
            | "hipErrorInvalidResourceHandle"
            | "hipErrorContextIsDestroyed"
            | "hipErrorInvalidDevice" => {
                "use a kernel and a stream that still exist, and that belong to the current device"
            }
            _ => return None,
        })
    }
}

impl Validator {
    /// The report on a failure that no check has foreseen.
    pub fn explain_failed_call(&self, failed: &FailedHipCall) -> Report {
        let FailedHipCall { call, status, status_name, kernel, launch } = *failed;
        let of_kernel = kernel.map(|name| format!(" of {}", name.quoted())).unwrap_or_default();
        let sizes = launch.map(|launch| format!(", for {launch}")).unwrap_or_default();
        let message = format!("{call}{of_kernel} failed with {} ({status}){sizes}", Name::from(status_name));
        let finding = Finding::new(Rule::HIP_CALL_FAILED, message).in_kernel(kernel.unwrap_or_default());
        let finding = match (status_name == "hipErrorNoDevice").then(Unavailable::diagnose).flatten() {
            Some(why) => finding.with_notes([why.detail]).with_help(why.help),
            None => finding.with_help(failed.help().unwrap_or(Rule::HIP_CALL_FAILED.help())),
        };
        self.report_on_hip(Subject::default(), finding)
    }

    /// The same report with each error a warning, unless the user has said otherwise. It is for a failure that the
    /// program was told of, and has got over.
    pub fn as_survived(&self, report: &Report) -> Report {
        let warned =
            |finding: &Finding| self.report_on_hip(report.subject.clone(), finding.clone().into_warning());
        report.findings().iter().map(warned).fold(report.blank(), Report::merge)
    }

    /// The report on this process's libraries: two copies of HIP or of ROCr, or parts of two releases. `hip_functions`
    /// has the address of a function in each copy of HIP that has been called, whatever its file's name is.
    pub fn check_libraries(&self, hip_functions: &[usize]) -> Report {
        check_loaded(hip_functions)
            .map(|finding| self.report_on_hip(Subject::default(), finding))
            .unwrap_or_default()
    }
}
