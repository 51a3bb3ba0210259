//! "Will it run on my GPU, and why not?": what can only be told from all the objects of an input together.

mod code_set;
mod release;

use std::collections::BTreeSet;

pub(crate) use code_set::Candidate;
use code_set::{CodeSet, FilePlace, Fit, code_sets};
use foldhash::HashSet;
use release::Obstacle;
pub use release::Rocm;
pub(crate) use release::check_compression;

use crate::base::group::grouped;
use crate::base::name::Name;
use crate::report::{ContainerKind, Finding, ObjectKind, Subject};
use crate::rule::Rule;
use crate::target::{Target, target_order};

const TARGETS_LISTED: usize = 40;
const FOLDERS_LISTED: usize = 5;

/// A finding, and the object or container that it is placed at.
pub(crate) type Placed<'r> = (Candidate<'r>, Finding);

/// What one finding on a missing target speaks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner<'r> {
    Bundles(FilePlace<'r>),
    Binaries(FilePlace<'r>),
    Folders,
}

pub(crate) struct Coverage<'r> {
    pub(crate) code_sets: Vec<CodeSet<'r>>,
    /// Libraries whose code lies in kpack archives.
    references: Vec<Candidate<'r>>,
    first_brig: Option<Candidate<'r>>,
}

impl<'r> Coverage<'r> {
    pub(crate) fn new(subjects: impl Iterator<Item = &'r Subject> + Clone) -> Self {
        let candidates = subjects.enumerate().map(|(index, subject)| Candidate { index, subject });
        let references = candidates
            .clone()
            .filter(|candidate| !candidate.subject.origin.kpack_bundles.is_empty())
            .collect();
        let first_brig =
            candidates.clone().find(|candidate| candidate.subject.kind == Some(ObjectKind::Brig));
        Self {
            first_brig,
            code_sets: code_sets(candidates.filter(|candidate| candidate.subject.kind.is_some())),
            references,
        }
    }

