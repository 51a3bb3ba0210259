//! The GPUs that a program will see, worked out from the driver's list, the variables and the runtime's files.

use super::Machine;
use super::gpu::Gpu;
use super::libraries::{RocmLibrary, WantedGpu};
use super::mask::Mask;
use crate::coverage::Rocm;
use crate::target::{Claim, PciAddress, Processor, Target, override_variable};

/// A GPU as a program sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VisibleGpu {
    pub(crate) target: Target,
    pub(crate) real: Processor,
    pub(crate) address: PciAddress,
    pub(crate) uuid: String,
    /// The variable that makes it pose as another processor.
    pub(crate) override_variable: Option<String>,
}

impl VisibleGpu {
    /// The code that it takes. Under `HSA_OVERRIDE_GFX_VERSION` that is the claimed processor's.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The processor that the driver reports.
    pub fn real_processor(&self) -> Processor {
        self.real
    }

    /// Where it sits on the PCI bus.
    pub fn pci_address(&self) -> PciAddress {
        self.address
    }

    pub(crate) fn is_integrated(&self) -> bool {
        self.real.facts().is_some_and(|facts| facts.is_apu())
    }

    pub(crate) fn poses_as_another_architecture(&self) -> bool {
        !self.real.has_architecture_of(self.target.processor)
    }
}

/// The override that holds for a GPU.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Override {
    pub(super) variable: String,
    pub(super) claim: Claim,
}

/// With no file to ask, a runtime is taken to know each processor that this crate knows.
pub(super) fn knows(library: Option<&RocmLibrary>, processor: Processor) -> bool {
    library.and_then(|it| it.knows(processor)).unwrap_or(processor.is_known())
}

/// Whether it reads `HSA_OVERRIDE_GFX_VERSION_n`.
pub(super) fn takes_node_overrides(rocr: Option<&RocmLibrary>) -> bool {
    !rocr.is_some_and(|it| it.is_before(Rocm::new(6, 2)))
}

impl Machine {
    pub(super) fn override_of(&self, gpu: &Gpu, rocr: Option<&RocmLibrary>) -> Option<Override> {
        let own = takes_node_overrides(rocr).then(|| override_variable(Some(gpu.number)));
        own.into_iter().chain([override_variable(None)]).find_map(|variable| {
            Some(Override { claim: Claim::parse(self.variables.get(&variable)?), variable })
        })
    }

    pub(super) fn counted_gpus(&self) -> Vec<&Gpu> {
        self.gpus().iter().filter(|gpu| gpu.is_counted()).collect()
    }

    pub(super) fn rocr_mask(&self) -> Option<Mask> {
        Mask::of_rocr(&self.variables, &Vec::from_iter(self.counted_gpus().into_iter().map(Gpu::uuid)))
    }

    /// Those that `ROCR_VISIBLE_DEVICES` leaves, in its order.
    pub(super) fn unmasked_gpus(&self) -> Vec<&Gpu> {
        let all = self.counted_gpus();
        self.rocr_mask()
            .map_or_else(|| all.clone(), |mask| mask.picked.iter().map(|index| all[*index]).collect())
    }

    /// What ROCr will list, or `None` if a part of the topology could not be read.
    pub(crate) fn rocr_gpus(&self, rocr: Option<&RocmLibrary>) -> Option<Vec<VisibleGpu>> {
        self.topology.as_ref().ok().filter(|it| it.unread.is_empty())?;
        let counted = self.counted_gpus();
        let is_malformed = |gpu| self.override_of(gpu, rocr).is_some_and(|it| it.claim == Claim::Malformed);
        let stops_rocr = !self.kfd.is_granted()
            || self.has_gpu_that_stops(rocr)
            || counted.iter().any(|gpu| !gpu.access.is_granted() || is_malformed(gpu))
            || self.rocr_mask().is_some_and(|mask| mask.stops_rocr());
        let visible = |gpu: &Gpu| {
            let posing = self.override_of(gpu, rocr).filter(|it| it.claim != Claim::Nothing);
            let processor = posing.as_ref().map_or(Some(gpu.processor), |it| it.claim.processor())?;
            let is_listed = knows(rocr, processor) || rocr.is_none() && processor == gpu.processor;
            let has_xnack = processor.facts().is_some_and(|facts| facts.has_xnack());
            is_listed.then(|| VisibleGpu {
                target: Target { xnack: self.xnack().filter(|_| has_xnack), ..gpu.node.target_as(processor) },
                real: gpu.processor,
                address: gpu.address,
                uuid: gpu.uuid(),
                override_variable: posing.filter(|_| processor != gpu.processor).map(|it| it.variable),
            })
        };
        Some(self.unmasked_gpus().into_iter().filter(|_| !stops_rocr).filter_map(visible).collect())
    }

    pub(super) fn hip_mask(&self, of_rocr: &[VisibleGpu], hip: Option<&RocmLibrary>) -> Option<Mask> {
        let uuids = Vec::from_iter(of_rocr.iter().map(|gpu| gpu.uuid.clone()));
        Mask::of_hip(&self.variables, &uuids, hip)
    }

    /// Which of ROCr's GPUs HIP will list, in its order.
    pub(super) fn hip_order(&self, of_rocr: &[VisibleGpu], hip: Option<&RocmLibrary>) -> Vec<usize> {
        let mut order =
            self.hip_mask(of_rocr, hip).map_or_else(|| (0..of_rocr.len()).collect(), |mask| mask.picked);
        order.retain(|index| hip.and_then(|it| it.knows(of_rocr[*index].target.processor)) != Some(false));
        order
    }

    /// The processors that a runtime and a package should have, also where something keeps the GPUs from being seen.
    /// An override counts unless it is wrong by itself.
    pub(crate) fn wanted_targets(&self, rocr: Option<&RocmLibrary>) -> Vec<Target> {
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(self.wanted(rocr).into_iter().map(|it| it.0)))
    }

    /// The same for each GPU.
    pub(crate) fn wanted_gpus(&self, rocr: Option<&RocmLibrary>) -> Vec<WantedGpu> {
        self.wanted(rocr)
            .into_iter()
            .map(|(target, number)| WantedGpu { processor: target.processor, number })
            .collect()
    }

    fn wanted(&self, rocr: Option<&RocmLibrary>) -> Vec<(Target, u32)> {
        let mut lists = [self.unmasked_gpus(), self.counted_gpus(), Vec::from_iter(self.gpus())].into_iter();
        let wanted = |gpu: &Gpu| {
            let claimed = self.override_of(gpu, rocr).and_then(|it| it.claim.processor());
            let can_work = |it: &Processor| it.is_known() && it.has_architecture_of(gpu.processor);
            (gpu.node.target_as(claimed.filter(can_work).unwrap_or(gpu.processor)), gpu.number)
        };
        let gpus = lists.find(|list| !list.is_empty()).unwrap_or_default();
        gpus.into_iter().map(wanted).collect()
    }
}
