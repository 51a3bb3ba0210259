//! "Will it run on my GPU, and why not?": what can only be told from all the objects of an input together.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;

use super::Rocm;
use super::inventory::{Fit, Offer, Unit, units};
use super::release::Obstacle;
use crate::base::group::grouped;
use crate::base::name::Name;
use crate::report::{Finding, Holder, ObjectKind, Report};
use crate::rule::Rule;
use crate::target::{Target, target_order};

const TARGETS_LISTED: usize = 40;
const FOLDERS_LISTED: usize = 5;

/// A finding, and the object or container that it is placed at.
pub(super) type Placed<'r> = (Offer<'r>, Finding);

/// What one finding on a missing target speaks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner<'r> {
    Bundles((usize, &'r [String])),
    Binaries((usize, &'r [String])),
    Folders,
}

pub(super) struct Coverage<'r> {
    paths: &'r [&'r Path],
    pub(super) units: Vec<Unit<'r>>,
    /// Libraries whose code lies in kpack archives.
    references: Vec<Offer<'r>>,
    first_brig: Option<Offer<'r>>,
}

impl<'r> Coverage<'r> {
    pub(super) fn new(
        paths: &'r [&'r Path],
        reports: impl Iterator<Item = (usize, &'r Report)> + Clone,
    ) -> Self {
        let offers = reports.enumerate().map(|(index, (file, report))| Offer { index, file, report });
        let references = offers.clone().filter(|offer| !offer.report.origin.wanted.is_empty()).collect();
        let first_brig = offers.clone().find(|offer| offer.report.kind == Some(ObjectKind::Brig));
        Self {
            paths,
            first_brig,
            units: units(paths, offers.filter(|offer| offer.report.kind.is_some())),
            references,
        }
    }

    /// One finding for each library, however many of its bundles have nothing that `serves` the device, and one for
    /// all the folders of side files.
    pub(super) fn missing(&self, device: Target, serves: impl Fn(&Offer) -> bool) -> Vec<Placed<'r>> {
        let owner = |unit: &Unit<'r>| match (&unit.folder, unit.first()) {
            (None, first) => Owner::Bundles(first.library()),
            (_, first) if first.report.origin.holder == Holder::Embedded => Owner::Binaries(first.library()),
            _ => Owner::Folders,
        };
        let by_owner = grouped(self.units.iter().map(|unit| (owner(unit), unit)));
        let finding = |(owner, units): (_, Vec<&Unit<'r>>)| {
            let lacking: Vec<_> =
                units.iter().filter(|unit| !unit.chosen(device).any(|offer| serves(&offer))).collect();
            let first = lacking.first()?;
            let folder = first.folder.as_deref().unwrap_or_default();
            let names = lacking.iter().map(|unit| {
                Name::from(unit.folder.as_deref().filter(|folder| !folder.is_empty()).unwrap_or(".")).quoted()
            });
            let name = names.take(FOLDERS_LISTED).collect::<Vec<_>>().join(", ");
            let subject = match (owner, lacking.len(), units.len()) {
                (Owner::Bundles(_), _, 1) => "the file has".into(),
                (Owner::Bundles(_), 1, all) => format!("1 of {all} bundles has"),
                (Owner::Bundles(_), lacking, all) => format!("{lacking} of {all} bundles have"),
                (Owner::Binaries(_), 1, _) => "the objects embedded in this binary have".into(),
                (Owner::Binaries(_), lacking, _) => {
                    format!("the objects embedded in {lacking} binaries have")
                }
                (Owner::Folders, 1, _) if folder.is_empty() => "the folder's side files have".into(),
                (Owner::Folders, 1, _) => format!("the side files in {name} have"),
                (Owner::Folders, lacking, all) => {
                    let some = if lacking > FOLDERS_LISTED { "such as " } else { "" };
                    format!("{lacking} of {all} folders of side files ({some}{name}) have")
                }
            };
            let offered: BTreeSet<_> = (lacking.iter().flat_map(|unit| unit.offers()))
                .map(|offer| (target_order(offer.target()), offer.describe()))
                .collect();
            let more = (offered.len() > TARGETS_LISTED).then(|| "…".into());
            let listed = offered.into_iter().take(TARGETS_LISTED).map(|(_, name)| name).chain(more);
            let offered = listed.collect::<Vec<_>>().join(", ");
            let finding = target_missing(&subject, device, &offered);
            Some((
                first.first(),
                match first.chosen(device).next() {
                    Some(offer)
                        if offer.report.kind == Some(ObjectKind::Spirv) && offer.report.is_portable() =>
                    {
                        needs_hip(
                            Rule::TARGET_MISSING,
                            &format!("{subject} no machine code for {device}, only {offered}"),
                            device.processor.name(),
                        )
                    }
                    Some(_) => finding.with_help("link or compile it to machine code first"),
                    None => finding,
                },
            ))
        };
        by_owner.into_iter().filter_map(finding).collect()
    }

    /// BRIG is for no device, so an input with nothing else serves none.
    pub(super) fn only_brig(&self, device: Target) -> Option<Placed<'r>> {
        let offer = self.first_brig.filter(|_| self.units.is_empty() && self.references.is_empty())?;
        Some((
            offer,
            target_missing("the input has", device, "BRIG").with_help(Rule::BRIG_NOT_LOADABLE.help()),
        ))
    }

    /// Tensile builds a file's name from the device's own, and never looks for the generic one.
    pub(super) fn generic_side_files(&self, device: Target) -> impl Iterator<Item = Placed<'r>> {
        let is_tensile = |offer: &Offer| {
            self.paths[offer.file].to_string_lossy().contains("Tensile")
                || offer.report.within.iter().any(|step| step.contains("Tensile"))
        };
        self.units.iter().filter(|unit| unit.folder.is_some()).filter_map(move |unit| {
            let only_generic = unit.chosen(device).all(|offer| offer.fit(device) == Some(Fit::GenericFamily));
            let offer = unit.chosen(device).find(is_tensile).filter(|_| only_generic)?;
            Some((
                offer,
                Finding::new(
                    Rule::SIDE_FILES_ONLY_GENERIC,
                    format!("Tensile's files serve {device} only through {}", offer.describe()),
                ),
            ))
        })
    }

    /// Bundles that the most specific archive for the device lacks, although a plainer one has them.
    pub(super) fn kpack_fallbacks(&self, device: Target) -> Option<Placed<'r>> {
        let in_kpack = self.units.iter().filter(|unit| unit.first().report.origin.holder == Holder::Kpack);
        let chosen: Vec<_> = in_kpack.flat_map(|unit| unit.chosen(device)).collect();
        let specific = chosen.iter().max_by_key(|offer| offer.fit(device))?;
        let fallbacks: Vec<_> =
            chosen.iter().filter(|offer| offer.fit(device) < specific.fit(device)).collect();
        let (first, count) = (**fallbacks.first()?, fallbacks.len());
        let message = format!(
            "the archive for {} lacks {count} of {} bundles, which the one for {} has",
            specific.describe(),
            chosen.len(),
            first.describe()
        );
        Some((first, Finding::new(Rule::KPACK_FALLBACK_NEEDED, message)))
    }

    /// Each reference whose archives were found, with a finding if they lack some of its bundles.
    pub(super) fn resolved_references(&self) -> Vec<(Offer<'r>, Option<Finding>)> {
        let in_kpack =
            self.units.iter().map(Unit::first).filter(|offer| offer.report.origin.holder == Holder::Kpack);
        let present: HashSet<_> = in_kpack.filter_map(|offer| offer.report.within.last()).collect();
        let resolve = |reference: &Offer<'r>| {
            let wanted = &reference.report.origin.wanted;
            let absent: Vec<_> = wanted.iter().filter(|name| !present.contains(name)).collect();
            let finding = absent.first().map(|first| {
                let (first, count) = (Name::from(first.as_str()).quoted(), absent.len());
                Finding::new(
                    Rule::KPACK_ENTRY_MISSING,
                    format!(
                        "{count} of the library's {} bundles are in no archive, such as {first}",
                        wanted.len()
                    ),
                )
            });
            (absent.len() < wanted.len()).then_some((*reference, finding))
        };
        self.references.iter().filter_map(resolve).collect()
    }

    /// Libraries of which nothing was found, so that nothing runs.
    pub(super) fn unresolved_references(&self) -> impl Iterator<Item = Offer<'r>> {
        let resolved: HashSet<_> = self.resolved_references().iter().map(|(offer, _)| offer.index).collect();
        self.references.iter().copied().filter(move |offer| !resolved.contains(&offer.index))
    }

    /// One finding for each file and cause. With devices given, only what they would take counts.
    pub(super) fn too_new(&self, rocm: Rocm, devices: &[Target]) -> Vec<Placed<'r>> {
        let taken = self.units.iter().flat_map(|unit| &unit.bundles).flat_map(|bundle| {
            let is_taken = |offer: &&Offer| {
                devices.is_empty()
                    || devices
                        .iter()
                        .any(|device| bundle.best(*device).is_some_and(|best| best.index == offer.index))
            };
            bundle.0.iter().filter(is_taken)
        });
        let blocked =
            taken.filter_map(|offer| Some(((offer.library(), rocm.obstacle(offer.report, None)?), *offer)));
        let finding = |((_, obstacle), offers): ((_, Obstacle), Vec<Offer<'r>>)| {
            let subject = if offers.len() == 1 {
                "1 object is".into()
            } else {
                format!("{} objects are", offers.len())
            };
            (offers[0], obstacle.finding(&subject, &format!("not {rocm}")))
        };
        grouped(blocked).into_iter().map(finding).collect()
    }
}

