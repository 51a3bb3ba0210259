//! The driver's interface, as in Linux's `kfd_ioctl.h`. Structures grow between releases, so a request is
//! known by its number alone, and each structure stops at the last field that is used here.

pub(crate) const IOCTL_TYPE: u8 = b'K';

pub(crate) const GET_VERSION: u8 = 0x01;
pub(crate) const CREATE_QUEUE: u8 = 0x02;
pub(crate) const DESTROY_QUEUE: u8 = 0x03;
pub(crate) const SET_MEMORY_POLICY: u8 = 0x04;
pub(crate) const GET_CLOCK_COUNTERS: u8 = 0x05;
pub(crate) const UPDATE_QUEUE: u8 = 0x07;
pub(crate) const CREATE_EVENT: u8 = 0x08;
pub(crate) const DESTROY_EVENT: u8 = 0x09;
pub(crate) const SET_EVENT: u8 = 0x0a;
pub(crate) const RESET_EVENT: u8 = 0x0b;
pub(crate) const WAIT_EVENTS: u8 = 0x0c;
pub(crate) const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub(crate) const GET_TILE_CONFIG: u8 = 0x12;
pub(crate) const SET_TRAP_HANDLER: u8 = 0x13;
pub(crate) const GET_PROCESS_APERTURES: u8 = 0x14;
pub(crate) const ACQUIRE_VM: u8 = 0x15;
pub(crate) const ALLOCATE_MEMORY: u8 = 0x16;
pub(crate) const FREE_MEMORY: u8 = 0x17;
pub(crate) const MAP_MEMORY: u8 = 0x18;
pub(crate) const UNMAP_MEMORY: u8 = 0x19;
pub(crate) const SET_CU_MASK: u8 = 0x1a;
pub(crate) const GET_DMABUF_INFO: u8 = 0x1c;
pub(crate) const IMPORT_DMABUF: u8 = 0x1d;
pub(crate) const ALLOCATE_QUEUE_GWS: u8 = 0x1e;
pub(crate) const SVM: u8 = 0x20;
pub(crate) const SET_XNACK_MODE: u8 = 0x21;
pub(crate) const AVAILABLE_MEMORY: u8 = 0x23;
pub(crate) const EXPORT_DMABUF: u8 = 0x24;
pub(crate) const RUNTIME_ENABLE: u8 = 0x25;
/// These two are in AMD's own driver, not in Linux's.
pub(crate) const IMPORT_IPC_HANDLE: u8 = 0x80;
pub(crate) const EXPORT_IPC_HANDLE: u8 = 0x81;

pub(crate) const ALLOCATE_VRAM: u32 = 1 << 0;
pub(crate) const ALLOCATE_USER_POINTER: u32 = 1 << 2;

pub(crate) const SVM_SET: u32 = 0;
pub(crate) const SVM_ACCESS: u32 = 2;
pub(crate) const SVM_ACCESS_IN_PLACE: u32 = 3;
pub(crate) const SVM_NO_ACCESS: u32 = 4;

pub(crate) const QUEUE_SDMA: u32 = 1;
pub(crate) const QUEUE_AQL: u32 = 2;

pub(crate) const RUNTIME_MODE_ENABLE: u32 = 1 << 0;
pub(crate) const RUNTIME_CAPABILITY_CORE_DUMP: u32 = 1 << 31;

pub(crate) const EVENT_MEMORY: u32 = 8;

pub(crate) const WAIT_COMPLETE: u32 = 0;
pub(crate) const WAIT_TIMEOUT: u32 = 1;

#[repr(C)]
pub(crate) union EventDetail {
    pub(crate) exception: std::mem::ManuallyDrop<MemoryException>,
    pub(crate) age: u64,
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(#[repr(C)] pub(crate) struct $name { $(pub(crate) $field: $type),* })*
    };
}

structures! {
    Version { major: u32, minor: u32 }
    CreateQueue {
        ring: u64,
        write_pointer: u64,
        read_pointer: u64,
        doorbell_offset: u64,
        ring_bytes: u32,
        gpu_id: u32,
        kind: u32,
        percentage: u32,
        priority: u32,
        queue_id: u32,
        end_of_pipe_buffer: [u64; 2],
        context_save_area: u64,
    }
    RuntimeEnable { debug_list: u64, mode: u32, capabilities: u32 }
    UpdateQueue { ring: u64, queue_id: u32, ring_bytes: u32, percentage: u32 }
    ClockCounters { gpu: u64, cpu: u64, system: u64, system_hertz: u64 }
    CreateEvent {
        page_offset: u64,
        trigger_data: u32,
        kind: u32,
        auto_reset: u32,
        node_id: u32,
        event_id: u32,
        slot: u32,
    }
    WaitEvents { events: *mut EventData, count: u32, for_all: u32, timeout_ms: u32, result: u32 }
    EventData { detail: EventDetail, extension: u64, event_id: u32, padding: u32 }
    MemoryException {
        not_present: u32,
        read_only: u32,
        no_execute: u32,
        imprecise: u32,
        address: u64,
        gpu_id: u32,
        error_type: u32,
    }
    TileConfig {
        tiles: u64,
        macro_tiles: u64,
        tile_count: u32,
        macro_tile_count: u32,
        gpu_id: u32,
        address_config: u32,
    }
    ProcessApertures { apertures: *mut Apertures, count: u32 }
    Apertures { lds: [u64; 2], scratch: [u64; 2], virtual_memory: [u64; 2], gpu_id: u32, padding: u32 }
    AllocateMemory { address: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32 }
    MapMemory { handle: u64, gpu_ids: *const u32, gpu_count: u32, done_count: u32 }
    AvailableMemory { bytes: u64, gpu_id: u32 }
    ExportDmabuf { handle: u64, flags: u32, dmabuf: i32 }
    DmabufInfo { size: u64, metadata: u64, metadata_bytes: u32, gpu_id: u32, flags: u32, dmabuf: i32 }
    ImportDmabuf { address: u64, handle: u64, gpu_id: u32, dmabuf: i32 }
    ExportIpc { handle: u64, shared: [u32; 4] }
    ImportIpc { handle: u64, address: u64, mmap_offset: u64, shared: [u32; 4] }
    Svm { start: u64, size: u64, operation: u32, count: u32 }
    SvmAttribute { kind: u32, value: u32 }
}
