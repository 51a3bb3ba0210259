//! Code that is loaded on a device, and the kernels and variables in it.

use std::sync::Arc;

use hsa_sys::hsa_executable_t;

use super::admission::{self, Definition};
use super::agent::Agent;
use super::dry_runs::KnownKernel;
use super::executable::{Executable, External};
use super::memory::{Allocation, Region};
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::error::{Error, Result};
use crate::launch::{ArgumentValue, AsArgument, LaunchChecker, Owner};
use crate::report::Finding;
use crate::rule::Rule;
use crate::verify::Verified;

/// Verified code on one device: one object, or one from each bundle of a library.
///
/// It stays loaded while it, a clone, or any kernel or variable taken from it lives. Unlike HIP, it runs no kernel of the
/// kinds `init` and `fini` by itself.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let module = device.load_file("examples/saxpy.hsaco")?;
/// assert_eq!(module.kernel("saxpy")?.info().explicit_arguments().count(), 4);
/// assert!(module.kernel("daxpy").unwrap_err().to_string().contains("`saxpy`"));
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module {
    executables: Vec<Arc<Executable>>,
}

impl Module {
    pub(super) fn load(agent: &Arc<Agent>, objects: &[Verified], definitions: &[Definition]) -> Result<Self> {
        let externals =
            definitions.iter().map(|definition| define(agent, definition)).collect::<Result<_>>()?;
        let load = |object: &Verified| {
            let mut findings = admission::unresolved(object, definitions);
            findings.extend(admission::mismatch(agent, object));
            reject_with(object, findings)?;
            let executable = Executable::load(agent, object, &externals).map_err(|error| {
                rejection(object, [Finding::new(Rule::RUNTIME_REFUSED, error.to_string())])
            })?;
            reject_with(object, executable.disagreements())?;
            log::debug!("loaded {:?} on {}", **object, agent.limits.target);
            Ok(Arc::new(executable))
        };
        Ok(Self { executables: objects.iter().map(load).collect::<Result<_>>()? })
    }

    /// The objects that were loaded, with their reports.
    pub fn objects(&self) -> impl Iterator<Item = &Verified> {
        self.executables.iter().map(|executable| &executable.object)
    }

    /// The kernel with this name or descriptor symbol. The error suggests the nearest name.
    ///
    /// The first call for a kernel checks its machine code, and an error there is [`Error::Rejected`]. Warnings go
    /// to the log. With [`Loader::check_code_at_load`](crate::Loader::check_code_at_load), the reports have them.
    ///
    /// If several objects have the name, the first is taken. If theirs are launched differently, it is
    /// [`Error::InvalidInput`].
    pub fn kernel(&self, name: &str) -> Result<LoadedKernel> {
        check_namesakes(self.objects(), name)?;
        for executable in &self.executables {
            if let Some((index, kernel)) = executable.object.find_kernel(name) {
                executable.object.admit_kernel(&kernel)?;
                let kernel_object = executable.kernel_object(&kernel)?;
                let checker = Arc::new(LaunchChecker::new(
                    &kernel,
                    &executable.agent.limits,
                    executable.segments(&kernel)?,
                    executable.object.verifier(),
                ));
                let Executable { agent, object, handle, .. } = &**executable;
                let known = (agent.activity())
                    .kernel(*handle, kernel_object, || KnownKernel::new(object, index, &agent.limits));
                return Ok(LoadedKernel { executable: executable.clone(), kernel_object, checker, known });
            }
        }
        Err(Kernel::not_found(name, self.objects().flat_map(|object| object.kernels())))
    }

    /// The global variable with this symbol name, be it the code's own or one that the application defined.
    pub fn global(&self, name: &str) -> Result<Global> {
        for executable in &self.executables {
            let place = match executable.object.variables().find(|variable| variable.name() == name) {
                Some(variable) => {
                    Some((executable.variable_address(variable.name())?, variable.size() as usize))
                }
                None => {
                    let external = executable.externals.iter().find(|external| external.name == name);
                    external.map(|external| (external.memory.address, external.memory.size))
                }
            };
            if let Some((address, size)) = place {
                return Ok(Global {
                    executable: executable.clone(),
                    owner: executable.clone(),
                    address,
                    size,
                });
            }
        }
        let names = self.objects().flat_map(|object| object.variables()).map(|variable| variable.name());
        Err(Error::not_found("global variable", name.into(), Name::from(name).nearest(names)))
    }

