//! The verifier's checks on an input as a whole.

use std::path::{Path, PathBuf};

use super::Verifier;
use super::coverage::{Coverage, Placed, target_missing};
use crate::container::{Damage, Entry, Place, Scan, nothing_opened, scan};
use crate::report::{Holder, Purpose, Report};

impl Verifier {
    /// Checks everything that a file holds: a report for each object and each damaged container, and then any on
    /// what the [`target`](Self::target)s and the [`rocm`](Self::rocm) release lack. If there is no device code, one
    /// report says so.
    pub fn check_all(&self, file: &[u8]) -> Vec<Report> {
        self.check_scan(scan(file))
    }

    /// As [`check_all`](Self::check_all), for any scan, such as that of a directory.
    ///
    /// ```
    /// use hsa_loader::{Rule, Verifier, scan_path};
    ///
    /// let reports = Verifier::new().target("gfx803".parse()?).check_scan(scan_path("examples/saxpy.hsaco")?);
    /// let findings = reports.iter().flat_map(|report| report.findings());
    /// assert!(findings.map(|finding| finding.rule()).eq([Rule::TARGET_MISSING]));
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    pub fn check_scan(&self, scan: Scan) -> Vec<Report> {
        let why_empty = self.why_empty(&scan);
        let check = |found: Result<Entry, Damage>| match found {
            Ok(entry) => self.check_entry(&entry),
            Err(damage) => self.check_damage(&damage),
        };
        let reports = self.with_verdict(self.prepare(scan).map(check).collect());
        if reports.is_empty() { vec![why_empty] } else { reports }
    }

    /// The report for a scan that yields nothing. The scan is not run.
    pub(crate) fn why_empty(&self, scan: &Scan) -> Report {
        self.report_on_container(Purpose::Offline, &Place::default(), scan.emptiness())
    }

    /// Without the machine code, the hashes would guard only bytes that are not looked at.
    pub(crate) fn prepare<'a>(&self, scan: Scan<'a>) -> Scan<'a> {
        scan.skip_hashes(!self.checks_code)
    }

    /// [`check_together`](Self::check_together) for an input of one file.
    pub(super) fn with_verdict(&self, reports: Vec<Report>) -> Vec<Report> {
        let mut files = vec![(PathBuf::new(), reports)];
        self.check_together(Path::new(""), &mut files);
        files.into_iter().flat_map(|(_, reports)| reports).collect()
    }

    /// The same for an input of one bare object.
    pub(super) fn with_own_verdict(&self, report: Report) -> Report {
        if self.targets.is_empty() && self.rocm.is_none() {
            return report;
        }
        self.with_verdict(vec![report]).into_iter().reduce(Report::merge).unwrap_or_default()
    }

    /// Adds what only all the reports of one input can tell: whether it covers each [`target`](Self::target), suits
    /// the [`rocm`](Self::rocm) release, and has the kpack archives that its libraries refer to.
    ///
    /// `files` has each file at or below `root`, with the reports on its entries and its damage.
    pub(crate) fn check_together(&self, root: &Path, files: &mut Vec<(PathBuf, Vec<Report>)>) {
        let paths: Vec<_> = files.iter().map(|(path, _)| path.strip_prefix(root).unwrap_or(path)).collect();
        let reports = files
            .iter()
            .enumerate()
            .flat_map(|(file, (_, reports))| reports.iter().map(move |report| (file, report)));
        let coverage = Coverage::new(&paths, reports);
        let resolved = coverage.resolved_references();
        let mut settled: Vec<_> = resolved.iter().map(|(reference, _)| reference.index).collect();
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
        findings.extend(self.rocm.into_iter().flat_map(|rocm| coverage.too_new(rocm, &self.targets)));
        let added: Vec<_> = findings
            .into_iter()
            .map(|(offer, finding)| {
                (offer.file, self.report_on_container(Purpose::Offline, &place_of(offer.report), finding))
            })
            .collect();

        settled.sort_unstable();
        let mut indexes = 0..;
        files.iter_mut().for_each(|(_, reports)| {
            reports.retain(|_| indexes.next().is_some_and(|index| settled.binary_search(&index).is_err()))
        });
        added.into_iter().for_each(|(file, report)| files[file].1.push(report));
        if let Some(finding) = nothing_opened(files.iter().flat_map(|(_, reports)| reports)) {
            let report = self.report_on_container(Purpose::Offline, &Place::default(), finding);
            match files.iter_mut().find(|(path, _)| path == root) {
                Some((_, reports)) => reports.push(report),
                None => files.push((root.into(), vec![report])),
            }
        }
    }
}

/// A finding on a whole file is placed at the file, unless it is one of the file's bundles that it is about.
pub(super) fn place_of(report: &Report) -> Place {
    let steps =
        if report.origin.holder == Holder::Embedded { report.origin.file_steps } else { report.within.len() };
    let mut place = Place::at(&report.within[..steps]);
    place.origin.library_steps = report.origin.library_steps;
    place
}
