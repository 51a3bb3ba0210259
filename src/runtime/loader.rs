//! From a file to a module: pick, verify, load.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::admission::{self, Definition};
use super::module::{check_namesakes, reject_with};
use super::{Device, Module, Runtime};
use crate::code_object::Kernel;
use crate::container::{Scan, scan, scan_path};
use crate::error::{Error, Missing, Result, Unavailable};
use crate::input::Selection;
use crate::report::Report;
use crate::verify::{Capability, Verified, Verifier};

/// Loads code on a GPU where there is one, and otherwise does the software checks and says why.
///
/// ```
/// let loaded = hsa_loader::Loader::new().load_file("examples/saxpy.hsaco")?;
/// match loaded.module() {
///     Ok(module) => println!("saxpy is at {:#x}", module.kernel("saxpy")?.kernel_object()),
///     Err(why) => println!("verified only: {why}"),
/// }
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Loader {
    verifier: Verifier,
    library: Option<PathBuf>,
    device: Option<Device>,
    definitions: Vec<Definition>,
    checks_code_at_load: bool,
    skips_init_and_fini: bool,
    /// Opened on the first load, and kept for the later ones.
    runtime: Arc<OnceLock<Result<Runtime, Unavailable>>>,
}

impl Loader {
    /// With a strict verifier, and the runtime from its usual places.
    pub fn new() -> Self {
        Self::default()
    }

    /// Verifies with these settings. Where there is a GPU, it and its runtime take the place of the verifier's
    /// [`target`](Verifier::target) and [`rocm`](Verifier::rocm).
    #[must_use]
    pub fn verifier(self, verifier: Verifier) -> Self {
        Self { verifier, ..self }
    }

    /// Whether to check every kernel's machine code before anything is loaded, rather than each one's at its first
    /// use, which is the default.
    #[must_use]
    pub fn check_code_at_load(self, checks_code_at_load: bool) -> Self {
        Self { checks_code_at_load, ..self }
    }

    /// Whether kernels of the kind `init` run at the load, and those of `fini` at the unload. They do by default, as in
    /// HIP. They are the constructors and destructors of globals, and like any kernel they can write anywhere. Without
    /// them, a load runs none of the object's code.
    #[must_use]
    pub fn init_and_fini(self, runs: bool) -> Self {
        Self { skips_init_and_fini: !runs, ..self }
    }

    /// Opens ROCr from this file alone. If it cannot be used, each load fails with [`Error::Unavailable`].
    ///
    /// # Safety
    /// As for [`Runtime::open_library`].
    #[must_use]
    pub unsafe fn runtime_library(self, library: impl Into<PathBuf>) -> Self {
        Self { library: Some(library.into()), runtime: Arc::default(), ..self }
    }

    /// Opens no runtime, and does the software checks as on a machine without ROCm.
    ///
    /// ```
    /// let loaded = hsa_loader::Loader::new().software_only().load_file("examples/saxpy.hsaco")?;
    /// assert!(loaded.module().is_err() && loaded.kernel("saxpy").is_ok());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    #[must_use]
    pub fn software_only(self) -> Self {
        let why = Unavailable::no_runtime("no runtime was asked for".into());
        Self { library: None, device: None, runtime: Arc::new(Err(why).into()), ..self }
    }

    /// Loads on this device, rather than on the first that the file has code for.
    #[must_use]
    pub fn device(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Defines a variable that the code uses and leaves undefined. Each module gets its own copy in device
    /// memory, starting with `value`. [`Module::global`] finds it there.
    ///
    #[doc = on_a_gpu!()]
    /// let loader = hsa_loader::Loader::new().define("scale", 7_u32.to_le_bytes());
    /// let module = loader.load_file("tests/fixtures/external.hsaco")?.into_module()?;
    /// assert_eq!(module.global("scale")?.read()?, 7_u32.to_le_bytes());
    /// # Ok::<(), hsa_loader::Error>(())
    /// ```
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        let name = name.into();
        self.definitions.retain(|definition| definition.0 != name);
        self.definitions.push((name, value.into()));
        self
    }

    /// The device that an input would be loaded on: the first that it has code for, or else the first of all.
    /// Fails with [`Error::Unavailable`] if there is none.
    pub(crate) fn device_for(&self, scan: &Scan) -> Result<Device> {
        if let Some(device) = &self.device {
            return Ok(device.clone());
        }
        let runtime = self.runtime()?;
        let covered = |device: &&Device| {
            runtime.devices().len() == 1
                || Selection::new(scan.clone(), device.target()).problems().is_empty()
        };
        runtime.usable_devices().find(covered).cloned().map_or_else(|| runtime.default_device(), Ok)
    }

    fn runtime(&self) -> Result<&Runtime> {
        let opened = match self.runtime.get() {
            Some(opened) => opened,
            None => {
                let opened = available(match &self.library {
                    // SAFETY: whoever named the library vouched for it.
                    Some(library) => unsafe { Runtime::open_library(library) },
                    None => Runtime::open(),
                })?;
                self.runtime.get_or_init(|| opened)
            }
        };
        opened.as_ref().map_err(|unavailable| Error::Unavailable(unavailable.clone()))
    }

