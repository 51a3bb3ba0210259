//! What only all the objects of one input can tell: whether it covers each target, suits the ROCm release, and has the
//! kpack archives that its libraries refer to.

use super::Verifier;
use crate::container::nothing_opened;
use crate::coverage::{Companion, Coverage, Judged, Placed, Rocm, Served, check_hosts};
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
        if self.reads_companions {
            coverage = coverage.with_tensile(companions, found.iter().filter_map(|it| it.as_ref().err()));
        }
        let resolved = coverage.resolved_references();
        let resolved_indexes: Vec<_> = resolved.iter().map(|(reference, _)| reference.index).collect();
        let mut added: Vec<_> = resolved
            .into_iter()
            .filter_map(|(reference, finding)| Some(placed((reference, finding?))))
            .collect();
        added.extend(coverage.missing_tensile_folders().map(|(at, finding)| report(at, finding)));
        if self.targets.is_empty() {
            let indexes = coverage.tensile_indexes(&self.only).into_iter();
            added.extend(indexes.flat_map(|(judged, device)| self.reports_on(judged, device)));
        }
        let mut served = Vec::new();
        for &device in &self.targets {
            let judge = |device| coverage.support(device, self.rocm);
            let mut all = judge(device);
            coverage.try_overrides(&mut all, device, self.rocm, judge);
            for judged in all {
                served.push(judged.served(device));
                added.extend(self.reports_on(judged, device));
            }
            let others = coverage.only_brig(device).into_iter().chain(coverage.generic_side_files(device));
            added.extend(
                others
                    .chain(coverage.kpack_fallbacks(device))
                    .map(|(at, it)| placed((at, it.for_device(device)))),
            );
        }
        added.extend(self.rocm.into_iter().flat_map(|rocm| self.against_release(&coverage, rocm)));
        let of_hosts = self.on_hosts(found.iter().map(HasSubject::subject), companions);

        let mut indexes = 0..;
        found.retain(|_| indexes.next().is_some_and(|index| resolved_indexes.binary_search(&index).is_err()));
        let unseen = nothing_opened(found).filter(|_| added.iter().all(Report::is_ok));
        added.extend(unseen.map(|finding| report(Subject::default(), finding)));
        found.extend(added.into_iter().map(Err));
        found.extend(of_hosts.into_iter().map(Err));
        served
    }

    fn against_release(&self, coverage: &Coverage, rocm: Rocm) -> Vec<Report> {
        let too_new = |devices| {
            coverage.too_new(rocm, devices).into_iter().map(|(at, it)| (at.subject.enclosing(), it))
        };
        let mut findings = Vec::new();
        if self.targets.is_empty() && self.only.is_empty() {
            findings.extend(too_new(&[]).chain(coverage.only_for_unknown_processors(rocm)));
        }
        for device in self.targets.iter().chain(self.only.iter().filter(|it| !self.targets.contains(it))) {
            findings
                .extend(too_new(std::slice::from_ref(device)).map(|(at, it)| (at, it.for_device(*device))));
            findings.extend(rocm.check_device(*device).map(|finding| (Subject::default(), finding)));
        }
        findings.into_iter().map(|(at, finding)| self.report_on(at, Purpose::Offline, [finding])).collect()
    }

    fn on_hosts<'s>(
        &self,
        found: impl Iterator<Item = &'s Subject>,
        companions: &[Companion],
    ) -> Vec<Report> {
        let findings = check_hosts(found, companions, self.rocm);
        let reports =
            findings.into_iter().map(|(at, finding)| self.report_on(at, Purpose::Offline, [finding]));
        reports.filter(|report| !report.findings().is_empty()).collect()
    }

    fn reports_on(
        &self,
        Judged { place, findings, not_checked, .. }: Judged,
        device: Target,
    ) -> impl Iterator<Item = Report> {
        let doubt = (!not_checked.is_empty()).then(|| {
            let mut report = Report::on(place);
            report.not_checked = not_checked;
            report
        });
        findings
            .into_iter()
            .map(move |(at, finding)| self.report_on(at, Purpose::Offline, [finding.for_device(device)]))
            .chain(doubt)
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
