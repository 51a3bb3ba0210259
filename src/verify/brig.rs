//! Where BRIG meets code objects and loading. Its own checks are in `crate::brig`.

use crate::brig;
use crate::container::{self, scan};
use crate::format::elf::Elf;
use crate::report::{Caller, Collector, Finding, ObjectKind, Report};
use crate::rule::{Rule, Topic, rules};

impl Topic {
    pub(crate) const BRIG_LOADING: Self = Self(&[RULES]);
}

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

/// How a code object's BRIG sections are checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sections {
    WithTheObject,
    AsEntries,
}

/// Checks a code object's BRIG sections as a part of it. A scan yields them after the object itself.
pub(super) fn check_sections(elf: &Elf, collector: &mut Collector) {
    if !container::brig::has_sections(elf) {
        return;
    }
    // ROCr does not read them, so they are no reason to stop another's program.
    if collector.caller() != Caller::Library {
        return collector.not_checked("BRIG sections");
    }
    let object = elf.bytes;
    for found in scan(object).skip(1) {
        match found {
            Ok(entry) => {
                let start = entry.bytes().first().and_then(|first| object.element_offset(first));
                brig::check(entry.bytes(), start.unwrap_or_default(), collector);
            }
            Err(damage) => collector.add(damage.finding().clone()),
        }
    }
}

/// Why nothing is loaded from an input whose reports show no code object.
pub(super) fn brig_not_loadable(reports: &[Report]) -> Option<Finding> {
    reports.iter().any(|report| report.kind() == Some(ObjectKind::Brig)).then(|| {
        let message =
            "the BRIG is sound, but ROCm has no finalizer for it, and the file holds no code object";
        Finding::new(Rule::BRIG_NOT_LOADABLE, message)
    })
}
