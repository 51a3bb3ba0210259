//! An outcome, summed up for each package and device.

mod owners;

use std::path::Path;

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
pub(crate) use owners::PackageKind;
use owners::{Names, Owner, Owners, names_of};

use super::Outcome;
use crate::base::limits;
use crate::coverage::{Served, Support};
use crate::report::{Finding, Report};
use crate::rule::{Rule, Severity};
use crate::target::{Processor, Target, target_order};

/// What a package does on a device. Later is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    /// Another build is taken instead.
    NotNeeded,
    Runs,
    /// It has code, but a warning or something that was not checked leaves a doubt.
    Uncertain,
    /// Nothing of it could be judged.
    Unknown,
    /// No code is missing, but an error concerns the device.
    Errors,
    Partly,
    Missing,
}

pub(crate) struct Package {
    /// Different from that of every other. Not escaped.
    pub(crate) name: String,
    pub(crate) kind: PackageKind,
    pub(crate) path: String,
    /// What it has code for, in order.
    pub(crate) processors: Vec<Processor>,
    pub(crate) has_errors: bool,
    pub(crate) has_unopened_parts: bool,
    /// One for each of the outcome's targets.
    pub(crate) answers: Vec<Answer>,
    pub(crate) gaps: Vec<Gap>,
}

/// A finding that one of a package's libraries or folders lacks code for a device.
#[derive(Clone)]
pub(crate) struct Gap {
    /// The last name in its path. Not escaped.
    pub(crate) place: String,
    pub(crate) device: Target,
    /// Whether some of its bundles or files do have code.
    pub(crate) is_partial: bool,
    pub(crate) severity: Severity,
    pub(crate) help: String,
}

impl Gap {
    /// The device, if the finding is such a one.
    pub(crate) fn device_of(finding: &Finding) -> Option<Target> {
        finding.device.filter(|_| finding.rule() == Rule::TARGET_MISSING)
    }

    fn all_in(file: &Path, report: &Report) -> impl Iterator<Item = Self> {
        report.findings().iter().filter_map(move |finding| {
            let device = Self::device_of(finding)?;
            let name = names_of(file, report.subject.library()).pop().unwrap_or(".".into());
            let place = if report.subject.origin.is_folder { name + "/" } else { name };
            let is_partial = !finding.parts.is_empty();
            Some(Self {
                place,
                device,
                is_partial,
                severity: finding.severity(),
                help: finding.help().into(),
            })
        })
    }
}

pub(crate) struct Answer {
    pub(crate) status: Status,
    /// The stand-ins under which no code would be missing. They are known only if something in its input lacks code.
    pub(crate) runs_as: Vec<Processor>,
}

/// All that is known of one package.
#[derive(Default)]
struct Parts<'o> {
    served: Vec<&'o Served>,
    reports: Vec<&'o Report>,
    gaps: Vec<Gap>,
    /// How surely one of its files does not load.
    blocked: Option<Severity>,
}

impl Outcome {
    /// In the order of their names. With no targets, what lies in no archive or distribution is left out.
    pub(crate) fn packages(&self) -> Vec<Package> {
        let companions = self.companions.iter().flat_map(|(input, all)| all.iter().map(|it| (&**input, it)));
        let owners = Owners::new(companions);
        let (mut all, mut loose) = (IndexMap::<Owner, Parts>::new(), HashMap::<Names, Owner>::default());
        for (input, served) in &self.served {
            let names = names_of(input, &served.within);
            let owner = owners.package_of(&names).unwrap_or_else(|| {
                loose.entry(names.clone()).or_insert_with(|| owners.loose(names, served.is_folder)).clone()
            });
            all.entry(owner).or_default().served.push(served);
        }
        let is_on_the_device =
            |it: &Finding| it.rule() == Rule::RELEASE_LACKS_PROCESSOR && it.device.is_some();
        let on_devices =
            self.reports().flat_map(|(_, report)| errors(report)).filter(|it| is_on_the_device(it));
        let unusable: HashSet<_> = on_devices.filter_map(|finding| finding.device).collect();
        for (file, reports) in &self.files {
            for reports in reports.chunk_by(|a, b| a.subject.library() == b.subject.library()) {
                let is_unsound =
                    |it: &Report| it.not_opened().is_some() || errors(it).any(|it| !is_on_the_device(it));
                let has_own_row = !self.targets.is_empty() && reports.iter().any(is_unsound);
                let owner = owner_of(file, &reports[0], &owners, &loose, has_own_row);
                if let Some(owner) = owner {
                    let parts = all.entry(owner).or_default();
                    parts.reports.extend(reports);
                    parts.gaps.extend(reports.iter().flat_map(|report| Gap::all_in(file, report)));
                }
            }
        }
        all.retain(|_, parts| parts.says_anything());
        for (file, severity) in &self.blocked {
            let names = names_of(file, []);
            let owner = owners.package_of(&names).unwrap_or_else(|| owners.loose(names, false));
            all.entry(owner).and_modify(|parts| parts.blocked = parts.blocked.max(Some(*severity)));
        }

        let mut uses = HashMap::<String, usize>::default();
        all.keys().for_each(|owner| *uses.entry(owner.short_name()).or_default() += 1);
        let package = |(owner, parts): (&Owner, &Parts)| Package {
            name: Some(owner.short_name()).filter(|name| uses[name] == 1).unwrap_or_else(|| owner.path()),
            kind: owner.kind,
            path: owner.path(),
            processors: parts.processors(),
            has_errors: parts.reports.iter().any(|report| errors(report).next().is_some()),
            has_unopened_parts: parts.reports.iter().any(|report| report.not_opened().is_some()),
            answers: self.targets.iter().map(|it| parts.answer(*it, unusable.contains(it))).collect(),
            gaps: parts.gaps.clone(),
        };
        let mut packages: Vec<_> = all.iter().map(package).collect();
        packages.sort_by_cached_key(|package| package.name.to_lowercase());
        packages
    }
}

