//! What a dry run found, and how far it got.

use std::sync::LazyLock;

use amdgpu_isa::wave::Stop;

use crate::report::Report;

/// The findings of a dry run, and how far it got. With no finding it holds no memory.
///
/// No finding does not mean that the launch is sound: see [`not_checked`](Self::not_checked).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DryRun {
    pub(super) report: Option<Box<Report>>,
    /// Whether a warning was left out because it was given before.
    pub(super) has_folded: bool,
    pub(super) extent: Extent,
    pub(super) base_pointers: KernargWords,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) waves: u32,
    pub(super) finished_waves: u32,
    pub(super) proved_accesses: u32,
    /// Whether no access was proved to a buffer that the user has described.
    pub(super) has_unused_buffer: bool,
    /// A bit for each [`Gap`].
    gaps: u16,
}

/// Why something was left out.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    Off,
    NoProgram,
    BadLaunch,
    Budget,
    UnknownBranch,
    Unmodelled,
    Trap,
    UnknownMemory,
    Unconfirmed,
}

const GAPS: [(Gap, &str); 9] = [
    (Gap::Off, "memory accesses: the settings leave the dry run out"),
    (Gap::NoProgram, "memory accesses: the dry run cannot run this kernel's code, nor any in clusters"),
    (Gap::BadLaunch, "memory accesses: the launch or its arguments must be mended first"),
    (Gap::Budget, "memory accesses late in a wave: the dry run has used up its steps"),
    (Gap::UnknownBranch, "memory accesses after a branch on a value that the dry run does not know"),
    (Gap::Unmodelled, "memory accesses after an instruction that the dry run cannot follow"),
    (Gap::Trap, "memory accesses after a trap that a wave comes to"),
    (Gap::UnknownMemory, "accesses to memory of which nothing is known"),
    (
        Gap::Unconfirmed,
        "accesses that may be outside their buffers: they rest on a reciprocal's last bit, or are too many to confirm",
    ),
];

const ALWAYS_LEFT_OUT: &str = "memory accesses of other waves than the corners, and those that depend on loaded \
    data or on an instruction that it lacks: a silent dry run proves nothing";

impl Extent {
    pub(super) fn note(&mut self, gap: Gap) {
        self.gaps |= 1 << gap as u8;
    }

    pub(super) fn count_wave(&mut self, stop: Stop) {
        self.waves += 1;
        match stop {
            Stop::End => self.finished_waves += 1,
            Stop::Budget => self.note(Gap::Budget),
            Stop::UnknownBranch => self.note(Gap::UnknownBranch),
            Stop::Unmodelled => self.note(Gap::Unmodelled),
            Stop::Trap => self.note(Gap::Trap),
        }
    }

    pub(super) fn is_inconclusive(&self) -> bool {
        self.gaps != 0 || self.has_unused_buffer || self.proved_accesses == 0
    }

    pub(super) fn add(&mut self, other: Self) {
        self.waves = self.waves.saturating_add(other.waves);
        self.finished_waves = self.finished_waves.saturating_add(other.finished_waves);
        self.proved_accesses = self.proved_accesses.saturating_add(other.proved_accesses);
        self.has_unused_buffer |= other.has_unused_buffer;
        self.gaps |= other.gaps;
    }
}

/// Offsets in the first 4 KiB of the arguments, which is as much as HIP passes. Each is a multiple of 4.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KernargWords([u64; 16]);

impl KernargWords {
    #[inline]
    pub(super) fn insert(&mut self, offset: u32) {
        if let Some(bits) = self.0.get_mut(offset as usize / 256) {
            *bits |= 1 << (offset / 4 % 64);
        }
    }

    fn offsets(self) -> impl Iterator<Item = u32> {
        let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
        self.0.into_iter().zip(0..).flat_map(move |(bits, index)| {
            let rests = std::iter::successors(Some(bits), without_lowest).take_while(|rest| *rest != 0);
            rests.map(move |rest| 256 * index + 4 * rest.trailing_zeros())
        })
    }
}

impl DryRun {
    pub(super) fn not_made(why: Gap) -> Self {
        let mut run = Self::default();
        run.extent.note(why);
        run
    }

    /// Whether it has no finding, not even a warning.
    #[inline]
    pub fn is_clean(&self) -> bool {
        !self.has_folded && self.report.as_ref().is_none_or(|report| report.findings().is_empty())
    }

    /// The findings, one for each cause, under the user's severities. Between launches, a finding's rule, kernel and
    /// [`offset`](crate::Finding::offset) tell its cause.
    pub fn report(&self) -> &Report {
        static EMPTY: LazyLock<Report> = LazyLock::new(Report::default);
        self.report.as_deref().unwrap_or_else(|| &EMPTY)
    }

    /// As [`report`](Self::report).
    pub fn into_report(self) -> Report {
        self.report.map(|report| *report).unwrap_or_default()
    }

    /// As [`report`](Self::report), but it also lists what was [not checked](Self::not_checked).
    pub fn into_full_report(self) -> Report {
        let not_checked = Vec::from_iter(self.not_checked());
        let mut report = self.into_report();
        report.not_checked.extend(not_checked.into_iter().map(String::from));
        report
    }

    /// What the dry run has left out and why, a phrase each. There is always one.
    pub fn not_checked(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Extent { gaps, waves, .. } = self.extent;
        let gaps = GAPS.into_iter().filter(move |(gap, _)| gaps >> *gap as u8 & 1 != 0);
        gaps.map(|(_, phrase)| phrase).chain((waves > 0).then_some(ALWAYS_LEFT_OUT))
    }

    /// Whether it proved no access, left a wave before its end, or met memory of which nothing is known. For
    /// [`Verifier::dry_run`](crate::Verifier::dry_run), also whether it proved no access to one of the buffers.
    pub fn is_inconclusive(&self) -> bool {
        self.extent.is_inconclusive()
    }

    /// How many times a wave ran a memory instruction whose addresses were known, and could be judged.
    pub fn proved_accesses(&self) -> u32 {
        self.extent.proved_accesses
    }

    /// How many waves were run. It is 0 if no dry run could be made.
    pub fn waves(&self) -> u32 {
        self.extent.waves
    }

    /// How many of them got to their end.
    pub fn finished_waves(&self) -> u32 {
        self.extent.finished_waves
    }

    /// The offsets in the kernarg segment, below 4,096, of the pointers through which their own buffers were accessed.
    pub fn base_pointers(&self) -> impl Iterator<Item = u32> + use<> {
        self.base_pointers.offsets()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_come_back_in_order_up_to_the_limit() {
        let mut words = KernargWords::default();
        [4092, 0, 256, 4096, 12, 0].into_iter().for_each(|offset| words.insert(offset));
        assert_eq!(Vec::from_iter(words.offsets()), [0, 12, 256, 4092]);
    }
}
