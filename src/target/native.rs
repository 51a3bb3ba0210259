//! The target `native`: what ROCr would ask for on this machine's GPUs.

use std::env;

use super::topology::{NODES, Node};
use super::{Claim, Processor, Target, override_variable};

const INSTEAD: &str = "name the processor, such as gfx1100";

/// The error ends a sentence about the word.
pub(super) fn devices() -> Result<Vec<Target>, String> {
    let nodes = Vec::from_iter(Node::all());
    let gpus = nodes.iter().zip(0..).filter(|(node, _)| node.is_gpu());
    let devices = gpus.map(|(node, number)| device(node, number)).collect::<Result<Vec<_>, _>>()?;
    match (nodes.len(), devices.len()) {
        (0, _) => Err(format!(
            "names no GPU, since the amdgpu driver shows nothing in {NODES}; load the driver, or {INSTEAD}"
        )),
        (_, 0) => {
            Err(format!("names no GPU, since the amdgpu driver lists none that may be used here; {INSTEAD}"))
        }
        _ => Ok(devices),
    }
}

fn device(node: &Node, number: u32) -> Result<Target, String> {
    let real = node
        .processor()
        .ok_or_else(|| format!("has a GPU whose processor the amdgpu driver does not tell; {INSTEAD}"))?;
    Ok(node.target_as(claimed(real, number)?))
}

/// Under an override, ROCr loads the code of the claimed processor and no other.
fn claimed(real: Processor, node: u32) -> Result<Processor, String> {
    let value = |variable| Some((env::var_os(&variable).filter(|value| !value.is_empty())?, variable));
    let Some((value, variable)) = [Some(node), None].map(override_variable).into_iter().find_map(value)
    else {
        return Ok(real);
    };
    match Claim::parse(&value.to_string_lossy()) {
        Claim::Nothing => Ok(real),
        Claim::Processor(claimed) if claimed.major_version() == real.major_version() => Ok(claimed),
        Claim::Processor(claimed) => Err(format!(
            "has a {real}, which cannot run the {claimed} code that {variable} asks for; unset it"
        )),
        Claim::Malformed | Claim::Impossible => Err(format!(
            "has no GPU that ROCr would use, since {variable} is no version like 11.0.0; unset it"
        )),
    }
}
