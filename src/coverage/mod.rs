//! "Will it run on my GPU, and why not?": what can only be told from all the objects of an input together.

mod brig;
mod code_set;
mod companion;
mod compression;
mod kpack;
mod release;
mod targets;

pub(crate) use brig::brig_not_loadable;
pub(crate) use code_set::Candidate;
use code_set::{CodeSet, code_sets};
pub(crate) use companion::{Companion, Facts};
pub(crate) use compression::check_compression;
use release::Obstacle;
pub use release::Rocm;
pub(crate) use targets::{only_spirv, target_missing};

use crate::base::group::grouped;
use crate::report::{Finding, ObjectKind, Subject};
use crate::rule::Topic;
use crate::target::Target;

impl Topic {
    pub(crate) const COVERAGE: Self = Self(&[compression::RULES, targets::RULES, kpack::RULES]);
    pub(crate) const RELEASES: Self = Self(&[release::RULES]);
    pub(crate) const BRIG_LOADING: Self = Self(&[brig::RULES]);
}

/// A finding, and the object or container that it is placed at.
pub(crate) type Placed<'r> = (Candidate<'r>, Finding);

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
