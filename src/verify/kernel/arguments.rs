//! The layout of a kernel's arguments in the kernarg segment.

use crate::base::name::Name;
use crate::code_object::{Argument, Kernel};
use crate::format::metadata::{ArgumentKey, KernelKey, Key, Place, Record, Slot};
use crate::report::Finding;
use crate::rule::sources::ARGUMENT;
use crate::rule::{Rule, rules};
use crate::verify::Check;

rules! {
    ARGUMENT_OUTSIDE_SEGMENT {
        name: "argument-outside-segment",
        severity: Error,
        attributes: [OnlyHipFails, FailsAtLaunch],
        problem: "An argument ends past the kernarg segment, so it is cut off or written over other memory.",
        help: "raise .kernarg_segment_size and .amdhsa_kernarg_size, or correct the argument",
        reference: ARGUMENT,
        evidence: "HIP 6.3.3 and 7.2.4 send only the segment's bytes, so the argument is lost (run). ROCr \
            leaves packing to the program.",
        example: Assembly [
            ".kernarg_segment_size: 16",
            ".args:",
            "  - { .offset: 16, .size: 4, .value_kind: by_value }",
        ],
        cases: [
            file(9, 8, |size| sample().set("1/.args/0/.value_kind", "by_value").set("1/.args/0/.size", size)),
        ],
    }

    PADDING_OUTSIDE_SEGMENT {
        name: "padding-outside-segment",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "An argument that is only padding ends past the kernarg segment. The kernel does not read \
            it.",
        help: "drop the padding, or raise .kernarg_segment_size and .amdhsa_kernarg_size",
        reference: ARGUMENT,
        example: Assembly [
            ".kernarg_segment_size: 16",
            ".args:",
            "  - { .name: pad, .offset: 12, .size: 8, .value_kind: by_value }",
        ],
        cases: [
            file(9, 8, |size| {
                let padded = sample().set("1/.args/0/.value_kind", "by_value").set("1/.args/0/.name", "pad");
                padded.set("1/.args/0/.size", size)
            }),
        ],
    }

    ARGUMENT_OVERLAP {
        name: "argument-overlap",
        severity: Error,
        attributes: [OnlyHipFails, FailsAtLaunch],
        problem: "Two arguments share bytes, so setting one changes the other.",
        help: "correct .offset or .size",
        reference: ARGUMENT,
        evidence: "HIP 6.3.3 and 7.2.4 copy each argument to its offset, the later over the earlier (run). \
            ROCr leaves packing to the program.",
        example: Assembly [
            ".args:",
            "  - { .offset: 0, .size: 8, .value_kind: global_buffer }",
            "  - { .offset: 4, .size: 4, .value_kind: by_value }",
        ],
        cases: [file(9, 8, |size| sample().set("0/.args/0/.size", size))],
    }

    ARGUMENT_MISALIGNED {
        name: "argument-misaligned",
        severity: Warning,
        attributes: [LeftToDispatch],
        problem: "A pointer or hidden argument is not aligned to its size. Scalar loads ignore the low \
            two address bits, and a host that passes a C struct puts the argument elsewhere.",
        help: "move the argument to a multiple of its size",
        reference: ARGUMENT,
        example: Assembly [
            ".args:",
            "  - { .offset: 0, .size: 4, .value_kind: by_value }",
            "  - { .offset: 4, .size: 8, .value_kind: global_buffer }",
        ],
        cases: [
            file("global_buffer", "by_value", |kind| {
                sample().set("0/.args/1/.offset", 4).set("0/.args/1/.value_kind", kind)
            }),
        ],
    }

    ARGUMENT_SIZE_UNUSUAL {
        name: "argument-size-unusual",
        severity: Warning,
        problem: "A pointer or hidden argument does not have the size of its kind, so the runtime writes too \
            much or too little.",
        help: "correct .size or .value_kind",
        reference: ARGUMENT,
        example: Assembly [
            ".args:",
            "  - { .offset: 0, .size: 4, .value_kind: global_buffer }",
        ],
        cases: [file(4, 8, |size| sample().set("0/.args/1/.size", size))],
    }

    HIDDEN_ARGUMENT_MISPLACED {
        name: "hidden-argument-misplaced",
        severity: Warning,
        problem: "From version 5 on, hidden arguments have fixed places in one block, where compiled code \
            reads them. This one is declared elsewhere, and the runtime fills it where it is declared.",
        help: "move the argument to its place in the block",
        reference: "LLVM AMDGPU guide, \"Code Object V5 Metadata\"",
        example: Assembly [
            ".args:",
            "  - { .offset: 0, .size: 4, .value_kind: hidden_block_count_x }",
            "  - { .offset: 4, .size: 2, .value_kind: hidden_group_size_x }  # belongs at 12",
        ],
        cases: [
            // The block starts at 32, and argument 16 is its grid_dims.
            file(32 + 66, 32 + 64, |offset| sample().set("0/.args/16/.offset", offset)),
        ],
    }
}

struct Arguments<'k> {
    kernel: &'k Kernel<'k>,
    records: &'k [Record<ArgumentKey>],
    /// From the positions in the records to this kernel's own.
    shift: u32,
}

