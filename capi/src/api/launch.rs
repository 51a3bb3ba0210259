use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hsa_loader::sys::hsa_kernel_dispatch_packet_s;
use hsa_loader::validation::DispatchChecker;
use hsa_loader::{DeviceLimits, DryRunner, Kernel, Launch, Service, Verified};

use super::call::*;
use super::kernel::hsa_loader_kernel_t;
use super::object::attach;
use super::report::{conclude, hsa_loader_report_t};

/// Checks launches of one kernel on one kind of device, under the settings that its object was made with. It may
/// outlive the object and ROCr. A check that passes, with no report wanted, takes no lock and no memory.
pub struct hsa_loader_checker_t {
    pub(super) checker: DispatchChecker,
    pub(super) dry_runner: DryRunner,
    /// A share in the object's bytes, which a dry run decodes.
    object: Verified,
    index: usize,
}

impl hsa_loader_checker_t {
    pub(super) fn kernel(&self) -> Kernel<'_> {
        self.object.kernel_at(self.index)
    }
}

/// `grid` counts blocks, as in HIP. Without this flag it counts work-items, as in HSA.
pub const HSA_LOADER_LAUNCH_BLOCKS: u64 = 1;
/// `argument_bytes` is given, and is to be checked.
pub const HSA_LOADER_LAUNCH_ARGUMENT_BYTES: u64 = 2;
/// The launcher supplies hostcall, printf, the heap and the other services of the host, as HIP does.
pub const HSA_LOADER_LAUNCH_SERVICES: u64 = 4;
const KNOWN_FLAGS: u64 =
    HSA_LOADER_LAUNCH_BLOCKS | HSA_LOADER_LAUNCH_ARGUMENT_BYTES | HSA_LOADER_LAUNCH_SERVICES;

/// How a kernel is to run. A member that a later release appends is read only if a new flag says so.
#[repr(C)]
pub struct hsa_loader_launch_t {
    /// `HSA_LOADER_LAUNCH_` flags.
    pub flags: u64,
    /// 1 in each dimension that is not used.
    pub grid: [u64; 3],
    /// In work-items, and 1 in each dimension that is not used.
    pub workgroup: [u64; 3],
    /// On top of the kernel's fixed LDS.
    pub dynamic_lds_bytes: u64,
    /// The size of the explicit arguments.
    pub argument_bytes: u64,
}

impl hsa_loader_launch_t {
    #[inline(always)]
    fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub(super) fn check_flags(&self) -> Result<(), Failure> {
        known_flags(self.flags, KNOWN_FLAGS, "launch")
    }

    /// A `Launch` is large. Inlined and with no `Result` around it, it is never copied, which costs more than the check.
    #[inline(always)]
    pub(super) fn to_launch(&self) -> Launch {
        // Any address that is not null says that the service is in use.
        const SUPPLIED: u64 = 1;
        let mut launch = match self.has(HSA_LOADER_LAUNCH_BLOCKS) {
            true => Launch::blocks(self.grid, self.workgroup),
            false => Launch::work_items(self.grid, self.workgroup),
        };
        if self.has(HSA_LOADER_LAUNCH_ARGUMENT_BYTES) {
            launch = launch.argument_bytes(self.argument_bytes);
        }
        if self.has(HSA_LOADER_LAUNCH_SERVICES) {
            for service in Service::all() {
                launch = launch.service(service, SUPPLIED);
            }
        }
        launch.dynamic_lds(self.dynamic_lds_bytes)
    }
}

/// Every checker is made here, so work that is too slow for each kernel of an object, or each launch, belongs here.
fn create(
    kernel: Option<&hsa_loader_kernel_t>,
    place: Option<&mut MaybeUninit<Option<Box<hsa_loader_checker_t>>>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
    limits: impl FnOnce() -> Result<DeviceLimits, Failure>,
) -> hsa_loader_status_t {
    let (place, report) = (cleared(place), cleared(report));
    call(|| {
        let (kernel, place) = (required(kernel, "kernel")?, required(place, "checker")?);
        let (view, limits) = (kernel.view(), limits()?);
        let checker = kernel.verifier.launch_checker(&view, &limits);
        let dry_runner = DryRunner::new(&view, &limits, kernel.verifier.clone());
        let checker = DispatchChecker::new(checker, kernel.verifier.clone());
        let code = kernel.object.check_code(&view);
        conclude(std::slice::from_ref(code), report)?;
        let (object, index) = (kernel.object.clone(), view.index());
        *place = Some(Box::new(hsa_loader_checker_t { checker, dry_runner, object, index }));
        Ok(())
    })
}

/// A checker for any device of a target, such as "gfx942". It needs no GPU. The caller destroys it.
/// The report is for findings on the kernel that verifying its object leaves until now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_checker_create(
    kernel: Option<&hsa_loader_kernel_t>,
    target: *const c_char,
    checker: Option<&mut MaybeUninit<Option<Box<hsa_loader_checker_t>>>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    // SAFETY: the caller vouches for the string.
    create(kernel, checker, report, || Ok(DeviceLimits::of(unsafe { parsed(target, "target") }?)?))
}

/// A checker with the limits that ROCr reports for a GPU. Pass the `handle` member of an `hsa_agent_t`.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_checker_create_for_agent(
    kernel: Option<&hsa_loader_kernel_t>,
    agent: u64,
    checker: Option<&mut MaybeUninit<Option<Box<hsa_loader_checker_t>>>>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    create(kernel, checker, report, || Ok(*attach(agent)?.1.limits()))
}

/// Reports that came from it live on.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_checker_destroy(checker: Option<Box<hsa_loader_checker_t>>) {
    drop(checker);
}

/// Checks a launch against the kernel and the device.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_loader_check_launch(
    checker: Option<&hsa_loader_checker_t>,
    launch: Option<&hsa_loader_launch_t>,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let report = cleared(report);
    call(|| {
        let hsa_loader_checker_t { checker, .. } = required(checker, "checker")?;
        let launch = required(launch, "launch")?;
        launch.check_flags()?;
        let launch = launch.to_launch();
        if report.is_none() && checker.accepts_launch(&launch) {
            return Ok(());
        }
        conclude(&[checker.check_launch(&launch)], report)
    })
}

/// Checks a dispatch packet, whose header may still be `HSA_PACKET_TYPE_INVALID`. Its `kernarg_address` is never
/// read. To have the hidden arguments compared with the packet, pass those bytes as `kernarg`; else pass null and 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsa_loader_check_packet(
    checker: Option<&hsa_loader_checker_t>,
    packet: Option<&hsa_kernel_dispatch_packet_s>,
    kernarg: *const c_void,
    kernarg_size: usize,
    report: Option<&mut MaybeUninit<Option<Box<hsa_loader_report_t>>>>,
) -> hsa_loader_status_t {
    let report = cleared(report);
    call(|| {
        let (hsa_loader_checker_t { checker, .. }, packet) =
            (required(checker, "checker")?, required(packet, "packet")?);
        // SAFETY: the caller vouches for the bytes.
        let kernarg = unsafe { bytes_at(kernarg, kernarg_size, "kernarg") }?;
        if report.is_none() && checker.accepts_packet(packet, kernarg) {
            return Ok(());
        }
        conclude(&[checker.check_packet(packet, kernarg)], report)
    })
}
