//! The kernel's module and `/dev/kfd`.

use std::fs;
use std::io::ErrorKind;

use super::device_file::{Access, forbidden};
use super::host::system_text;
use super::pci::{PciGpu, amd_gpus};
use super::{Area, Machine, Notes};
use crate::base::group::grouped;
use crate::base::text::{escaped, escaped_path, some_of};
use crate::report::Finding;
use crate::rule::{Rule, rules};
use crate::target::NODES;

rules! {
    DEVICE_UNAVAILABLE {
        name: "device-unavailable",
        severity: Error,
        attributes: [AlwaysStopsLoading],
        problem: "A GPU was required, but the runtime, the driver, the permission or the GPU itself is \
            missing. `doctor` reports it only for a machine with no AMD GPU, and has a rule for each other cause.",
        help: "use a machine with an AMD GPU, or pass one through to this virtual machine",
        reference: "HSA Runtime Programmer's Reference Manual, \"Initialization and shut down\"",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: none starts without the driver or the permission. It \
            is reported only where a GPU is required.",
        example: Shell ["ROCR_VISIBLE_DEVICES= hsa-loader load kernel.hsaco --require-device"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("", "gfx90a", |gpus| load(Rocr::V6_3_3, &sample().0, &[("SIMULATED_GPUS", gpus)])),
            command("", "gfx90a", |gpus| doctor(gpus, &[])).says("no AMD GPU"),
        ],
    }

    DRIVER_UNAVAILABLE {
        name: "driver-unavailable",
        severity: Error,
        problem: "The amdgpu kernel driver is not loaded, has not taken the GPU, does not answer, or was not \
            given to the container. It is a warning for one GPU beside others that work.",
        help: "load the driver with `sudo modprobe amdgpu`",
        reference: "Linux, drivers/gpu/drm/amd/amdkfd",
        evidence: "Run on ROCr 5.2.3, 6.3.3 and 7.2.4: none starts without `/dev/kfd`, and each finds its GPUs \
            in the driver's topology.",
        example: Text ["docker run rocm/pytorch   # with no --device /dev/kfd --device /dev/dri"],
        #[ignore = "needs the command and ROCr"]
        cases: [
            command("absent", "", |access| doctor("gfx90a", &[("SIMULATED_KFD", access)])).says("no amdgpu driver"),
            command("not-passed", "", |access| doctor("gfx90a", &[("SIMULATED_KFD", access)])).says("/dev/kfd"),
        ],
    }
}

pub(super) const KFD: &str = "/dev/kfd";
pub(super) const KERNEL_LOG: &str = "`sudo dmesg | grep -E 'amdgpu|kfd'`";

fn unavailable(message: String, help: String) -> Finding {
    Finding::new(Rule::DRIVER_UNAVAILABLE, message).with_help(help)
}

/// The remedy for a module that is kept from loading, if it is.
fn unblocking() -> Option<String> {
    let blocks = |word: &&str| match word.split_once('=') {
        Some(("modprobe.blacklist" | "module_blacklist" | "rd.driver.blacklist", list)) => {
            list.split(',').any(|module| module == "amdgpu")
        }
        _ => ["nomodeset", "amdgpu.modeset=0"].contains(word),
    };
    if let Some(word) = system_text("/proc/cmdline").unwrap_or_default().split(' ').find(blocks) {
        return Some(format!("take `{}` off the kernel's command line, and restart", escaped(word)));
    }
    let is_blocking = |line: &str| line.split_whitespace().eq(["blacklist", "amdgpu"]);
    let file = fs::read_dir("/etc/modprobe.d").ok()?.flatten().map(|entry| entry.path()).find(|file| {
        file.extension().is_some_and(|it| it == "conf")
            && system_text(file).is_ok_and(|text| text.lines().any(is_blocking))
    })?;
    Some(format!("run `sudo modprobe amdgpu`, and take `blacklist amdgpu` out of {}", escaped_path(&file)))
}

impl Machine {
    pub(super) fn check_driver(&self, notes: &mut Notes) {
        let has_gpus =
            self.topology.as_ref().is_ok_and(|it| it.gpus.len() + it.withheld + it.unread.len() > 0);
        let findings = match &self.topology {
            Ok(_) if !has_gpus => self.untaken_gpus(notes),
            Err(error) if error.kind() == ErrorKind::NotFound && self.kfd == Access::Missing => {
                self.untaken_gpus(notes)
            }
            Ok(_) => [self.check_kfd(notes), self.untaken_gpus(notes)].concat(),
            Err(error) => {
                notes.unknown(Area::Gpus, format!("which GPUs there are: {NODES} cannot be read: {error}"));
                self.check_kfd(notes)
            }
        };
        findings.into_iter().for_each(|finding| notes.add(Area::Driver, finding));
    }

