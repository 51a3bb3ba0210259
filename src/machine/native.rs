//! The target `native`: what ROCr would ask for on this machine's GPUs.

use super::Machine;
use super::gpu::Gpu;
use super::view::Override;
use crate::target::{Claim, NODES, Target};

const INSTEAD: &str = "name the processor, such as gfx1100";

/// The error ends a sentence about the word.
pub(super) fn devices() -> Result<Vec<Target>, String> {
    let machine = Machine::read();
    let topology = machine.topology.as_ref().map_err(|_| {
        format!(
            "names no GPU, since the amdgpu driver shows nothing in {NODES}; load the driver, or {INSTEAD}"
        )
    })?;
    // A container that only builds may be given no GPU, and still sees the host's.
    let gpus = Some(machine.counted_gpus()).filter(|it| !it.is_empty());
    match (&topology.unread[..], &gpus.unwrap_or_else(|| topology.gpus.iter().collect())[..]) {
        ([why, ..], _) => Err(format!("is not known, since {why}; {INSTEAD}")),
        (_, []) => {
            Err(format!("names no GPU, since the amdgpu driver lists none that may be used here; {INSTEAD}"))
        }
        (_, gpus) => gpus.iter().map(|gpu| machine.native_target(gpu)).collect(),
    }
}

impl Machine {
    /// Under an override, ROCr loads the code of the claimed processor and no other.
    fn native_target(&self, gpu: &Gpu) -> Result<Target, String> {
        let real = gpu.processor;
        let is_set = |it: &Override| self.variables.get(&it.variable) != Some("");
        let Some(Override { variable, claim }) = self.override_of(gpu, None).filter(is_set) else {
            return Ok(gpu.node.target_as(real));
        };
        match claim {
            Claim::Nothing => Ok(gpu.node.target_as(real)),
            Claim::Processor(claimed) if real.has_architecture_of(claimed) => Ok(gpu.node.target_as(claimed)),
            Claim::Processor(claimed) => Err(format!(
                "has a {real}, which cannot run the {claimed} code that {variable} asks for; unset it"
            )),
            Claim::Malformed | Claim::Impossible => Err(format!(
                "has no GPU that ROCr would use, since {variable} is no version like 11.0.0; unset it"
            )),
        }
    }
}
