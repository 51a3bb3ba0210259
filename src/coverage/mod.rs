//! "Will it run on my GPU, and why not?": what can only be told from all the objects of an input together.

mod alternatives;
mod brig;
mod code_set;
mod companion;
mod compression;
mod file_tree;
mod gfx_override;
mod host;
mod kernel_share;
mod kpack;
mod release;
mod release_processors;
mod support;
mod targets;
mod tensile;

pub(crate) use alternatives::are_for_other_releases;
pub(crate) use brig::brig_not_loadable;
pub(crate) use code_set::Candidate;
use code_set::{CodeSet, code_sets};
pub(crate) use companion::{Companion, Facts};
pub(crate) use compression::check_compression;
use file_tree::FileTree;
pub(crate) use gfx_override::{override_advice, without_unsound_advice};
pub(crate) use host::{HostFacts, check_hosts, releases_with, rocm_stem};
use release::Obstacle;
pub use release::Rocm;
pub(crate) use support::{Judged, Served, Support};
pub(crate) use targets::{only_spirv, target_missing};
pub(crate) use tensile::tensile_host;

use crate::base::group::grouped;
use crate::report::{Finding, ObjectKind, Report, Subject};
use crate::rule::Topic;
use crate::target::Target;

impl Topic {
    pub(crate) const COVERAGE: Self =
        Self(&[compression::RULES, targets::RULES, kernel_share::RULES, kpack::RULES]);
    pub(crate) const RELEASES: Self = Self(&[release::RULES, release_processors::RULES]);
    pub(crate) const BRIG_LOADING: Self = Self(&[brig::RULES]);
}

/// A finding, and the object or container that it is placed at.
pub(crate) type Placed<'r> = (Candidate<'r>, Finding);

pub(crate) struct Coverage<'r> {
    pub(crate) code_sets: Vec<CodeSet<'r>>,
    /// Libraries whose code lies in kpack archives.
    references: Vec<Candidate<'r>>,
    first_brig: Option<Candidate<'r>>,
    tensile: Option<tensile::Tensile<'r>>,
}

impl<'r> Coverage<'r> {
    pub(crate) fn new(subjects: impl Iterator<Item = &'r Subject> + Clone) -> Self {
        let candidates = subjects.enumerate().map(|(index, subject)| Candidate { index, subject });
        let references: Vec<_> = candidates
            .clone()
            .filter(|candidate| !candidate.subject.origin.kpack_bundles.is_empty())
            .collect();
        let first_brig =
            candidates.clone().find(|candidate| candidate.subject.kind == Some(ObjectKind::Brig));
        let mut code_sets = code_sets(candidates.filter(|candidate| candidate.subject.kind.is_some()));
        kpack::give_to_libraries(&mut code_sets, &references);
        Self { first_brig, code_sets, references, tensile: None }
    }

    /// Has Tensile's folders judged by their indexes. `reports` are those on containers.
    pub(crate) fn with_tensile(
        mut self,
        companions: &'r [Companion],
        reports: impl Iterator<Item = &'r Report>,
    ) -> Self {
        let code = || self.code_sets.iter().flat_map(CodeSet::candidates).copied();
        if !tensile::is_hinted_at(code(), companions) {
            return self;
        }
        let unopened = reports.filter(|report| report.not_opened().is_some());
        let tensile = tensile::Tensile::new(FileTree::new(code(), companions, unopened), companions);
        let objects: foldhash::HashSet<_> = tensile.objects().collect();
        self.code_sets = self.code_sets.into_iter().flat_map(|set| set.split_off_tensile(&objects)).collect();
        Self { tensile: Some(tensile), ..self }
    }

    pub(crate) fn missing_tensile_folders(&self) -> impl Iterator<Item = (Subject, Finding)> {
        self.tensile.iter().flat_map(|tensile| tensile.missing_folders())
    }

    /// An index must be whole, although no device demands it. With devices given, only theirs count.
    pub(crate) fn tensile_indexes(&self, only: &[Target]) -> Vec<(Judged, Target)> {
        self.tensile.as_ref().map(|tensile| tensile.indexes(only)).unwrap_or_default()
    }

    /// One finding for each file and cause. With devices given, only what they would take counts.
    pub(crate) fn too_new(&self, rocm: Rocm, devices: &[Target]) -> Vec<Placed<'r>> {
        let owners = support::by_owner(&self.code_sets);
        let places: Vec<_> = owners.iter().map(|(owner, sets)| owner.place(sets[0])).collect();
        let are_others = are_for_other_releases(&places.iter().collect::<Vec<_>>(), rocm);
        let sets =
            owners.iter().zip(are_others).filter(|(_, is_other)| !is_other).flat_map(|((_, sets), _)| sets);
        let taken = sets.flat_map(|set| &set.bundles).flat_map(|bundle| {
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
