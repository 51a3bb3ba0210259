//! A GPU from before Vega, beside which ROCr 7 does not start.

use super::gpu::{Gpu, described};
use super::libraries::RocmLibrary;
use super::{Area, Machine, Notes};
use crate::coverage::Rocm;
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    OLD_GPU_STOPS_RUNTIME {
        name: "old-gpu-stops-runtime",
        severity: Error,
        problem: "The machine has a gfx7 or gfx8 GPU, whose doorbells ROCr 7 no longer knows. It then does not \
            start at all, whatever the lists of visible devices say. For a release after 7.2 it is a warning.",
        help: "keep that GPU's render node from the process, or use ROCm 6",
        reference: "ROCr, amd_gpu_agent.cpp",
        evidence: "Run: ROCr 7.2.4 does not start beside a gfx803, even a hidden one, and 6.3.3 does.",
        example: Text ["# With ROCm 7.2, and a Radeon RX 580 for the display:", "hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: [command("gfx90a,gfx803", "gfx90a,gfx803:no-render-node", |gpus| {
            let mut doctor = test_support::command::doctor(Rocr::V7_2_4, gpus, &["--format", "json"]);
            test_support::command::Ran::of(doctor.env("ROCR_VISIBLE_DEVICES", "0"))
        })],
    }
}

/// `HSA_CAP_DOORBELL_TYPE` in Linux's kfd_sysfs.h.
fn has_old_doorbells(gpu: &Gpu) -> bool {
    const SINCE_VEGA: u32 = 2;
    gpu.processor.major_version() < Some(9)
        && gpu.node.0.number::<u32>("capability").is_some_and(|bits| bits >> 12 & 3 != SINCE_VEGA)
}

impl Machine {
    /// The GPUs that may stop this ROCr, and whether that is proved.
    fn too_old_for(&self, rocr: Option<&RocmLibrary>) -> Option<(Vec<&Gpu>, bool)> {
        let is_proved = !rocr.filter(|it| !it.is_before(Rocm::new(7, 0)))?.is_after_tested()?;
        let old = Vec::from_iter(self.counted_gpus().into_iter().filter(|gpu| has_old_doorbells(gpu)));
        (!old.is_empty()).then_some((old, is_proved))
    }

    pub(super) fn has_gpu_that_stops(&self, rocr: Option<&RocmLibrary>) -> bool {
        self.too_old_for(rocr).is_some_and(|(_, is_proved)| is_proved)
    }

    pub(super) fn check_doorbells(&self, rocr: Option<&RocmLibrary>, notes: &mut Notes) {
        let Some((old, is_proved)) = self.too_old_for(rocr) else { return };
        let others = self.counted_gpus().into_iter().filter(|gpu| !has_old_doorbells(gpu));
        let help = match String::from_iter(others.map(|gpu| format!("--device {} ", gpu.render_node))) {
            devices if devices.is_empty() => "use ROCm 6, or a later GPU".into(),
            devices => {
                format!("leave it out, as `docker run --device /dev/kfd {devices}…` does, or use ROCm 6")
            }
        };
        let message =
            format!("ROCr 7.0 to 7.2 does not start beside {}, even if it is hidden", described(&old));
        notes.add(
            Area::Gpus,
            Finding::new(Rule::OLD_GPU_STOPS_RUNTIME, message).with_help(help).warning_if(!is_proved),
        );
    }
}
