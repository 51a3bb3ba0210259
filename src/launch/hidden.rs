//! Holds the hidden arguments that someone else has filled against their packet.

use std::ops::RangeInclusive;

use hsa_sys::hsa_kernel_dispatch_packet_t;

use super::LaunchChecker;
use super::checker::{Fault, Subject};
use super::layout::{GEOMETRY, Hidden};
use super::shape::Shape;
use crate::metadata::Slot;
use crate::report::{Finding, Report};
use crate::rule::Rule;
use crate::verify::Verifier;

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

impl LaunchChecker {
    /// Whether a packet, with the bytes at its kernarg address, breaks no rule at all. It allocates nothing, and
    /// where it says no, [`Verifier::check_dispatch`] says why.
    ///
    /// Beyond [`check_packet`](Self::check_packet), it holds the hidden workgroup counts, sizes and remainders, the
    /// dimension count and the dynamic LDS size against the packet. Those past the end of `kernarg` are left out.
    #[inline]
    pub fn accepts(&self, packet: &hsa_kernel_dispatch_packet_t, kernarg: &[u8]) -> bool {
        let (shape, faults) = self.examine(Subject::Packet(packet));
        let geometry = self.layout.geometry_at.and_then(|at| kernarg.get(at as usize..)?.first_chunk::<24>());
        let agrees = |&(slot, source): &(Slot, Hidden)| {
            self.reading(slot, source, &shape, kernarg).is_none_or(|reading| reading.agrees())
        };
        faults.is_empty()
            && geometry.is_none_or(|found| *found.as_chunks().0 == shape.geometry_words())
            && self.layout.from_packet.iter().all(agrees)
    }

    /// The bytes of the kernarg segment that [`accepts`](Self::accepts) reads up to. Without any, there is no need
    /// to fetch them.
    pub fn checked_kernarg_bytes(&self) -> usize {
        let end = self.hidden_slots().map(|(slot, _)| slot.bytes().end).max();
        end.unwrap_or(0).min(self.layout.bytes.into()) as usize
    }

    fn hidden_slots(&self) -> impl Iterator<Item = (Slot, Hidden)> {
        let geometry = GEOMETRY.into_iter().enumerate().filter_map(|(index, kind)| {
            Some((Slot::usual(self.layout.geometry_at?, kind)?, Hidden::Geometry(index)))
        });
        geometry.chain(self.layout.from_packet.iter().copied())
    }

    #[inline(always)]
    fn reading(&self, slot: Slot, source: Hidden, shape: &Shape, kernarg: &[u8]) -> Option<Reading> {
        let allowed = match source {
            Hidden::Geometry(index) => shape.geometry(index)..=shape.geometry(index),
            // Runtimes differ in whether they count a last dimension of 1.
            Hidden::Dimensions if shape.grid[2] > 1 => 3..=3,
            Hidden::Dimensions => 1 + u64::from(shape.grid[1] > 1)..=3,
            // The packet also holds the LDS behind OpenCL's local pointers.
            Hidden::DynamicLds => 0..=shape.lds.saturating_sub(self.fixed.lds.into()),
            _ => return None,
        };
        let bytes = kernarg.get(slot.offset as usize..)?.get(..slot.size.min(8) as usize)?;
        let found = match *bytes {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)),
        };
        Some(Reading { slot, found, allowed })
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
        Some(self.finding(rule, format!("has hidden arguments that {problem}: {list}")))
    }
}

impl Verifier {
    /// The findings behind [`LaunchChecker::accepts`], under this verifier's severities, and what was not checked.
    pub fn check_dispatch(
        &self,
        checker: &LaunchChecker,
        packet: &hsa_kernel_dispatch_packet_t,
        kernarg: &[u8],
    ) -> Report {
        let mut findings = checker.explain(Subject::Packet(packet));
        findings.extend(checker.explain_hidden(packet, kernarg));
        let is_short = kernarg.len() < checker.checked_kernarg_bytes();
        let unknowns = ["the explicit arguments and services: a packet does not show what was meant"]
            .into_iter()
            .chain(is_short.then_some("the hidden arguments: their bytes are not given"));
        self.launch_report(checker, findings, unknowns)
    }
}
