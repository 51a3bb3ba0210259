//! Libraries whose code lies in kpack archives, against the archives that were found.

use foldhash::{HashMap, HashSet};

use super::code_set::CodeSet;
use super::{Candidate, Coverage, Placed};
use crate::base::name::Name;
use crate::report::{ContainerKind, Finding};
use crate::rule::sources::KPACK;
use crate::rule::{Rule, rules};
use crate::target::Target;

rules! {
    KPACK_ENTRY_MISSING {
        name: "kpack-entry-missing",
        severity: Error,
        problem: "Some of a library's bundles are in none of its kpack archives. HIP reports \
            hipErrorInvalidImage.",
        help: "install the library and its archives from the same build",
        reference: KPACK,
        evidence: "kpack's loader finds no code for such a bundle (read). No HIP with kpack was run.",
        example: Shell [
            "# The archive of an older build lacks one of the library's bundles.",
            "cp older/k_gfx90a.kpack rocm/.kpack",
            "hsa-loader verify rocm/lib/libk.so",
        ],
        cases: [
            findings(&[0][..], &[0, 1], |bundles| {
                on_disk(Verifier::new(), split_library(&[("gfx90a", bundles)]), "lib/libk.so")
            })
            .alone(),
        ],
    }

    KPACK_FALLBACK_NEEDED {
        name: "kpack-fallback-needed",
        severity: Warning,
        problem: "The most specific archive for the device lacks bundles that a plainer one has. Some \
            releases of kpack stop at the first, and HIP reports hipErrorInvalidImage.",
        help: "update ROCm, or put every bundle into the archive for each feature setting",
        reference: KPACK,
        example: Shell [
            "# The archive for gfx90a:xnack- has only one of the bundles that the one for gfx90a has.",
            "cp tuned/k_gfx90a:xnack-.kpack rocm/.kpack",
            "hsa-loader verify rocm --target gfx90a:xnack-",
        ],
        cases: [
            findings(&[0][..], &[0, 1], |bundles| {
                let library = split_library(&[("gfx90a", &[0, 1]), ("gfx90a:xnack-", bundles)]);
                on_disk(for_device("gfx90a:xnack-"), library, "")
            })
            .alone(),
        ],
    }
}

/// A bundle's archives may be in a package for each processor. It counts for the library that loads it.
pub(super) fn give_to_libraries<'r>(sets: &mut [CodeSet<'r>], references: &[Candidate<'r>]) {
    let bundles = |library: &Candidate<'r>| {
        let library = *library;
        library.subject.origin.kpack_bundles.iter().map(move |name| (name, library))
    };
    let libraries: HashMap<_, _> = references.iter().rev().flat_map(bundles).collect();
    for set in sets.iter_mut().filter(|set| set.first().subject.origin.container == ContainerKind::Kpack) {
        set.loaded_by = set.first().subject.within.last().and_then(|name| libraries.get(name)).copied();
    }
}

impl<'r> Coverage<'r> {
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
}
