//! What a packet's `kernel_object` stands for. Queues keep the answers, and ask here only about a new address.

use std::collections::HashMap;
use std::slice;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use hsa_loader::sys::*;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{DispatchChecker, InvalidKernelObject};
use hsa_loader::{Device, Kernel, Report, Runtime};

use super::dry_runs::KernelDryRuns;
use super::kernel_cache::DESCRIPTOR_ALIGNMENT;
use super::objects::ProgramObject;
use super::{Policy, Tracker};
use crate::panics::lock;
use crate::process::{read_memory, rocr};

pub(crate) struct LoadedKernel {
    pub(super) object: Arc<ProgramObject>,
    index: usize,
    device: Device,
    /// Boxed, since most kernels of a library are never dispatched.
    checker: OnceLock<Result<Box<Checks>, Box<Report>>>,
}

pub(super) struct Checks {
    pub(super) packet: DispatchChecker,
    /// `None` if the user has turned them off.
    pub(super) dry_runs: Option<KernelDryRuns>,
}

pub(super) enum Found {
    Kernel(Arc<LoadedKernel>),
    /// Memory that may well hold a kernel, which the layer did not see being loaded.
    Foreign,
    Invalid(Box<Report>),
}

type Entry = (u64, Option<Arc<LoadedKernel>>);

/// The kernels of all frozen executables.
#[derive(Default)]
pub(crate) struct Kernels {
    /// `None` where the executable has been destroyed.
    by_address: Mutex<HashMap<u64, Option<Arc<LoadedKernel>>>>,
    /// Rises whenever an earlier answer may no longer hold.
    epoch: AtomicU64,
    has_foreign: AtomicBool,
}

impl LoadedKernel {
    pub(super) fn view(&self) -> Kernel<'_> {
        self.object.checked.code_object().expect("the kernel was found in it").kernel_at(self.index)
    }

    /// An error keeps every dispatch of the kernel back, and is reported with each.
    #[inline(always)]
    pub(super) fn checker(&self, policy: &Policy) -> &Result<Box<Checks>, Box<Report>> {
        self.checker.get_or_init(|| self.on_first_dispatch(policy))
    }

    /// Runs once for each kernel and device, so work that is too slow for every load or dispatch belongs here.
    #[cold]
    fn on_first_dispatch(&self, policy: &Policy) -> Result<Box<Checks>, Box<Report>> {
        let (object, kernel) = (&self.object.checked, self.view());
        let report = object.check_kernel(&kernel);
        if object.verified().is_none() {
            report.not_checked().iter().for_each(|what| policy.journal.announce_unchecked(what));
        }
        self.report_once(policy, report)?;
        let checker = object.dispatch_checker(&kernel, self.device.limits());
        self.report_once(policy, checker.check_kernarg_size(object.caller()))?;
        let dry_runs = policy.dry_run.then(|| {
            let runner = object.dry_runner(&kernel, self.device.limits());
            KernelDryRuns::new(runner, self.object.kernel_id(&kernel), &kernel)
        });
        Ok(Box::new(Checks { packet: checker, dry_runs }))
    }

    /// Reports what lets the kernel run, and gives back what does not.
    fn report_once(&self, policy: &Policy, report: Report) -> Result<(), Box<Report>> {
        policy.journal.count_unchecked(&report);
        if policy.stops(slice::from_ref(&report)) {
            return Err(Box::new(report));
        }
        policy.journal.findings(&[report], &self.object.source, Action::Passed);
        Ok(())
    }
}

impl Kernels {
    pub(super) fn at(&self, address: u64) -> Option<Arc<LoadedKernel>> {
        lock(&self.by_address).get(&address)?.clone()
    }

    /// Gives what [`restore`](Self::restore) takes.
    pub(crate) fn remove(&self, addresses: &[u64]) -> Vec<Entry> {
        let mut known = lock(&self.by_address);
        let removed = addresses.iter().map(|address| (*address, known.insert(*address, None).flatten()));
        let removed = removed.filter(|(_, kernel)| kernel.is_some()).collect();
        self.epoch.fetch_add(1, Ordering::Release);
        removed
    }