/// A baseline makes an error pass, but the package no more runs for that. An input with no code is no package.
fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    let findings = report.findings().iter().chain(report.known());
    findings.filter(|finding| finding.severity() == Severity::Error && finding.rule() != Rule::NO_DEVICE_CODE)
}

/// Whether a report with no error leaves it open that code for the device is missing, or that its library is refused.
fn casts_doubt(report: &Report, device: Target) -> bool {
    let concerns =
        |it: &Finding| it.device.is_none_or(|it| it == device) && it.rule() != Rule::BUNDLE_HASH_MISMATCH;
    report.not_opened().is_some()
        || report.kind().is_none() && report.findings().iter().chain(report.known()).any(concerns)
}

fn is_rocr(served: &Served) -> bool {
    let name = served.within.last().and_then(|path| path.rsplit(std::path::is_separator).next());
    name.is_some_and(|name| name.starts_with("libhsa-runtime64"))
}

/// `loose` has the libraries and folders that are in no package and have a verdict.
fn owner_of(
    file: &Path,
    report: &Report,
    owners: &Owners,
    loose: &HashMap<Names, Owner>,
    has_own_row: bool,
) -> Option<Owner> {
    let names = names_of(file, report.subject.library());
    // A program or a library is none of the side files around it.
    let folders = (0..names.len().min(limits::PACKAGE_DEPTH)).rev().filter(|_| !owners.is_host_file(&names));
    let around =
        || [names.len()].into_iter().chain(folders).find_map(|depth| loose.get(&names[..depth])).cloned();
    let alone = || has_own_row.then(|| owners.loose(names.clone(), report.subject.origin.is_folder));
    owners.package_of(&names).or_else(around).or_else(alone)
}

impl Parts<'_> {
    fn says_anything(&self) -> bool {
        let matters =
            |it: &&Report| it.target().is_some() || errors(it).next().is_some() || it.not_opened().is_some();
        !self.served.is_empty() || self.reports.iter().any(matters)
    }

    fn processors(&self) -> Vec<Processor> {
        let all: IndexSet<_> = self.reports.iter().filter_map(|it| Some(it.target()?.processor)).collect();
        let mut all = Vec::from_iter(all);
        all.sort_by_cached_key(|it| target_order(Some((*it).into())));
        all
    }

    fn answer(&self, device: Target, is_unusable: bool) -> Answer {
        let mut served: Vec<_> = self.served.iter().filter(|it| it.device == device).collect();
        // A copy of ROCr has its own few kernels for every GPU, which makes no package partly run.
        if !served.iter().all(|it| is_rocr(it)) {
            served.retain(|it| !is_rocr(it) || it.support != Support::Runs);
        }
        let concerns = |report: &Report| report.target().is_none() || report.subject.runs_on(device);
        let reports = || self.reports.iter().filter(|report| concerns(report));
        let mut errors =
            reports().flat_map(|it| errors(it)).filter(|it| it.device.is_none_or(|it| it == device));
        let status = match Support::of_all(served.iter().map(|it| it.support)) {
            Support::Missing => Status::Missing,
            Support::Partly { .. } => Status::Partly,
            Support::NotNeeded if !served.is_empty() => Status::NotNeeded,
            _ if is_unusable || errors.next().is_some() || self.blocked == Some(Severity::Error) => {
                Status::Errors
            }
            Support::Runs if self.blocked.is_some() => Status::Uncertain,
            Support::Runs
                if served.iter().all(|it| it.is_certain) && !reports().any(|it| casts_doubt(it, device)) =>
            {
                Status::Runs
            }
            Support::Runs => Status::Uncertain,
            _ => Status::Unknown,
        };
        let runs_as =
            |other: &Processor| !served.is_empty() && served.iter().all(|it| it.runs_as.contains(other));
        Answer { status, runs_as: device.processor.stand_ins().filter(runs_as).collect() }
    }
}
