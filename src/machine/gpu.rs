//! The GPUs that the driver lists, and which of them ROCr will count.

use std::io;
use std::path::Path;

use super::device_file::{Access, Opener};
use crate::base::group::grouped;
use crate::base::text::{escaped_path, some_of};
use crate::target::{Node, PciAddress, Processor, Properties};

pub(super) struct Gpu {
    pub(super) node: Node,
    /// ROCr's number for its node, which counts the CPUs too, and leaves out the GPUs that it passes over.
    pub(super) number: u32,
    pub(super) processor: Processor,
    pub(super) address: PciAddress,
    pub(super) render_node: String,
    pub(super) access: Access,
    /// The error says what could not be read.
    pub(super) has_atomics: Result<bool, String>,
}

#[derive(Default)]
pub(super) struct Topology {
    pub(super) gpus: Vec<Gpu>,
    /// How many nodes the devices' control group withholds.
    pub(super) withheld: usize,
    /// Why the list may be incomplete, for each node that could not be read.
    pub(super) unread: Vec<String>,
}

fn unreadable(folder: &Path, error: &io::Error) -> String {
    format!("{}/properties cannot be read: {error}", escaped_path(folder))
}

impl Topology {
    pub(super) fn read(opener: &mut Opener) -> io::Result<Self> {
        let (mut topology, mut number) = (Self::default(), 0);
        for folder in Node::folders()? {
            match Properties::read(&folder).map(Node) {
                Ok(node) if node.0.number::<u32>("simd_count") == Some(0) => number += 1,
                Ok(node) => match Gpu::describe(node, number, &folder, opener) {
                    Ok(gpu) => {
                        number += u32::from(gpu.is_counted());
                        topology.gpus.push(gpu);
                    }
                    Err(name) => {
                        topology.unread.push(format!("{}/properties gives no {name}", escaped_path(&folder)))
                    }
                },
                Err(error) if Access::from(&error) == Access::Withheld => topology.withheld += 1,
                Err(error) => topology.unread.push(unreadable(&folder, &error)),
            }
        }
        Ok(topology)
    }
}

impl Gpu {
    /// The error names the property that is missing.
    fn describe(node: Node, number: u32, folder: &Path, opener: &mut Opener) -> Result<Self, &'static str> {
        let processor = node.processor().ok_or("gfx_target_version")?;
        let address = node.pci_address().ok_or("PCI address")?;
        let minor: u32 = node.0.number("drm_render_minor").ok_or("drm_render_minor")?;
        let render_node = format!("/dev/dri/renderD{minor}");
        let (access, has_atomics) = (opener.open(&render_node), has_atomics(&node, folder));
        Ok(Self { node, number, processor, address, render_node, access, has_atomics })
    }

    /// ROCr passes over a GPU that was not given to its container. Any other refusal stops it.
    pub(super) fn is_counted(&self) -> bool {
        !matches!(self.access, Access::Missing | Access::Withheld)
    }

    /// As ROCr writes it.
    pub(super) fn uuid(&self) -> String {
        match self.node.0.number::<u64>("unique_id") {
            None | Some(0) => "GPU-XX".into(),
            Some(id) => format!("GPU-{id:016x}"),
        }
    }
}

/// The driver marks a GPU's own link to the CPU, which is its first.
fn has_atomics(node: &Node, folder: &Path) -> Result<bool, String> {
    const FLAGS_ARE_VALID: u32 = 1;
    const NO_ATOMICS: u32 = 1 << 2 | 1 << 3;
    // An APU that shares the CPU's node has no link.
    if node.0.number::<u32>("cpu_cores_count") > Some(0) {
        return Ok(true);
    }
    let folder = folder.join("io_links/0");
    let link = Properties::read(&folder).map_err(|error| unreadable(&folder, &error))?;
    let flags: u32 =
        link.number("flags").ok_or_else(|| format!("{}/properties gives no flags", escaped_path(&folder)))?;
    Ok(flags & FLAGS_ARE_VALID == 0 || flags & NO_ATOMICS == 0)
}

/// `gfx90a at 0000:03:00.0 and 0000:04:00.0`.
pub(super) fn described(gpus: &[&Gpu]) -> String {
    let by_processor = grouped(gpus.iter().map(|gpu| (gpu.processor, gpu.address)));
    some_of(
        by_processor.iter().map(|(processor, addresses)| format!("{processor} at {}", some_of(addresses))),
    )
}
