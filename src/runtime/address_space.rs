//! A running process's memory. The map answers the fast question; ROCr and Linux must agree before any finding.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use hsa_sys::*;

use super::Device;
use super::host_mappings::{HostMapping, has_another_thunk};
use super::pointer_info::{PointerInfo, PointerQueries};
use crate::memory::{AddressSpace, Allocation, AllocationKind, GpuSet, MemoryMap, Place, Why};

/// ROCr carves device buffers from blocks that are multiples of this.
const BLOCK_BYTES: u64 = 2 << 20;
/// No program can map anything below this, and some drivers keep their trap handler there.
const DRIVERS_PAGES_END: u64 = 64 << 10;
const ADDRESS_BITS: u32 = 48;
/// The upper half of a GPU's addresses, where libdrm and the driver map what the host does not see.
const UPPER_HALF: u64 = !0 << (ADDRESS_BITS - 1);

/// A [`MemoryMap`] that threads share, for one start of ROCr.
///
/// What a GPU sees of it is [`Place::Unmapped`] only if neither ROCr nor the host's mappings leave any way for an
/// access to work. With XNACK and on an APU, that is only the null page.
#[derive(Debug)]
pub struct ProcessMemory {
    map: RwLock<MemoryMap>,
    /// The map's, to read without the lock.
    epoch: AtomicU64,
    /// Whether the map is told of all host memory that is locked or given to SVM, which ROCr may not list.
    sees_all: bool,
    has_another_runtime: AtomicBool,
    queries: OnceLock<PointerQueries>,
}

impl ProcessMemory {
    /// For a tool that records every call into ROCr that maps memory.
    pub fn of_all_allocations() -> Self {
        Self { sees_all: true, ..Self::of_some_allocations() }
    }

    /// For a library that records only its own buffers. The host's ordinary memory is then never unmapped for certain.
    pub fn of_some_allocations() -> Self {
        Self {
            map: RwLock::default(),
            epoch: AtomicU64::new(0),
            sees_all: false,
            has_another_runtime: AtomicBool::new(false),
            queries: OnceLock::new(),
        }
    }

    /// Changes the map. `change` must not call ROCr.
    pub fn update<T>(&self, change: impl FnOnce(&mut MemoryMap) -> T) -> T {
        let mut map = self.map.write().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut map);
        self.epoch.store(map.epoch(), Ordering::Release);
        result
    }

    /// As [`MemoryMap::epoch`], with no lock.
    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    /// Says that a second copy of ROCr runs in the process, whose memory this one does not know.
    pub fn expect_another_runtime(&self) {
        self.has_another_runtime.store(true, Ordering::Relaxed);
    }

    /// The number by which the map knows a GPU. One that ROCr does not list gets a number that is in every [`GpuSet`].
    ///
    /// The first call of this, of [`describe`](Self::describe) or of [`seen_by`](Self::seen_by) allocates and frees a
    /// byte, to see how much ROCr tells of an address.
    #[inline]
    pub fn number_of(&self, device: &Device) -> u32 {
        self.queries(device).number_of(device.raw_agent()).unwrap_or(u32::MAX)
    }

    /// The buffer that ROCr has at an address, and the GPUs that have it mapped. Any of ROCr's devices will do.
    pub fn describe(&self, device: &Device, address: u64) -> Option<(Allocation, GpuSet)> {
        match self.queries(device).ask(&device.0.session.api, address) {
            PointerInfo::Buffer(allocation, gpus) if allocation.contains(address) => Some((allocation, gpus)),
            _ => None,
        }
    }

    /// The memory as this GPU sees it. Each question takes the map's lock anew.
    #[inline]
    pub fn seen_by<'a>(&'a self, device: &'a Device) -> impl AddressSpace + 'a {
        DeviceView { memory: self, device, gpu: self.number_of(device) }
    }

    #[inline]
    fn queries(&self, device: &Device) -> &PointerQueries {
        self.queries.get_or_init(|| PointerQueries::new(&device.0))
    }

    #[inline]
    fn map(&self) -> RwLockReadGuard<'_, MemoryMap> {
        self.map.read().unwrap_or_else(PoisonError::into_inner)
    }
}

struct DeviceView<'a> {
    memory: &'a ProcessMemory,
    device: &'a Device,
    gpu: u32,
}

