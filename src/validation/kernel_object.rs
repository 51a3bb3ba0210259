//! A packet whose `kernel_object` stands for no kernel. Only a tool that sees every load can tell.

use std::fmt;

use super::validator::Validator;
use crate::base::name::Name;
use crate::report::{Finding, Report};
use crate::rule::sources::PACKET;
use crate::rule::{Rule, rules};

rules! {
    KERNEL_OBJECT_INVALID {
        name: "kernel-object-invalid",
        severity: Error,
        problem: "The packet's kernel_object is not a kernel that is loaded on the queue's device. The GPU \
            faults, or runs whatever lies there.",
        help: "take HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT for this agent after freezing, and keep the \
            executable until its kernels have finished",
        reference: PACKET,
        evidence: "The GPU reads the descriptor at that address (LLVM's guide). ROCr 5.2.3 to 7.2.4 send the \
            packet, and map a kernel on no other GPU than its own (run).",
        example: Text [
            "hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);",
            "hsa_executable_destroy(executable);",
            "packet.kernel_object = kernel;",
        ],
        #[ignore = "needs the layer, ROCr and gcc"]
        cases: [
            ("kernel_object=null", "kernel_object=0"),
            ("kernel_object=4", ""),
            ("kernel_object=0x800000000000", ""),
            ("kernel_object=destroyed", ""),
            ("gpu=1", "gpu=0"),
        ]
        .into_iter()
        .flat_map(|(failing, passing)| withheld_by_the_layer(failing, passing)),
    }
}

/// Why a packet's `kernel_object` cannot be a kernel on the GPU of its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidKernelObject<'a> {
    /// It is the kernel with this name, as it was loaded on another GPU.
    OnAnotherGpu(Name<'a>),
    /// It was a kernel of an executable that has been destroyed.
    Destroyed,
    /// It is not aligned as a kernel descriptor must be.
    Misaligned,
    /// It lies in no allocation of ROCr's.
    Unallocated,
}

/// The end of a sentence about the address.
impl fmt::Display for InvalidKernelObject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnAnotherGpu(name) => {
                write!(f, "is `{}` as it was loaded on another GPU", Name::from(name.demangled().as_str()))
            }
            Self::Destroyed => f.write_str("belongs to a destroyed executable"),
            Self::Misaligned => f.write_str("is not at a 64-byte boundary"),
            Self::Unallocated => f.write_str("is in no memory that ROCr knows"),
        }
    }
}

impl Validator {
    /// The report on a packet with this `kernel_object`, under the user's severities.
    pub fn explain_kernel_object(&self, address: u64, why: InvalidKernelObject) -> Report {
        let message = format!("the packet's kernel_object, {address:#x}, {why}");
        self.report_of(Finding::new(Rule::KERNEL_OBJECT_INVALID, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::Verifier;

    #[test]
    fn the_finding_names_the_kernel_and_follows_the_settings() {
        let explain = |settings| {
            Validator::new(settings)
                .explain_kernel_object(0x40, InvalidKernelObject::OnAnotherGpu("_Z1fi".into()))
        };
        let report = explain(Verifier::new());
        assert!(!report.is_ok() && report.findings()[0].message().contains("0x40, is `f(int)`"), "{report}");
        assert_eq!(explain(Verifier::new().warn(Rule::KERNEL_OBJECT_INVALID)).warning_count(), 1);
        assert_eq!(explain(Verifier::new().allow(Rule::KERNEL_OBJECT_INVALID)).findings(), []);
    }
}
