//! What `inspect` and `diff` keep of a kernel once its object is gone.

use hsa_loader::internal::*;
use hsa_loader::{Argument, Kernel, Name, Occupancy, ValueKind};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Vgprs,
    Agprs,
    Sgprs,
    Lds,
    Scratch,
    VgprSpills,
    SgprSpills,
    Occupancy,
}

impl Resource {
    pub const ALL: [Self; 8] = [
        Self::Vgprs,
        Self::Agprs,
        Self::Sgprs,
        Self::Lds,
        Self::Scratch,
        Self::VgprSpills,
        Self::SgprSpills,
        Self::Occupancy,
    ];

    /// Its JSON key, and its name in text.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Vgprs => ("vgprs", "VGPRs"),
            Self::Agprs => ("agprs", "AGPRs"),
            Self::Sgprs => ("sgprs", "SGPRs"),
            Self::Lds => ("lds_bytes", "LDS"),
            Self::Scratch => ("scratch_bytes", "scratch"),
            Self::VgprSpills => ("vgpr_spills", "VGPR spills"),
            Self::SgprSpills => ("sgpr_spills", "SGPR spills"),
            Self::Occupancy => ("occupancy", "occupancy"),
        }
    }

    fn read(self, kernel: &Kernel) -> Option<u32> {
        match self {
            Self::Vgprs => kernel.vgprs(),
            Self::Agprs => kernel.agprs(),
            Self::Sgprs => kernel.sgprs(),
            Self::Lds => kernel.lds_bytes(),
            Self::Scratch => kernel.scratch_bytes(),
            Self::VgprSpills => kernel.vgpr_spills(),
            Self::SgprSpills => kernel.sgpr_spills(),
            Self::Occupancy => kernel.occupancy().as_ref().map(Occupancy::waves_per_simd),
        }
    }
}

pub struct Parameter {
    pub offset: u32,
    pub size: u32,
    pub kind: ValueKind,
    pub name: Option<Box<str>>,
    pub type_name: Option<Box<str>>,
}

impl Parameter {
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

    pub fn json(&self) -> Value {
        json!({
            "offset": self.offset,
            "size": self.size,
            "kind": self.kind.name(),
            "name": self.name,
            "type": self.type_name,
        })
    }
}

#[derive(Default)]
pub struct Profile {
    pub name: String,
    /// In the order of [`Resource::ALL`].
    pub resources: [Option<u32>; Resource::ALL.len()],
    pub limiter: Option<hsa_loader::Limiter>,
    pub wavefront_size: Option<u32>,
    /// The VGPRs, AGPRs and SGPRs that the descriptor allocates.
    pub allocated: Option<[u32; 3]>,
    /// Those that the machine code names. Only `inspect` decodes it.
    pub used: Option<RegisterUse>,
    /// `None` if the kernel has no metadata to tell them.
    pub arguments: Option<Vec<Parameter>>,
    /// Of a BRIG kernel, where they were asked for.
    pub instructions: Option<Vec<String>>,
}

impl Profile {
    pub fn of(kernel: &Kernel) -> Self {
        let arguments: Vec<_> = kernel.arguments().map(Parameter::of).collect();
        Self {
            name: kernel.name().to_string_lossy().into(),
            resources: Resource::ALL.map(|resource| resource.read(kernel)),
            limiter: kernel.occupancy().as_ref().map(Occupancy::limiter),
            wavefront_size: kernel.wavefront_size(),
            allocated: (kernel.descriptor()).map(|descriptor| {
                [descriptor.allocated_vgprs(), descriptor.allocated_agprs(), descriptor.allocated_sgprs()]
            }),
            used: None,
            arguments: (!arguments.is_empty() || kernel.metadata().is_some()).then_some(arguments),
            instructions: None,
        }
    }

    /// A kernel that has no machine code yet, and so no resources.
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn get(&self, resource: Resource) -> Option<u32> {
        self.resources[resource as usize]
    }

    /// The VGPRs, AGPRs and SGPRs, each as used and as allocated.
    pub fn registers(&self) -> [(Resource, Option<u32>, Option<u32>); 3] {
        let used = self.used.map(|used| [used.vgprs(), used.agprs(), used.sgprs()]);
        [Resource::Vgprs, Resource::Agprs, Resource::Sgprs].map(|file| {
            let count = |counts: Option<[u32; 3]>| counts.map(|counts| counts[file as usize]);
            (file, count(used), count(self.allocated))
        })
    }

    pub fn demangled(&self) -> String {
        hsa_loader::Name::from(self.name.as_str()).demangled()
    }

    pub fn explicit_arguments(&self) -> impl Iterator<Item = &Parameter> {
        self.arguments.iter().flatten().filter(|argument| !argument.kind.is_hidden())
    }
}
