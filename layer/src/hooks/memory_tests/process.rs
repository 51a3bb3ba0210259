//! A program that has the layer in it, and calls ROCr for memory.

use std::ffi::{CString, c_void};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::{env, fs, ptr};

use hsa_loader::Runtime;
use hsa_loader::memory::{AddressSpace, Allocation, Place};
use hsa_loader::sys::*;
use test_support::gpu::{Rocr, is_mapped, on_simulated};
use test_support::tools::build;

use crate::hooks::{LAYER, on_load, on_unload};
use crate::panics::lock;
use crate::policy::Tracker;

pub(super) const MIB: u64 = 1 << 20;

/// ROCr gives its tables only to a library, so this one passes them on.
const RELAY: &str = "void (*load)(void *), (*unload)(void);
_Bool OnLoad(void *tables) { load(tables); return 1; }
void OnUnload(void) { unload(); }";

pub(super) struct Process {
    pub(super) rocr: Rocr,
    pub(super) runtime: Runtime,
    pub(super) tracker: Arc<Tracker>,
}

impl Deref for Process {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.runtime.raw_api()
    }
}

pub(super) fn with_layer(gpus: &str, body: impl Fn(Process)) {
    extern "C" fn load(tables: *const c_void) {
        // SAFETY: ROCr has just passed them.
        unsafe { on_load(tables) }
    }
    extern "C" fn unload() {
        on_unload();
    }
    on_simulated(gpus, |rocr| {
        let relay = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &relay,
            build(&[("relay.c", RELAY.as_bytes())], &["gcc -shared -fPIC relay.c -o out"]).unwrap(),
        )
        .unwrap();
        let path = CString::new(relay.path().as_os_str().as_bytes()).unwrap();
        // SAFETY: the library has these two variables, and this process runs one test, which has no other thread yet.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            *libc::dlsym(library, c"load".as_ptr()).cast() = load as *const ();
            *libc::dlsym(library, c"unload".as_ptr()).cast() = unload as *const ();
            env::set_var("HSA_TOOLS_LIB", relay.path());
            env::set_var("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
            env::set_var("HSA_ENABLE_IPC_MODE_LEGACY", "1");
            env::set_var("HSA_XNACK", if gpus.contains("xnack+") { "1" } else { "0" });
        }
        body(Process::start(rocr));
    });
}

pub(super) fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

#[track_caller]
pub(super) fn ok(status: hsa_status_t) {
    assert_eq!(status, HSA_STATUS_SUCCESS);
}

/// Runs a call that answers through a pointer.
#[track_caller]
pub(super) fn answer<T: Default>(call: impl FnOnce(*mut T) -> hsa_status_t) -> T {
    let mut answer = T::default();
    ok(call(&raw mut answer));
    answer
}

#[track_caller]
pub(super) fn address_from(call: impl FnOnce(*mut *mut c_void) -> hsa_status_t) -> u64 {
    answer(call).expose_provenance() as u64
}

pub(super) type Callback<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

pub(super) fn list<T>(iterate: impl FnOnce(Callback<T>, *mut c_void) -> hsa_status_t) -> Vec<T> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: it is the vector below.
        unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    ok(iterate(Some(push::<T>), (&raw mut items).cast()));
    items
}

impl Process {
    pub(super) fn start(rocr: Rocr) -> Self {
        let runtime = Runtime::open().unwrap();
        let tracker = lock(&LAYER.get().unwrap().session).as_ref().unwrap().tracker.clone();
        Self { rocr, runtime, tracker }
    }

    pub(super) fn gpu(&self, gpu: u32) -> hsa_agent_t {
        self.runtime.devices()[gpu as usize].raw_agent()
    }

    /// A GPU's pool, or the host's.
    pub(super) fn pool(
        &self,
        gpu: Option<u32>,
        flag: hsa_amd_memory_pool_global_flag_t,
    ) -> hsa_amd_memory_pool_t {
        // SAFETY: the callbacks get their own data, and the attribute is 32 bits.
        unsafe {
            let agent =
                gpu.map_or_else(|| list(|f, data| self.hsa_iterate_agents(f, data))[0], |gpu| self.gpu(gpu));
            let has_flag = |pool: &_| {
                let attribute = HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
                flag.0
                    == answer(|it: *mut u32| self.hsa_amd_memory_pool_get_info(*pool, attribute, it.cast()))
            };
            let pools = list(|f, data| self.hsa_amd_agent_iterate_memory_pools(agent, f, data));
            pools.into_iter().find(has_flag).unwrap()
        }
    }

    pub(super) fn allocate_in(&self, pool: hsa_amd_memory_pool_t, bytes: u64, flags: u32) -> u64 {
        // SAFETY: ROCr checks the pool.
        address_from(|it| unsafe { self.hsa_amd_memory_pool_allocate(pool, bytes as usize, flags, it) })
    }

    /// Coarse-grained memory of a GPU, or of the host.
    pub(super) fn allocate(&self, gpu: Option<u32>, bytes: u64) -> u64 {
        self.allocate_in(self.pool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED), bytes, 0)
    }

    pub(super) fn free(&self, address: u64) {
        // SAFETY: no test touches what it allocates.
        ok(unsafe { self.hsa_amd_memory_pool_free(pointer(address)) });
    }

    pub(super) fn allow(&self, address: u64, gpu: u32) {
        // SAFETY: the list has one agent.
        ok(unsafe { self.hsa_amd_agents_allow_access(1, &self.gpu(gpu), ptr::null(), pointer(address)) });
    }

    /// Gives the GPU's address.
    pub(super) fn lock(&self, host: u64, bytes: u64, gpu: u32) -> u64 {
        // SAFETY: the list has one agent, and the simulated driver does not touch the memory.
        address_from(|it| unsafe {
            self.hsa_amd_memory_lock(pointer(host), bytes as usize, &mut self.gpu(gpu), 1, it)
        })
    }

    pub(super) fn unlock(&self, host: u64) {
        // SAFETY: the address is only looked up.
        ok(unsafe { self.hsa_amd_memory_unlock(pointer(host)) });
    }

    pub(super) fn seen_by(&self, gpu: u32) -> impl AddressSpace {
        self.tracker.memory.seen_by(&self.tracker.runtime.devices()[gpu as usize])
    }

    /// What the layer says, which must agree with the driver unless it is [`Place::Unknown`].
    #[track_caller]
    pub(super) fn explain(&self, gpu: u32, address: u64) -> Place {
        let place = self.seen_by(gpu).explain(address);
        let agrees = match place {
            Place::Live(_) | Place::Mapped { .. } => is_mapped(gpu, address),
            Place::Unmapped(_) => !is_mapped(gpu, address),
            Place::Unknown(_) => true,
        };
        assert!(agrees, "{:?}: GPU {gpu} at {address:#x}: {place:x?}", self.rocr);
        place
    }

    /// What the map itself holds there.
    #[track_caller]
    pub(super) fn recorded(&self, gpu: u32, address: u64) -> Allocation {
        let allocation = self.seen_by(gpu).live_at(address).unwrap();
        assert_eq!(self.explain(gpu, address), Place::Live(allocation));
        allocation
    }

    pub(super) fn live_count(&self) -> usize {
        self.tracker.memory.update(|map| map.live().count())
    }
}
