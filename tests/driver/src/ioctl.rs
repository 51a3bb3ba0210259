//! Answers the driver's ioctls.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::slice;
use std::time::Duration;

use crate::device_file::EVENT_PAGE_OFFSET;
use crate::driver::Driver;
use crate::memory::Memory;
use crate::settings::{GpuIndex, SETTINGS};
use crate::system::{CLOCK_HERTZ, Errno, clock};
use crate::topology::{self, MEMORY_BYTES};
use crate::{engine, events, kfd, sharing};

/// The first with which ROCr offers its virtual memory API.
const VERSION: kfd::Version = kfd::Version { major: 1, minor: 15 };
/// Vega's `GB_ADDR_CONFIG`, from which HIP sets up its image library.
const ADDRESS_CONFIG: u32 = 0x2a11_4042;
/// All of ROCr's queues share one auto-reset event, so one thread can take a wake-up meant for another, and
/// `hsa_queue_destroy` then sleeps for ever. After an early timeout ROCr looks at its signals and waits again.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// # Safety
///
/// `argument` must point to the structure of request `number`, and the pointers in it must be valid.
pub(crate) unsafe fn answer(number: u8, argument: *mut c_void) -> Result<(), Errno> {
    // SAFETY: each arm casts the argument to its own request's structure, or to that structure's first field.
    unsafe {
        match number {
            kfd::GET_VERSION => *argument.cast() = VERSION,
            kfd::GET_CLOCK_COUNTERS => *argument.cast() = clock_counters(),
            kfd::GET_TILE_CONFIG => tile_config(&mut *argument.cast()),
            kfd::GET_PROCESS_APERTURES => apertures(&mut *argument.cast()),
            kfd::SET_XNACK_MODE => xnack_mode(&mut *argument.cast())?,
            kfd::RUNTIME_ENABLE => enable_runtime(&mut *argument.cast()),

            kfd::CREATE_QUEUE => engine::create_queue(&mut *argument.cast())?,
            kfd::UPDATE_QUEUE => engine::update_queue(&*argument.cast())?,
            kfd::DESTROY_QUEUE => engine::destroy_queue(*argument.cast())?,

            kfd::CREATE_EVENT => create_event(&mut *argument.cast())?,
            kfd::DESTROY_EVENT => events::destroy(*argument.cast())?,
            kfd::SET_EVENT => events::set(*argument.cast())?,
            kfd::RESET_EVENT => events::reset(*argument.cast())?,
            kfd::WAIT_EVENTS => wait_events(&mut *argument.cast())?,

            kfd::ALLOCATE_MEMORY => Driver::lock().memory.allocate(&mut *argument.cast())?,
            kfd::FREE_MEMORY => Driver::lock().memory.free(*argument.cast())?,
            kfd::MAP_MEMORY => for_each_gpu(&mut *argument.cast(), Memory::map)?,
            kfd::UNMAP_MEMORY => for_each_gpu(&mut *argument.cast(), Memory::unmap)?,
            kfd::AVAILABLE_MEMORY => available_memory(&mut *argument.cast())?,

            kfd::EXPORT_DMABUF => sharing::export_dmabuf(&mut *argument.cast())?,
            kfd::GET_DMABUF_INFO => sharing::describe_dmabuf(&mut *argument.cast())?,
            kfd::IMPORT_DMABUF => sharing::import_dmabuf(&mut *argument.cast())?,
            kfd::EXPORT_IPC_HANDLE => sharing::export_ipc(&mut *argument.cast())?,
            kfd::IMPORT_IPC_HANDLE => sharing::import_ipc(&mut *argument.cast())?,
            kfd::SVM => sharing::svm(argument.cast())?,

            kfd::SET_MEMORY_POLICY
            | kfd::SET_SCRATCH_BACKING_VA
            | kfd::SET_TRAP_HANDLER
            | kfd::ACQUIRE_VM
            | kfd::SET_CU_MASK
            | kfd::ALLOCATE_QUEUE_GWS => {}
            _ => return Err(Errno::INVALID),
        }
    }
    Ok(())
}

fn clock_counters() -> kfd::ClockCounters {
    let now = clock();
    kfd::ClockCounters { gpu: now, cpu: now, system: now, system_hertz: CLOCK_HERTZ }
}