    /// ROCr's handles, one for each object. They stay this module's: do not destroy them. To look
    /// kernels up through them, load with [`Loader::check_code_at_load`](crate::Loader::check_code_at_load).
    pub fn raw_executables(&self) -> impl Iterator<Item = hsa_executable_t> {
        self.executables.iter().map(|executable| executable.handle)
    }
}

pub(super) fn check_namesakes<'a>(objects: impl Iterator<Item = &'a Verified>, name: &str) -> Result<()> {
    Kernel::check_namesakes(
        objects.filter_map(|object| Some((object.report().within(), object.find_kernel(name)?.1))),
    )
}

fn define(agent: &Arc<Agent>, (name, value): &Definition) -> Result<External> {
    let memory = Allocation::new(agent, Region::Device, value.len())?;
    // SAFETY: the allocation has the value's size.
    unsafe { agent.session.write(memory.address, value)? };
    Ok(External { name: name.clone(), memory })
}

fn rejection(object: &Verified, findings: impl IntoIterator<Item = Finding>) -> Error {
    let mut report = object.report().clone();
    findings.into_iter().for_each(|finding| report.push(finding));
    Error::rejected(report)
}

pub(super) fn reject_with(object: &Verified, findings: Vec<Finding>) -> Result<()> {
    if findings.is_empty() { Ok(()) } else { Err(rejection(object, findings)) }
}

/// A kernel on a device. It keeps its code loaded.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// use hsa_loader::Launch;
///
/// let saxpy = device.load_file("examples/saxpy.hsaco")?.kernel("saxpy")?;
/// assert!(saxpy.launch_checker().check(&Launch::blocks([1], [2048])).is_err());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LoadedKernel {
    executable: Arc<Executable>,
    kernel_object: u64,
    checker: Arc<LaunchChecker>,
    pub(super) known: Arc<KnownKernel>,
}

impl LoadedKernel {
    /// Its name, arguments and resources, as they were verified.
    pub fn info(&self) -> Kernel<'_> {
        self.known.info()
    }

    /// What the dry runs of its dispatches have warned of so far, such as a write past the end of a buffer. It has the
    /// first finding of each rule and instruction. They also go to the log.
    pub fn warnings(&self) -> Vec<Finding> {
        self.known.warnings()
    }

    /// Checks and packs launches on this device. [`Queue::dispatch`](crate::Queue::dispatch) uses it; a program with
    /// its own queue can too.
    pub fn launch_checker(&self) -> &LaunchChecker {
        &self.checker
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.executable.agent
    }

    /// The value for a dispatch packet's `kernel_object`. It is a device address, which the host may be
    /// unable to read.
    pub fn kernel_object(&self) -> u64 {
        self.kernel_object
    }
}

/// A global variable on a device. It keeps its module's code loaded.
///
/// Copies wait neither for kernels nor for each other, so two at once may leave a mix of both values.
///
#[doc = on_a_gpu!()]
/// # let device = hsa_loader::Runtime::open()?.default_device()?;
/// let counter = device.load_file("tests/fixtures/gfx90a.hsaco")?.global("counter")?;
/// counter.write(&7_u32.to_le_bytes())?;
/// assert_eq!(counter.read()?, 7_u32.to_le_bytes());
/// # Ok::<(), hsa_loader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Global {
    executable: Arc<Executable>,
    /// The same executable, as a dispatch holds it.
    owner: Owner,
    address: u64,
    size: usize,
}

impl AsArgument for Global {
    fn as_argument(&self) -> ArgumentValue<'_> {
        ArgumentValue::owned_pointer(self.address, &self.owner)
    }
}

impl AsArgument for &Global {
    fn as_argument(&self) -> ArgumentValue<'_> {
        Global::as_argument(self)
    }
}

impl Global {
    /// Its address on the device, which the host may be unable to read.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Copies its value from the device.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut value = vec![0; self.size];
        // SAFETY: verification put all of the variable inside the loaded image, which this keeps alive.
        unsafe { self.executable.agent.session.read(self.address, &mut value)? };
        Ok(value)
    }

    /// Copies a value of the same size to the device.
    pub fn write(&self, value: &[u8]) -> Result<()> {
        if value.len() != self.size {
            return Err(Error::invalid_input(format!(
                "the value has {} bytes, but the variable has {}",
                value.len(),
                self.size
            )));
        }
        // SAFETY: verification put all of the variable inside the loaded image, which this keeps alive.
        unsafe { self.executable.agent.session.write(self.address, value) }
    }
}
