//! What a packet's `kernel_object` stands for. Queues keep the answers, and ask here only about a new address.

use std::collections::HashMap;
use std::ffi::CString;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{Device, Kernel, LaunchChecker, Name, Report, Result};

use super::code::{Code, Contents};
use super::event::Action;
use super::journal::JOURNAL;
use super::kernarg;
use super::rocr::Rocr;
use super::settings::SETTINGS;
use super::source;
use crate::panics::lock;

pub const DESCRIPTOR_ALIGNMENT: u64 = 64;

pub struct LoadedKernel {
    pub code: Arc<Code>,
    index: usize,
    device: &'static Device,
    prepared: OnceLock<Result<Prepared, Vec<Report>>>,
}

pub struct Prepared {
    pub checker: LaunchChecker,
    pub checked_kernarg: Range<usize>,
}

pub enum Found {
    Kernel(Arc<LoadedKernel>),
    /// Memory that may well hold a kernel, which the layer did not see being loaded.
    Foreign,
    /// With the reason.
    Invalid(Box<str>),
}

type Entry = (u64, Option<Arc<LoadedKernel>>);

pub struct Kernels {
    pub rocr: &'static Rocr,
    /// `None` where the executable has been destroyed.
    by_address: Mutex<HashMap<u64, Option<Arc<LoadedKernel>>>>,
    /// Rises whenever an earlier answer may no longer hold.
    epoch: AtomicU64,
    has_foreign: AtomicBool,
}

impl LoadedKernel {
    /// An error keeps every dispatch of the kernel back, and is reported with each.
    #[inline(always)]
    pub fn prepared(&self) -> &Result<Prepared, Vec<Report>> {
        self.prepared.get_or_init(|| self.on_first_dispatch())
    }

    /// Runs once for each kernel and device, so work that is too slow for every load or dispatch belongs here.
    #[cold]
    fn on_first_dispatch(&self) -> Result<Prepared, Vec<Report>> {
        match &self.code.contents {
            Contents::Verified(object) => self.admit(object.check_code(&object.kernel_at(self.index)))?,
            Contents::Unverified(_, reports) => {
                JOURNAL.gap("machine code of kernels whose object has not passed verification");
                let held = self.code.read(|object| {
                    let kernel = object.kernel_at(self.index);
                    Ok(reports.iter().map(|report| report.for_launch_of(kernel.name())).collect::<Vec<_>>())
                });
                held.iter().flatten().try_for_each(|report| self.admit(report))?;
            }
        }
        let checker =
            self.code.read(|object| Ok(object.kernel_at(self.index).launch_checker(self.device.limits())));
        let checker = checker.map_err(|error| error.reports().to_vec())?;
        self.admit(&SETTINGS.verifier.check_any_dispatch(&checker, self.code.is_hips))?;
        Ok(Prepared { checked_kernarg: checker.checked_kernarg(), checker })
    }

    /// Says once what lets the kernel run, and gives back what does not.
    fn admit(&self, report: &Report) -> Result<(), Vec<Report>> {
        let reports = std::slice::from_ref(report);
        JOURNAL.not_checked(reports);
        if !report.is_ok() && !SETTINGS.warn_only {
            return Err(reports.into());
        }
        JOURNAL.judge(reports, &self.code.source, Action::Withheld);
        Ok(())
    }
}

fn kernel_object(
    api: &Api,
    executable: hsa_executable_t,
    agent: hsa_agent_t,
    kernel: &Kernel,
) -> Option<u64> {
    let name = CString::new(kernel.symbol().as_bytes()).ok()?;
    let (mut symbol, mut address) = (hsa_executable_symbol_t::default(), 0_u64);
    // SAFETY: the handles are live, the name ends in a NUL, and the attribute is a 64-bit address.
    unsafe {
        if api.hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &agent, &mut symbol)
            == HSA_STATUS_SUCCESS
        {
            api.hsa_executable_symbol_get_info(
                symbol,
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                (&raw mut address).cast(),
            );
        }
    }
    Some(address).filter(|address| *address != 0)
}

/// By its offset to the code, which is aligned, if the host can read that. The memory is not known to hold a kernel,
/// so another thread may free it at any time.
fn may_be_descriptor(api: &Api, address: u64) -> bool {
    const ENTRY_OFFSET_AT: u64 = 16;
    const CODE_ALIGNMENT: u64 = 256;
    let field = address.wrapping_add(ENTRY_OFFSET_AT);
    let bytes =
        kernarg::is_host_memory(api, field).then(|| source::read_memory(field, size_of::<u64>() as u64));
    (bytes.flatten().and_then(|bytes| bytes.try_into().ok()).map(u64::from_le_bytes))
        .is_none_or(|offset| offset != 0 && address.wrapping_add(offset).is_multiple_of(CODE_ALIGNMENT))
}

