//! Which releases of ROCr know which processors.

use super::support::by_owner;
use super::{Coverage, Rocm, are_for_other_releases};
use crate::report::{Finding, Subject};
use crate::rule::{Rule, rules};
use crate::target::{Processor, Target, distinct_names};

rules! {
    RELEASE_LACKS_PROCESSOR {
        name: "release-lacks-processor",
        severity: Error,
        problem: "The release named with `--rocm` does not know the device's processor, so its runtime hides the \
            GPU or does not start. With no `--target`, it knows none of the processors that a library has code for.",
        help: "use a release of ROCm that knows the processor",
        reference: "ROCr, isa.cpp",
        evidence: "ROCr 5.2.3, 6.3.3 and 7.2.4 were each asked for every processor (run). The first release of each \
            is from ROCr's source (read).",
        example: Shell ["hsa-loader verify gfx11-generic.hsaco --target gfx1154 --rocm 7.2"],
        cases: [
            findings(4, 5, |minor| {
                let verifier = for_device("gfx1101").rocm(Rocm::new(5, minor));
                let file = Folder::with(&[("file", &bundle(&[("gfx1101", &sample().0)]))]);
                on_disk(verifier.allow(Rule::BUNDLE_LABEL_MISMATCH), file, "file")
            })
            .says("ROCm 5.4 does not know gfx1101")
            .alone(),
        ],
    }
}

/// The first release whose ROCr has each processor. Official support may come later. ROCr 6.3.3 lacks those of the last
/// row and 6.4.3 has them, and 6.2.2 lacks gfx1152.
#[rustfmt::skip]
const FIRST_RELEASES: &[(Rocm, &str)] = &[
    (Rocm::new(0, 0), "700 701 702 801 802 803 805 810 900 902 904 906 908 1010 1011 1012 1030 1031 1032"),
    (Rocm::new(4, 2), "1033"),
    (Rocm::new(4, 3), "909 90a 90c"),
    (Rocm::new(4, 5), "1034 1035"),
    (Rocm::new(5, 0), "1013"),
    (Rocm::new(5, 3), "1036 1100 1102 1103"),
    (Rocm::new(5, 5), "1101"),
    (Rocm::new(5, 7), "940 941 942"),
    (Rocm::new(6, 1), "1150 1151"),
    (Rocm::new(6, 2), "1200 1201"),
    (Rocm::new(6, 3), "1152"),
    (Rocm::new(6, 4), "950 1153"),
];

/// ROCr 6.3.3 has them, and 7.2.4 does not.
const DROPPED: [&str; 2] = ["gfx940", "gfx941"];

fn first_release(processor: Processor) -> Option<Rocm> {
    let number = processor.name().strip_prefix("gfx")?;
    FIRST_RELEASES.iter().find(|(_, numbers)| numbers.split(' ').any(|it| it == number)).map(|it| it.0)
}

impl Rocm {
    /// Whether it is proved that its ROCr does not know the GPU.
    pub(crate) fn lacks(self, processor: Processor) -> bool {
        match first_release(processor) {
            Some(first) => self < first || self >= Self::new(7, 2) && DROPPED.contains(&processor.name()),
            None => !processor.is_generic() && self <= Self::new(7, 2),
        }
    }

    pub(crate) fn advice(self, processor: Processor) -> String {
        match first_release(processor) {
            Some(first) if self < first => format!("use ROCm {first} or later"),
            Some(_) => "use ROCm 6.3, which still has it".into(),
            None if processor.major_version() >= Some(11) => "use a release of ROCm after 7.2".into(),
            None => "check the name: no release from 4.1 to 7.2 has it".into(),
        }
    }

    pub(crate) fn check_device(self, device: Target) -> Option<Finding> {
        let processor = Some(device.processor).filter(|it| self.lacks(*it))?;
        let stand_in = processor.stand_ins().find(|it| !self.lacks(*it)).and_then(|it| {
            Some(format!(", or set HSA_OVERRIDE_GFX_VERSION={} and verify for {it}", it.override_version()?))
        });
        let finding =
            Finding::new(Rule::RELEASE_LACKS_PROCESSOR, format!("ROCm {self} does not know {processor}"));
        Some(finding.with_help(self.advice(processor) + &stand_in.unwrap_or_default()).for_device(device))
    }
}

impl Coverage<'_> {
    /// A finding for each library and folder that no GPU could use under the release. Code for a processor that it does
    /// not know does no harm beside other code.
    pub(crate) fn only_for_unknown_processors(&self, rocm: Rocm) -> Vec<(Subject, Finding)> {
        let owners = by_owner(&self.code_sets);
        let places: Vec<_> = owners.iter().map(|(owner, sets)| owner.place(sets[0])).collect();
        let are_others = are_for_other_releases(&Vec::from_iter(&places), rocm);
        let mut findings = Vec::new();
        for (((_, sets), place), is_other) in owners.iter().zip(places).zip(are_others) {
            let targets = sets.iter().flat_map(|set| set.candidates()).map(|it| it.target());
            let processors: Option<Vec<_>> =
                targets.map(|it| Some(it?.processor).filter(|it| rocm.lacks(*it))).collect();
            let Some(processors) = processors.filter(|_| !is_other) else { continue };
            let Some(oldest) =
                processors.iter().min_by_key(|it| (first_release(**it).is_none(), first_release(**it)))
            else {
                continue;
            };
            let names = distinct_names(processors.iter().map(|it| Some((*it).into()))).join(", ");
            let message = format!("there is code only for {names}, which ROCm {rocm} does not know");
            findings.push((
                place,
                Finding::new(Rule::RELEASE_LACKS_PROCESSOR, message).with_help(rocm.advice(*oldest)),
            ));
        }
        findings
    }
}
