//! The driver, the GPUs, the variables and the ROCm libraries of this machine, read without running any of ROCm.

mod cause;
mod device_file;
mod driver;
mod gpu;
mod hiding;
mod host;
mod libraries;
mod mask;
mod notes;
mod pci;
mod posing;
mod render_nodes;
mod variables;
mod view;
mod wsl;
mod xnack;

use std::io;

pub(crate) use cause::{cause, opened_rocr, would_crash};
use device_file::Access;
use gpu::{Gpu, Topology};
pub(crate) use host::Host;
pub(crate) use libraries::{
    Installation, RocmLibrary, active_python_environment, check_loaded, examine_paths,
};
pub(crate) use mask::mask_value;
pub use notes::Area;
pub(crate) use notes::Notes;
use variables::Variables;
pub use view::VisibleGpu;
use wsl::WSL_HELP;

use crate::report::Finding;
use crate::rule::Topic;

impl Topic {
    pub(crate) const MACHINE: Self = Self(&[
        driver::RULES,
        device_file::RULES,
        render_nodes::RULES,
        wsl::RULES,
        posing::RULES,
        hiding::RULES,
    ]);
}

pub(crate) struct Machine {
    pub(crate) host: Host,
    pub(crate) variables: Variables,
    kfd: Access,
    topology: io::Result<Topology>,
}

impl Machine {
    /// It opens the device files, as ROCr would, and closes them at once.
    pub(crate) fn read() -> Self {
        Self {
            host: Host::read(),
            variables: Variables::read(),
            kfd: Access::of(driver::KFD),
            topology: Topology::read(),
        }
    }

    fn gpus(&self) -> &[Gpu] {
        self.topology.as_ref().map_or(&[], |topology| &topology.gpus)
    }

    /// For a runtime that does not start although nothing is known to be wrong.
    pub(crate) fn with_start_advice(&self, finding: Finding) -> Finding {
        match self.variables.get("HSA_TOOLS_LIB") {
            Some(tools) if !tools.is_empty() => {
                finding.with_help("run `unset HSA_TOOLS_LIB`, since ROCr starts the tools in it too")
            }
            _ if self.is_behind_wsl() => finding.with_help(WSL_HELP),
            _ => finding,
        }
    }

    /// What lies between the GPUs and ROCr's list of them, but for the overrides.
    pub(crate) fn check(&self, rocr: Option<&RocmLibrary>, notes: &mut Notes) {
        if self.is_behind_wsl() {
            return self.check_wsl(rocr, notes);
        }
        self.check_driver(notes);
        self.check_gpus(notes);
        self.check_rocr_mask(notes);
    }

    /// Which of ROCr's GPUs HIP will show, in its order. It reports on the variables that act on them.
    pub(crate) fn check_view(
        &self,
        of_rocr: &[VisibleGpu],
        rocr: Option<&RocmLibrary>,
        hip: Option<&RocmLibrary>,
        notes: &mut Notes,
    ) -> Vec<usize> {
        let order = self.hip_order(of_rocr, hip);
        let gpus = Vec::from_iter(order.iter().map(|index| &of_rocr[*index]));
        self.check_overrides(rocr, &gpus, notes);
        self.check_hip_mask(of_rocr, hip, notes);
        self.check_xnack(&gpus, notes);
        order
    }
}
