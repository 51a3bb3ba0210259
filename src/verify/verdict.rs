//! What only all the objects of one input can tell: whether it covers each target, suits the ROCm release, and has the
//! kpack archives that its libraries refer to.

use super::Verifier;
use crate::container::nothing_opened;
use crate::coverage::{Companion, Coverage, Judged, Placed, Served};
use crate::report::{HasSubject, Purpose, Report, Subject};
use crate::target::Target;

impl Verifier {
    /// `found` has what was made of each object, and a report on each container that could not be opened. The
    /// verdict's reports are added at the end, and those on references whose archives are there are taken out. The
    /// result says how each library and each folder of side files serves each target.
    pub(crate) fn add_verdict<T: HasSubject>(
        &self,
        found: &mut Vec<Result<T, Report>>,
        companions: &[Companion],
    ) -> Vec<Served> {
        let report = |subject, finding| self.report_on(subject, Purpose::Offline, [finding]);
        let placed = |(at, finding): Placed| report(at.subject.enclosing(), finding);
        let mut coverage = Coverage::new(found.iter().map(HasSubject::subject));
        if self.follows_indexes {
            coverage = coverage.with_tensile(companions, found.iter().filter_map(|it| it.as_ref().err()));
        }
        let resolved = coverage.resolved_references();
        let resolved_indexes: Vec<_> = resolved.iter().map(|(reference, _)| reference.index).collect();
        let mut added: Vec<_> = resolved
            .into_iter()
            .filter_map(|(reference, finding)| Some(placed((reference, finding?))))
            .collect();
        let is_looked_at =
            |code: Target| self.only.is_empty() || self.only.iter().any(|it| code.runs_on(*it));
        let warnings = coverage.tensile_warnings(|it| self.targets.is_empty() && is_looked_at(it.into()));
        added.extend(warnings.into_iter().map(|(at, finding)| report(at, finding)));
        let mut served = Vec::new();
        for &device in &self.targets {
            for judged in coverage.support(device, self.rocm) {
                served.push(judged.served(device));
                added.extend(self.reports_on(judged));
            }
            let others = coverage.only_brig(device).into_iter().chain(coverage.generic_side_files(device));
            added.extend(others.chain(coverage.kpack_fallbacks(device)).map(placed));
        }
        let devices = [&self.targets[..], &self.only].concat();
        added.extend(self.rocm.into_iter().flat_map(|rocm| coverage.too_new(rocm, &devices)).map(placed));

        let mut indexes = 0..;
        found.retain(|_| indexes.next().is_some_and(|index| resolved_indexes.binary_search(&index).is_err()));
        found.extend(added.into_iter().map(Err));
        found.extend(nothing_opened(found).map(|finding| Err(report(Subject::default(), finding))));
        served
    }

    fn reports_on(
        &self,
        Judged { place, findings, not_checked, .. }: Judged,
    ) -> impl Iterator<Item = Report> {
        let doubt = (!not_checked.is_empty()).then(|| {
            let mut report = Report::on(place);
            report.not_checked = not_checked;
            report
        });
        findings.into_iter().map(|(at, finding)| self.report_on(at, Purpose::Offline, [finding])).chain(doubt)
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
