//! What a test calls, after finding it with `dlsym`. Each takes effect before it returns.

use crate::driver::Driver;
use crate::engine;
use crate::interpose::clock;
use crate::memory_fault::MemoryFault;
use crate::settings::SETTINGS;

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_live_allocations() -> u64 {
    Driver::lock().memory.allocation_count()
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_live_vram_bytes() -> u64 {
    let driver = Driver::lock();
    (0..SETTINGS.gpus.len()).map(|gpu| driver.memory.vram_bytes(gpu)).sum()
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_limit_vram_allocations(bytes: u64) {
    Driver::lock().memory.largest_in_vram = bytes;
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_is_mapped(gpu: u32, address: u64) -> bool {
    Driver::lock().memory.seen_by(gpu as usize).is_mapped(address, 1)
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_dispatches() -> u64 {
    Driver::lock().dispatches.completed
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_hold(held: bool) {
    let dispatches = &mut Driver::lock().dispatches;
    (dispatches.held, dispatches.held_kernarg) = (held, None);
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_let_one_pass() {
    let dispatches = &mut Driver::lock().dispatches;
    (dispatches.one_may_pass, dispatches.held_kernarg) = (true, None);
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_held_argument(offset: u64, value: &mut u64) -> bool {
    let driver = Driver::lock();
    let Some((gpu, kernarg)) = driver.dispatches.held_kernarg else { return false };
    *value = driver.memory.seen_by(gpu).read("kernarg", kernarg + offset);
    true
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_add_to_signal(gpu: u32, handle: u64) {
    engine::add_to_signal(gpu as usize, handle);
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_fail_next_dispatch(code: u64) {
    Driver::lock().dispatches.next_failure = (code != 0).then_some(code);
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_fault_next_dispatch(gpu: u32, address: u64, reasons: u32) {
    Driver::lock().dispatches.next_fault = Some(MemoryFault { gpu: gpu as usize, address, reasons });
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_hurry_this_thread(seconds: i64) {
    clock::hurry_this_thread(seconds);
}
