//! Finds the processor behind `HSA_OVERRIDE_GFX_VERSION`. ROCr tells only the claimed one, and the driver the real one.

use std::io::ErrorKind;
use std::{env, fs};

use super::PciAddress;
use crate::launch::GfxOverride;
use crate::target::Processor;

const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
/// More than any machine has.
const MOST_NODES: u32 = 1024;

/// `node` is ROCr's number for the GPU's node. It reads no file unless a variable is set.
pub(super) fn gfx_override(claimed: Processor, node: u32, address: PciAddress) -> Option<GfxOverride> {
    let is_set = |node: &Option<u32>| env::var_os(GfxOverride::variable(*node)).is_some();
    let node = [Some(node), None].into_iter().find(is_set)?;
    // gfx1250-strict is a mode of gfx1250.
    let differs = |real: &Processor| claimed.name().split('-').next() != Some(real.name());
    Some(GfxOverride { real: processor_at(address).filter(differs)?, node })
}

/// In a container ROCr numbers only the nodes that it may use, so its number need not be the driver's.
fn processor_at(address: PciAddress) -> Option<Processor> {
    let nodes = (0..MOST_NODES).map(|node| fs::read_to_string(format!("{NODES}/{node}/properties")));
    let mut nodes =
        nodes.take_while(|read| !matches!(read, Err(why) if why.kind() == ErrorKind::NotFound)).flatten();
    nodes.find_map(|properties| {
        let number = |name| properties.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
        let is_there = PciAddress::of(number("domain ")?, number("location_id ")?) == address;
        Processor::from_driver_version(number("gfx_target_version ").filter(|_| is_there)?)
    })
}
