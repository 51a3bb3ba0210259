//! What `inspect` and `diff` keep of a kernel once its object is gone.

use serde::Serialize;

use crate::base::name::Name;
use crate::base::text::{as_text, as_text_or_null};
use crate::code_object::{Argument, Kernel, Limiter, Occupancy, TritonLaunch};
use crate::format::metadata::ValueKind;

/// One kernel. Its fields are the keys of `inspect`'s JSON, and are `None` where the file does not tell them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KernelInfo {
    /// As it is stored. Not escaped.
    pub name: String,
    /// The work-items in a wave.
    pub wavefront_size: Option<u32>,
    /// As [`Kernel::vgprs`].
    pub vgprs: Option<u32>,
    /// As [`Kernel::agprs`].
    pub agprs: Option<u32>,
    /// As [`Kernel::sgprs`].
    pub sgprs: Option<u32>,
    /// The LDS of a workgroup: the fixed, and `dynamic_lds_bytes`.
    pub lds_bytes: Option<u32>,
    /// What the query or Triton's JSON file adds to the fixed LDS.
    pub dynamic_lds_bytes: Option<u32>,
    /// The work-items in a block, as Triton's JSON file states them.
    pub block: Option<u32>,
    /// The path of that file. Not escaped.
    pub triton_file: Option<String>,
    /// The fixed scratch of a work-item.
    pub scratch_bytes: Option<u32>,
    /// The VGPRs that the compiler spilled.
    pub vgpr_spills: Option<u32>,
    /// The SGPRs that the compiler spilled.
    pub sgpr_spills: Option<u32>,
    /// The waves that fit on a SIMD. It is 0 if the dynamic LDS leaves room for no workgroup.
    pub occupancy: Option<u32>,
    /// The VGPRs that the machine code names, with the functions that it calls.
    pub vgprs_used: Option<u32>,
    /// The VGPRs that the descriptor allocates.
    pub vgprs_allocated: Option<u32>,
    /// The AGPRs that the machine code names.
    pub agprs_used: Option<u32>,
    /// The AGPRs that the descriptor allocates.
    pub agprs_allocated: Option<u32>,
    /// The numbered SGPRs that the machine code names.
    pub sgprs_used: Option<u32>,
    /// The SGPRs that the descriptor allocates.
    pub sgprs_allocated: Option<u32>,
    /// `false` if the counts of used registers are only lower bounds, since not all the code could be followed.
    pub used_is_complete: Option<bool>,
    /// What keeps the occupancy from being higher.
    #[serde(serialize_with = "as_text_or_null")]
    pub occupancy_limiter: Option<Limiter>,
    /// The explicit and the hidden ones.
    pub arguments: Option<Vec<ArgumentInfo>>,
    /// Those of a BRIG kernel, where the query asks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Vec<String>>,
}

/// One argument of a [`KernelInfo`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ArgumentInfo {
    /// From the start of the kernarg segment.
    pub offset: u32,
    /// In bytes.
    pub size: u32,
    /// Its `.value_kind`.
    #[serde(serialize_with = "as_text")]
    pub kind: ValueKind,
    /// Not escaped.
    pub name: Option<Box<str>>,
    /// Its type in the source. Not escaped.
    #[serde(rename = "type")]
    pub type_name: Option<Box<str>>,
}

/// An amount that [`diff`](crate::Inputs::diff) compares. It serializes as the name of its field in a [`KernelInfo`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named for a field of `KernelInfo`")]
pub enum Resource {
    Vgprs,
    Agprs,
    Sgprs,
    LdsBytes,
    ScratchBytes,
    VgprSpills,
    SgprSpills,
    Occupancy,
}

impl Resource {
    pub(crate) const ALL: [Self; 8] = [
        Self::Vgprs,
        Self::Agprs,
        Self::Sgprs,
        Self::LdsBytes,
        Self::ScratchBytes,
        Self::VgprSpills,
        Self::SgprSpills,
        Self::Occupancy,
    ];

    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
            Self::Agprs => "AGPRs",
            Self::Sgprs => "SGPRs",
            Self::LdsBytes => "LDS",
            Self::ScratchBytes => "scratch",
            Self::VgprSpills => "VGPR spills",
            Self::SgprSpills => "SGPR spills",
            Self::Occupancy => "occupancy",
        }
    }
}

impl ArgumentInfo {
    fn of(argument: Argument) -> Self {
        let text = |name: Option<Name>| name.map(|name| name.to_string_lossy().into());
        Self {
            offset: argument.offset(),
            size: argument.size(),
            kind: argument.kind(),
            name: text(argument.name()),
            type_name: text(argument.type_name()),
        }
    }
}

impl KernelInfo {
    /// All but the used registers, which take a walk through the machine code.
    pub(super) fn of(kernel: &Kernel, triton: Option<&TritonLaunch>, dynamic_lds: Option<u32>) -> Self {
        let arguments: Vec<_> = kernel.arguments().map(ArgumentInfo::of).collect();
        let (dynamic_lds, block) =
            (dynamic_lds.or(triton.map(|it| it.dynamic_lds)), triton.map(|it| it.block));
        let (descriptor, occupancy) =
            (kernel.descriptor(), kernel.occupancy_with(dynamic_lds.unwrap_or(0), block));
        Self {
            wavefront_size: kernel.wavefront_size(),
            vgprs: kernel.vgprs(),
            agprs: kernel.agprs(),
            sgprs: kernel.sgprs(),
            lds_bytes: kernel.lds_bytes().map(|fixed| fixed.saturating_add(dynamic_lds.unwrap_or(0))),
            dynamic_lds_bytes: dynamic_lds,
            block,
            triton_file: triton.map(|it| it.file.to_string_lossy().into()),
            scratch_bytes: kernel.scratch_bytes(),
            vgpr_spills: kernel.vgpr_spills(),
            sgpr_spills: kernel.sgpr_spills(),
            occupancy: occupancy.as_ref().map(Occupancy::waves_per_simd),
            occupancy_limiter: occupancy.as_ref().map(Occupancy::limiter),
            vgprs_allocated: descriptor.as_ref().map(|it| it.allocated_vgprs()),
            agprs_allocated: descriptor.as_ref().map(|it| it.allocated_agprs()),
            sgprs_allocated: descriptor.as_ref().map(|it| it.allocated_sgprs()),
            arguments: (!arguments.is_empty() || kernel.metadata().is_some()).then_some(arguments),
            ..Self::named(kernel.name().to_string_lossy().into())
        }
    }

    /// A kernel that has no machine code yet, and so no resources.
    pub(super) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    /// The field that `resource` stands for.
    pub fn get(&self, resource: Resource) -> Option<u32> {
        match resource {
            Resource::Vgprs => self.vgprs,
            Resource::Agprs => self.agprs,
            Resource::Sgprs => self.sgprs,
            Resource::LdsBytes => self.lds_bytes,
            Resource::ScratchBytes => self.scratch_bytes,
            Resource::VgprSpills => self.vgpr_spills,
            Resource::SgprSpills => self.sgpr_spills,
            Resource::Occupancy => self.occupancy,
        }
    }

    /// Its name in C++, or the stored one if that is not mangled.
    pub fn demangled(&self) -> String {
        Name::from(self.name.as_str()).demangled()
    }

    pub(crate) fn explicit_arguments(&self) -> impl Iterator<Item = &ArgumentInfo> {
        self.arguments.iter().flatten().filter(|argument| !argument.kind.is_hidden())
    }
}
