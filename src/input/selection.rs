//! Picks an input's code for one device as HIP does, bundle by bundle.

use super::walk::{Reads, walk};
use crate::base::threads::Threads;
use crate::container::{Damage, Entry, Scan, nothing_opened};
use crate::coverage::{Candidate, Coverage, only_spirv};
use crate::report::{HasSubject, ObjectKind, Report, Subject};
use crate::rule::{Attribute, Rule, Severity};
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
    pub(crate) entries: Vec<Entry<'a>>,
    pub(crate) problems: Vec<Report>,
}

impl<'a> Selection<'a> {
    /// Runs the scan, on its [`threads`](Scan::threads). Nothing is verified.
    pub fn new(scan: Scan<'a>, device: Target) -> Self {
        let (emptiness, threads) = (scan.emptiness(), Threads::new(scan.threads));
        // Only entries that could be picked are kept, and those as copies, so that no large bundle is held for one.
        let keep = |found: Result<Entry<'a>, Damage>| match found {
            Ok(entry) => {
                let may_be_picked = entry.target().is_none_or(|target| target.runs_on(device));
                Some(Ok((entry.subject(), may_be_picked.then(|| entry.detached()))))
            }
            Err(damage) => damage.concerns(device).then(|| Err(damage.report())),
        };
        let mut found: Vec<_> = walk(scan, &threads, Reads::Header, keep).into_iter().flatten().collect();
        let subjects = found.iter().map(HasSubject::subject);
        let coverage = Coverage::new(subjects.clone());
        let chosen = coverage.code_sets.iter().flat_map(|set| set.chosen(device));
        let mut picked: Vec<_> = chosen.filter(is_loadable).map(|candidate| candidate.index).collect();
        picked.sort_unstable();
        let mut problems = problems(&coverage, &found, device);
        let nothing = found.is_empty().then_some(emptiness).or_else(|| nothing_opened(&found));
        let nothing = nothing.or_else(|| only_spirv(subjects).filter(|_| problems.is_empty()));
        problems.extend(nothing.map(|finding| Report::of_container(Vec::new(), finding)));
        let entries = picked.into_iter().filter_map(|index| found[index].as_mut().ok()?.1.take()).collect();
        Self { entries, problems }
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

fn is_loadable(candidate: &Candidate) -> bool {
    candidate.subject.kind == Some(ObjectKind::CodeObject)
}

fn problems<T>(coverage: &Coverage, found: &[Result<(Subject, T), Report>], device: Target) -> Vec<Report> {
    let resolved = coverage.resolved_references();
    let is_resolved = |index| resolved.iter().any(|(reference, _)| reference.index == index);
    let unresolved = found.iter().enumerate().filter(|(index, _)| !is_resolved(*index));
    let mut problems: Vec<_> = unresolved.filter_map(|(_, found)| found.as_ref().err().cloned()).collect();
    // A bundle that lost the device's entry on the way is not also said to lack it.
    let is_loss = |rule: Rule| rule.has(Attribute::HidesCode) && rule.severity() == Severity::Error;
    let is_lost = problems.iter().flat_map(Report::findings).any(|finding| is_loss(finding.rule()));
    let missing = if is_lost { Vec::new() } else { coverage.missing(device, is_loadable) };
    let findings = resolved
        .into_iter()
        .filter_map(|(reference, finding)| Some((reference.subject.enclosing(), finding?)));
    problems.extend(findings.chain(missing).map(|(at, finding)| {
        let mut report = Report::on(at);
        report.push(finding);
        report
    }));
    problems
}
