//! The dispatches that may have failed, and the pointers that they were given.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::history::RecentDispatch;
use super::{FaultScene, RecentQueue};
use crate::base::text::{counted, short_name, with_commas};
use crate::code_object::Kernel;
use crate::format::metadata::ValueKind;
use crate::launch::Geometry;

const QUEUES_SHOWN: usize = 4;
const LAUNCHES_SHOWN: usize = 4;
const POINTERS_SHOWN: usize = 4;
const NAME_WIDTH: usize = 120;

/// One of the latest dispatches. The GPU does not say which one failed.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) queue: &'a RecentQueue,
    pub(super) dispatch: &'a RecentDispatch,
    kernel: Option<Kernel<'a>>,
}

/// An aligned word of a candidate's explicit arguments, which may be an address.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub(super) of: Candidate<'a>,
    offset: u32,
    pub(super) value: u64,
    /// Whether the metadata calls it a pointer. A word of a struct may be anything.
    pub(super) is_pointer: bool,
}

impl<'a> Candidate<'a> {
    fn words(self) -> impl Iterator<Item = Word<'a>> {
        let arguments = Vec::from_iter(self.kernel.iter().flat_map(Kernel::explicit_arguments));
        let (words, _) = self.dispatch.kernarg.as_chunks();
        (0_u32..).step_by(8).zip(words).filter_map(move |(offset, bytes)| {
            let holder = arguments.iter().find(|argument| {
                let within = offset.checked_sub(argument.offset());
                within.is_some_and(|within| within + 8 <= argument.size())
            });
            let is_pointer = holder.is_some_and(|argument| argument.kind() == ValueKind::GLOBAL_BUFFER);
            let word = Word { of: self, offset, value: u64::from_le_bytes(*bytes), is_pointer };
            (holder.is_some() || arguments.is_empty()).then_some(word)
        })
    }

    fn name(self) -> String {
        match self.kernel {
            Some(kernel) => format!("`{}`", short_name(&kernel.name().demangled(), NAME_WIDTH)),
            None => format!("an unknown or unloaded kernel at {:#x}", self.dispatch.packet.kernel_object),
        }
    }

    fn has_finished(self) -> bool {
        self.dispatch.number <= self.queue.finished
    }

    fn remark(self) -> &'static str {
        if self.has_finished() { ", finished" } else { "" }
    }
}

impl<'a> FaultScene<'a> {
    fn candidates(&self, queue: &'a RecentQueue) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
        let kernel_at = self.kernel_at;
        queue.dispatches.iter().map(move |dispatch| Candidate {
            queue,
            dispatch,
            kernel: kernel_at(dispatch.packet.kernel_object),
        })
    }

    /// Those of the later dispatches come first. Between queues, only the frees tell what was later.
    pub(super) fn words(&self) -> Vec<Word<'a>> {
        let mut all = Vec::from_iter(self.queues.iter().flat_map(|queue| self.candidates(queue).enumerate()));
        all.sort_by_key(|(age, it)| (it.has_finished(), Reverse(it.dispatch.map_epoch), *age));
        all.into_iter().flat_map(|(_, candidate)| candidate.words()).collect()
    }

    /// The notes that list each queue's latest dispatches. The queue of `first` leads.
    pub(super) fn latest_dispatches(&self, first: Option<&Word>) -> Vec<String> {
        let mut queues = Vec::from_iter(self.queues.iter().filter(|queue| !queue.dispatches.is_empty()));
        if queues.is_empty() {
            return vec!["no dispatch was seen before it, so it may be a copy that failed".into()];
        }
        let is_first = |queue: &RecentQueue| first.is_some_and(|word| word.of.queue.id == queue.id);
        queues.sort_by_key(|queue| (!is_first(queue), Reverse(queue.dispatches[0].map_epoch), queue.id));
        let mut notes = vec![
            "ROCr names no kernel; these were dispatched last, and it may also be an earlier one:".into(),
        ];
        for queue in queues.iter().take(QUEUES_SHOWN) {
            let all = Vec::from_iter(self.candidates(queue));
            let repeats = all.chunk_by(|one, other| {
                one.dispatch.packet == other.dispatch.packet && one.has_finished() == other.has_finished()
            });
            notes.extend(repeats.take(LAUNCHES_SHOWN).map(describe_repeats));
        }
        if let more @ 1.. = queues.len().saturating_sub(QUEUES_SHOWN) {
            notes.push(format!("  and the dispatches of {}", counted(more, "more queue")));
        }
        if self.is_under_hip {
            notes.push(
                "with AMD_SERIALIZE_KERNEL=3, HIP waits for each kernel, so the last is the one".into(),
            );
        }
        notes
    }
}

/// `repeats` is not empty, and has the latest first.
fn describe_repeats(repeats: &[Candidate]) -> String {
    let (last, first) = (repeats[0], repeats[repeats.len() - 1]);
    let [from, to] = [first, last].map(|it| with_commas(it.dispatch.number));
    let numbers = if from == to { format!("dispatch {to}") } else { format!("dispatches {from} to {to}") };
    let grid = Geometry::of_packet(&last.dispatch.packet).map(|Geometry { grid, workgroup, .. }| {
        let count = [0, 1, 2].map(|axis| grid[axis].div_ceil(workgroup[axis]));
        let [count, size] = [count, workgroup].map(|sizes| sizes.map(|size| size.to_string()).join("×"));
        format!(", {count} workgroups of {size}")
    });
    format!(
        "  {numbers} of queue {}: {}{}{}",
        last.queue.id,
        last.name(),
        grid.unwrap_or_default(),
        last.remark()
    )
}

/// A note for the latest word of each argument of each kernel. `says` gives the end of the sentence.
pub(super) fn describe_words(words: &[Word], says: impl Fn(&Word) -> String) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut distinct =
        words.iter().filter(|word| seen.insert((word.of.dispatch.packet.kernel_object, word.offset)));
    let describe = |word: &Word| {
        let Word { of, offset, .. } = *word;
        let argument = match of.kernel {
            Some(kernel) => kernel.argument_at(offset),
            None => format!("the pointer at byte {offset} of the arguments"),
        };
        let (number, queue) = (with_commas(of.dispatch.number), of.queue.id);
        format!(
            "in dispatch {number} of queue {queue} ({}{}), {argument} {}",
            of.name(),
            of.remark(),
            says(word)
        )
    };
    let mut notes = Vec::from_iter(distinct.by_ref().take(POINTERS_SHOWN).map(describe));
    if let more @ 1.. = distinct.count() {
        notes.push(format!("and so for {}", counted(more, "more argument")));
    }
    notes
}
