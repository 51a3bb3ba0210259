//! Compares the hidden arguments that someone else has filled with their packet.

use std::ops::{Range, RangeInclusive};

use hsa_sys::hsa_kernel_dispatch_packet_t;

use super::LaunchChecker;
use super::checker::Subject;
use super::fault::Fault;
use super::layout::{GEOMETRY, Hidden};
use super::segments::Stated;
use super::shape::Shape;
use crate::format::metadata::Slot;
use crate::report::{Finding, Report};
use crate::rule::sources::ARGUMENT;
use crate::rule::{Rule, rules};
use crate::verify::Verifier;

rules! {
    HIDDEN_ARGUMENT_MISMATCH {
        name: "hidden-argument-mismatch",
        severity: Error,
        problem: "The hidden arguments contradict the packet. From version 5 on a kernel reads its workgroup \
            size and count from them, so it runs with wrong indices. It is a warning where the kernel is not \
            known to read them.",
        help: "fill the hidden arguments from the same sizes as the packet, at the offsets in the metadata",
        reference: ARGUMENT,
        evidence: "The kernel's code loads the value, or has no other reason to declare it. ROCr fills no \
            hidden argument (run on 5.2.3 to 7.2.4).",
        example: Text [
            "packet.grid_size_x = 4096;",
            "packet.workgroup_size_x = 256;",
            "hidden->block_count_x = 4096;  // it counts workgroups, so it should be 16",
        ],
        cases: [
            // The count of blocks was given the count of work-items.
            launch(160, 5, |count| with_hidden_bytes(0, &[count])),
            launch(1, 2, |size| with_hidden_bytes(14, &[size])),
            launch(1, 0, |remainder| with_hidden_bytes(22, &[remainder])),
            launch(1, 3, |dimensions| with_hidden_bytes(64, &[dimensions])),
            launch(101, 100, |lds| with_hidden_bytes(120, &[lds])),
            // A program from before version 5 cleared the hidden arguments.
            launch(124, 0, |size| with_hidden_bytes(0, &vec![0; size])),
        ],
    }

    HIDDEN_ARGUMENT_UNSET {
        name: "hidden-argument-unset",
        severity: Warning,
        problem: "Some hidden arguments agree with the packet, and others are left at zero. Compilers \
            declare them all together, so the kernel may never read those.",
        help: "fill every hidden argument that the metadata lists, with a count and a size of 1 in unused \
            dimensions",
        reference: ARGUMENT,
        example: Text [
            "memset(hidden, 0, 256);",
            "hidden->block_count_x = 16;",
            "hidden->group_size_x = 256;  // and those of Y and Z stay 0, where they should be 1",
        ],
        cases: [launch(0, 1, |count| with_hidden_bytes(8, &[count]))],
    }
}

/// A hidden argument that the packet has a say in.
struct Reading {
    slot: Slot,
    found: u64,
    allowed: RangeInclusive<u64>,
}

impl Reading {
    #[inline(always)]
    fn agrees(&self) -> bool {
        self.allowed.contains(&self.found)
    }