fn tile_config(request: &mut kfd::TileConfig) {
    request.tile_count = 0;
    request.macro_tile_count = 0;
    request.address_config = ADDRESS_CONFIG;
}

/// # Safety
///
/// The request's array must have room for its count.
unsafe fn apertures(request: &mut kfd::ProcessApertures) {
    let four_gib_at = |base: u64| [base, base + u64::from(u32::MAX)];
    for gpu in 0..SETTINGS.gpus.len().min(request.count as usize) {
        let apertures = kfd::Apertures {
            lds: four_gib_at(1 << 48),
            scratch: four_gib_at(2 << 48),
            virtual_memory: [1 << 24, (1 << 47) - 1],
            gpu_id: topology::gpu_id(gpu),
            padding: 0,
        };
        // SAFETY: the index is below the count.
        unsafe { request.apertures.add(gpu).write(apertures) };
    }
    request.count = SETTINGS.gpus.len() as u32;
}

/// A negative mode asks for the current one. The mode is the process's, so every GPU must allow it.
fn xnack_mode(mode: &mut i32) -> Result<(), Errno> {
    let mut driver = Driver::lock();
    match *mode {
        ..0 => *mode = driver.xnack.into(),
        0 => driver.xnack = false,
        _ if SETTINGS.gpus.iter().all(|gpu| gpu.can_xnack) => driver.xnack = true,
        _ => return Err(Errno(libc::EPERM)),
    }
    Ok(())
}

fn enable_runtime(request: &mut kfd::RuntimeEnable) {
    Driver::lock().reports_exceptions = request.mode & kfd::RUNTIME_MODE_ENABLE != 0;
    // Otherwise ROCr writes a core file of its own when a queue fails.
    request.capabilities = kfd::RUNTIME_CAPABILITY_CORE_DUMP;
}

fn create_event(request: &mut kfd::CreateEvent) -> Result<(), Errno> {
    let id = events::create(request.auto_reset != 0, request.kind == kfd::EVENT_MEMORY)?;
    request.event_id = id;
    request.slot = id;
    request.trigger_data = id;
    request.page_offset = EVENT_PAGE_OFFSET;
    Ok(())
}

/// # Safety
///
/// The request's array must hold its count.
unsafe fn wait_events(request: &mut kfd::WaitEvents) -> Result<(), Errno> {
    // SAFETY: the caller vouches for the array, which the thunk allocates even for no events.
    let all = unsafe { slice::from_raw_parts_mut(request.events, request.count as usize) };
    // SAFETY: the thunk clears the array, and any bits are an age.
    let mut awaited = Vec::from_iter(all.iter().map(|event| (event.event_id, unsafe { event.detail.age })));
    let timeout = Duration::from_millis(request.timeout_ms.into()).min(LONGEST_WAIT);
    let fired = events::wait(&mut awaited, request.for_all != 0, timeout)?;
    request.result = if fired { kfd::WAIT_COMPLETE } else { kfd::WAIT_TIMEOUT };
    for (event, (id, age)) in all.iter_mut().zip(awaited).filter(|_| fired) {
        match events::fault_of(id) {
            Some(fault) => event.detail.exception = ManuallyDrop::new(fault.exception()),
            None => event.detail.age = age,
        }
    }
    Ok(())
}

/// # Safety
///
/// The request's array must hold its count.
unsafe fn for_each_gpu(
    request: &mut kfd::MapMemory,
    action: fn(&mut Memory, u64, GpuIndex) -> Result<(), Errno>,
) -> Result<(), Errno> {
    if request.gpu_count == 0 {
        return Err(Errno::INVALID);
    }
    let mut driver = Driver::lock();
    // SAFETY: the caller vouches for the array, which is not empty and so not null.
    for &gpu_id in unsafe { slice::from_raw_parts(request.gpu_ids, request.gpu_count as usize) } {
        action(&mut driver.memory, request.handle, topology::gpu_index(gpu_id)?)?;
    }
    request.done_count = request.gpu_count;
    Ok(())
}

fn available_memory(request: &mut kfd::AvailableMemory) -> Result<(), Errno> {
    request.bytes = MEMORY_BYTES - Driver::lock().memory.vram_bytes(topology::gpu_index(request.gpu_id)?);
    Ok(())
}
