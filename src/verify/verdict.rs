//! What only all the objects of one input can tell: whether it covers each target, suits the ROCm release, and has the
//! kpack archives that its libraries refer to.

use super::Verifier;
use crate::container::nothing_opened;
use crate::coverage::{Companion, Coverage, Placed, target_missing};
use crate::report::{HasSubject, Purpose, Report, Subject};

impl Verifier {
    /// `found` has what was made of each object, and a report on each container that could not be opened. The
    /// verdict's reports are added at the end, and those on references whose archives are there are taken out.
    pub(crate) fn add_verdict<T: HasSubject>(
        &self,
        found: &mut Vec<Result<T, Report>>,
        _companions: &[Companion],
    ) {
        let coverage = Coverage::new(found.iter().map(HasSubject::subject));
        let resolved = coverage.resolved_references();
        let resolved_indexes: Vec<_> = resolved.iter().map(|(reference, _)| reference.index).collect();
        let mut findings: Vec<Placed> =
            resolved.into_iter().filter_map(|(reference, finding)| Some((reference, finding?))).collect();
        for &device in &self.targets {
            findings.extend(coverage.missing(device, |_| true).into_iter().chain(coverage.only_brig(device)));
            let nothing = || {
                target_missing("the library has", device, "a reference to archives that are not here")
                    .with_help("install the archives for the device, and check them with the library")
            };
            findings.extend(coverage.unresolved_references().map(|reference| (reference, nothing())));
            findings.extend(coverage.generic_side_files(device).chain(coverage.kpack_fallbacks(device)));
        }
        let devices = [&self.targets[..], &self.only].concat();
        findings.extend(self.rocm.into_iter().flat_map(|rocm| coverage.too_new(rocm, &devices)));
        let report = |subject, finding| Err(self.report_on(subject, Purpose::Offline, [finding]));
        let added: Vec<_> =
            findings.into_iter().map(|(at, finding)| report(at.subject.enclosing(), finding)).collect();

        let mut indexes = 0..;
        found.retain(|_| indexes.next().is_some_and(|index| resolved_indexes.binary_search(&index).is_err()));
        found.extend(added);
        found.extend(nothing_opened(found).map(|finding| report(Subject::default(), finding)));
    }

    /// [`add_verdict`](Self::add_verdict) where each object has a report.
    pub(crate) fn with_verdict(&self, reports: Vec<Report>) -> Vec<Report> {
        let sorted = |report: Report| if report.kind().is_some() { Ok(report) } else { Err(report) };
        let mut found = reports.into_iter().map(sorted).collect();
        self.add_verdict(&mut found, &[]);
        found.into_iter().map(|(Ok(report) | Err(report))| report).collect()
    }

    /// The same for an input of one bare object.
    pub(super) fn with_own_verdict(&self, report: Report) -> Report {
        if self.targets.is_empty() && self.rocm.is_none() {
            return report;
        }
        self.with_verdict(vec![report]).into_iter().reduce(Report::merge).unwrap_or_default()
    }
}
