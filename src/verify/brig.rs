//! Where BRIG meets code objects and loading. Its own checks are in `crate::brig`.

use crate::container::scan;
use crate::report::{Collector, Finding, ObjectKind, Report};
use crate::rule::Rule;
use crate::{brig, elf};

/// Checks a code object's BRIG sections as a part of it. A scan yields them after the object itself.
pub(super) fn check_sections(object: &[u8], collector: &mut Collector) {
    if !elf::is_amdgpu(object) {
        return;
    }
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
