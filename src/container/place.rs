//! Where a part lies in the input, and how much it may still expand to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::companion::CompanionKind;
use super::label::Label;
use super::member::{Content, Member, Role};
use super::members::Members;
use crate::base::limits;
use crate::report::{Origin, Subject};

#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub(crate) within: Arc<[String]>,
    pub(crate) label: Option<Label>,
    pub(crate) origin: Origin,
    /// If the part is a file in a directory or an archive.
    pub(super) file_name: Option<Arc<str>>,
    pub(super) depth: usize,
    /// The bytes that may yet be taken out of this part. Each container shares its own among its members, so the
    /// outcome does not depend on the order in which they are opened.
    pub(super) budget: u64,
    /// The sizes before and after the innermost decompression around it. That of a package does not count.
    pub(super) packed: Option<(u64, u64)>,
}

pub(super) fn budget_for(input_size: usize) -> u64 {
    (input_size as u64).saturating_mul(limits::EXPANSION_FACTOR).saturating_add(limits::EXPANSION_GRACE)
}

impl Place {
    /// A file in a directory gets the same limits as if it were named by itself.
    pub(super) fn in_directory(root: &Path, file: PathBuf) -> Self {
        let within = [file.strip_prefix(root).unwrap_or(&file).to_string_lossy().into()].into();
        let file_name = file.file_name().map(|name| name.to_string_lossy().into());
        let file_in_directory = Some(file.into());
        let origin = Origin { file_in_directory, file_depth: 1, library_depth: 1, ..Origin::default() };
        Self { within, origin, file_name, ..Self::default() }
    }

    /// Whether it is a whole file, and neither a part of one nor a member of a static library.
    pub(super) fn is_file_of_its_own(&self) -> bool {
        self.depth == 0 || (self.file_name.is_some() && self.origin.library_depth == self.within.len())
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

    /// Checks a container's members against the limits, and gives each its own place.
    pub(super) fn divide(
        &self,
        container_size: usize,
        read: impl FnOnce(&mut Members) -> Option<()>,
    ) -> Vec<(Content, Self)> {
        if self.depth >= limits::CONTAINER_DEPTH {
            return vec![(
                Content::past_limit(format!(
                    "containers are nested more than {} deep",
                    limits::CONTAINER_DEPTH
                )),
                self.clone(),
            )];
        }
        let mut members = Members::within(self.budget);
        read(&mut members);
        let mut members = members.list;
        let size_of = |member: &Member| u128::from(member.content.size());
        let stored: u128 = members.iter().map(|member| u128::from(member.content.stored_size())).sum();
        if stored > container_size as u128 * limits::OVERLAP_FACTOR as u128 {
            let message = format!(
                "the container's parts overlap, and add up to more than {} times its size",
                limits::OVERLAP_FACTOR
            );
            return vec![(Content::past_limit(message), self.clone())];
        }
        let spare = self.grant(&mut members);
        let granted = members.iter().map(size_of).sum::<u128>().max(1);
        members
            .into_iter()
            .map(|member| self.enter((u128::from(spare) * size_of(&member) / granted) as u64, member))
            .collect()
    }

    /// Refuses the members that the budget does not cover, and gives what is left of it.
    fn grant(&self, members: &mut Vec<Member>) -> u64 {
        // Each member's place, and then its report, has a copy of the way.
        let cost = limits::MEMBER_COST + 2 * self.within.iter().map(|step| step.len() as u64).sum::<u64>();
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
        (
            content,
            Self { within, label, origin, file_name, depth: self.depth + 1, budget, packed: self.packed },
        )
    }
}
