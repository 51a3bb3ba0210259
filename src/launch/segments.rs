//! How much LDS, scratch and kernarg memory a kernel needs. It says so twice: ROCr reports the descriptor's sizes,
//! and HIP goes by the metadata's. Nothing compares them, and in AMD's own libraries they differ.

use super::stack_guess::guessed_bytes;
use crate::code_object::Kernel;
use crate::format::metadata::KernelKey;
use crate::target::{Facts, Generation};

/// HIP up to 6.3 cuts a dynamic stack to the size of the compiler's guess, so it falls short by the frames that the
/// compiler does know. Up to this much, that is worth no warning.
const SMALL_FRAMES: u32 = 2048;

/// The sizes that a kernel needs whatever the launch, as ROCr reports them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Segments {
    pub(crate) kernarg: u32,
    pub(crate) lds: u32,
    pub(crate) scratch: u32,
}

/// A size as the kernel states it. Where one of the two is missing, the other stands for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stated {
    pub(super) descriptor: u32,
    pub(super) metadata: u32,
}

impl Stated {
    fn of(kernel: &Kernel, key: KernelKey, descriptor: Option<u32>, otherwise: u32) -> Self {
        let descriptor = descriptor.unwrap_or(otherwise);
        Self { descriptor, metadata: kernel.number(key).unwrap_or(descriptor) }
    }

    pub(super) fn kernarg(kernel: &Kernel, reported: Segments) -> Self {
        let descriptor = kernel.descriptor().and_then(|descriptor| descriptor.kernarg_bytes());
        Self::of(kernel, KernelKey::KernargSize, descriptor, reported.kernarg)
    }

    #[inline(always)]
    pub(super) fn smaller(self) -> u32 {
        self.descriptor.min(self.metadata)
    }

    /// What suffices whichever is right.
    #[inline(always)]
    pub(super) fn larger(self) -> u32 {
        self.descriptor.max(self.metadata)
    }

    /// The least that a runtime can ask for by one of the two, and get enough for the other too.
    fn covering_request(self, granule: u32) -> u32 {
        self.smaller().max(least_request_for(self.larger(), granule))
    }

    pub(super) fn disagrees(self) -> bool {
        self.descriptor != self.metadata
    }
}

/// What a packet must give a kernel of LDS or of scratch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub(super) stated: Stated,
    /// The most of the stated size that can be the compiler's guess.
    pub(super) guessed: u32,
    /// With less than this, a packet is suspect.
    pub(super) enough: u32,
    /// With less than this, it is wrong.
    pub(super) proved: u32,
}

/// The least request that gets `bytes`, where memory is handed out in multiples of `granule`.
fn least_request_for(bytes: u32, granule: u32) -> u32 {
    bytes.checked_sub(1).map_or(0, |last| last - last % granule + 1)
}

impl Need {
    pub(super) fn lds(kernel: &Kernel, reported: Segments, device: Option<&Facts>) -> Self {
        let descriptor = kernel.descriptor().map(|descriptor| descriptor.lds_bytes());
        let stated = Stated::of(kernel, KernelKey::LdsSize, descriptor, reported.lds);
        let granule = device.map_or(1, Facts::lds_granule);
        let proved = match stated.smaller() {
            0 => u32::from(stated.disagrees() && kernel.accesses_lds()),
            bytes => least_request_for(bytes, granule),
        };
        Self { stated, guessed: 0, enough: stated.covering_request(granule), proved }
    }

    pub(super) fn scratch(
        kernel: &Kernel,
        reported: Segments,
        device: Option<&Facts>,
        wave_size: u32,
    ) -> Self {
        let descriptor = kernel.descriptor().map(|descriptor| descriptor.scratch_bytes());
        let stated = Stated::of(kernel, KernelKey::ScratchSize, descriptor, reported.scratch);
        let guessed = guessed_bytes(kernel, stated.larger());
        // ROCr's `mem_alignment_size`, which is for a whole wave.
        let per_wave =
            if device.is_some_and(|facts| facts.generation >= Generation::Gfx11) { 256 } else { 1024 };
        let granule = (per_wave / wave_size).max(1);
        Self {
            stated,
            guessed,
            enough: stated.covering_request(granule).saturating_sub(guessed.min(SMALL_FRAMES)),
            proved: least_request_for(stated.smaller().saturating_sub(guessed), granule),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_request_is_the_first_that_rounds_up_to_enough() {
        for granule in [1, 16, 512] {
            for bytes in 0..1100 {
                let first = (0_u32..).find(|request| request.next_multiple_of(granule) >= bytes);
                assert_eq!(Some(least_request_for(bytes, granule)), first, "{bytes} in {granule}");
            }
        }
    }
}
