//! Finds the processor behind `HSA_OVERRIDE_GFX_VERSION`. ROCr tells only the claimed one, and the driver the real one.

use std::env;

use crate::launch::GfxOverride;
use crate::target::{Node, PciAddress, Processor, override_variable};

/// `node` is ROCr's number for the GPU's node. It reads no file unless a variable is set.
pub(super) fn gfx_override(claimed: Processor, node: u32, address: PciAddress) -> Option<GfxOverride> {
    let is_set = |node: &Option<u32>| env::var_os(override_variable(*node)).is_some();
    let node = [Some(node), None].into_iter().find(is_set)?;
    // gfx1250-strict is a mode of gfx1250.
    let differs = |real: &Processor| claimed.name().split('-').next() != Some(real.name());
    Some(GfxOverride { real: processor_at(address).filter(differs)?, node })
}

/// In a container ROCr numbers only the nodes that it may use, so its number need not be the driver's.
fn processor_at(address: PciAddress) -> Option<Processor> {
    Node::all().find_map(|node| node.processor().filter(|_| node.pci_address() == Some(address)))
}
