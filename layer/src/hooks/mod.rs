//! The functions that take the place of ROCr's, and the state that they share.
//!
//! To hook another function, add its name to `ci/bindgen/src/tables.rs` and regenerate. Then write the hook, and
//! [`replace`](table::Table::replace) the entry with it where its group is installed.

mod counted_queues;
mod described_queues;
mod executables;
mod faults;
mod hip;
mod interceptor;
mod memory;
#[cfg(test)]
mod memory_tests;
mod queues;
mod readers;
mod start;
mod table;
mod vendor_reader;
mod virtual_memory;

use std::sync::{Arc, Mutex, OnceLock};

use hsa_loader::sys::*;

use self::executables::Executables;
pub use self::hip::{Find, route_hip_call};
use self::memory::Memory;
use self::queues::Queues;
use self::readers::Readers;
pub use self::start::{on_exit, on_load, on_unload};
use self::vendor_reader::{ExtensionTables, FromFilePart};
use crate::panics::lock;
use crate::policy::{Policy, Tracker};
use crate::releases::Starts;

/// A hook gets no pointer to its state, so it is in this static. The first [`on_load`] makes it.
static LAYER: OnceLock<Layer> = OnceLock::new();

/// What lasts until the process ends.
struct Layer {
    policy: Policy,
    starts: Mutex<Starts>,
    session: Mutex<Option<Arc<Session>>>,
    /// A program's copy of the vendor's table outlasts `hsa_shut_down`, so what its hook calls must too.
    vendor_reader: Mutex<Option<FromFilePart>>,
}

/// What lasts from one start of ROCr to the next. Each group of hooks keeps the functions that it has replaced.
struct Session {
    layer: &'static Layer,
    tracker: Arc<Tracker>,
    readers: Readers,
    extension_tables: ExtensionTables,
    executables: Executables,
    /// `None` if the table of AMD's extensions is not understood.
    dispatches: Option<(Queues, Memory)>,
}

/// The frame of every hook: it finds the state, and stops a panic.
fn hook(work: impl FnOnce(&Session) -> hsa_status_t) -> hsa_status_t {
    let Some(session) = LAYER.get().and_then(|layer| lock(&layer.session).clone()) else {
        return HSA_STATUS_ERROR_NOT_INITIALIZED;
    };
    session.layer.policy.checking("a call into ROCr", || work(&session)).unwrap_or(HSA_STATUS_ERROR)
}