impl Kernels {
    pub fn new(rocr: &'static Rocr) -> Self {
        Self {
            rocr,
            by_address: Mutex::default(),
            epoch: AtomicU64::new(0),
            has_foreign: AtomicBool::new(false),
        }
    }

    /// Records the kernels of an object in a frozen executable, and gives their addresses.
    pub fn add(&self, executable: hsa_executable_t, agent: hsa_agent_t, code: &Arc<Code>) -> Vec<u64> {
        let locate = |kernel: Kernel| {
            let loaded = LoadedKernel {
                code: code.clone(),
                index: kernel.index(),
                device: self.rocr.device(agent)?,
                prepared: OnceLock::new(),
            };
            Some((kernel_object(&self.rocr.api, executable, agent, &kernel)?, Some(Arc::new(loaded))))
        };
        let kernels = code.read(|object| Ok(object.kernels().map(locate).collect::<Vec<_>>()));
        let kernels = kernels.unwrap_or_else(|_| vec![None]);
        if kernels.iter().any(Option::is_none) {
            self.expect_foreign();
        }
        let addresses = kernels.iter().flatten().map(|(address, _)| *address).collect();
        self.change(kernels.into_iter().flatten());
        addresses
    }

    /// Gives what [`restore`](Self::restore) takes.
    pub fn remove(&self, addresses: &[u64]) -> Vec<Entry> {
        let mut known = lock(&self.by_address);
        let removed = addresses.iter().map(|address| (*address, known.insert(*address, None).flatten()));
        let removed = removed.filter(|(_, kernel)| kernel.is_some()).collect();
        self.epoch.fetch_add(1, Ordering::Release);
        removed
    }

    pub fn restore(&self, removed: Vec<Entry>) {
        self.change(removed);
    }

    /// From now on, an address whose kernel was destroyed may hold one that the layer does not know.
    pub fn expect_foreign(&self) {
        self.has_foreign.store(true, Ordering::Relaxed);
        self.change([]);
    }

    fn change(&self, entries: impl IntoIterator<Item = Entry>) {
        lock(&self.by_address).extend(entries);
        self.epoch.fetch_add(1, Ordering::Release);
    }

    pub fn forget(&self) {
        lock(&self.by_address).clear();
    }

    #[inline(always)]
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    /// Whether a kernel that the layer does not know may lie where a destroyed one did: in an object that it could
    /// not read, or in memory that is the program's own now.
    fn may_be_reused(&self, address: u64) -> bool {
        let api = &self.rocr.api;
        let holds_no_executable = |allocation: hsa_amd_pointer_info_t| {
            let start = allocation.agentBaseAddress.addr() as u64;
            let range = start..start.saturating_add(allocation.sizeInBytes as u64);
            !lock(&self.by_address)
                .iter()
                .any(|(address, kernel)| kernel.is_some() && range.contains(address))
        };
        self.has_foreign.load(Ordering::Relaxed)
            || kernarg::allocation_at(api, address).is_some_and(holds_no_executable)
                && may_be_descriptor(api, address)
    }

    #[cold]
    pub fn find(&self, address: u64, device: &Device) -> Found {
        let known = lock(&self.by_address).get(&address).cloned();
        let reason = match known {
            Some(Some(kernel)) if kernel.device.raw_agent() == device.raw_agent() => {
                return Found::Kernel(kernel);
            }
            Some(Some(kernel)) => {
                let name = kernel
                    .code
                    .read(|object| Ok(object.kernel_at(kernel.index).name().demangled()))
                    .unwrap_or_default();
                format!("is `{}` as it was loaded on another GPU", Name::from(name.as_str()))
            }
            Some(None) if !self.may_be_reused(address) => "belongs to a destroyed executable".into(),
            _ if !address.is_multiple_of(DESCRIPTOR_ALIGNMENT) => "is not at a 64-byte boundary".into(),
            _ if kernarg::allocation_at(&self.rocr.api, address).is_none() => {
                "is in no memory that ROCr knows".into()
            }
            _ => return Found::Foreign,
        };
        Found::Invalid(format!("the packet's kernel_object, {address:#x}, {reason}").into())
    }
}
