//! The validation layer. ROCr calls [`OnLoad`] with its table of entry points, and the layer puts hooks in it.
//!
//! No lock on the maps of readers, executables or kernels is held during a call into ROCr, which may call a hook
//! again through another tool.

mod code;
mod dispatch;
mod event;
mod executables;
mod hosts;
mod journal;
mod kernarg;
mod kernels;
mod known;
mod pacing;
mod packet;
mod queues;
mod readers;
mod settings;
mod source;
mod table;

use std::ffi::c_char;
use std::sync::Mutex;

use hsa_loader::internal::*;
use hsa_loader::sys::*;
use hsa_loader::{Device, Runtime};

use self::hosts::{Hosts, Start};
use self::journal::JOURNAL;
use self::table::{RootTable, Tables};
use crate::panics::{contained, lock};

/// The layer from one `hsa_init` to the last `hsa_shut_down`.
struct Layer {
    api: Api,
    runtime: Runtime,
    readers: readers::Readers,
    executables: executables::Executables,
    kernels: kernels::Kernels,
    /// `None` where the table of AMD's extensions is not understood.
    queues: Option<queues::Queues>,
}

static LAYER: Mutex<Option<&'static Layer>> = Mutex::new(None);

static HOSTS: Mutex<Hosts> = Mutex::new(Hosts::NONE);

impl Layer {
    fn device(&self, agent: hsa_agent_t) -> Option<&Device> {
        self.runtime.devices().iter().find(|device| device.raw_agent() == agent)
    }

    /// # Safety
    /// `root` must be the table that ROCr passes to its tools, during that call.
    unsafe fn install(root: *const RootTable) -> Result<Self, String> {
        // SAFETY: the caller vouches for the table.
        let tables = unsafe { Tables::find(root) }?;
        let library =
            table::library_at(root.cast()).ok_or("ROCr's library cannot be found in the process")?;
        // SAFETY: the library is the running ROCr, and only its calls to the hooks use these two.
        let (api, runtime) = unsafe { (Api::open(&library), attach_runtime(&library)) };
        let (api, runtime) = (api.map_err(|why| why.to_string())?, runtime.map_err(|why| why.to_string())?);
        let extension =
            tables.extension.as_ref().inspect_err(|why| JOURNAL.gap(&format!("dispatches: {why}")));
        Ok(Self {
            api,
            runtime,
            readers: readers::Readers::install(&tables.core),
            executables: executables::Executables::install(&tables.core),
            kernels: kernels::Kernels::default(),
            queues: extension.ok().map(|extension| queues::Queues::install(&tables, extension, &library)),
        })
    }

    /// ROCr points into the copies of code objects until its shutdown is complete, which is after it has told its
    /// tools. So they are dropped when it starts again.
    fn forget(&self) {
        self.readers.forget();
        self.executables.forget();
        self.kernels.forget();
        self.queues.iter().for_each(queues::Queues::forget);
    }
}

/// Runs a check. If it panics, the user is told, and the program goes on unchecked.
#[inline(always)]
fn checking<T>(what: &str, check: impl FnOnce() -> T) -> Option<T> {
    let outcome = contained(check);
    if outcome.is_none() {
        contained(|| JOURNAL.gap(&format!("{what}: hsa-loader failed on it; please report this")));
    }
    outcome
}

/// The frame of every hook.
fn hook(work: impl FnOnce(&'static Layer) -> hsa_status_t) -> hsa_status_t {
    let Some(layer) = *lock(&LAYER) else { return HSA_STATUS_ERROR_NOT_INITIALIZED };
    checking("a call into ROCr", || work(layer)).unwrap_or(HSA_STATUS_ERROR)
}

/// The entry point of an HSA tools library. It reports its own failures, so it always answers that it has loaded.
///
/// # Safety
/// Only ROCr may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(root: *const RootTable, _: u64, _: u64, _: *const *const c_char) -> bool {
    checking("everything", || {
        JOURNAL.begin();
        let start = lock(&HOSTS).start(root.addr());
        match start {
            Start::First => {}
            Start::Repeated => return,
            Start::BesideAnother => {
                return JOURNAL.gap("code objects and dispatches of a second copy of ROCr in the process");
            }
        }
        lock(&LAYER).take().inspect(|earlier| earlier.forget());
        // SAFETY: ROCr passes its table.
        match unsafe { Layer::install(root) } {
            Ok(layer) => *lock(&LAYER) = Some(Box::leak(Box::new(layer))),
            Err(why) => JOURNAL.gap(&format!("code objects and dispatches: {why}")),
        }
    });
    true
}

/// ROCr takes the hooks out of its table itself.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    lock(&HOSTS).stop();
}

/// Few programs shut ROCr down. This runs after their own exit handlers, which may still dispatch.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn sum_up() {
        contained(|| JOURNAL.end());
    }
    sum_up
};
