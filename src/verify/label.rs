//! A bundle entry's label against the code in it.

use super::Check;
use crate::container::Label;
use crate::format::elf::header_fields::E_FLAGS;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    BUNDLE_LABEL_MISMATCH {
        name: "bundle-label-mismatch",
        severity: Error,
        problem: "A bundle entry's label promises devices that its code does not run on. HIP picks an entry \
            by its label, and the load then fails.",
        help: "give clang-offload-bundler its --targets and its inputs in the same order",
        reference: "Clang Offload Bundler, \"Bundle Entry ID\"",
        evidence: "HIP 6.3.3 and 7.2.4 fail the load (run).",
        example: Shell [
            "# kernel.hsaco is for gfx90a.",
            r"clang-offload-bundler --type=bc --targets=hipv4-amdgcn-amd-amdhsa--gfx942 \",
            "    --input=kernel.hsaco --output=kernels.hipfb",
            "hsa-loader verify kernels.hipfb",
        ],
        cases: [
            file("gfx908", "gfx90a:xnack+", labelled),
            file("gfx90a", "gfx90a:xnack+", |id| Object(bundle(&[(id, &sample().header(E_FLAGS, 0x73f).0)]))),
        ],
    }
}

/// The code must run on every device that HIP would pick the entry for.
pub(super) fn check(check: &mut Check, label: &Label) {
    let identity = check.contents.identity;
    let Some((promised, built)) = label.target.zip(identity.target) else { return };
    // Before version 4 a label has no features, and HIP takes them from the object.
    let features_agree = identity.version < Some(4) || built.features_hold_in(promised);
    if !built.serves(promised.processor) || !features_agree {
        let message = format!("the bundle entry is labelled {promised}, but holds code for {built}");
        check.add(Finding::new(Rule::BUNDLE_LABEL_MISMATCH, message).at(E_FLAGS));
    }
}
