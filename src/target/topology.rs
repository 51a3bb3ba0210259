//! The CPUs and GPUs that the kernel's driver lists. Reading them needs no ROCm.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{PciAddress, Processor, Target};

pub(crate) const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// One of the driver's `properties` files: a name and a number on each line.
pub(crate) struct Properties(String);

impl Properties {
    pub(crate) fn read(folder: &Path) -> io::Result<Self> {
        fs::read_to_string(folder.join("properties")).map(Self)
    }

    pub(crate) fn number<N: std::str::FromStr>(&self, name: &str) -> Option<N> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }
}

pub(crate) struct Node(pub(crate) Properties);

impl Node {
    /// In the driver's order.
    pub(crate) fn folders() -> io::Result<Vec<PathBuf>> {
        let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<u32>().ok();
        let mut numbers = Vec::from_iter(fs::read_dir(NODES)?.flatten().filter_map(number));
        numbers.sort_unstable();
        Ok(numbers.iter().map(|number| Path::new(NODES).join(number.to_string())).collect())
    }

    /// Those that a container may not use cannot be read, and ROCr passes them over too.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::folders().into_iter().flatten().flat_map(|folder| Properties::read(&folder)).map(Self)
    }

    /// The real one, whatever `HSA_OVERRIDE_GFX_VERSION` says.
    pub(crate) fn processor(&self) -> Option<Processor> {
        Processor::from_driver_version(self.0.number("gfx_target_version")?)
    }

    pub(crate) fn pci_address(&self) -> Option<PciAddress> {
        Some(PciAddress::of(self.0.number("domain")?, self.0.number("location_id")?))
    }

    /// What ROCr asks for if it takes the GPU for this processor. xnack stays open: each process asks the driver for
    /// its own setting.
    pub(crate) fn target_as(&self, processor: Processor) -> Target {
        const SRAM_EDC_SUPPORTED: u32 = 1 << 26;
        let is_on = self.0.number::<u32>("capability").is_some_and(|bits| bits & SRAM_EDC_SUPPORTED != 0);
        let has_sramecc = processor.facts().is_some_and(|facts| facts.has_sramecc());
        Target { processor, xnack: None, sramecc: has_sramecc.then_some(is_on) }
    }
}
