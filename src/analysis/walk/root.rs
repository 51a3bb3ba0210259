//! The kernels and functions that are walked.

use amdgpu_isa::Registers;

use crate::code_object::Kernel;
use crate::format::descriptor::Descriptor;

/// Where a walk starts, and what it knows there. Equal roots have equal summaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::analysis) struct Root {
    pub(in crate::analysis) start: usize,
    /// The words that firmware skips if it loads arguments into SGPRs.
    pub(super) prologue: usize,
    pub(super) wave_size: u32,
    pub(super) is_kernel: bool,
    /// For a function, the registers that hold its return address.
    pub(super) link: Option<Registers>,
    pub(super) is_compiled: bool,
    /// How many SGPRs, VGPRs and AGPRs the code may name without the walk taking note. The more, the faster it is.
    pub(super) floor: [u32; 3],
}

/// A call whose target is known. It is small because every word of the code may be a call.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) at: u32,
    pub(super) target: u32,
    /// The registers that get the return address.
    pub(super) link: Option<Registers>,
}

impl Root {
    pub(in crate::analysis) fn of(
        kernel: &Kernel,
        descriptor: &Descriptor,
        start: usize,
        floor: [u32; 3],
    ) -> Self {
        Self {
            start,
            prologue: descriptor.preload_prologue(),
            wave_size: descriptor.wavefront_size(),
            is_kernel: true,
            link: None,
            is_compiled: kernel.looks_compiled(),
            floor,
        }
    }

    /// A function knows nothing of the allocation, so that all its callers can share one walk.
    pub(super) fn calling(self, Call { target, link, .. }: Call) -> Self {
        Self { start: target as usize, is_kernel: false, link, prologue: 0, floor: [0; 3], ..self }
    }
}
