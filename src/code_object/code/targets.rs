//! That each branch leads to the start of an instruction.

use super::function::Walk;
use super::trace::Event;
use crate::code_object::scratch::Edge;

/// The words of the longest instruction.
const LONGEST: usize = 5;

impl Walk<'_> {
    pub(super) fn is_inside_instruction(&self, word: usize) -> bool {
        let before = &self.lengths[word.saturating_sub(LONGEST - 1)..word];
        before.iter().rev().zip(1..).any(|(length, distance)| *length > distance)
    }

    pub(super) fn check_targets(&mut self) {
        let mut after_gaps = Vec::new();
        for Edge { from, to, .. } in self.edges.iter() {
            let Some(from) = *from else { continue };
            if self.is_inside_instruction(*to) {
                self.trace.note(Event::BranchInside, from);
            } else if !self.follows_instruction(*to) {
                after_gaps.push((*to, from));
            }
        }
        if after_gaps.is_empty() {
            return;
        }
        // A jump may have skipped the start of the instruction that its target lies in.
        after_gaps.sort_unstable();
        after_gaps.dedup_by_key(|(to, _)| *to);
        let mut run_ends: Vec<_> = self.runs.iter().map(|run| run.end).collect();
        run_ends.sort_unstable();
        for (to, from) in after_gaps {
            let gap = run_ends[..run_ends.partition_point(|end| *end <= to)].last();
            if gap.is_some_and(|start| {
                self.end_after(start.saturating_sub(1)) > to && self.straddles(*start, to)
            }) {
                self.trace.note(Event::BranchInsideUnreached, from);
            }
        }
    }

    fn follows_instruction(&self, word: usize) -> bool {
        let before = &self.lengths[word.saturating_sub(LONGEST)..word];
        before.iter().rev().zip(1..).any(|(length, distance)| *length == distance)
    }

    /// Whether the words from `at` on read as instructions, one of which has `target` inside it.
    fn straddles(&mut self, mut at: usize, target: usize) -> bool {
        self.work += target - at;
        while at < target {
            let Some(instruction) = self.decoder.decode(&self.code[at..], |_| {}) else { return false };
            at += instruction.length;
        }
        at > target
    }
}
