//! Lets a test run into a long timeout without waiting for it.

use std::cell::Cell;
use std::ffi::c_int;

use libc::{clockid_t, time_t, timespec};

/// In seconds.
#[derive(Clone, Copy, Default)]
struct Lead {
    so_far: time_t,
    each_reading: time_t,
}

thread_local! {
    static LEAD: Cell<Lead> = const { Cell::new(Lead { so_far: 0, each_reading: 0 }) };
}

pub(crate) fn hurry_this_thread(seconds: time_t) {
    LEAD.set(Lead { each_reading: seconds, ..LEAD.get() });
}

/// For the driver's own waits, whose deadlines go to the kernel.
pub(super) fn in_real_time<T>(work: impl FnOnce() -> T) -> T {
    let lead = LEAD.take();
    let result = work();
    LEAD.set(lead);
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    // SAFETY: the caller keeps the contract of `clock_gettime`, which has filled `time` when it succeeds.
    unsafe {
        let status =
            next!(clock_gettime: unsafe extern "C" fn(clockid_t, *mut timespec) -> c_int)(clock, time);
        if status == 0 && clock == libc::CLOCK_MONOTONIC {
            let lead = LEAD.get();
            (*time).tv_sec += lead.so_far;
            LEAD.set(Lead { so_far: lead.so_far + lead.each_reading, ..lead });
        }
        status
    }
}
