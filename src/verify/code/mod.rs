//! Each kernel's machine code against its descriptor and its processor.

mod findings;

use std::ops::Range;

use findings::{Body, allocation};

use super::{Check, Verifier};
use crate::base::limits;
use crate::code_object::{CodeMap, Contents, Event, Kernel, Start, Walker};
use crate::report::{Caller, Collector, Purpose, Report};

const OVER_BUDGET: &str = "machine code of some kernels";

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
    let map = map();
    let Some(mut walker) = Walker::new(object, contents, map) else {
        let processor = contents.facts().map_or("this processor", |facts| facts.name);
        return collector.not_checked(format!("machine code: the instructions of {processor} are not known"));
    };
    let (set, mut left_out) = (walker.set, None);
    for index in kernels.filter(|index| !contents.kernels[*index].repeated) {
        let kernel = Kernel::new(object, contents, &contents.kernels[index]);
        match (map.starts.get(index), kernel.descriptor()) {
            (Some(Start::Empty), _) => {}
            (Some(Start::Shared), _) => {
                collector.not_checked("machine code of kernels that have no size, and may share their entry")
            }
            (Some(&Start::At(start)), Some(descriptor)) => {
                let trace = walker.walk(&kernel, &descriptor, start, allocation(&descriptor));
                let body = Body { kernel, descriptor, set, start, trace };
                body.findings().for_each(|finding| collector.add(finding));
                if trace.has(Event::OverBudget) {
                    left_out.get_or_insert((kernel, 0)).1 += 1;
                }
                let gaps = [
                    (trace.has(Event::Indirect), "machine code behind indirect calls and jumps"),
                    (trace.has(Event::Indexed), "registers that are chosen by an index"),
                    (trace.has_undecodable(), "machine code after an instruction that cannot be decoded"),
                    (
                        trace.has(Event::InputsUndecided),
                        "unset SGPRs and kernarg offsets in kernels whose paths cannot all be followed",
                    ),
                    (descriptor.has_dynamic_vgprs(), "VGPRs of kernels that allocate them as they run"),
                ];
                gaps.into_iter().filter(|gap| gap.0).for_each(|(_, what)| collector.not_checked(what));
            }
            _ => collector.not_checked("machine code of kernels whose entry cannot be found"),
        }
    }
    if let Some((first, count)) = left_out {
        let (first, factor) = (first.label(), limits::OVERLAP_FACTOR);
        collector.not_checked(format!(
            "{OVER_BUDGET}, {count} from {first} on: counted at each use, it is over {factor} times the object's size"
        ));
    }
}

/// Whether the walk behind a report spent its budget. A kernel that is checked alone has one of its own.
pub(super) fn left_kernels_out(report: &Report) -> bool {
    report.not_checked().iter().any(|gap| gap.starts_with(OVER_BUDGET))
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
