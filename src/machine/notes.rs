//! What a look at the machine gives: a line for each thing that is fine or unknown, and a finding for each that is not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use crate::report::Finding;
use crate::rule::Severity;

/// A part of what a ROCm program needs, from the kernel up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Area {
    /// The kernel's module and `/dev/kfd`.
    Driver,
    /// Each GPU and its render node.
    Gpus,
    /// The variables that rename or hide GPUs.
    Variables,
    /// The ROCr, HIP and comgr that a program gets if it brings none.
    Runtime,
    /// The programs, libraries and environments that were named.
    Paths,
}

/// `driver`, `gpus`, `variables`, `runtime` or `paths`.
impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Driver => "driver",
            Self::Gpus => "gpus",
            Self::Variables => "variables",
            Self::Runtime => "runtime",
            Self::Paths => "paths",
        })
    }
}

/// Every text is one line, with names from files escaped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub(crate) fine: Vec<(Area, String)>,
    /// What could not be looked at, and why.
    pub(crate) unknown: Vec<(Area, String)>,
    pub(crate) findings: Vec<(Area, Finding)>,
    /// The files that would not load, or with a warning may not.
    pub(crate) blocked: Vec<(PathBuf, Severity)>,
    /// For the findings on missing libraries, by their messages.
    needs: BTreeMap<String, Needs>,
}

/// Each file that lacks a library, with that library's name.
pub(super) type Needs = BTreeSet<(Option<PathBuf>, String)>;

impl Notes {
    pub(crate) fn fine(&mut self, area: Area, text: impl Into<String>) {
        self.fine.push((area, text.into()));
    }

    pub(crate) fn unknown(&mut self, area: Area, text: impl Into<String>) {
        self.unknown.push((area, text.into()));
    }

    pub(crate) fn add(&mut self, area: Area, finding: Finding) {
        self.findings.push((area, finding));
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.fine.extend(other.fine);
        self.unknown.extend(other.unknown);
        self.blocked.extend(other.blocked);
        self.needs.extend(other.needs);
        other.findings.into_iter().for_each(|(area, finding)| self.add_once(area, finding));
    }

    /// A path may load the machine's own runtime, or another path's. The graver finding stays.
    pub(crate) fn add_once(&mut self, area: Area, finding: Finding) {
        let new = (area, finding);
        let covers = |(area, finding): &(Area, Finding), (other_area, other): &(Area, Finding)| {
            let needs = self.needs.get(finding.message()).zip(self.needs.get(other.message()));
            let has_its_cause =
                area != other_area && needs.is_some_and(|(own, other)| own.is_superset(other));
            finding.severity() >= other.severity() && (finding.message() == other.message() || has_its_cause)
        };
        if !self.findings.iter().any(|old| covers(old, &new)) {
            self.findings.retain(|old| !covers(&new, old));
            self.findings.push(new);
        }
    }

    /// The same for a finding that may name other users of the same missing libraries.
    pub(super) fn add_with_needs(&mut self, area: Area, finding: Finding, needs: Needs) {
        if !needs.is_empty() {
            self.needs.insert(finding.message().into(), needs);
        }
        self.add_once(area, finding);
    }

    pub(super) fn block(&mut self, files: impl IntoIterator<Item = PathBuf>, severity: Severity) {
        self.blocked.extend(files.into_iter().map(|file| (file, severity)));
    }

    pub(crate) fn has_error(&self) -> bool {
        self.findings.iter().any(|(_, finding)| finding.severity() == Severity::Error)
    }

    pub(crate) fn mentions(&self, area: Area) -> bool {
        self.fine.iter().chain(&self.unknown).any(|it| it.0 == area)
            || self.findings.iter().any(|it| it.0 == area)
    }

    pub(crate) fn into_warnings(self, why: &str) -> Self {
        let lowered =
            |(area, finding): (Area, Finding)| (area, finding.into_warning().with_notes([why.into()]));
        Self { findings: self.findings.into_iter().map(lowered).collect(), ..self }
    }

    /// From the kernel up.
    pub(crate) fn in_order(mut self) -> Self {
        self.fine.sort_by_key(|it| it.0);
        self.unknown.sort_by_key(|it| it.0);
        self.findings.sort_by_key(|it| it.0);
        self
    }
}
