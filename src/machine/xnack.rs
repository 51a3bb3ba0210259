//! `HSA_XNACK`, and whether the driver will grant what it asks for.

use super::gpu::{Gpu, described};
use super::{Area, Machine, Notes, VisibleGpu};
use crate::report::Finding;
use crate::rule::Rule;
use crate::target::Generation;

const XNACK: &str = "HSA_XNACK";

fn generation(gpu: &Gpu) -> Option<Generation> {
    gpu.processor.facts().map(|facts| facts.generation)
}

impl Machine {
    /// Linux's `kfd_process_xnack_mode` refuses it to a process that has an RDNA GPU, even a hidden one.
    fn xnack_blocker(&self) -> Option<&Gpu> {
        let blocks = |gpu: &&Gpu| {
            generation(gpu).is_some_and(|it| (Generation::Gfx101..Generation::Gfx125).contains(&it))
        };
        self.gpus().iter().find(blocks)
    }

    /// `None` where it depends on how the module was loaded.
    pub(super) fn xnack(&self) -> Option<bool> {
        let is_per_process = |gpu| matches!(generation(gpu), Some(Generation::Gfx90a | Generation::Gfx94));
        match self.variables.get(XNACK) {
            _ if self.xnack_blocker().is_some() => Some(false),
            Some("0") => Some(false),
            Some("1") => self.gpus().iter().all(is_per_process).then_some(true),
            _ => None,
        }
    }

    /// `gpus` have the setting that ROCr has reported, or else the predicted one.
    pub(super) fn check_xnack(&self, gpus: &[&VisibleGpu], notes: &mut Notes) {
        let able =
            gpus.iter().find(|gpu| gpu.target.processor.facts().is_some_and(|facts| facts.has_xnack()));
        let (value, setting) = (self.variables.get(XNACK), self.variables.shown(XNACK));
        let ignored = |why: &str, help: String| {
            Finding::new(Rule::VARIABLE_IGNORED, format!("{setting} is ignored: {why}")).with_help(help)
        };
        let finding = match (value, able.map(|gpu| gpu.target.xnack)) {
            (Some(_), None) if !gpus.is_empty() => {
                return notes
                    .fine(Area::Variables, format!("{setting} has no effect, since no GPU here has XNACK"));
            }
            (_, None) => return,
            (Some(value), _) if !["", "0", "1"].contains(&value) => {
                let means_on = ["1", "true", "on", "yes", "+"].contains(&&*value.trim().to_lowercase());
                ignored("ROCr reads only 0 and 1", format!("run `export {XNACK}={}`", u8::from(means_on)))
            }
            (Some("1"), Some(Some(false))) => match self.xnack_blocker() {
                Some(gpu) => ignored(
                    &format!("the driver refuses XNACK to a process that has {}", described(&[gpu])),
                    format!("run `unset {XNACK}`, or use a container that is not given {}", gpu.render_node),
                ),
                None => ignored(
                    "the driver has refused XNACK",
                    format!(
                        "run `unset {XNACK}`; a virtual GPU may lack it, and one before gfx90a needs `amdgpu.noretry=0` \
                         on the kernel's command line"
                    ),
                ),
            },
            (_, Some(Some(is_on))) => {
                return notes.fine(Area::Gpus, format!("XNACK is {}", if is_on { "on" } else { "off" }));
            }
            (_, Some(None)) => {
                return notes.unknown(Area::Gpus, "whether XNACK is on: only a started runtime tells");
            }
        };
        notes.add(Area::Variables, finding);
    }
}
