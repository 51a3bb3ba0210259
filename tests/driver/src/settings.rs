//! The simulated machine, read once from the environment.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::system::fatal;

/// A GPU's place in `SIMULATED_GPUS`.
pub(crate) type GpuIndex = usize;

const MAX_GPUS: usize = 16;

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::from_environment);

pub(crate) struct Settings {
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) access: Access,
    pub(crate) trace: Option<PathBuf>,
    /// A folder whose files stand in for those of the machine.
    pub(crate) root: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Access {
    Granted,
    Forbidden,
    /// The module is not loaded.
    Absent,
    /// It is, but this container has no `/dev/kfd`.
    NotPassed,
    /// There is `/dev/dxg` instead, and no GPU on the PCI bus.
    Wsl,
    /// At the first request, as a runtime might that does not fit the driver.
    Aborts,
    Hangs,
    /// Opening it never returns.
    Wedged,
}

impl Access {
    pub(crate) fn has_module(&self) -> bool {
        !matches!(self, Self::Absent | Self::Wsl)
    }
}

pub(crate) struct Gpu {
    pub(crate) major: u32,
    pub(crate) minor: u32,
    pub(crate) stepping: u32,
    pub(crate) can_xnack: bool,
    /// Whether the host can map the GPU's memory.
    pub(crate) has_large_bar: bool,
    pub(crate) has_pcie_atomics: bool,
    pub(crate) has_svm: bool,
    pub(crate) is_apu: bool,
    /// The `errno` with which its render node does not open.
    pub(crate) refusal: Option<i32>,
}

impl Settings {
    fn from_environment() -> Self {
        let word = |name| env::var(name).map(|value| value.trim().to_ascii_lowercase());
        let list = word("SIMULATED_GPUS").unwrap_or_else(|_| "gfx90a".to_owned());
        let gpus: Vec<Gpu> = list
            .split_terminator(',')
            .map(|name| {
                Gpu::parse(name.trim()).unwrap_or_else(|| {
                    fatal(format!(
                        "SIMULATED_GPUS: {name:?} is not like gfx1030 or gfx90a:xnack+:large-bar:no-atomics"
                    ))
                })
            })
            .collect();
        if gpus.len() > MAX_GPUS {
            fatal(format!("SIMULATED_GPUS: more than {MAX_GPUS} GPUs"));
        }
        let access = match word("SIMULATED_KFD").unwrap_or_default().as_str() {
            "" => Access::Granted,
            "forbidden" => Access::Forbidden,
            "absent" => Access::Absent,
            "not-passed" => Access::NotPassed,
            "wsl" => Access::Wsl,
            "aborts" => Access::Aborts,
            "wedged" => Access::Wedged,
            "hangs" => Access::Hangs,
            other => fatal(format!("SIMULATED_KFD: {other:?} is none of the values in the README")),
        };
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        Self { gpus, access, trace: path("SIMULATED_TRACE"), root: path("SIMULATED_ROOT") }
    }
}

impl Gpu {
    /// A processor's name is a decimal major version, then a hexadecimal minor version and stepping.
    fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let digits = parts.next()?.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        let major = major.parse::<u8>().ok()?.into();
        let (mut can_xnack, mut has_large_bar, mut has_pcie_atomics) = (false, false, true);
        let (mut has_svm, mut is_apu, mut refusal) = (false, false, None);
        for suffix in parts {
            match suffix {
                "xnack+" => can_xnack = true,
                "large-bar" => has_large_bar = true,
                "no-atomics" => has_pcie_atomics = false,
                "svm" => has_svm = true,
                "apu" => is_apu = true,
                "no-render-node" => refusal = Some(libc::ENOENT),
                "forbidden" => refusal = Some(libc::EACCES),
                "withheld" => refusal = Some(libc::EPERM),
                _ => return None,
            }
        }
        Some(Self {
            major,
            minor: rest >> 4,
            stepping: rest & 0xf,
            can_xnack,
            has_large_bar,
            has_pcie_atomics,
            has_svm,
            is_apu,
            refusal,
        })
    }
}
