//! The findings on the lists of visible devices.

use super::libraries::RocmLibrary;
use super::mask::{CUDA_MASK, HIP_MASK, Mask, ROCR_MASK, mask_value};
use super::{Area, Machine, Notes, VisibleGpu};
use crate::base::text::{counted, escaped};
use crate::report::Finding;
use crate::rule::{Rule, rules};

rules! {
    GPUS_HIDDEN {
        name: "gpus-hidden",
        severity: Error,
        problem: "A list of visible devices leaves no GPU, or has an empty entry that ROCr fails on. \
            `HIP_VISIBLE_DEVICES` and `CUDA_VISIBLE_DEVICES` count among the GPUs that `ROCR_VISIBLE_DEVICES` \
            leaves, so giving both the same number hides everything but GPU 0.",
        help: "set only one of the lists, to indexes with commas between them",
        reference: "ROCr, amd_filter_device.cpp; HIP, rocdevice.cpp",
        evidence: "Each spelling in the tests' table was run on ROCr and HIP 5.2.3, 6.3.3 and 7.2.4.",
        example: Shell ["ROCR_VISIBLE_DEVICES=all hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("1", "0", |index| {
                doctor("gfx90a,gfx90a", &[("ROCR_VISIBLE_DEVICES", "1"), ("HIP_VISIBLE_DEVICES", index)])
            })
            .says("counts among the 1 GPU that ROCR_VISIBLE_DEVICES=1 leaves"),
            command(",0", "0,", |list| doctor("gfx90a", &[("ROCR_VISIBLE_DEVICES", list)])).says("empty entry"),
        ],
    }

    VARIABLE_IGNORED {
        name: "variable-ignored",
        severity: Warning,
        problem: "The runtime ignores one of its variables, or the rest of a list from some entry on, and says \
            nothing about it.",
        help: "spell the value as the runtime reads it, or unset the variable",
        reference: "ROCr, flag.h and amd_filter_device.cpp; HIP, rocdevice.cpp",
        example: Shell ["HSA_XNACK=true hsa-loader doctor"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("0, 1", "0,1,2", |list| doctor("gfx90a,gfx90a", &[("HIP_VISIBLE_DEVICES", list)])).says("` 1`"),
            command("true", "1", |value| doctor("gfx90a:xnack+", &[("HSA_XNACK", value)])),
            command("HSA_OVERRIDE_GFX_VERSION_0", "HSA_OVERRIDE_GFX_VERSION_1", |name| {
                doctor("gfx1031", &[(name, "10.3.0")])
            }),
        ],
    }
}

impl Machine {
    pub(super) fn check_rocr_mask(&self, notes: &mut Notes) {
        self.rocr_mask().into_iter().for_each(|mask| self.check_mask(&mask, notes));
    }

    pub(super) fn check_hip_mask(
        &self,
        of_rocr: &[VisibleGpu],
        hip: Option<&RocmLibrary>,
        notes: &mut Notes,
    ) {
        let Some(mask) = self.hip_mask(of_rocr, hip) else { return };
        self.check_mask(&mask, notes);
        if mask.variable == HIP_MASK && self.variables.get(CUDA_MASK).is_some() {
            notes.fine(Area::Variables, format!("{} yields to {HIP_MASK}", self.variables.shown(CUDA_MASK)));
        }
    }

    fn check_mask(&self, mask: &Mask, notes: &mut Notes) {
        let (setting, Mask { offered, picked, .. }) = (self.variables.shown(mask.variable), mask);
        let finding = |rule, message| Finding::new(rule, message).with_help(self.mask_remedy(mask));
        // -1 is the usual way to end a list.
        let stop = mask.stop.as_deref().filter(|entry| *entry != "-1");
        let why = || stop.map(|entry| format!(": {}", self.why_it_stops(mask, entry))).unwrap_or_default();
        let left = format!("{} of {}", picked.len(), counted(*offered, "GPU"));
        let finding = match stop {
            _ if *offered == 0 => return,
            _ if mask.stops_rocr() => {
                finding(Rule::GPUS_HIDDEN, format!("{setting} has an empty entry, so ROCr does not start"))
            }
            _ if picked.is_empty() => {
                finding(Rule::GPUS_HIDDEN, format!("{setting} hides every GPU{}", why()))
            }
            Some(_) if picked.len() < *offered => {
                finding(Rule::VARIABLE_IGNORED, format!("{setting} leaves only {left}{}", why()))
            }
            _ => return notes.fine(Area::Variables, format!("{setting} leaves {left}")),
        };
        notes.add(Area::Variables, finding);
    }

    fn why_it_stops(&self, mask: &Mask, entry: &str) -> String {
        let among = counted(mask.offered, "GPU");
        let is_stacked = mask.variable != ROCR_MASK && self.variables.get(ROCR_MASK).is_some();
        match entry.parse::<usize>().ok().filter(|index| index.to_string() == entry) {
            Some(index) if index < mask.offered => format!("the list ends where {index} is repeated"),
            Some(_) if is_stacked => {
                format!("it counts among the {among} that {} leaves, from 0", self.variables.shown(ROCR_MASK))
            }
            Some(index) => format!("there is no GPU {index}: it counts among {among}, from 0"),
            None if entry.is_empty() => "the list ends at its empty entry".into(),
            None => {
                format!("the list ends at `{}`, which is neither an index nor one GPU's UUID", escaped(entry))
            }
        }
    }

    /// Keeps the GPUs that the list seems to mean.
    fn mask_remedy(&self, mask: &Mask) -> String {
        let words =
            self.variables.get(mask.variable).unwrap_or_default().split([',', ';', ' ', '[', ']', '"', '\'']);
        let written = words.flat_map(|word| word.trim().parse()).filter(|index| *index < mask.offered);
        let meant = indexmap::IndexSet::<_>::from_iter(mask.picked.iter().copied().chain(written));
        // The same list twice, as a scheduler sets it, means all that the first leaves.
        let is_repeat =
            mask.variable != ROCR_MASK && self.variables.get(mask.variable) == self.variables.get(ROCR_MASK);
        match mask.variable {
            variable if !meant.is_empty() && !is_repeat => {
                format!("run `export {variable}={}`", mask_value(meant))
            }
            HIP_MASK if self.variables.get(CUDA_MASK).is_some() => {
                format!("run `unset {HIP_MASK} {CUDA_MASK}`")
            }
            variable => format!("run `unset {variable}`"),
        }
    }
}
