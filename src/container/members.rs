//! The list that a format's reader fills. It ends the reading of a container that asks for too much.

use std::sync::Arc;

use super::mapping::Mapping;
use super::member::{Content, Member};
use crate::base::limits;

/// A reader gives up with `None` as soon as one of the methods does. The list then ends with the reason.
pub(super) struct Members {
    pub(super) list: Vec<Member>,
    /// What is left of the container's budget for finding its members.
    pub(super) left: u64,
    /// The file that the container is in, if that is mapped.
    pub(super) mapping: Option<Arc<Mapping>>,
}

impl Members {
    pub(super) fn within(budget: u64) -> Self {
        Self { list: Vec::new(), left: budget, mapping: None }
    }

    /// As [`Mapping::went_through`], for a reader that goes through much of its container.
    pub(super) fn went_through(&self, bytes: usize) {
        self.mapping.iter().for_each(|mapping| mapping.went_through(bytes as u64));
    }

    /// Accounts for bytes that are gone through or held, where their place in the container does not bound them.
    pub(super) fn spend(&mut self, bytes: u64) -> Option<()> {
        let Some(left) = self.left.checked_sub(bytes) else {
            let factor = limits::EXPANSION_FACTOR;
            return self.stop(format!(
                "finding the container's parts is past the limit of {factor} times the input's size"
            ));
        };
        self.left = left;
        Some(())
    }

    pub(super) fn push(&mut self, member: Member) -> Option<()> {
        let entries = if let Content::Bundle(_, entries) = &member.content { entries.len() } else { 0 };
        self.spend((1 + entries as u64) * limits::MEMBER_COST)?;
        self.list.push(member);
        Some(())
    }

    pub(super) fn extend(&mut self, members: impl IntoIterator<Item = Member>) -> Option<()> {
        members.into_iter().try_for_each(|member| self.push(member))
    }

    /// For members that are searched for, so that a long run of damaged ones is most likely noise.
    pub(super) fn push_unless_noise(&mut self, member: Member) -> Option<()> {
        self.push(member)?;
        let is_damaged = |member: &&Member| matches!(member.content, Content::Damaged(_));
        match self.list.iter().rev().take_while(is_damaged).nth(limits::DAMAGED_IN_A_ROW - 1) {
            Some(_) => self.stop(format!("{} parts in a row are damaged", limits::DAMAGED_IN_A_ROW)),
            None => Some(()),
        }
    }

    pub(super) fn stop<T>(&mut self, why: String) -> Option<T> {
        self.list.push(Member::unnamed(Content::past_limit(format!("{why}, and the rest was not read"))));
        None
    }
}
