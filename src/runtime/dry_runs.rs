//! The dry run before each dispatch that the queue has not seen before.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use super::Device;
use super::activity::lock;
use super::services::KernelServices;
use crate::code_object::Kernel;
use crate::dry_run::{DryRunCache, DryRunner, LaunchKey};
use crate::error::{Error, Result};
use crate::launch::DeviceLimits;
use crate::memory::AddressSpace;
use crate::report::{Finding, Report};
use crate::rule::Severity;
use crate::verify::Verified;

/// What all handles of one loaded kernel share. It does not keep the kernel loaded.
#[derive(Debug)]
pub(super) struct KnownKernel {
    pub(super) object: Verified,
    index: usize,
    /// Unlike an address, it is never used again.
    number: u64,
    runner: DryRunner,
    explicit_bytes: usize,
    warnings: Mutex<Vec<Finding>>,
    pub(super) services: KernelServices,
}

impl KnownKernel {
    pub(super) fn new(object: &Verified, index: usize, device: &DeviceLimits) -> Self {
        static KERNELS: AtomicU64 = AtomicU64::new(0);
        let kernel = object.kernel_at(index);
        let ends = kernel.explicit_arguments().map(|it| it.offset() as usize + it.size() as usize);
        Self {
            object: object.clone(),
            index,
            number: KERNELS.fetch_add(1, Ordering::Relaxed),
            runner: object.verifier().dry_runner(&kernel, device),
            // With no metadata, all may be explicit.
            explicit_bytes: if kernel.arguments().next().is_some() {
                ends.max().unwrap_or(0)
            } else {
                usize::MAX
            },
            warnings: Mutex::default(),
            services: KernelServices::default(),
        }
    }

    pub(super) fn info(&self) -> Kernel<'_> {
        self.object.kernel_at(self.index)
    }

    pub(super) fn warnings(&self) -> Vec<Finding> {
        lock(&self.warnings).clone()
    }

    #[inline]
    pub(super) fn explicit<'k>(&self, kernarg: &'k [u8]) -> &'k [u8] {
        kernarg.get(..self.explicit_bytes).unwrap_or(kernarg)
    }

    /// `epoch` is that of the map of allocations, from before this call.
    #[inline]
    pub(super) fn dry_run(
        &self,
        (cache, epoch): (&mut DryRunCache, u64),
        device: &Device,
        packet: &Packet,
        kernarg: &[u8],
    ) -> Result<()> {
        if !self.runner.is_enabled() {
            return Ok(());
        }
        let key = LaunchKey::new(self.number, packet, self.explicit(kernarg));
        let memory = device.0.activity().memory.seen_by(device);
        if cache.find(key, epoch, |address| memory.live_at(address)).is_some() {
            return Ok(());
        }
        let run = |memory: &dyn AddressSpace| self.runner.run_folded(&self.info(), packet, kernarg, memory);
        let run = cache.run(key, epoch, &memory, run);
        if run.is_clean() { Ok(()) } else { self.judge(run.into_report()) }
    }

    #[cold]
    fn judge(&self, report: Report) -> Result<()> {
        for warning in report.findings().iter().filter(|finding| finding.severity() == Severity::Warning) {
            log::warn!("{}", report.diagnostic(warning));
            lock(&self.warnings).push(warning.clone());
        }
        if report.is_ok() { Ok(()) } else { Err(Error::rejected(report)) }
    }
}