impl DeviceView<'_> {
    /// For an address that the map takes for unmapped.
    fn ask_rocr(&self, address: u64, why: Why) -> Place {
        let Self { memory, device, gpu } = *self;
        let queries = memory.queries(device);
        let is_block_of_buffers = |block: Allocation| {
            block.bytes >= BLOCK_BYTES && memory.map().has_held(block.address..block.end())
        };
        let info = match queries.ask(&device.0.session.api, address) {
            PointerInfo::Buffer(found, gpus)
                if queries.calls_blocks_buffers
                    && memory.sees_all
                    && matches!(why, Why::Freed(_) | Why::Nothing)
                    && is_block_of_buffers(found) =>
            {
                PointerInfo::Block(found, gpus)
            }
            info => info,
        };
        match info {
            PointerInfo::Buffer(found, gpus) if found.contains(address) => {
                let buffer = match (why, found.kind) {
                    (Why::OtherGpu(recorded) | Why::NotAllowed(recorded), _) => recorded,
                    (_, AllocationKind::Device | AllocationKind::Host) if memory.sees_all => {
                        Allocation { kind: AllocationKind::Runtime, ..found }
                    }
                    _ => found,
                };
                match found.kind {
                    // A grant for one buffer covers its whole block.
                    _ if gpus.contains(gpu) => Place::Live(buffer),
                    AllocationKind::Device | AllocationKind::Host => self.fault(Why::denied(buffer, gpu)),
                    _ => Place::Unknown(Why::denied(buffer, gpu)),
                }
            }
            PointerInfo::Block(block, gpus) if gpus.contains(gpu) => {
                if is_block_of_buffers(block) {
                    Place::Mapped { freed: memory.map().freed_at(address) }
                } else {
                    // Kernels do write to doorbells and registers.
                    Place::Unknown(why)
                }
            }
            // Reserved addresses look like a block of no GPU's in ROCr 6.0.
            PointerInfo::Block(_, gpus) if gpus != GpuSet::NONE => self.fault(why),
            PointerInfo::Nothing => self.ask_linux(address, why),
            _ => Place::Unknown(why),
        }
    }

    /// For an address of which ROCr knows nothing.
    fn ask_linux(&self, address: u64, why: Why) -> Place {
        let Self { memory, device, .. } = *self;
        let is_only_runtime = || !memory.has_another_runtime.load(Ordering::Relaxed) && !has_another_thunk();
        // Spares these GPUs the reading of the host's mappings in each launch on host memory.
        if self.may_reach_host_memory() {
            return Place::Unknown(why);
        }
        let (why, is_certain) = match HostMapping::at(address) {
            Some(HostMapping::Nothing) => (why, true),
            Some(HostMapping::Closed) => (why, memory.queries(device).shows_blocks && is_only_runtime()),
            // `malloc` often gets the addresses of a freed buffer, but never gives its first one.
            Some(HostMapping::Ordinary) => (
                if matches!(why, Why::Freed(it) if it.address == address) { why } else { Why::HostMemory },
                memory.sees_all && is_only_runtime(),
            ),
            Some(HostMapping::Driver) | None => (why, false),
        };
        if is_certain { Place::Unmapped(why) } else { Place::Unknown(why) }
    }

    fn fault(&self, why: Why) -> Place {
        if self.may_reach_host_memory() { Place::Unknown(why) } else { Place::Unmapped(why) }
    }

    fn may_reach_host_memory(&self) -> bool {
        let agent = &self.device.0;
        // SAFETY: the agent is the session's, the first attribute is a bool, and the second is eight bytes of flags.
        let (by_default, properties) = unsafe {
            (
                agent.session.system_info(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT).unwrap_or(false),
                agent
                    .session
                    .agent_info(agent.handle, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES.0)
                    .unwrap_or([0_u8; 8]),
            )
        };
        let is_apu = properties[0] >> HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU.0 & 1 != 0;
        by_default || is_apu || agent.has_full_profile || agent.limits.may_reach_host_memory()
    }

    /// Whether an address may work although no allocation can have it.
    fn is_special(&self, address: u64) -> bool {
        let low_bits = address % (1 << ADDRESS_BITS);
        if address == low_bits {
            return address < DRIVERS_PAGES_END;
        }
        let is_in_an_aperture_of_lds_or_scratch = low_bits <= u32::MAX.into();
        // Some instructions ignore the upper bits.
        address >= UPPER_HALF
            || is_in_an_aperture_of_lds_or_scratch
            || !matches!(self.explain(low_bits), Place::Unmapped(_))
    }
}

impl AddressSpace for DeviceView<'_> {
    #[inline]
    fn live_at(&self, address: u64) -> Option<Allocation> {
        self.memory.map().seen_by(self.gpu).live_at(address)
    }

    fn explain(&self, address: u64) -> Place {
        let recorded = self.memory.map().seen_by(self.gpu).explain(address);
        match recorded {
            Place::Unmapped(Why::NullPage) => recorded,
            Place::Unmapped(why) if self.is_special(address) => Place::Unknown(why),
            Place::Unmapped(why) => self.ask_rocr(address, why),
            _ => recorded,
        }
    }

    fn nearest(&self, address: u64) -> Option<Allocation> {
        self.memory.map().seen_by(self.gpu).nearest(address)
    }
}
