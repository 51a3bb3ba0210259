//! Where a part lies in the input, and how much it may still expand to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blob::Blob;
use super::budget::{SharedBudget, budget_for, exceeded};
use super::companion::CompanionKind;
use super::label::Label;
use super::member::{Content, Member, Role};
use super::members::Members;
use super::unopened::is_named_for_shipping;
use crate::base::limits;
use crate::report::{Finding, Origin, Subject};
use crate::rule::Rule;

#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub(crate) within: Arc<[String]>,
    pub(crate) label: Option<Label>,
    pub(crate) origin: Origin,
    /// If the part is a file in a directory or an archive.
    pub(super) file_name: Option<Arc<str>>,
    /// If the part is a whole file on disk, beside which others may lie.
    pub(crate) on_disk: Option<Arc<Path>>,
    pub(super) depth: usize,
    /// The bytes that may yet be taken out of this part. Each container shares its own among its members, so the
    /// outcome does not depend on the order in which they are opened.
    pub(super) budget: u64,
    /// The sizes before and after the innermost decompression around it. That of a package does not count.
    pub(super) packed: Option<(u64, u64)>,
    /// That of the file that the part is in.
    pub(super) shared_budget: SharedBudget,
    /// Whether it came out of a stream. It then has the budget of a file, and draws on the shared one too.
    pub(super) is_streamed: bool,
}

impl Place {
    /// A file in a directory gets the same limits as if it were named by itself.
    pub(super) fn in_directory(root: &Path, file: PathBuf) -> Self {
        let within = [file.strip_prefix(root).unwrap_or(&file).to_string_lossy().into()].into();
        let file_name = file.file_name().map(|name| name.to_string_lossy().into());
        let on_disk: Option<Arc<Path>> = Some(file.into());
        let file_in_directory = on_disk.clone();
        let origin = Origin { file_in_directory, file_depth: 1, library_depth: 1, ..Origin::default() };
        Self { within, origin, file_name, on_disk, ..Self::default() }
    }

    /// Each file brings its own budget.
    pub(super) fn of_file(&self, size: u64) -> Self {
        let budget = budget_for(size);
        Self { budget, shared_budget: SharedBudget::new(budget), is_streamed: false, ..self.clone() }
    }

    /// The place of what a compressed file holds.
    pub(super) fn decompressed(&self, stored_size: u64, size: usize) -> Self {
        let (budget, packed) = (budget_for(size as u64), Some((stored_size, size as u64)));
        Self { budget, packed, depth: self.depth + 1, is_streamed: true, ..self.clone() }
    }

    pub(super) fn enter_stream(&self, member: Member) -> (Content, Self) {
        let (content, place) = self.enter(budget_for(member.content.size()), member);
        (content, Self { is_streamed: true, ..place })
    }

    /// Whether it is a whole file, and neither a part of one nor a member of a static library.
    pub(super) fn is_file_of_its_own(&self) -> bool {
        self.within.is_empty() || (self.file_name.is_some() && self.origin.library_depth == self.within.len())
    }

    /// The kind of companion that its name makes it.
    pub(super) fn companion_by_name(&self) -> Option<CompanionKind> {
        CompanionKind::named(self.within.last().filter(|_| self.is_file_of_its_own())?)
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject { within: self.within.clone(), origin: self.origin.clone(), ..Subject::default() }
    }

    /// What so many bytes of this part take on disk. Those that were compressed together share by size.
    pub(crate) fn stored_size(&self, bytes: usize) -> usize {
        let Some((stored, expanded)) = self.packed else { return bytes };
        (bytes as u128 * u128::from(stored) / u128::from(expanded.max(1))) as usize
    }

    /// The bytes that a report on this part may keep in findings. Many parts must not add up to more than one could.
    pub(crate) fn room_for_findings(&self) -> u64 {
        if self.depth == 0 { u64::MAX } else { self.budget }
    }

    /// In a stream, an object's own budget is no share of the whole, so it cannot be the room for its findings.
    pub(super) fn fit_findings_to(&mut self, object_size: usize) {
        if self.is_streamed {
            self.budget = self.budget.min(4 * (object_size as u64 + limits::MEMBER_COST));
        }
    }

    /// Many projects ship broken archives for their tests. Damage to one that lies in the input, and shows no sign of
    /// device code, proves nothing.
    pub(super) fn excusing(&self, damage: Finding) -> Finding {
        match &self.file_name {
            Some(name) if damage.rule() == Rule::CONTAINER_DAMAGED && !is_named_for_shipping(name) => {
                Finding::new(Rule::CONTAINER_UNSUPPORTED, damage.message())
                    .with_help("fetch or build it again if it should hold device code, or else leave it out")
            }
            _ => damage,
        }
    }

