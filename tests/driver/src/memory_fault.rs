//! A GPU's access to a page that it may not use, as the driver describes it to the runtime.

use crate::settings::GpuIndex;
use crate::{kfd, topology};

const PAGE_BYTES: u64 = 4096;

// The bits of `hsa_amd_memory_fault_reason_t`, which the runtime makes of the driver's fields again.
const NOT_PRESENT: u32 = 1;
const READ_ONLY: u32 = 2;
const NO_EXECUTE: u32 = 4;
const DRAM_ECC: u32 = 16;
const IMPRECISE: u32 = 32;

const ERROR_TYPE_POISON_CONSUMED: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) struct MemoryFault {
    pub(crate) gpu: GpuIndex,
    pub(crate) address: u64,
    pub(crate) reasons: u32,
}

impl MemoryFault {
    pub(crate) fn exception(self) -> kfd::MemoryException {
        let has = |reason| u32::from(self.reasons & reason != 0);
        kfd::MemoryException {
            not_present: has(NOT_PRESENT),
            read_only: has(READ_ONLY),
            no_execute: has(NO_EXECUTE),
            imprecise: has(IMPRECISE),
            // A GPU's interrupt has only the page's number.
            address: self.address - self.address % PAGE_BYTES,
            gpu_id: topology::gpu_id(self.gpu),
            error_type: has(DRAM_ECC) * ERROR_TYPE_POISON_CONSUMED,
        }
    }
}
