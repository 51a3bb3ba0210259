//! AMD's GPUs on the PCI bus, whether or not a driver has taken them.

use std::fs;

use super::host::system_text;
use crate::base::text::escaped;

const DEVICES: &str = "/sys/bus/pci/devices";

pub(super) struct PciGpu {
    pub(super) address: String,
    /// The vendor and the device, as `lspci -n` prints them.
    pub(super) id: String,
    pub(super) driver: Option<String>,
}

/// The error says what could not be read.
pub(super) fn amd_gpus() -> Result<Vec<PciGpu>, String> {
    let mut gpus = Vec::new();
    for entry in
        fs::read_dir(DEVICES).map_err(|error| format!("{DEVICES} cannot be read: {error}"))?.flatten()
    {
        let address = escaped(&entry.file_name().to_string_lossy());
        let text = system_text(entry.path().join("uevent"))
            .map_err(|error| format!("{DEVICES}/{address}/uevent cannot be read: {error}"))?;
        gpus.extend(PciGpu::parse(address, &text));
    }
    gpus.sort_by(|a, b| a.address.cmp(&b.address));
    Ok(gpus)
}

impl PciGpu {
    /// Such as the ES1000 on a server's board. amdgpu has no device in this range of ids.
    pub(super) fn is_ancient(&self) -> bool {
        ("1002:3000".."1002:6600").contains(&self.id.as_str())
    }

    fn parse(address: String, uevent: &str) -> Option<Self> {
        const DISPLAY: u32 = 0x03;
        const ACCELERATOR: u32 = 0x12;
        let value = |key| uevent.lines().find_map(|line| line.strip_prefix(key));
        let (id, class) = (value("PCI_ID=")?, u32::from_str_radix(value("PCI_CLASS=")?, 16).ok()?);
        (id.starts_with("1002:") && matches!(class >> 16, DISPLAY | ACCELERATOR)).then(|| Self {
            address,
            id: escaped(&id.to_lowercase()),
            driver: value("DRIVER=").map(escaped),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys are those of `pci_uevent` in Linux.
    #[test]
    fn a_cards_audio_function_and_another_vendors_gpu_are_left_out() {
        let is_gpu =
            |class, id| PciGpu::parse(String::new(), &format!("PCI_CLASS={class}\nPCI_ID={id}\n")).is_some();
        assert!(
            is_gpu("30000", "1002:744C") && is_gpu("38000", "1002:740F") && is_gpu("120000", "1002:74A1")
        );
        assert!(!is_gpu("40300", "1002:AB30") && !is_gpu("30000", "10DE:2684"));
    }
}
