//! Decides when the kernels' machine code is checked. The checks themselves are in `analysis`.

use std::ops::Range;

use super::{Check, Verifier};
use crate::analysis;
pub(super) use crate::analysis::left_kernels_out;
use crate::code_object::{CodeMap, Contents, Kernel};
use crate::report::{Caller, Collector, Purpose, Report};

/// On the way to the runtime, each kernel's code waits for its first use.
pub(super) fn check_or_defer(check: &mut Check) {
    let (verifier, tables, contents) = (check.verifier, check.tables, check.contents);
    if contents.kernels.is_empty() {
        return;
    }
    if verifier.checks_code && verifier.defers_code && check.collector.purpose == Purpose::Loading {
        // The layer sees every launch, so nothing that runs is left out.
        if check.collector.caller() == Caller::Library {
            check.not_checked("machine code: each kernel's is checked at its first use");
        }
        return;
    }
    let map = || CodeMap::of_tables(tables, contents);
    self::check(verifier, &mut check.collector, tables.elf.bytes, contents, map, 0..contents.kernels.len());
}

/// Checks the kernels with these indices.
pub(super) fn check<'m>(
    verifier: &Verifier,
    collector: &mut Collector,
    object: &[u8],
    contents: &Contents,
    map: impl FnOnce() -> &'m CodeMap,
    kernels: Range<usize>,
) {
    if !verifier.checks_code {
        return collector.not_checked("machine code: its check is turned off");
    }
    if !contents.linked {
        return collector.not_checked("machine code: the object is not linked");
    }
    analysis::check_kernels(collector, object, contents, map(), kernels);
}

impl Verifier {
    /// Adds to the report on a kernel's object what the walk through the whole object left out of that kernel.
    pub(crate) fn with_code_of(&self, kernel: &Kernel, report: Report) -> Report {
        if !left_kernels_out(&report) {
            return report;
        }
        let (object, contents, index) = (kernel.object, kernel.contents, kernel.index());
        let collector = || Collector::new(&self.severities, Purpose::Offline, report.blank());
        let (mut own, mut new) = (collector(), collector());
        check(self, &mut own, object, contents, || CodeMap::of(object, contents), index..index + 1);
        let findings = own.report.findings().iter().filter(|finding| !report.findings().contains(finding));
        findings.for_each(|finding| new.add(finding.clone()));
        let gaps = own.report.not_checked().iter().filter(|gap| !report.not_checked().contains(gap));
        gaps.for_each(|gap| new.not_checked(gap));
        report.merge(new.report)
    }
}