    pub(crate) fn restore(&self, removed: Vec<Entry>) {
        self.change(removed);
    }

    /// From now on, an address whose kernel was destroyed may hold one that the layer does not know.
    pub(super) fn expect_foreign(&self) {
        self.has_foreign.store(true, Ordering::Relaxed);
        self.change([]);
    }

    fn change(&self, entries: impl IntoIterator<Item = Entry>) {
        lock(&self.by_address).extend(entries);
        self.epoch.fetch_add(1, Ordering::Release);
    }

    #[inline(always)]
    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }
}

/// By its offset to the code, which is aligned, if the host can read that. The memory is not known to hold a kernel,
/// so another thread may free it at any time.
fn may_be_descriptor(runtime: &Runtime, address: u64) -> bool {
    const ENTRY_OFFSET_AT: u64 = 16;
    const CODE_ALIGNMENT: u64 = 256;
    let field = address.wrapping_add(ENTRY_OFFSET_AT);
    let bytes = (rocr::Span::around(runtime, field).access == rocr::Access::Host)
        .then(|| read_memory(field, size_of::<u64>() as u64));
    (bytes.flatten().and_then(|bytes| bytes.try_into().ok()).map(u64::from_le_bytes))
        .is_none_or(|offset| offset != 0 && address.wrapping_add(offset).is_multiple_of(CODE_ALIGNMENT))
}

impl Tracker {
    /// Records the kernels of an object in a frozen executable, and gives their addresses.
    pub(crate) fn add_kernels(
        &self,
        executable: hsa_executable_t,
        agent: hsa_agent_t,
        object: &Arc<ProgramObject>,
    ) -> Vec<u64> {
        let locate = |kernel: Kernel| {
            let loaded = LoadedKernel {
                object: object.clone(),
                index: kernel.index(),
                device: self.runtime.device_of(agent)?.clone(),
                checker: OnceLock::new(),
            };
            Some((
                rocr::kernel_object(self.api(), executable, agent, kernel.symbol())?,
                Some(Arc::new(loaded)),
            ))
        };
        let kernels: Vec<_> = match object.checked.code_object() {
            Some(parsed) => parsed.kernels().map(locate).collect(),
            None => vec![None],
        };
        if kernels.iter().any(Option::is_none) {
            self.kernels.expect_foreign();
        }
        let addresses = kernels.iter().flatten().map(|(address, _)| *address).collect();
        self.kernels.change(kernels.into_iter().flatten());
        addresses
    }

    /// Whether a kernel that the layer does not know may lie where a destroyed one did: in an object that it could
    /// not read, or in memory that is the program's own now.
    fn may_be_reused(&self, address: u64) -> bool {
        let holds_no_executable = |allocation: hsa_amd_pointer_info_t| {
            let start = allocation.agentBaseAddress.addr() as u64;
            let range = start..start.saturating_add(allocation.sizeInBytes as u64);
            !lock(&self.kernels.by_address)
                .iter()
                .any(|(address, kernel)| kernel.is_some() && range.contains(address))
        };
        self.kernels.has_foreign.load(Ordering::Relaxed)
            || rocr::allocation_at(&self.runtime, address).is_some_and(holds_no_executable)
                && may_be_descriptor(&self.runtime, address)
    }

    #[cold]
    pub(super) fn find_kernel(&self, address: u64, device: &Device) -> Found {
        let known = lock(&self.kernels.by_address).get(&address).cloned();
        let why = match &known {
            Some(Some(kernel)) if kernel.device.raw_agent() == device.raw_agent() => {
                return Found::Kernel(kernel.clone());
            }
            Some(Some(kernel)) => InvalidKernelObject::OnAnotherGpu(kernel.view().name()),
            Some(None) if !self.may_be_reused(address) => InvalidKernelObject::Destroyed,
            _ if !address.is_multiple_of(DESCRIPTOR_ALIGNMENT) => InvalidKernelObject::Misaligned,
            _ if rocr::allocation_at(&self.runtime, address).is_none() => InvalidKernelObject::Unallocated,
            _ => return Found::Foreign,
        };
        Found::Invalid(Box::new(self.policy.validator.explain_kernel_object(address, why)))
    }
}
