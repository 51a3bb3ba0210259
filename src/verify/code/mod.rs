//! Each kernel's machine code against its descriptor and its processor.

mod findings;

use std::ops::Range;

use findings::{Body, allocation};

use super::{Check, Verifier};
use crate::code_object::{CodeMap, Contents, Event, Kernel, Start, Walker};
use crate::limits;
use crate::report::{Collector, Purpose};

/// On the way to the runtime, each kernel's code waits for its first use.
pub(super) fn check_or_defer(check: &mut Check) {
    let (verifier, tables, contents) = (check.verifier, check.tables, check.contents);
    if contents.kernels.is_empty() {
        return;
    }
    if verifier.checks_code && verifier.defers_code && check.collector.purpose == Purpose::Loading {
        return check.not_checked("machine code: each kernel's is checked at its first use");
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
    for index in kernels.filter(|index| !contents.kernels[*index].repeated) {
        let kernel = Kernel::new(object, contents, &contents.kernels[index]);
        match (map.starts.get(index), kernel.descriptor()) {
            (Some(Start::Empty), _) => {}
            (Some(Start::Shared), _) => {
                collector.not_checked("machine code of kernels that have no size, and may share their entry")
            }
            (Some(&Start::At(start)), Some(descriptor)) => {
                let Some(trace) = walker.walk(&kernel, start, allocation(&descriptor)) else {
                    let factor = limits::OVERLAP_FACTOR;
                    return collector.not_checked(format!(
                        "machine code of some kernels: counted at each use, it is over {factor} times the object's size"
                    ));
                };
                let body = Body { kernel, descriptor, set: walker.set, start, trace: &trace };
                body.findings().for_each(|finding| collector.add(finding));
                let gaps = [
                    (trace.has(Event::Indirect), "machine code behind indirect calls and jumps"),
                    (trace.has(Event::Indexed), "registers that are chosen by an index"),
                    (
                        trace.has(Event::Undecodable),
                        "machine code after an instruction that cannot be decoded",
                    ),
                    (descriptor.has_dynamic_vgprs(), "VGPRs of kernels that allocate them as they run"),
                ];
                gaps.into_iter().filter(|gap| gap.0).for_each(|(_, what)| collector.not_checked(what));
            }
            _ => collector.not_checked("machine code of kernels whose entry cannot be found"),
        }
    }
}
