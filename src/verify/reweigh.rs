use super::Verifier;
use crate::report::{Collector, Purpose, Report};

impl Verifier {
    /// One of a [`Selection`](super::Selection)'s problems, under this verifier's severities.
    pub(crate) fn reweigh(&self, problem: &Report) -> Report {
        let mut collector = Collector::new(&self.severities, Purpose::Offline, problem.blank());
        for finding in problem.findings() {
            collector.report.note_if_not_opened(finding);
            collector.add(finding.clone());
        }
        collector.report
    }
}
