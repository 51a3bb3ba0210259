//! The validation layer. ROCr calls [`OnLoad`] with its table of entry points, and the layer puts hooks in it.
//!
//! No lock on the maps of readers, executables or kernels is held during a call into ROCr, which may call a hook
//! again through another tool.

mod caller;
mod code;
mod command;
mod cooperative;
mod dispatch;
mod event;
mod executables;
mod hook;
mod hosts;
mod journal;
mod kernarg;
mod kernels;
mod known;
mod pacing;
mod packet;
mod queues;
mod readers;
mod rocr;
mod settings;
mod source;
mod table;

use std::ffi::c_char;
use std::sync::Mutex;

use self::executables::{EXECUTABLES, Executables};
use self::hosts::{Hosts, Start};
use self::journal::JOURNAL;
use self::kernels::Kernels;
use self::queues::{QUEUES, Queues};
use self::readers::{READERS, Readers};
use self::rocr::Rocr;
use self::table::{RootTable, Tables};
use crate::panics::{contained, lock};

static HOSTS: Mutex<Hosts> = Mutex::new(Hosts::NONE);

/// # Safety
/// `root` must be the table that ROCr passes to its tools, during that call.
unsafe fn install(root: *const RootTable) -> Result<(), String> {
    // SAFETY: the caller vouches for the table.
    let tables = unsafe { Tables::find(root) }?;
    let library = table::library_at(root.cast()).ok_or("ROCr's library cannot be found in the process")?;
    // SAFETY: the library holds the table, and the result goes only to the hooks.
    let rocr = &*Box::leak(Box::new(unsafe { Rocr::attach(&library) }?));
    let kernels = &*Box::leak(Box::new(Kernels::new(rocr)));
    let readers = READERS.set(Readers::install(&tables.core));
    EXECUTABLES.set(Executables::install(&tables.core, readers, kernels));
    match &tables.extension {
        Ok(extension) => _ = QUEUES.set(Queues::install(&tables, extension, &library, kernels)),
        Err(why) => JOURNAL.blind(&format!("dispatches: {why}")),
    }
    Ok(())
}

/// ROCr points into the copies of code objects until its shutdown is complete, which is after it has told its
/// tools. So they are dropped when it starts again.
fn forget_earlier_start() {
    READERS.take().inspect(|readers| readers.forget());
    EXECUTABLES.take().inspect(|executables| executables.forget());
    QUEUES.take().inspect(|queues| queues.forget());
}

/// The entry point of an HSA tools library. It reports its own failures, so it always answers that it has loaded.
///
/// # Safety
/// Only ROCr may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(root: *const RootTable, _: u64, _: u64, _: *const *const c_char) -> bool {
    let started = contained(|| {
        JOURNAL.begin();
        let start = lock(&HOSTS).start(root.addr());
        match start {
            Start::First => {}
            Start::Repeated => return,
            Start::BesideAnother => {
                return JOURNAL.blind("code objects and dispatches of a second copy of ROCr in the process");
            }
        }
        forget_earlier_start();
        // SAFETY: ROCr passes its table.
        if let Err(why) = unsafe { install(root) } {
            JOURNAL.blind(&format!("code objects and dispatches: {why}"));
        }
    });
    if started.is_none() {
        contained(|| JOURNAL.blind("everything: hsa-loader failed on it; please report this"));
    }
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
