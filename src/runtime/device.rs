//! The runtime, and its GPUs.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hsa_sys::{Api, HSA_AMD_AGENT_INFO_MEMORY_AVAIL, HSA_DEVICE_TYPE_GPU, hsa_agent_t};

use super::agent::Agent;
use super::diagnosis;
use super::session::Session;
use crate::error::{Error, Result};
use crate::launch::DeviceLimits;
use crate::target::{PciAddress, Target};

/// ROCr, initialised. Once opened, it stays so while this, or anything that came from it, lives.
///
/// ROCr counts its users, so a process may open it many times, also beside its own calls to `hsa_init`.
///
#[doc = on_a_gpu!()]
/// let runtime = hsa_loader::Runtime::open()?;
/// for device in runtime.devices() {
///     println!("{}: {} with {} compute units", device.name(), device.target(), device.compute_units());
/// }
/// assert_eq!(runtime.default_device()?.target(), runtime.devices()[0].target());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Runtime {
    session: Arc<Session>,
    devices: Vec<Device>,
}

impl Runtime {
    /// Opens `libhsa-runtime64.so.1` from the dynamic loader's path, else from `$ROCM_PATH`, else from
    /// `/opt/rocm`. Fails with [`Error::Unavailable`] if the library, the driver or the permission is missing.
    pub fn open() -> Result<Self> {
        Self::describe(Session::open()?)
    }

    /// As [`open`](Self::open), from this file alone.
    ///
    /// # Safety
    /// Opening a library runs its initialisers, which must be sound. If it has HSA's functions, it must be ROCr.
    pub unsafe fn open_library(library: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        Self::describe(unsafe { Session::open_library(library.as_ref()) }?)
    }

    /// Uses the ROCr that someone else has initialised, from this file or name, and calls neither `hsa_init` nor
    /// `hsa_shut_down`. That suits a tools library or a plug-in, which must not keep the runtime alive.
    ///
    /// # Safety
    /// The library must be ROCr. After the process's last `hsa_shut_down`, neither the result nor anything that came
    /// from it may be used, except for [`raw_api`](Self::raw_api), and only a `Runtime` or a [`Device`] may be dropped.
    pub unsafe fn attach(library: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller keeps the runtime initialised.
        Self::describe(unsafe { Session::attach(library.as_ref()) }?)
    }

    fn describe(session: Session) -> Result<Self> {
        let session = Arc::new(session);
        let agents =
            session.agents(HSA_DEVICE_TYPE_GPU)?.into_iter().map(|agent| Agent::describe(&session, agent));
        let devices = agents
            .filter_map(Result::transpose)
            .map(|agent| Ok(Device(Arc::new(agent?))))
            .collect::<Result<_>>()?;
        Ok(Self { session, devices })
    }

    /// The name or path that the library was opened by.
    pub fn library(&self) -> &Path {
        &self.session.library
    }

    /// ROCr's own build version, such as `1.14.0` in ROCm 6.3. It is not ROCm's number.
    pub fn version(&self) -> Result<String> {
        self.session.build_version()
    }

    /// The GPUs, in ROCr's order. There may be none.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The first GPU. One that `HSA_OVERRIDE_GFX_VERSION` makes pose as another architecture can run no code, and is
    /// passed over. Fails with [`Error::Unavailable`] if there is none.
    pub fn default_device(&self) -> Result<Device> {
        let why = || Error::Unavailable(diagnosis::why_no_gpu(self.library()));
        self.usable_devices().next().cloned().ok_or_else(why)
    }

    pub(super) fn usable_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| !device.limits().poses_as_another_architecture())
    }

    /// The GPU behind one of ROCr's handles, or `None` for another kind of agent.
    pub fn device_of(&self, agent: hsa_agent_t) -> Option<&Device> {
        self.devices.iter().find(|device| device.raw_agent() == agent)
    }

    /// The entry points of this copy of ROCr, for calls of your own.
    #[inline]
    pub fn raw_api(&self) -> &Api {
        &self.session.api
    }
}

/// One GPU. It keeps the runtime initialised.
///
#[doc = on_a_gpu!()]
/// let device = hsa_loader::Runtime::open()?.default_device()?;
/// let module = device.load_file("examples/saxpy.hsaco")?;
/// assert!(module.objects().all(|object| object.target().unwrap().runs_on(device.target())));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(pub(super) Arc<Agent>);

/// Such as `GPU 1 (gfx942 at 0000:04:00.0)`, which tells two equal GPUs apart.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Device {
    /// Its place in [`Runtime::devices`], by which messages name it. HIP's number is the same, unless
    /// `HIP_VISIBLE_DEVICES` is set.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// The product name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its processor, with xnack and sramecc as this process has them. Code is selected by it.
    ///
    /// Under `HSA_OVERRIDE_GFX_VERSION` it is the claimed one, and [`DeviceLimits::real_processor`] the real one.
    pub fn target(&self) -> Target {
        self.0.limits.target
    }

    /// What it allows a launch.
    pub fn limits(&self) -> &DeviceLimits {
        &self.0.limits
    }

    /// Where it sits on the PCI bus. HIP and `lspci` give the same, however they number the GPUs.
    pub fn pci_address(&self) -> PciAddress {
        self.0.pci_address
    }

    /// The name by which `ROCR_VISIBLE_DEVICES` and `HIP_VISIBLE_DEVICES` can pick it. A GPU with none gives `GPU-XX`.
    pub fn uuid(&self) -> &str {
        &self.0.uuid
    }

    /// The number of compute units.
    pub fn compute_units(&self) -> u32 {
        self.0.compute_units
    }

    /// Its native wave size.
    pub fn wavefront_size(&self) -> u32 {
        self.0.wavefront_size
    }

    /// The size of its own memory.
    pub fn memory_bytes(&self) -> u64 {
        self.0.memory.map_or(0, |pool| pool.size as u64)
    }

    /// How much of its own memory no process uses now. ROCr 5.2 cannot tell.
    pub fn free_memory_bytes(&self) -> Result<u64> {
        // SAFETY: the agent is the session's, and the attribute is a 64-bit number.
        unsafe { self.0.session.agent_info(self.0.handle, HSA_AMD_AGENT_INFO_MEMORY_AVAIL.0) }
    }

    /// ROCr's handle, for calls through [`sys`](crate::sys). It is valid while this device lives.
    pub fn raw_agent(&self) -> hsa_agent_t {
        self.0.handle
    }
}
