//! Picks an input's code for one device as HIP does, bundle by bundle.

use std::path::Path;

use super::coverage::{Coverage, only_spirv};
use super::inventory::Offer;
use super::together::place_of;
use crate::container::{Entry, Scan, nothing_opened};
use crate::report::{ObjectKind, Report};
use crate::rule::Rule;
use crate::target::Target;

/// The code that one device would run: of each bundle, the entry for its own processor, or else for its generic
/// family, and among equals the first. Of per-target side files, it has those that suit the device.
///
/// ```
/// use hsa_loader::{Selection, scan_path};
///
/// let selection = Selection::new(scan_path("examples/saxpy.hsaco")?, "MI300X".parse()?);
/// assert!(selection.problems().is_empty());
/// assert!(selection.entries().map(|entry| entry.target()).eq([Some("gfx942".parse()?)]));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Debug)]
pub struct Selection<'a> {
    entries: Vec<Entry<'a>>,
    problems: Vec<Report>,
}

impl<'a> Selection<'a> {
    /// Runs the scan. Nothing is verified.
    pub fn new(scan: Scan<'a>, device: Target) -> Self {
        let emptiness = scan.emptiness();
        // Only entries that could be picked are kept, and those as copies, so that no large bundle is held for one.
        let (mut candidates, mut reports) = (Vec::new(), Vec::new());
        for found in scan {
            match found {
                Ok(entry) => {
                    reports.push(entry.outline());
                    candidates.push(
                        entry.target().is_none_or(|target| target.runs_on(device)).then(|| entry.detached()),
                    );
                }
                Err(damage) if damage.concerns(device) => {
                    reports.push(damage.report());
                    candidates.push(None);
                }
                Err(_) => {}
            }
        }
        let paths = [Path::new("")];
        let coverage = Coverage::new(&paths, reports.iter().map(|report| (0, report)));
        let is_loadable = |offer: &Offer| offer.report.kind == Some(ObjectKind::CodeObject);
        let mut picked: Vec<_> = coverage
            .units
            .iter()
            .flat_map(|unit| unit.chosen(device))
            .filter(is_loadable)
            .map(|offer| offer.index)
            .collect();
        picked.sort_unstable();
        let mut problems = problems(&coverage, &reports, device, is_loadable);
        let nothing = reports.is_empty().then_some(emptiness).or_else(|| nothing_opened(reports.iter()));
        let nothing = nothing.or_else(|| only_spirv(&reports).filter(|_| problems.is_empty()));
        problems.extend(nothing.map(|finding| Report::of_container(Vec::new(), finding)));
        Self { entries: picked.into_iter().filter_map(|index| candidates[index].take()).collect(), problems }
    }

    /// The code objects that were picked, in the order of the input.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter()
    }

    /// Why the device does not get everything: damaged containers, bundles with nothing for it, or an input with no
    /// device code. Empty if it does.
    pub fn problems(&self) -> &[Report] {
        &self.problems
    }
}

fn problems(
    coverage: &Coverage,
    reports: &[Report],
    device: Target,
    is_loadable: impl Fn(&Offer) -> bool,
) -> Vec<Report> {
    let resolved = coverage.resolved_references();
    let unsettled = reports.iter().enumerate().filter(|(index, report)| {
        report.kind.is_none() && !resolved.iter().any(|(reference, _)| reference.index == *index)
    });
    let mut problems: Vec<_> = unsettled.map(|(_, report)| report.clone()).collect();
    // A bundle that lost the device's entry on the way is not also said to lack it.
    let losses = [Rule::CONTAINER_DAMAGED, Rule::LIMIT_EXCEEDED, Rule::FILE_UNREADABLE, Rule::OUT_OF_MEMORY];
    let is_lost = problems.iter().flat_map(Report::findings).any(|finding| losses.contains(&finding.rule()));
    let missing = if is_lost { Vec::new() } else { coverage.missing(device, is_loadable) };
    let findings =
        resolved.into_iter().filter_map(|(reference, finding)| Some((reference, finding?))).chain(missing);
    problems.extend(findings.map(|(offer, finding)| {
        let mut report = place_of(offer.report).report();
        report.push(finding);
        report
    }));
    problems
}