    pub(super) fn too_deep(&self) -> Option<Finding> {
        let message = || format!("containers are nested more than {} deep", limits::CONTAINER_DEPTH);
        (self.depth >= limits::CONTAINER_DEPTH).then(|| Finding::new(Rule::LIMIT_EXCEEDED, message()))
    }

    /// Each member's place, and then its report, has a copy of the way.
    pub(super) fn way_cost(&self) -> u64 {
        2 * self.within.iter().map(|step| step.len() as u64).sum::<u64>()
    }

    /// The bytes that may be taken out of it now.
    pub(super) fn available(&self) -> u64 {
        if self.is_streamed { self.budget.min(self.shared_budget.left()) } else { self.budget }
    }

    /// Accounts for bytes that were taken out of it, where its own budget does not.
    pub(super) fn draw(&self, bytes: u64) -> Result<(), Finding> {
        match self.is_streamed && self.shared_budget.spend(bytes).is_err() {
            true => Err(Finding::new(Rule::LIMIT_EXCEEDED, exceeded().to_string())),
            false => Ok(()),
        }
    }

    /// Checks a container's members against the limits, and gives each its own place.
    pub(super) fn divide(
        &self,
        container: &Blob,
        read: impl FnOnce(&mut Members) -> Option<()>,
    ) -> Vec<(Content, Self)> {
        let refused = |finding| vec![(Content::Damaged(finding), self.clone())];
        if let Some(finding) = self.too_deep() {
            return refused(finding);
        }
        let available = self.available();
        let mut members = Members { mapping: container.mapping().cloned(), ..Members::within(available) };
        read(&mut members);
        if let Err(finding) = self.draw(available - members.left) {
            return refused(finding);
        }
        let mut members = members.list;
        let size_of = |member: &Member| u128::from(member.content.size());
        let stored: u128 = members.iter().map(|member| u128::from(member.content.stored_size())).sum();
        if stored > container.len() as u128 * limits::OVERLAP_FACTOR as u128 {
            let message = format!(
                "the container's parts overlap, and add up to more than {} times its size",
                limits::OVERLAP_FACTOR
            );
            return vec![(Content::past_limit(message), self.clone())];
        }
        let spare = self.grant(&mut members);
        if let Err(finding) = self.draw(self.budget - spare) {
            return refused(finding);
        }
        let granted = members.iter().map(size_of).sum::<u128>().max(1);
        members
            .into_iter()
            .map(|member| self.enter((u128::from(spare) * size_of(&member) / granted) as u64, member))
            .collect()
    }

    /// Refuses the members that the budget does not cover, and gives what is left of it.
    fn grant(&self, members: &mut Vec<Member>) -> u64 {
        let cost = limits::MEMBER_COST + self.way_cost();
        let mut spare = self.budget;
        for member in members.iter_mut() {
            let size = member.content.size();
            let limit = match spare.checked_sub(size.saturating_add(cost)) {
                _ if size > limits::EXPANDED_BYTES => format!("the limit is {}", limits::EXPANDED_BYTES),
                None => format!(
                    "{spare} are left of the limit of {} times the input's size",
                    limits::EXPANSION_FACTOR
                ),
                Some(rest) => {
                    spare = rest;
                    continue;
                }
            };
            member.content = Content::past_limit(format!("this part expands to {size} bytes, and {limit}"));
        }
        members.dedup_by(|a, b| [a, b].iter().all(|member| member.content.is_past_a_limit()));
        spare
    }

    pub(super) fn enter(&self, budget: u64, member: Member) -> (Content, Self) {
        let Member { step, label, container_kind, role, content } = member;
        let file_name = step.as_deref().filter(|_| role != Role::Part).map(Arc::from);
        let within: Arc<[String]> = match step {
            Some(step) => self.within.iter().cloned().chain([step]).collect(),
            None => self.within.clone(),
        };
        let origin = Origin {
            container: container_kind.unwrap_or(self.origin.container),
            file_depth: if role == Role::Part { self.origin.file_depth } else { within.len() },
            library_depth: if role == Role::File { within.len() } else { self.origin.library_depth },
            file_in_directory: self.origin.file_in_directory.clone(),
            is_labelled: label.is_some(),
            is_portable: label.as_ref().is_some_and(Label::is_portable),
            is_unhashed: self.origin.is_unhashed,
            compression: self.origin.compression,
            ..Origin::default()
        };
        let (depth, shared_budget, is_streamed) =
            (self.depth + 1, self.shared_budget.clone(), self.is_streamed);
        (
            content,
            Self {
                within,
                label,
                origin,
                file_name,
                on_disk: None,
                depth,
                budget,
                shared_budget,
                is_streamed,
                packed: self.packed,
            },
        )
    }
}
