use std::fmt;

use crate::coverage::{override_advice, without_unsound_advice};
use crate::error::{Error, Result};
use crate::report::{Finding, Report};
use crate::rule::Rule;
use crate::target::{Facts, LARGEST_WORKGROUP, Processor, Target, override_variable};

/// What a device allows a launch.
///
/// ```
/// let limits = hsa_loader::DeviceLimits::of("gfx950".parse()?)?;
/// assert_eq!((limits.max_workgroup_size(), limits.lds_bytes()), (1024, 160 << 10));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceLimits {
    pub(crate) target: Target,
    pub(crate) max_workgroup_size: u32,
    pub(crate) max_workgroup: [u32; 3],
    pub(crate) lds_bytes: u32,
    pub(crate) host_atomics: bool,
    pub(crate) gfx_override: Option<GfxOverride>,
}

/// `HSA_OVERRIDE_GFX_VERSION` has ROCr take a GPU for another processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GfxOverride {
    pub(crate) real: Processor,
    /// The topology node, where the variable is that node's own.
    pub(crate) node: Option<u32>,
}

/// For a finding on a GPU that is a `real`, and that poses as `claimed` through the variable.
pub(crate) fn blame_override(finding: Finding, real: Processor, claimed: Target, variable: &str) -> Finding {
    let finding = without_unsound_advice(finding, real, claimed.processor);
    if finding.rule() != Rule::TARGET_MISSING {
        return finding;
    }
    let help = match real.has_architecture_of(claimed.processor) {
        true => format!("unset {variable} if there is code for {real}; otherwise {}", finding.help()),
        false => format!("unset {variable}, and use code that is built with --offload-arch={real}"),
    };
    let note = format!("the GPU is really a {real}, and {variable} makes it pose as {}", claimed.processor);
    finding.with_notes([note]).with_help(help)
}

impl DeviceLimits {
    /// The limits of any device of this kind. Fails for a processor that is not known.
    pub fn of(target: Target) -> Result<Self> {
        let facts = target.processor.facts().ok_or_else(|| {
            Error::invalid_input(format!("{} is not a processor whose limits are known", target.processor))
        })?;
        Ok(Self {
            target,
            max_workgroup_size: LARGEST_WORKGROUP,
            max_workgroup: [LARGEST_WORKGROUP; 3],
            lds_bytes: facts.lds_bytes(),
            host_atomics: true,
            gfx_override: None,
        })
    }

    /// The same device in a machine with or without PCIe atomics.
    #[must_use]
    pub fn with_host_atomics(self, host_atomics: bool) -> Self {
        Self { host_atomics, ..self }
    }

    /// Whether the device has atomics on the host's memory, which calls to the host need.
    pub fn has_host_atomics(&self) -> bool {
        self.host_atomics
    }

    /// The device's processor and features.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The processor that launches are judged by. It is the target's, unless `HSA_OVERRIDE_GFX_VERSION` has ROCr load
    /// another's code on it.
    pub fn real_processor(&self) -> Processor {
        self.gfx_override.map_or(self.target.processor, |it| it.real)
    }

    /// For a finding on `code` that the device cannot run. An override that is set already is no ground for another.
    pub(crate) fn override_advice(&self, code: Target) -> Option<String> {
        let gpu = Target { processor: self.real_processor(), ..self.target };
        override_advice(gpu, |pose| code.runs_on(pose))
    }

    /// The device as a finding names it.
    pub(crate) fn name(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match self.gfx_override {
            None => write!(f, "{}", self.target.processor),
            Some(GfxOverride { real, node }) => {
                write!(f, "{real} (posing as {} through {})", self.target.processor, override_variable(node))
            }
        })
    }

    /// Whether it poses as a processor of another major version, whose code it cannot run.
    pub(crate) fn poses_as_another_architecture(&self) -> bool {
        self.gfx_override.is_some_and(|it| !it.real.has_architecture_of(self.target.processor))
    }

    /// Has each finding on missing code name `HSA_OVERRIDE_GFX_VERSION`, if that is why the device asks for this target.
    #[must_use]
    pub fn explain_override(&self, report: Report) -> Report {
        report.reworded(|finding| self.blaming_override(finding))
    }

    pub(crate) fn blaming_override(&self, finding: Finding) -> Finding {
        match self.gfx_override {
            Some(GfxOverride { real, node }) => {
                blame_override(finding, real, self.target, &override_variable(node))
            }
            None => finding,
        }
    }

    /// Whether ordinary host memory may work without being registered.
    pub(crate) fn may_reach_host_memory(&self) -> bool {
        self.target.xnack() == Some(true) || self.real_processor().facts().is_some_and(Facts::is_apu)
    }

    /// The most work-items in a workgroup.
    pub fn max_workgroup_size(&self) -> u32 {
        self.max_workgroup_size
    }

    /// The most work-items in each dimension of a workgroup.
    pub fn max_workgroup(&self) -> [u32; 3] {
        self.max_workgroup
    }

    /// The most LDS that a workgroup can have, fixed and dynamic together.
    pub fn lds_bytes(&self) -> u32 {
        self.lds_bytes
    }
}
