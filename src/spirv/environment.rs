use std::fmt;
use std::str::FromStr;

use crate::base::parse::{ParseError, look_up};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Api {
    Any,
    OpenCl,
    Vulkan,
}

/// What a SPIR-V module is meant for: a version of SPIR-V, OpenCL, Vulkan or OpenGL. The default is `spv1.6`.
///
/// ```
/// let verifier = hsa_loader::Verifier::new().spirv_environment("opencl2.2".parse()?);
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpirvEnvironment {
    pub(super) name: &'static str,
    pub(super) api: Api,
    /// It takes SPIR-V up to 1.`newest_minor`.
    pub(super) newest_minor: u8,
}

const fn row(name: &'static str, api: Api, newest_minor: u8) -> SpirvEnvironment {
    SpirvEnvironment { name, api, newest_minor }
}

const NEWEST: SpirvEnvironment = row("spv1.6", Api::Any, 6);

const ALL: &[SpirvEnvironment] = &[
    row("spv1.0", Api::Any, 0),
    row("spv1.1", Api::Any, 1),
    row("spv1.2", Api::Any, 2),
    row("spv1.3", Api::Any, 3),
    row("spv1.4", Api::Any, 4),
    row("spv1.5", Api::Any, 5),
    NEWEST,
    row("opencl1.2", Api::OpenCl, 0),
    row("opencl1.2embedded", Api::OpenCl, 0),
    row("opencl2.0", Api::OpenCl, 0),
    row("opencl2.0embedded", Api::OpenCl, 0),
    row("opencl2.1", Api::OpenCl, 0),
    row("opencl2.1embedded", Api::OpenCl, 0),
    row("opencl2.2", Api::OpenCl, 2),
    row("opencl2.2embedded", Api::OpenCl, 2),
    row("vulkan1.0", Api::Vulkan, 0),
    row("vulkan1.1", Api::Vulkan, 3),
    row("vulkan1.1spv1.4", Api::Vulkan, 4),
    row("vulkan1.2", Api::Vulkan, 5),
    row("vulkan1.3", Api::Vulkan, 6),
    row("vulkan1.4", Api::Vulkan, 6),
    row("opengl4.0", Api::Any, 0),
    row("opengl4.1", Api::Any, 0),
    row("opengl4.2", Api::Any, 0),
    row("opengl4.3", Api::Any, 0),
    row("opengl4.5", Api::Any, 0),
];

impl Default for SpirvEnvironment {
    fn default() -> Self {
        NEWEST
    }
}

impl fmt::Display for SpirvEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for SpirvEnvironment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Takes the names of `spirv-val --target-env`, and their spellings in prose: `Vulkan 1.3`, `SPIR-V 1.5`.
impl FromStr for SpirvEnvironment {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let name = text.trim().to_lowercase().replace([' ', '-', '_'], "").replace("spirv", "spv");
        look_up("SPIR-V environment", &name, &ALL.iter().map(|row| (row.name, *row)).collect::<Vec<_>>())
    }
}
