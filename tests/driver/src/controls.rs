//! What a test calls, after finding it with `dlsym`. Each takes effect before it returns.

use crate::driver::Driver;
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
    Driver::lock().dispatches.held = held;
}

#[unsafe(no_mangle)]
extern "C" fn simulated_driver_let_one_pass() {
    Driver::lock().dispatches.one_may_pass = true;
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