    fn check_kfd(&self, notes: &mut Notes) -> Vec<Finding> {
        let passing = self.host.container.map(|container| container.passing(&[KFD, "/dev/dri"]));
        let (message, help) = match &self.kfd {
            Access::Granted => {
                notes.fine(Area::Driver, self.description());
                return Vec::new();
            }
            // With the render nodes that the same group would open.
            Access::Forbidden => {
                let others = self.gpus().iter().filter(|gpu| gpu.access == Access::Forbidden);
                let paths = Vec::from_iter([KFD].into_iter().chain(others.map(|gpu| &*gpu.render_node)));
                return forbidden(&paths, &self.host);
            }
            Access::Untried => return Vec::new(),
            Access::Missing => (
                format!("{KFD} does not exist here, so the amdgpu driver cannot be reached"),
                passing.unwrap_or_else(|| {
                    format!("give {KFD} and /dev/dri to the sandbox that this runs in; with none, run `sudo udevadm trigger`")
                }),
            ),
            Access::Withheld => (
                format!("this process's control group does not allow {KFD}"),
                passing.unwrap_or_else(|| "ask the scheduler for a GPU, as with `srun --gpus=1`".into()),
            ),
            Access::Failed(error) => (
                format!("the amdgpu driver does not answer: opening {KFD} gives {error}"),
                format!("read why with {KERNEL_LOG}; after a GPU reset or a suspend, restart the machine"),
            ),
        };
        vec![unavailable(message, help)]
    }

    fn description(&self) -> String {
        let spaced = |before: &str, text: Option<&str>| {
            text.map(|it| format!("{before}{}", escaped(it))).unwrap_or_default()
        };
        // Only AMD's own build of the module has a version.
        let version = spaced(" ", system_text("/sys/module/amdgpu/version").ok().as_deref());
        let kernel = spaced(" on Linux ", self.host.kernel.as_deref());
        let container = spaced(", under ", self.host.container.map(|it| it.name()));
        format!("amdgpu{version} is loaded{kernel}{container}; {KFD} opens")
    }

    /// The findings on the GPUs that the topology lacks, or on there being none.
    fn untaken_gpus(&self, notes: &mut Notes) -> Vec<Finding> {
        let topology = self.topology.as_ref().ok();
        // Nothing tells which GPU is behind a node that cannot be read.
        if topology.is_some_and(|it| it.withheld + it.unread.len() > 0) {
            return Vec::new();
        }
        let has_others = !self.gpus().is_empty();
        let lack = match topology {
            None => format!("there is no amdgpu driver: {KFD} does not exist"),
            Some(_) => "the amdgpu driver sees no GPU".into(),
        };
        let mut on_the_bus = match amd_gpus() {
            Ok(gpus) => gpus,
            Err(why) => {
                notes.unknown(
                    Area::Gpus,
                    format!("whether the PCI bus has a GPU that the driver lacks: {why}"),
                );
                let passing = self
                    .host
                    .container
                    .map(|it| format!(" on the host, and {}", it.passing(&[KFD, "/dev/dri"])));
                let help = format!("{}{}", Rule::DRIVER_UNAVAILABLE.help(), passing.unwrap_or_default());
                return Vec::from_iter((!has_others).then(|| unavailable(lack, help)));
            }
        };
        on_the_bus.retain(|gpu| !gpu.is_ancient());
        if on_the_bus.is_empty() && !has_others {
            return vec![Finding::new(
                Rule::DEVICE_UNAVAILABLE,
                format!("{lack}, and the PCI bus has no AMD GPU that it could drive"),
            )];
        }
        // The partitions of one GPU differ in their function.
        let slot = |address: &str| address.split('.').next().map(String::from);
        on_the_bus
            .retain(|it| !self.gpus().iter().any(|gpu| slot(&gpu.address.to_string()) == slot(&it.address)));
        let mut findings = Vec::new();
        for (driver, gpus) in grouped(on_the_bus.iter().map(|gpu| (gpu.driver.as_deref(), gpu))) {
            let (state, help) = self.untaken(driver, &gpus);
            match driver {
                Some(driver) if has_others && driver != "amdgpu" => {
                    notes.fine(Area::Gpus, format!("{state}, not to ROCm"))
                }
                _ if has_others => findings.push(unavailable(state, help).into_warning()),
                _ => findings.push(unavailable(format!("{lack}; {state}"), help)),
            }
        }
        findings
    }

    /// What has become of these GPUs, and the remedy.
    fn untaken(&self, driver: Option<&str>, gpus: &[&PciGpu]) -> (String, String) {
        let addresses = some_of(gpus.iter().map(|gpu| &gpu.address));
        let gpu = format!("the AMD GPU at {addresses} ({})", gpus[0].id);
        let (state, help) = match driver {
            None if self.topology.is_err() => (
                format!("{gpu} has no driver"),
                unblocking().unwrap_or_else(|| Rule::DRIVER_UNAVAILABLE.help().into()),
            ),
            None => (
                format!("amdgpu has not taken {gpu}"),
                format!(
                    "read why with {KERNEL_LOG}; a new GPU needs a later kernel or amdgpu-dkms, and its firmware"
                ),
            ),
            Some("amdgpu") => (
                format!("amdgpu drives {gpu}, but not for computing"),
                format!(
                    "read why with {KERNEL_LOG}; \"PCI rejects atomics\" asks for a slot that is wired to the CPU"
                ),
            ),
            Some("radeon") => {
                (format!("{gpu} belongs to radeon"), "use a later GPU: ROCm needs amdgpu".into())
            }
            Some(other) => (
                format!("{gpu} belongs to {other}"),
                format!("give it back with `sudo driverctl set-override {} amdgpu`", gpus[0].address),
            ),
        };
        (state, if self.host.container.is_some() { format!("on the host, {help}") } else { help })
    }
}
