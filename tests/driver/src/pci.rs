//! The GPUs as sysfs has them on the PCI bus, whether or not the module is loaded.

use crate::settings::{Access, SETTINGS};
use crate::topology::pci_bus;

pub(crate) const DEVICES: &str = "/sys/bus/pci/devices";

pub(crate) fn addresses() -> Vec<String> {
    let count = if SETTINGS.access == Access::Wsl { 0 } else { SETTINGS.gpus.len() };
    (0..count).map(|gpu| format!("0000:{:02x}:00.0", pci_bus(gpu))).collect()
}

/// The text of a file, given its path below [`DEVICES`].
pub(crate) fn file(path: &str) -> Option<String> {
    let address = path.strip_prefix('/')?.strip_suffix("/uevent")?;
    let driver = if SETTINGS.access.has_module() { "DRIVER=amdgpu\n" } else { "" };
    let text = format!("{driver}PCI_CLASS=38000\nPCI_ID=1002:FFFF\nPCI_SLOT_NAME={address}\n");
    addresses().iter().any(|it| it == address).then_some(text)
}
