//! Processors, and target ids: a processor with its xnack and sramecc settings.

pub(crate) mod build_families;
mod gfx_override;
mod parse;
mod pci_address;
mod processor;
mod products;
mod resources;
mod stand_ins;
mod table;
mod topology;

use std::fmt;

pub(crate) use gfx_override::{Claim, OVERRIDE_VARIABLE, override_variable};
pub use pci_address::PciAddress;
pub use processor::Processor;
pub(crate) use resources::LARGEST_WORKGROUP;
pub(crate) use table::{Facts, Generation};
pub(crate) use topology::{NODES, Node, Properties};

/// What code was built for, or what a device is: `gfx90a:sramecc+:xnack-`.
///
/// ```
/// use hsa_loader::Target;
///
/// let code: Target = "amdgcn-amd-amdhsa--gfx9-4-generic".parse()?;
/// assert!(code.runs_on("GFX942:xnack-".parse()?));
/// assert!(!code.runs_on("gfx90a".parse()?));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) processor: Processor,
    pub(crate) xnack: Option<bool>,
    pub(crate) sramecc: Option<bool>,
}

impl Target {
    /// The GPU or generic family.
    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// Whether page faults are replayed, or `None` where the target leaves it open.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// Whether SRAM ECC is on, or `None` where the target leaves it open.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// Whether code built for this target runs on `device`. A feature that either leaves open matches.
    pub fn runs_on(&self, device: Target) -> bool {
        let agree = |code: Option<bool>, device: Option<bool>| code.zip(device).is_none_or(|(a, b)| a == b);
        self.serves(device.processor)
            && agree(self.xnack, device.xnack)
            && agree(self.sramecc, device.sramecc)
    }

    /// Whether code built for this target runs on that processor, given the right features.
    pub(crate) fn serves(&self, processor: Processor) -> bool {
        self.processor == processor || Some(self.processor) == processor.family()
    }

    /// Whether `other` states every feature that this target states, and the same way.
    pub(crate) fn features_hold_in(&self, other: Target) -> bool {
        self.xnack.is_none_or(|on| other.xnack == Some(on))
            && self.sramecc.is_none_or(|on| other.sramecc == Some(on))
    }

    /// A feature that is stated although the processor does not have it.
    pub(crate) fn unsupported_feature(&self) -> Option<&'static str> {
        let facts = self.processor.facts()?;
        let xnack = (self.xnack.is_some() && !facts.has_xnack()).then_some("xnack");
        xnack.or((self.sramecc.is_some() && !facts.has_sramecc()).then_some("sramecc"))
    }
}

/// The order in which targets are listed. Shorter names first puts gfx90a before gfx1030, and none comes last.
pub(crate) fn target_order(target: Option<Target>) -> (usize, Option<String>) {
    let length = target.map_or(usize::MAX, |target| target.processor.name().len());
    (length, target.map(|target| target.to_string()))
}

pub(crate) fn target_name(target: Option<Target>) -> String {
    target.map_or("unknown".into(), |target| target.to_string())
}

/// Each target's name once, in order.
pub(crate) fn distinct_names(targets: impl Iterator<Item = Option<Target>>) -> Vec<String> {
    let mut targets: Vec<_> = targets.collect();
    targets.sort_by_cached_key(|target| target_order(*target));
    targets.dedup();
    targets.into_iter().map(target_name).collect()
}

impl From<Processor> for Target {
    fn from(processor: Processor) -> Self {
        Self { processor, xnack: None, sramecc: None }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let feature = |name, setting: Option<bool>| {
            setting.map_or(String::new(), |on| format!(":{name}{}", if on { '+' } else { '-' }))
        };
        f.pad(
            &[self.processor.name(), &feature("sramecc", self.sramecc), &feature("xnack", self.xnack)]
                .concat(),
        )
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