    /// One finding for each library, however many of its bundles have nothing that `serves` the device, and one for
    /// all the folders of side files.
    pub(crate) fn missing(&self, device: Target, serves: impl Fn(&Candidate) -> bool) -> Vec<Placed<'r>> {
        let owner = |set: &CodeSet<'r>| match (&set.folder, set.first()) {
            (None, first) => Owner::Bundles(first.library()),
            (_, first) if first.subject.origin.container == ContainerKind::Embedded => {
                Owner::Binaries(first.library())
            }
            _ => Owner::Folders,
        };
        let by_owner = grouped(self.code_sets.iter().map(|set| (owner(set), set)));
        let finding = |(owner, code_sets): (_, Vec<&CodeSet<'r>>)| {
            let lacking: Vec<_> = code_sets
                .iter()
                .filter(|set| !set.chosen(device).any(|candidate| serves(&candidate)))
                .collect();
            let first = lacking.first()?;
            let folder = first.folder.as_deref().unwrap_or_default();
            let names = lacking.iter().map(|set| {
                Name::from(set.folder.as_deref().filter(|folder| !folder.is_empty()).unwrap_or(".")).quoted()
            });
            let name = names.take(FOLDERS_LISTED).collect::<Vec<_>>().join(", ");
            let subject = match (owner, lacking.len(), code_sets.len()) {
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
            let offered: BTreeSet<_> = (lacking.iter().flat_map(|set| set.candidates()))
                .map(|candidate| (target_order(candidate.target()), candidate.describe()))
                .collect();
            let more = (offered.len() > TARGETS_LISTED).then(|| "…".into());
            let listed = offered.into_iter().take(TARGETS_LISTED).map(|(_, name)| name).chain(more);
            let offered = listed.collect::<Vec<_>>().join(", ");
            let finding = target_missing(&subject, device, &offered);
            Some((
                first.first(),
                match first.chosen(device).next() {
                    Some(candidate)
                        if candidate.subject.kind == Some(ObjectKind::Spirv)
                            && candidate.subject.is_portable() =>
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
    pub(crate) fn only_brig(&self, device: Target) -> Option<Placed<'r>> {
        let candidate =
            self.first_brig.filter(|_| self.code_sets.is_empty() && self.references.is_empty())?;
        Some((
            candidate,
            target_missing("the input has", device, "BRIG").with_help(Rule::BRIG_NOT_LOADABLE.help()),
        ))
    }

    /// Tensile builds a file's name from the device's own, and never looks for the generic one.
    pub(crate) fn generic_side_files(&self, device: Target) -> impl Iterator<Item = Placed<'r>> {
        let is_tensile =
            |candidate: &Candidate| candidate.subject.within.iter().any(|step| step.contains("Tensile"));
        self.code_sets.iter().filter(|set| set.folder.is_some()).filter_map(move |set| {
            let only_generic =
                set.chosen(device).all(|candidate| candidate.fit(device) == Some(Fit::GenericFamily));
            let candidate = set.chosen(device).find(is_tensile).filter(|_| only_generic)?;
            Some((
                candidate,
                Finding::new(
                    Rule::SIDE_FILES_ONLY_GENERIC,
                    format!("Tensile's files serve {device} only through {}", candidate.describe()),
                ),
            ))
        })
    }

    /// Bundles that the most specific archive for the device lacks, although a plainer one has them.
    pub(crate) fn kpack_fallbacks(&self, device: Target) -> Option<Placed<'r>> {
        let in_kpack =
            self.code_sets.iter().filter(|set| set.first().subject.origin.container == ContainerKind::Kpack);
        let chosen: Vec<_> = in_kpack.flat_map(|set| set.chosen(device)).collect();
        let specific = chosen.iter().max_by_key(|candidate| candidate.fit(device))?;
        let fallbacks: Vec<_> =
            chosen.iter().filter(|candidate| candidate.fit(device) < specific.fit(device)).collect();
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
    pub(crate) fn resolved_references(&self) -> Vec<(Candidate<'r>, Option<Finding>)> {
        let in_kpack = self
            .code_sets
            .iter()
            .map(CodeSet::first)
            .filter(|candidate| candidate.subject.origin.container == ContainerKind::Kpack);
        let present: HashSet<_> = in_kpack.filter_map(|candidate| candidate.subject.within.last()).collect();
        let resolve = |reference: &Candidate<'r>| {
            let wanted = &reference.subject.origin.kpack_bundles;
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
    pub(crate) fn unresolved_references(&self) -> impl Iterator<Item = Candidate<'r>> {
        let resolved: HashSet<_> =
            self.resolved_references().iter().map(|(candidate, _)| candidate.index).collect();
        self.references.iter().copied().filter(move |candidate| !resolved.contains(&candidate.index))
    }

    /// One finding for each file and cause. With devices given, only what they would take counts.
    pub(crate) fn too_new(&self, rocm: Rocm, devices: &[Target]) -> Vec<Placed<'r>> {
        let taken = self.code_sets.iter().flat_map(|set| &set.bundles).flat_map(|bundle| {
            let is_taken = |candidate: &&Candidate| {
                devices.is_empty()
                    || devices
                        .iter()
                        .any(|device| bundle.best(*device).is_some_and(|best| best.index == candidate.index))
            };
            bundle.0.iter().filter(is_taken)
        });
        let blocked = taken.filter_map(|candidate| {
            Some(((candidate.library(), rocm.obstacle(candidate.subject, None)?), *candidate))
        });
        let finding = |((_, obstacle), candidates): ((_, Obstacle), Vec<Candidate<'r>>)| {
            let subject = if candidates.len() == 1 {
                "1 object is".into()
            } else {
                format!("{} objects are", candidates.len())
            };
            (candidates[0], obstacle.finding(&subject, &format!("not {rocm}")))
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
pub(crate) fn only_spirv<'r>(subjects: impl Iterator<Item = &'r Subject> + Clone) -> Option<Finding> {
    let is_all_spirv = subjects.clone().all(|subject| subject.kind == Some(ObjectKind::Spirv));
    let lack = "the input holds no machine code";
    Some(match subjects.into_iter().next().filter(|_| is_all_spirv)?.is_portable() {
        true => needs_hip(Rule::NO_DEVICE_CODE, lack, "gfxNNN"),
        false => Finding::new(Rule::NO_DEVICE_CODE, format!("{lack}, only SPIR-V, which ROCr cannot load"))
            .with_help(
                "hand it to HIP's or OpenCL's compiler, or build machine code with --offload-arch or -mcpu",
            ),
    })
}
