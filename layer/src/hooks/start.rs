//! The layer's start, with each start of ROCr, and its end, with the process's.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use hsa_loader::Runtime;
use hsa_loader::validation::Caller;

use super::executables::Executables;
use super::faults::register_handler;
use super::memory::Memory;
use super::queues::Queues;
use super::readers::Readers;
use super::table::Tables;
use super::vendor_reader::ExtensionTables;
use super::{LAYER, Layer, Session};
use crate::panics::{contained, lock};
use crate::policy::{Policy, Tracker};
use crate::process::{caller, has_library, library_at};
use crate::releases::Start;
use crate::settings::Settings;

impl Layer {
    pub(super) fn new() -> Self {
        Self {
            policy: Policy::new(Settings::from_environment()),
            starts: Mutex::default(),
            session: Mutex::default(),
            vendor_reader: Mutex::default(),
        }
    }

    /// # Safety
    /// As for [`on_load`].
    unsafe fn start(&'static self, root: *const c_void) {
        let journal = &self.policy.journal;
        journal.begin();
        self.policy.check_libraries();
        let start = lock(&self.starts).start(root.addr());
        match start {
            Start::First => {}
            Start::Repeated => return,
            Start::BesideAnother => {
                lock(&self.session)
                    .iter()
                    .for_each(|session| session.tracker.memory.expect_another_runtime());
                return journal
                    .all_unchecked("code objects and dispatches of a second copy of ROCr in the process");
            }
        }
        // ROCr points into the copies of code objects until its shutdown is complete, which is after it has told its
        // tools. So they are dropped only now.
        let earlier = lock(&self.session).take();
        // The driver keeps what was given to SVM until the process ends.
        let shared: Vec<_> = earlier
            .map(|earlier| earlier.tracker.memory.update(|map| map.shared_host_memory().collect()))
            .unwrap_or_default();
        // SAFETY: the caller vouches for the table.
        match unsafe { self.install(root) } {
            Ok(session) => {
                session
                    .tracker
                    .memory
                    .update(|map| shared.into_iter().for_each(|it| map.share_host_memory(it)));
                register_handler(&session.tracker);
                *lock(&self.session) = Some(Arc::new(session));
            }
            Err(why) => journal.all_unchecked(&format!("code objects and dispatches: {why}")),
        }
    }

    /// # Safety
    /// As for [`on_load`].
    unsafe fn install(&'static self, root: *const c_void) -> Result<Session, String> {
        // SAFETY: the caller vouches for the table.
        let Tables { core, extension, release } = unsafe { Tables::find(root) }?;
        let library = library_at(root).ok_or("ROCr's library cannot be found in the process")?;
        // SAFETY: the library holds the table. Only hooks use the result, and ROCr calls none after its shutdown.
        let runtime = unsafe { Runtime::attach(&library) }.map_err(|why| why.to_string())?;
        let journal = &self.policy.journal;
        let extension =
            extension.inspect_err(|why| journal.all_unchecked(&format!("dispatches: {why}"))).ok();
        if extension.is_some() && release.has_unhooked_queues() {
            journal.may_miss_queues(
                "dispatches on any queue from a call that this ROCr has and the layer does not know; update hsa-loader",
            );
        }
        if journal.is_under_run() && caller() == Caller::Hip && !has_library("libhsa_loader_hip.so") {
            journal.unchecked("calls into HIP: libhsa_loader_hip.so is not in this process's LD_PRELOAD");
        }
        Ok(Session {
            layer: self,
            tracker: Arc::new(Tracker::new(&self.policy, runtime)),
            readers: Readers::install(&core),
            extension_tables: ExtensionTables::install(&core),
            executables: Executables::install(&core),
            dispatches: extension.map(|extension| {
                (Queues::install(&core, &extension, &library, release), Memory::install(&core, &extension))
            }),
        })
    }
}

/// Puts the hooks into ROCr's tables. If it cannot, it says what goes unchecked.
///
/// # Safety
/// `root` must be the `HsaApiTable` that ROCr passes to a tool's `OnLoad`, during that call.
pub unsafe fn on_load(root: *const c_void) {
    let layer = || LAYER.get_or_init(Layer::new);
    // SAFETY: the caller vouches for the table.
    if contained(|| unsafe { layer().start(root) }).is_none() {
        let what = "everything: hsa-loader failed on it; please report this";
        contained(|| layer().policy.journal.all_unchecked(what));
    }
}

/// For a tool's `OnUnload`. ROCr takes the hooks out of its tables itself.
pub fn on_unload() {
    LAYER.get().inspect(|layer| lock(&layer.starts).stop());
}

/// Writes the summary, if ROCr has loaded the layer in this process.
pub fn on_exit() {
    contained(super::hip::on_exit);
    let Some(Layer { policy, .. }) = LAYER.get() else { return };
    // The child of a `fork` may have inherited the dynamic loader's lock.
    contained(|| policy.journal.has_begun().then(|| policy.check_libraries()));
    contained(|| policy.journal.end());
}
