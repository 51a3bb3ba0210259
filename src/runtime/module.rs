//! Code that is loaded on a device, and the kernels and variables in it.

use std::sync::Arc;

use hsa_sys::hsa_executable_t;

use super::admission::{self, Definition};
use super::agent::Agent;
use super::dry_runs::KnownKernel;
use super::executable::{Executable, External};
use super::global::Global;
use super::memory::{Allocation, Region};
use crate::base::name::Name;
use crate::code_object::Kernel;
use crate::error::{Error, Result};
use crate::launch::{LaunchChecker, Owner};
use crate::report::Finding;
use crate::rule::Rule;
use crate::verify::Verified;

/// Verified code on one device: one object, or one from each bundle of a library.
///
/// It stays loaded while it, a clone, or any kernel or variable taken from it lives, or a queue has work that uses one. As
/// in HIP, its kernels of the kind `init` have run when the load returns, and those of `fini` run before it is unloaded.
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
    codes: Vec<Arc<Code>>,
}

/// One loaded object, as its kernels and variables hold it.
#[derive(Debug)]
pub(super) struct Code {
    pub(super) executable: Arc<Executable>,
    /// To run at the drop. They hold the executable, but not this.
    pub(super) fini: Vec<LoadedKernel>,
}

impl Code {
    pub(super) fn bare(executable: Arc<Executable>) -> Arc<Self> {
        Arc::new(Self { executable, fini: Vec::new() })
    }
}

impl Module {
    pub(super) fn load(
        agent: &Arc<Agent>,
        objects: &[Verified],
        definitions: &[Definition],
        runs_init_and_fini: bool,
    ) -> Result<Self> {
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
        let executables: Vec<_> = objects.iter().map(load).collect::<Result<_>>()?;
        let code = |it| if runs_init_and_fini { Code::constructed(it) } else { Ok(Code::bare(it)) };
        Ok(Self { codes: executables.into_iter().map(code).collect::<Result<_>>()? })
    }

    /// The objects that were loaded, with their reports.
    pub fn objects(&self) -> impl Iterator<Item = &Verified> {
        self.codes.iter().map(|code| &code.executable.object)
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
        for code in &self.codes {
            if let Some((index, _)) = code.executable.object.find_kernel(name) {
                return LoadedKernel::new(code, index);
            }
        }
        Err(Kernel::not_found(name, self.objects().flat_map(|object| object.kernels())))
    }

    /// The global variable with this symbol name, be it the code's own or one that the application defined.
    pub fn global(&self, name: &str) -> Result<Global> {
        for code in &self.codes {
            let executable = &code.executable;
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
                // SAFETY: verification put all of a variable inside the loaded image, and an external is the code's too.
                return Ok(unsafe { Global::new(code, name, address, size) });
            }
        }
        let names = self.objects().flat_map(|object| object.variables()).map(|variable| variable.name());
        Err(Error::not_found("global variable", name.into(), Name::from(name).nearest(names)))
    }

    /// ROCr's handles, one for each object. They stay this module's: do not destroy them. To look
    /// kernels up through them, load with [`Loader::check_code_at_load`](crate::Loader::check_code_at_load).
    pub fn raw_executables(&self) -> impl Iterator<Item = hsa_executable_t> {
        self.codes.iter().map(|code| code.executable.handle)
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
pub struct LoadedKernel(Arc<KernelOnDevice>);

#[derive(Debug)]
struct KernelOnDevice {
    code: Arc<Code>,
    kernel_object: u64,
    checker: LaunchChecker,
    known: Arc<KnownKernel>,
}

impl LoadedKernel {
    /// The kernel at this place in the code's object.
    pub(super) fn new(code: &Arc<Code>, index: usize) -> Result<Self> {
        let executable = &*code.executable;
        let Executable { agent, object, handle, .. } = executable;
        let kernel = &object.kernel_at(index);
        object.admit_kernel(kernel)?;
        let kernel_object = executable.kernel_object(kernel)?;
        let checker =
            LaunchChecker::new(kernel, &agent.limits, executable.segments(kernel)?, object.verifier());
        let known = agent
            .activity()
            .kernel(*handle, kernel_object, || KnownKernel::new(object, index, &agent.limits));
        Ok(Self(Arc::new(KernelOnDevice { code: code.clone(), kernel_object, checker, known })))
    }

    #[inline]
    pub(super) fn into_owner(self) -> Owner {
        self.0
    }

    #[inline]
    pub(super) fn known(&self) -> &Arc<KnownKernel> {
        &self.0.known
    }

    /// Its name, arguments and resources, as they were verified.
    pub fn info(&self) -> Kernel<'_> {
        self.0.known.info()
    }

    /// What the dry runs of its dispatches have warned of so far, such as a write past the end of a buffer. It has the
    /// first finding of each rule and instruction. They also go to the log.
    pub fn warnings(&self) -> Vec<Finding> {
        self.0.known.warnings()
    }

    /// Checks and packs launches on this device. [`Queue::dispatch`](crate::Queue::dispatch) uses it; a program with
    /// its own queue can too.
    pub fn launch_checker(&self) -> &LaunchChecker {
        &self.0.checker
    }

    pub(super) fn agent(&self) -> &Arc<Agent> {
        &self.0.code.executable.agent
    }

    /// The value for a dispatch packet's `kernel_object`. It is a device address, which the host may be
    /// unable to read.
    pub fn kernel_object(&self) -> u64 {
        self.0.kernel_object
    }
}