pub(super) fn check(check: &mut Check, kernel: &Kernel) {
    let Some(record) = kernel.record else { return };
    let arguments = Arguments {
        kernel,
        records: check.contents.metadata.arguments_of(record),
        shift: record.argument_shift,
    };
    let segment = kernel.number(KernelKey::KernargSize).map_or(u64::MAX, u64::from);
    let (mut end, mut in_order) = (0, true);
    for (index, slot) in arguments.slots() {
        in_order &= slot.bytes().start >= end;
        end = end.max(slot.bytes().end);
        if slot.bytes().end > segment {
            check.add(arguments.outside_segment(index, slot, segment));
        }
        if let Some(size) =
            slot.kind.size().filter(|size| slot.size != *size || slot.offset & (size - 1) != 0)
        {
            arguments.check_fixed_size(check, index, slot, size);
        }
    }
    if !in_order {
        arguments.check_overlap(check);
    }
    if check.contents.identity.version >= Some(5) {
        arguments.check_hidden_block(check);
    }
}

impl Arguments<'_> {
    fn slots(&self) -> impl Iterator<Item = (usize, Slot)> {
        self.records.iter().enumerate().filter_map(|(index, record)| Some((index, record.slot()?)))
    }

    fn name(&self, index: usize) -> Option<Name<'_>> {
        Some(self.records[index].text(ArgumentKey::Name, self.kernel.object)?.name(self.kernel.object))
    }

    fn label(&self, index: usize, slot: Slot) -> String {
        match self.name(index) {
            _ if slot.kind.is_hidden() => format!("argument {index} ({})", slot.kind),
            Some(name) => format!("argument {index} ({})", name.quoted()),
            None => format!("argument {index}"),
        }
    }

    /// `problem` is the end of a sentence about the argument.
    fn finding(
        &self,
        rule: Rule,
        (index, slot): (usize, Slot),
        key: ArgumentKey,
        problem: String,
    ) -> Finding {
        let (kernel, record) = (self.kernel, &self.records[index]);
        let place = Place {
            kernel: kernel.entry.record,
            argument: Some(index as u32),
            key: key.name(),
            element: None,
        };
        let message = format!("{} of {} {problem}", self.label(index, slot), kernel.quoted_name());
        kernel
            .finding(rule, message)
            .with_path(place.path())
            .at(record.position_of(key, kernel.object).unwrap_or(record.at) + self.shift)
    }

    fn outside_segment(&self, index: usize, slot: Slot, segment: u64) -> Finding {
        let end = slot.bytes().end;
        let problem = format!("ends at byte {end}, but the kernarg segment has {segment}");
        if Argument::new(self.kernel.object, &self.records[index])
            .is_some_and(|argument| argument.is_padding())
        {
            return self.finding(Rule::PADDING_OUTSIDE_SEGMENT, (index, slot), ArgumentKey::Offset, problem);
        }
        self.finding(Rule::ARGUMENT_OUTSIDE_SEGMENT, (index, slot), ArgumentKey::Offset, problem).with_help(
            format!("raise .kernarg_segment_size and .amdhsa_kernarg_size to {end}, or correct the argument"),
        )
    }

    /// For kinds whose size is fixed, and which are aligned to it.
    fn check_fixed_size(&self, check: &mut Check, index: usize, slot: Slot, size: u32) {
        if slot.size != size {
            let problem = format!("has {} bytes, but a {} has {size}", slot.size, slot.kind);
            check.add(self.finding(Rule::ARGUMENT_SIZE_UNUSUAL, (index, slot), ArgumentKey::Size, problem));
        } else {
            let problem = format!("is at byte {}, which is not a multiple of {size}", slot.offset);
            check.add(self.finding(Rule::ARGUMENT_MISALIGNED, (index, slot), ArgumentKey::Offset, problem));
        }
    }

    fn check_overlap(&self, check: &mut Check) {
        let mut slots: Vec<_> = self.slots().filter(|(_, slot)| slot.size > 0).collect();
        slots.sort_by_key(|(_, slot)| slot.offset);
        let Some((mut furthest, later)) = slots.split_first() else { return };
        for this in later {
            let (bytes, earlier) = (this.1.bytes(), furthest.1.bytes());
            if bytes.start < earlier.end {
                let other = self.label(furthest.0, furthest.1);
                let problem = format!("takes bytes {bytes:?}, but {other} takes {earlier:?}");
                check.add(self.finding(Rule::ARGUMENT_OVERLAP, *this, ArgumentKey::Offset, problem));
            }
            if bytes.end > earlier.end {
                furthest = this;
            }
        }
    }

    /// The first hidden argument fixes where the block starts, since the explicit ones need not all be listed.
    fn check_hidden_block(&self, check: &mut Check) {
        let mut block = None;
        for (index, slot) in self.slots() {
            let Some(place) = slot.kind.place_in_hidden_block().map(i64::from) else { continue };
            let expected = *block.get_or_insert(i64::from(slot.offset) - place) + place;
            if i64::from(slot.offset) != expected {
                let problem = format!(
                    "is at byte {}, but the hidden arguments before it put it at {expected}",
                    slot.offset
                );
                check.add(self.finding(
                    Rule::HIDDEN_ARGUMENT_MISPLACED,
                    (index, slot),
                    ArgumentKey::Offset,
                    problem,
                ));
            }
        }
    }
}