    /// Loads a file or a directory, as [`load`](Self::load) does.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Loaded> {
        self.load(scan_path(path)?)
    }

    /// Loads a file from memory, as [`load`](Self::load) does. The code is copied, which `load(bytes.into())` saves for
    /// a `Vec` or a `&'static [u8]`.
    pub fn load_bytes(&self, file: &[u8]) -> Result<Loaded> {
        self.load(scan(file))
    }

    /// With a GPU, verifies and loads each bundle's best entry for it. Without one, verifies every entry.
    ///
    /// # Errors
    /// [`Error::Rejected`] if a check fails, the device gets no code, or ROCr refuses an object. The lack of a GPU
    /// is no error: [`Loaded::module`] tells it. But a [`runtime_library`](Self::runtime_library) that cannot be used
    /// is [`Error::Unavailable`].
    pub fn load(&self, scan: Scan) -> Result<Loaded> {
        let device = match available(self.device_for(&scan))? {
            Err(why) if why.missing == Missing::Runtime && self.library.is_some() => return Err(why.into()),
            device => device,
        };
        // Undefined symbols are looked up in the definitions instead.
        let verifier = self
            .verifier
            .clone()
            .capability(Capability::ExternalSymbols)
            .defer_code(!self.checks_code_at_load);
        let verifier = if device.is_ok() { verifier.for_any_release() } else { verifier };
        let verified =
            verifier.verify_all_for_loading(scan, device.as_ref().ok().map(Device::target), |object| {
                reject_with(object, admission::unresolved(object, &self.definitions))
            });
        let (objects, reports) = verified.map_err(|error| match (error, &device) {
            (Error::Rejected { reports }, Ok(device)) => Error::Rejected {
                reports: reports.into_iter().map(|it| device.limits().explain_override(it)).collect(),
            },
            (error, _) => error,
        })?;
        let module = match device {
            Ok(device) => {
                Ok(Module::load(&device.0, &objects, &self.definitions, !self.skips_init_and_fini)?)
            }
            Err(unavailable) => Err(unavailable),
        };
        Ok(Loaded { objects, reports, module })
    }
}

/// Sets the lack of a GPU apart from real failures.
fn available<T>(result: Result<T>) -> Result<Result<T, Unavailable>> {
    match result {
        Err(Error::Unavailable(unavailable)) => Ok(Err(unavailable)),
        other => other.map(Ok),
    }
}

/// What a [`Loader`] made of a file: verified objects, and a module if there is a GPU.
///
/// ```
/// let loaded = hsa_loader::Loader::new().load_file("examples/saxpy.hsaco")?;
/// assert_eq!(loaded.kernel("saxpy")?.explicit_arguments().count(), 4);
/// assert!(loaded.reports().iter().all(|report| report.is_ok()));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loaded {
    objects: Vec<Verified>,
    reports: Vec<Report>,
    module: Result<Module, Unavailable>,
}

impl Loaded {
    /// The module on the GPU, or why there is none.
    pub fn module(&self) -> Result<&Module, &Unavailable> {
        self.module.as_ref()
    }

    /// The module on the GPU, for a program that cannot do without one.
    pub fn into_module(self) -> Result<Module> {
        self.module.map_err(Error::Unavailable)
    }

    /// With a GPU, the objects that were loaded on it. Without one, every code object in the file.
    pub fn objects(&self) -> &[Verified] {
        &self.objects
    }

    /// A report on everything that was checked. There may be warnings, but no errors.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// The first kernel with this name or descriptor symbol, as it was verified. Like [`Module::kernel`], it refuses
    /// a name that stands for unlike kernels of one target. It checks the kernel's machine code in each of the
    /// [`objects`](Self::objects) that has it.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>> {
        let target = self
            .objects
            .iter()
            .find(|object| object.find_kernel(name).is_some())
            .map(|object| object.target());
        // With a GPU all the objects are for it, whether or not their targets are spelled alike.
        let together =
            self.objects.iter().filter(|object| self.module.is_ok() || Some(object.target()) == target);
        check_namesakes(together, name)?;
        let mut first = None;
        for object in &self.objects {
            if let Some((_, kernel)) = object.find_kernel(name) {
                object.admit_kernel(&kernel)?;
                first.get_or_insert(kernel);
            }
        }
        first.ok_or_else(|| Kernel::not_found(name, self.objects.iter().flat_map(|object| object.kernels())))
    }
}

impl Device {
    /// Picks this device's code from a file, verifies it strictly, and loads it. A [`Loader`] has more settings.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        Loader::new().device(self).load_file(path)?.into_module()
    }

    /// As [`load_file`](Self::load_file), from memory.
    pub fn load_bytes(&self, file: &[u8]) -> Result<Module> {
        Loader::new().device(self).load_bytes(file)?.into_module()
    }

    /// Loads an object that was verified before.
    pub fn load(&self, object: &Verified) -> Result<Module> {
        Module::load(&self.0, std::slice::from_ref(object), &[], true)
    }
}
