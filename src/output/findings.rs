//! An outcome's findings as every format prints and counts them.

use std::path::Path;

use super::Options;
use crate::input::Outcome;
use crate::report::{Cause, causes};
use crate::rule::Severity;

/// The places that a finding lists beside its own, in JSON and SARIF.
pub(super) const OTHER_PLACES_LISTED: usize = 20;

pub(super) struct Findings<'o> {
    pub(super) outcome: &'o Outcome,
    pub(super) options: Options,
    pub(super) causes: Vec<Cause<'o, &'o Path>>,
    pub(super) errors: usize,
    pub(super) warnings: usize,
}

impl<'o> Findings<'o> {
    pub(super) fn of(outcome: &'o Outcome, options: Options) -> Self {
        let causes = causes(outcome.reports(), !options.shows_all);
        let errors = causes.iter().filter(|cause| cause.first.finding.severity() == Severity::Error).count();
        Self { outcome, options, errors, warnings: causes.len() - errors, causes }
    }
}
