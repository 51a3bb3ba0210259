//! An input with only BRIG, which no device runs.

use super::{Coverage, Placed, target_missing};
use crate::report::{Finding, ObjectKind, Report};
use crate::rule::{Rule, rules};
use crate::target::Target;

rules! {
    BRIG_NOT_LOADABLE {
        name: "brig-not-loadable",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "The input holds BRIG and no code object. ROCm has no finalizer to turn BRIG into machine \
            code.",
        help: "compile the kernels' source to a code object, with clang --target=amdgcn-amd-amdhsa or hipcc",
        reference: "ROCr, hsa_ext_finalize.h",
        evidence: "ROCr loads only ELF code objects. Its source for ROCm 5.2.3 says that the finalizer is no \
            longer distributed, and does not load one.",
        example: Shell [
            "HSAILasm scale.hsail -o scale.brig",
            "hsa-loader load scale.brig",
        ],
        cases: [
            findings("directives.brig", "gfx90a.hsaco", |name| {
                refusal(Loader::new().software_only().load_bytes(&Object::fixture(name).0))
            })
            .alone(),
        ],
    }
}

impl<'r> Coverage<'r> {
    /// BRIG is for no device, so an input with nothing else serves none.
    pub(crate) fn only_brig(&self, device: Target) -> Option<Placed<'r>> {
        let candidate =
            self.first_brig.filter(|_| self.code_sets.is_empty() && self.references.is_empty())?;
        Some((
            candidate,
            target_missing("the input has", device, "BRIG").with_help(Rule::BRIG_NOT_LOADABLE.help()),
        ))
    }
}

/// Why nothing is loaded from an input whose reports show no code object.
pub(crate) fn brig_not_loadable(reports: &[Report]) -> Option<Finding> {
    reports.iter().any(|report| report.kind() == Some(ObjectKind::Brig)).then(|| {
        let message =
            "the BRIG is sound, but ROCm has no finalizer for it, and the file holds no code object";
        Finding::new(Rule::BRIG_NOT_LOADABLE, message)
    })
}