/// `subject` ends with its verb.
pub(crate) fn target_missing(subject: &str, device: Target, offered: &str) -> Finding {
    let doubt =
        if device.processor.is_known() { "" } else { "check the name, which hsa-loader does not know, or " };
    Finding::new(Rule::TARGET_MISSING, format!("{subject} no code for {device}, only {offered}"))
        .with_help(format!("{doubt}rebuild with --offload-arch={}", device.processor))
}

/// ROCr loads only machine code. `lack` says what the input has instead.
fn needs_hip(rule: Rule, lack: &str, processor: &str) -> Finding {
    Finding::new(rule, format!("{lack}; the SPIR-V entry needs HIP's compiler, and ROCr cannot load it"))
        .with_help(format!("load it through HIP, or rebuild with --offload-arch={processor}"))
}

/// Why nothing can be loaded from an input that holds only SPIR-V.
pub(super) fn only_spirv(reports: &[Report]) -> Option<Finding> {
    let is_all_spirv = reports.iter().all(|report| report.kind == Some(ObjectKind::Spirv));
    let lack = "the input holds no machine code";
    Some(match reports.first().filter(|_| is_all_spirv)?.is_portable() {
        true => needs_hip(Rule::NO_DEVICE_CODE, lack, "gfxNNN"),
        false => Finding::new(Rule::NO_DEVICE_CODE, format!("{lack}, only SPIR-V, which ROCr cannot load"))
            .with_help(
                "hand it to HIP's or OpenCL's compiler, or build machine code with --offload-arch or -mcpu",
            ),
    })
}
