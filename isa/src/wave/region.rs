//! The code between a branch on an unknown and the place where its ways meet again.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::lower::{Hazard, hazard, written_cells};
use super::program::{Code, Links};
use super::state::{ALL_SCRATCH, CellId};
use super::step::LinkId;
use crate::class::ControlFlow;

/// In instructions.
const LARGEST: usize = 4096;

pub(super) struct Region {
    /// `None` if a way may end the wave first, or cannot be followed.
    pub(super) end: Option<LinkId>,
    /// All that it may change.
    pub(super) written: Vec<Range<CellId>>,
    /// In steps. It pays for the search, which only the first run makes, so that all runs stop at the same place.
    pub(super) cost: u32,
}

impl Region {
    pub(super) fn after(branch: usize, code: Code, links: &mut Links) -> Self {
        let (mut seen, mut written) = (HashSet::new(), Vec::new());
        let end = find_end(branch, code, &mut seen, &mut written).map(|end| links.to(end));
        written.sort_unstable_by_key(|range: &Range<CellId>| range.start);
        written.dedup_by(|next, last| {
            let is_joined = next.start <= last.end && next.start != ALL_SCRATCH.start || next == last;
            if is_joined {
                last.end = last.end.max(next.end);
            }
            is_joined
        });
        written.shrink_to_fit();
        Self { end, written, cost: seen.len() as u32 / 32 }
    }
}

/// Follows the way that is furthest behind, until only one is left. Every path that leaves what was seen goes there.
fn find_end(
    branch: usize,
    code: Code,
    seen: &mut HashSet<usize>,
    written: &mut Vec<Range<CellId>>,
) -> Option<usize> {
    let mut open = BTreeSet::from([branch]);
    while seen.len() < LARGEST {
        let at = open.pop_first()?;
        if open.is_empty() && at != branch {
            return Some(at);
        }
        seen.insert(at);
        let instruction = code.instruction(at).filter(|it| hazard(it) == Hazard::None)?;
        written.extend(written_cells(&instruction));
        let next = at + instruction.length();
        let ways = match (instruction.control_flow(), instruction.branch_target(at)) {
            (ControlFlow::Next, _) => [next, next],
            (ControlFlow::Jump, Some(target)) => [target, target],
            (ControlFlow::Branch, Some(target)) => [next, target],
            _ => return None,
        };
        open.extend(ways.into_iter().filter(|way| !seen.contains(way)));
    }
    None
}