    fn disagreement(&self) -> String {
        let expected = match (*self.allowed.start(), *self.allowed.end()) {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        format!("{} is {}, not {expected}", self.slot.kind, self.found)
    }
}

#[inline(always)]
fn bytes_at<const SIZE: usize>(kernarg: &[u8], offset: u32) -> Option<&[u8; SIZE]> {
    kernarg.get(offset as usize..(offset as usize).checked_add(SIZE)?)?.first_chunk()
}

impl LaunchChecker {
    /// Whether a packet, with the bytes at its kernarg address, breaks no rule at all. It allocates nothing, and
    /// where it says no, [`Verifier::check_dispatch`] says why.
    ///
    /// Beyond [`check_packet`](Self::check_packet), it compares the hidden workgroup counts, sizes and remainders, the
    /// dimension count and the dynamic LDS size with the packet. Those past the end of `kernarg` are left out.
    #[inline]
    pub(crate) fn accepts(&self, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> bool {
        // Both arms make the same checks. In the first, the compiler works out those of two axes.
        match Shape::of_linear_packet(packet) {
            Some(shape) => self.accepts_as(&shape, packet, kernarg),
            None => self.accepts_any_shape(packet, kernarg),
        }
    }

    fn accepts_any_shape(&self, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> bool {
        self.accepts_as(&Shape::of_packet(packet), packet, kernarg)
    }

    #[inline(always)]
    fn accepts_as(&self, shape: &Shape, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> bool {
        let geometry = self.layout.geometry_at.and_then(|at| bytes_at(kernarg, at));
        if !self.is_sound(packet, shape) || geometry.is_some_and(|found| !shape.has_geometry(found)) {
            return false;
        }
        let Some(usual) = &self.layout.usual_from_packet else {
            return self.each_slot_agrees(packet, kernarg);
        };
        let allows =
            |source, found: u64| self.allowed(source, shape).is_none_or(|range| range.contains(&found));
        (usual.dimensions.and_then(|at| bytes_at(kernarg, at)))
            .is_none_or(|found| allows(Hidden::Dimensions, u16::from_le_bytes(*found).into()))
            && (usual.dynamic_lds.and_then(|at| bytes_at(kernarg, at)))
                .is_none_or(|found| allows(Hidden::DynamicLds, u32::from_le_bytes(*found).into()))
    }

    fn each_slot_agrees(&self, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> bool {
        let shape = Shape::of_packet(packet);
        self.layout.from_packet.iter().all(|&(slot, source)| {
            self.reading(slot, source, &shape, kernarg).is_none_or(|reading| reading.agrees())
        })
    }

    /// The part of the kernarg segment that [`accepts`](Self::accepts) reads. There is no need to fetch the rest.
    pub(crate) fn checked_kernarg(&self) -> Range<usize> {
        let slots = || self.hidden_slots().map(|(slot, _)| slot.bytes());
        let end = slots().map(|bytes| bytes.end).max().unwrap_or(0).min(self.layout.bytes.into());
        slots().map(|bytes| bytes.start).fold(end, u64::min) as usize..end as usize
    }

    /// The same without its gaps, as runs of whole words in rising order. The last ends with the segment at the latest.
    pub(crate) fn checked_words(&self) -> Vec<Range<usize>> {
        const WORD: u64 = 8;
        let mut slots: Vec<_> = self.hidden_slots().map(|(slot, _)| slot.bytes()).collect();
        slots.sort_by_key(|bytes| bytes.start);
        let mut runs = Vec::<Range<usize>>::new();
        for bytes in slots {
            let [start, end] = [bytes.start / WORD * WORD, bytes.end.next_multiple_of(WORD)]
                .map(|offset| offset.min(self.layout.bytes.into()) as usize);
            match runs.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => runs.push(start..end),
            }
        }
        runs
    }

    fn hidden_slots(&self) -> impl Iterator<Item = (Slot, Hidden)> {
        let geometry = GEOMETRY.into_iter().enumerate().filter_map(|(index, kind)| {
            Some((Slot::usual(self.layout.geometry_at?, kind)?, Hidden::Geometry(index)))
        });
        geometry.chain(self.layout.from_packet.iter().copied())
    }

    #[inline(always)]
    fn allowed(&self, source: Hidden, shape: &Shape) -> Option<RangeInclusive<u64>> {
        Some(match source {
            Hidden::Geometry(index) => shape.geometry(index)..=shape.geometry(index),
            // Runtimes differ in whether they count a last dimension of 1.
            Hidden::Dimensions if shape.grid[2] > 1 => 3..=3,
            Hidden::Dimensions => 1 + u64::from(shape.grid[1] > 1)..=3,
            // The packet also holds the LDS behind OpenCL's local pointers.
            Hidden::DynamicLds => 0..=shape.lds.saturating_sub(self.lds.stated.smaller().into()),
            _ => return None,
        })
    }

    #[inline(always)]
    fn reading(&self, slot: Slot, source: Hidden, shape: &Shape, kernarg: &[u8]) -> Option<Reading> {
        let allowed = self.allowed(source, shape)?;
        let bytes = kernarg.get(slot.offset as usize..)?.get(..slot.size.min(8) as usize)?;
        let found = match *bytes {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)),
        };
        Some(Reading { slot, found, allowed })
    }

    /// Whether the kernel is sure to get this value. Compilers declare the hidden arguments all together.
    fn is_read(&self, reading: &Reading) -> bool {
        let bytes = reading.slot.bytes();
        // A load takes whole words, and the upper half of one may only come along with the lower.
        let may_come_along = !bytes.start.is_multiple_of(4) && *reading.allowed.end() <= 1;
        let is_loaded = self.kernarg_use.loads.iter().any(|load| load.contains(&bytes.start));
        // A service is reason enough to declare them, and so is code that the compiler has not analysed, for which it
        // declares every service. With neither, they are there because the kernel reads them.
        let has_other_reason = self.services.needed | self.services.doubtful != 0;
        let is_reached =
            self.kernarg_use.is_open && !has_other_reason && bytes.end <= self.kernarg.smaller().into();
        is_loaded && !may_come_along || is_reached
    }

    fn explain_hidden(&self, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> Option<Finding> {
        let (shape, faults) = self.examine(Subject::Packet(packet));
        let readings =
            self.hidden_slots().filter_map(|(slot, source)| self.reading(slot, source, &shape, kernarg));
        let (right, wrong): (Vec<_>, Vec<_>) = readings.partition(Reading::agrees);
        if wrong.is_empty() || faults.has(Fault::Zero) {
            return None;
        }
        let all_zero = |readings: &[Reading]| readings.iter().all(|reading| reading.found == 0);
        let (rule, problem) = match (all_zero(&wrong), all_zero(&right)) {
            (true, true) => (Rule::HIDDEN_ARGUMENT_MISMATCH, "are all zero"),
            (true, false) => (Rule::HIDDEN_ARGUMENT_UNSET, "are only partly filled"),
            (false, _) => (Rule::HIDDEN_ARGUMENT_MISMATCH, "contradict its packet"),
        };
        let list = wrong.iter().map(Reading::disagreement).collect::<Vec<_>>().join("; ");
        let Stated { descriptor, metadata } = self.kernarg;
        let sizes = if self.kernarg.disagrees() {
            format!(" (its descriptor has {descriptor} bytes of arguments and its metadata {metadata})")
        } else {
            String::new()
        };
        let finding = self.finding(rule, format!("has hidden arguments that {problem}{sizes}: {list}"));
        Some(finding.warning_if(!wrong.iter().any(|reading| self.is_read(reading))))
    }
}

impl Verifier {
    /// The findings behind [`LaunchChecker::accepts`], under this verifier's severities, and what was not checked.
    pub(crate) fn check_dispatch(
        &self,
        checker: &LaunchChecker,
        packet: &hsa_kernel_dispatch_packet_t,
        kernarg: &[u8],
    ) -> Report {
        let mut findings = checker.explain(Subject::Packet(packet));
        findings.extend(checker.explain_hidden(packet, kernarg));
        let is_short = kernarg.len() < checker.checked_kernarg().end;
        let unknowns = ["the explicit arguments and services: a packet does not show what was meant"]
            .into_iter()
            .chain(is_short.then_some("the hidden arguments: their bytes are not given"));
        self.launch_report(checker, findings, unknowns)
    }
}
