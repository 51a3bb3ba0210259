//! The CPUs and GPUs that the kernel's driver lists. Reading them needs no ROCm.

use std::fs;
use std::io::ErrorKind;

use super::Processor;

pub(super) const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";
/// More than any machine has.
const MOST_NODES: u32 = 1024;

/// A node's `properties`: a name and a number on each line.
pub(crate) struct Node(String);

impl Node {
    /// In the driver's order. Those that a container may not use cannot be read, and ROCr passes them over too.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let nodes = (0..MOST_NODES).map(|node| fs::read_to_string(format!("{NODES}/{node}/properties")));
        nodes
            .take_while(|read| !matches!(read, Err(why) if why.kind() == ErrorKind::NotFound))
            .flatten()
            .map(Self)
    }

    pub(crate) fn number(&self, name: &str) -> Option<u32> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.number("simd_count").is_some_and(|count| count > 0)
    }

    /// The real one, whatever `HSA_OVERRIDE_GFX_VERSION` says.
    pub(crate) fn processor(&self) -> Option<Processor> {
        Processor::from_driver_version(self.number("gfx_target_version")?)
    }

    pub(crate) fn has_sramecc_on(&self) -> bool {
        const SRAM_EDC_SUPPORTED: u32 = 1 << 26;
        self.number("capability").is_some_and(|bits| bits & SRAM_EDC_SUPPORTED != 0)
    }
}
