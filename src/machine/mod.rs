//! The driver, the GPUs, the variables and the ROCm libraries of this machine, read without running any of ROCm.

mod cause;
mod device_file;
mod doorbell;
mod driver;
mod gpu;
mod hiding;
mod host;
mod libraries;
mod mappings;
mod mask;
mod native;
mod notes;
mod pci;
mod posing;
mod render_nodes;
mod target_list;
mod variables;
mod view;
mod wsl;
mod xnack;

use std::io;
use std::time::Duration;

pub(crate) use cause::{cause, opened_rocr, would_crash};
use device_file::{Access, Opener};
use gpu::{Gpu, Topology};
pub(crate) use host::Host;
pub(crate) use libraries::{
    Installation, RocmLibrary, active_python_environment, check_loaded, environment_of_interpreter,
    examine_paths, usual_places_of_rocr,
};
pub use mappings::file_mapped_at;
#[cfg(test)]
pub(crate) use mappings::mappings_in;
pub(crate) use mappings::own_mappings;
pub(crate) use mask::mask_value;
pub use notes::Area;
pub(crate) use notes::Notes;
use variables::Variables;
pub use view::VisibleGpu;

use crate::base::limits;
use crate::rule::Topic;
use crate::target::OVERRIDE_VARIABLE;

impl Topic {
    pub(crate) const MACHINE: Self = Self(&[
        driver::RULES,
        device_file::RULES,
        render_nodes::RULES,
        doorbell::RULES,
        wsl::RULES,
        posing::RULES,
        hiding::RULES,
    ]);
}

pub(crate) struct Machine {
    pub(crate) host: Host,
    pub(crate) variables: Variables,
    /// Whether a device file has not opened in time.
    pub(crate) is_hung: bool,
    kfd: Access,
    /// Under WSL, which has it in place of `/dev/kfd`.
    dxg: Option<Access>,
    topology: io::Result<Topology>,
}

impl Machine {
    pub(crate) fn read() -> Self {
        Self::read_within(limits::RUNTIME_START)
    }

    /// It opens the device files, as ROCr would, and closes them at once. `patience` is for a driver that hangs there.
    pub(crate) fn read_within(patience: Duration) -> Self {
        let mut opener = Opener::new(patience);
        let (host, kfd) = (Host::read(), opener.open(driver::KFD));
        let dxg = (host.is_wsl && kfd == Access::Missing).then(|| opener.open(host::DXG));
        let topology = Topology::read(&mut opener);
        Self { host, variables: Variables::read(), kfd, dxg, topology, is_hung: opener.has_hung }
    }

    fn gpus(&self) -> &[Gpu] {
        self.topology.as_ref().map_or(&[], |topology| &topology.gpus)
    }

    /// For a runtime that does not start, or shows no GPU, although nothing is known to be wrong.
    pub(crate) fn start_advice(&self) -> Option<&'static str> {
        let is_set = |name| self.variables.get(name).is_some();
        match self.dxg {
            None if is_set("HSA_TOOLS_LIB") => {
                Some("run `unset HSA_TOOLS_LIB`, since ROCr starts the tools in it too")
            }
            Some(_) if is_set(mask::ROCR_MASK) || is_set(OVERRIDE_VARIABLE) => Some(
                "try `unset ROCR_VISIBLE_DEVICES HSA_OVERRIDE_GFX_VERSION`, which cannot be judged under WSL",
            ),
            Some(_) => Some(wsl::WSL_HELP),
            None => None,
        }
    }

    /// What lies between the GPUs and ROCr's list of them, but for the overrides.
    pub(crate) fn check(&self, rocr: Option<&RocmLibrary>, notes: &mut Notes) {
        self.note_unjudged_variables(notes);
        if let Some(dxg) = &self.dxg {
            return self.check_wsl(dxg, rocr, notes);
        }
        self.check_driver(notes);
        self.check_gpus(notes);
        self.check_doorbells(rocr, notes);
        self.check_rocr_mask(notes);
    }

    fn note_unjudged_variables(&self, notes: &mut Notes) {
        if self.topology.as_ref().is_ok_and(|it| it.unread.is_empty()) && !self.counted_gpus().is_empty() {
            return;
        }
        for name in
            self.variables.0.keys().filter(|it| it.starts_with(OVERRIDE_VARIABLE) || *it == mask::ROCR_MASK)
        {
            let setting = self.variables.shown(name);
            notes.unknown(
                Area::Variables,
                format!("whether {setting} suits the GPUs: the driver does not show them all"),
            );
        }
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
        self.check_atomics(&gpus, notes);
        order
    }
}
