use super::Verifier;
use crate::container::Place;
use crate::report::{Purpose, Report};

impl Verifier {
    /// One of a [`Selection`](super::Selection)'s problems, under this verifier's severities.
    pub(crate) fn reweigh(&self, problem: &Report) -> Report {
        let place = Place::at(problem.within());
        let weigh = |finding| self.report_on_container(Purpose::Offline, &place, finding);
        problem.findings().iter().cloned().map(weigh).fold(problem.blank(), Report::merge)
    }
}
