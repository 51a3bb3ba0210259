use spirv::{Capability, Op};

use crate::spirv::newer::IMAGE_GATHER_QCOM;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    ImplicitSample,
    ExplicitSample,
    Fetch,
    Gather,
    /// `OpImageGatherQCOM`.
    GatherByMode,
    Read,
    Write,
}

/// An opcode, taken apart into the traits that its rules depend on.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) action: Action,
    /// It takes a depth reference.
    pub(super) compares: bool,
    pub(super) projects: bool,
    pub(super) is_sparse: bool,
}

impl Access {
    pub(super) fn of(opcode: u32) -> Option<Self> {
        use Action::*;
        let plain = |action| Self { action, compares: false, projects: false, is_sparse: false };
        let dref = |access| Self { compares: true, ..access };
        let proj = |access| Self { projects: true, ..access };
        let sparse = |access| Self { is_sparse: true, ..access };
        if opcode == IMAGE_GATHER_QCOM {
            return Some(plain(GatherByMode));
        }
        Some(match Op::from_u32(opcode)? {
            Op::ImageSampleImplicitLod => plain(ImplicitSample),
            Op::ImageSampleExplicitLod => plain(ExplicitSample),
            Op::ImageSampleDrefImplicitLod => dref(plain(ImplicitSample)),
            Op::ImageSampleDrefExplicitLod => dref(plain(ExplicitSample)),
            Op::ImageSampleProjImplicitLod => proj(plain(ImplicitSample)),
            Op::ImageSampleProjExplicitLod => proj(plain(ExplicitSample)),
            Op::ImageSampleProjDrefImplicitLod => proj(dref(plain(ImplicitSample))),
            Op::ImageSampleProjDrefExplicitLod => proj(dref(plain(ExplicitSample))),
            Op::ImageFetch => plain(Fetch),
            Op::ImageGather => plain(Gather),
            Op::ImageDrefGather => dref(plain(Gather)),
            Op::ImageRead => plain(Read),
            Op::ImageWrite => plain(Write),
            Op::ImageSparseSampleImplicitLod => sparse(plain(ImplicitSample)),
            Op::ImageSparseSampleExplicitLod => sparse(plain(ExplicitSample)),
            Op::ImageSparseSampleDrefImplicitLod => sparse(dref(plain(ImplicitSample))),
            Op::ImageSparseSampleDrefExplicitLod => sparse(dref(plain(ExplicitSample))),
            Op::ImageSparseFetch => sparse(plain(Fetch)),
            Op::ImageSparseGather => sparse(plain(Gather)),
            Op::ImageSparseDrefGather => sparse(dref(plain(Gather))),
            Op::ImageSparseRead => sparse(plain(Read)),
            _ => return None,
        })
    }

    pub(super) fn gathers(self) -> bool {
        matches!(self.action, Action::Gather | Action::GatherByMode)
    }

    pub(super) fn has_sampler(self) -> bool {
        !matches!(self.action, Action::Fetch | Action::Read | Action::Write)
    }

    /// The index of the word that says which image operands follow.
    pub(super) fn mask_index(self) -> usize {
        match self.action {
            Action::Write => 4,
            Action::Gather => 6,
            Action::GatherByMode => 7,
            _ => 5 + usize::from(self.compares),
        }
    }

    pub(super) fn capability(self) -> Option<Capability> {
        match self.action {
            _ if self.is_sparse => Some(Capability::SparseResidency),
            Action::ImplicitSample | Action::Gather => Some(Capability::Shader),
            _ => (self.compares || self.projects).then_some(Capability::Shader),
        }
    }
}
