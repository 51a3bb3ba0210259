//! The driver's state. Like the kernel's, it lasts as long as the process, across `hsa_shut_down`.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::engine::{Dispatches, Queue};
use crate::memory::Memory;

pub(crate) struct Driver {
    pub(crate) memory: Memory,
    pub(crate) queues: BTreeMap<u32, Queue>,
    pub(crate) dispatches: Dispatches,
    pub(crate) xnack: bool,
    /// Whether the runtime has asked for a queue's failures as the debugger's exceptions, as ROCr 6 and later do.
    pub(crate) reports_exceptions: bool,
}

impl Driver {
    pub(crate) fn lock() -> MutexGuard<'static, Self> {
        static DRIVER: Mutex<Driver> = Mutex::new(Driver {
            memory: Memory::new(),
            queues: BTreeMap::new(),
            dispatches: Dispatches::new(),
            xnack: false,
            reports_exceptions: false,
        });
        DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
