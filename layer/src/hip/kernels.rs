//! The verdict on each kernel that the program uses. Its binary is opened at the first use, and each thread keeps the
//! answer, so a later launch takes no lock.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{ptr, slice};

use foldhash::HashMap;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{HipLaunchChecker, KernelLookup};
use hsa_loader::{Name, Report};

use super::Call;
use super::attempts::Attempts;
use super::binary::{Binary, Code};
use super::gpus::Gpus;
use super::status::{self, Status};
use super::symbols::{Symbol, Symbols};
use crate::call::{KernelId, Thread, this_thread};
use crate::panics::lock;
use crate::policy::{KernelCache, ProgramObject, first_error};
use crate::process::Source;

/// User space addresses leave these bits free, for the index of a GPU.
const GPU_SHIFT: u32 = 56;

/// Rises whenever an earlier answer may no longer hold. All copies of HIP share it, as they share the threads' caches.
static EPOCH: AtomicU64 = AtomicU64::new(0);

pub(super) enum Kernel {
    Checked(Box<CheckedKernel>),
    /// A sound variable, or something that the layer has no code for.
    LeftToHip,
    /// For an error that has been reported.
    Refused(Status),
}

pub(super) struct CheckedKernel {
    pub(super) checker: HipLaunchChecker,
    pub(super) object: Arc<ProgramObject>,
    pub(super) id: KernelId,
    /// An error in the kernel itself, which stops each launch. The check of a packet would find it too, but perhaps on
    /// another thread, or only when a graph is run.
    pub(super) defect: Option<Report>,
    /// A mistake that works is made in every launch, and is worth one warning.
    pub(super) has_warned: AtomicBool,
}

type Place = Arc<OnceLock<Kernel>>;

#[derive(Default)]
struct Tables {
    symbols: Symbols,
    /// By the handle, then by the GPU.
    used: HashMap<usize, HashMap<usize, Place>>,
}

#[derive(Default)]
pub(super) struct Kernels(Mutex<Tables>);

impl Tables {
    fn forget(&mut self, handle: usize) {
        if self.used.remove(&handle).is_some() {
            EPOCH.fetch_add(1, Ordering::Release);
        }
    }

    /// Programs ask for the same function again before each launch.
    fn add_function(&mut self, handle: usize, symbol: impl FnOnce(&Symbols) -> Option<Symbol>) {
        if !self.symbols.has_function(handle)
            && let Some(symbol) = symbol(&self.symbols)
        {
            self.symbols.add_function(handle, symbol);
            self.forget(handle);
        }
    }
}

/// Rust's own destructors for a thread's variables take the dynamic loader's lock, which a constructor that waits for
/// this thread may hold. And they run before the exit handlers, which may still launch.
#[cold]
fn new_cache(thread: &Thread) -> *mut c_void {
    unsafe extern "C" fn free(cache: *mut c_void) {
        this_thread().kernel_cache.set(ptr::null_mut());
        // SAFETY: it is the box from below, and its thread is ending.
        drop(unsafe { Box::from_raw(cache.cast::<KernelCache<Place>>()) });
    }
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: this library is never unloaded.
        (unsafe { libc::pthread_key_create(&raw mut key, Some(free)) } == 0).then_some(key)
    });
    let cache = Box::into_raw(Box::<KernelCache<Place>>::default()).cast();
    // SAFETY: the key is ours.
    KEY.inspect(|key| _ = unsafe { libc::pthread_setspecific(*key, cache) });
    thread.kernel_cache.set(cache);
    cache
}

impl Kernels {
    /// # Safety
    /// The name must be a string.
    pub(super) unsafe fn add_function(&self, host: usize, binary: &Arc<Binary>, name: *const c_char) {
        let mut tables = lock(&self.0);
        // SAFETY: the caller vouches for the name.
        unsafe { tables.symbols.register_function(host, binary, name) };
        tables.forget(host);
    }

    pub(super) fn add_variable(&self, host: usize, binary: &Arc<Binary>, is_managed: bool) {
        let mut tables = lock(&self.0);
        tables.symbols.register_variable(host, binary, is_managed);
        tables.forget(host);
    }

    pub(super) fn add_from_module(&self, handle: usize, binary: &Arc<Binary>, name: &[u8], gpu: usize) {
        lock(&self.0).add_function(handle, |_| {
            Some(Symbol { binary: binary.clone(), name: Some(name.into()), gpu: Some(gpu) })
        });
    }

    /// For the `hipFunction_t` of a host function.
    pub(super) fn add_alias(&self, handle: usize, of: usize, gpu: usize) {
        lock(&self.0).add_function(handle, |symbols| Some(Symbol { gpu: Some(gpu), ..symbols.find(of)? }));
    }

    pub(super) fn remove(&self, binary: &Arc<Binary>) {
        let mut tables = lock(&self.0);
        let handles = tables.symbols.remove(binary);
        if binary.was_opened() {
            handles.for_each(|handle| tables.forget(handle));
        }
    }

    pub(super) fn has_managed_variables(&self, binary: &Arc<Binary>) -> bool {
        lock(&self.0).symbols.with_managed_variables().iter().any(|it| Arc::ptr_eq(it, binary))
    }

    /// A kernel's name, and where its code is from.
    pub(super) fn describe(&self, handle: usize) -> Option<(Box<[u8]>, Source)> {
        let symbol = lock(&self.0).symbols.find(handle)?;
        Some((symbol.name?, symbol.binary.source()))
    }

    #[cold]
    fn place(&self, handle: usize, gpu: usize) -> Place {
        lock(&self.0).used.entry(handle).or_default().entry(gpu).or_default().clone()
    }

    #[cold]
    fn resolve(&self, gpus: &Gpus, attempts: &Attempts, handle: usize, gpu: usize) -> Kernel {
        let tables = lock(&self.0);
        let Some(symbol) = tables.symbols.find(handle) else { return Kernel::LeftToHip };
        let managed = tables.symbols.with_managed_variables();
        drop(tables);
        let (policy, gpu) = (gpus.policy(), symbol.gpu.unwrap_or(gpu));
        let refused = |rule| Kernel::Refused(status::of_fat_binary(rule, gpus.release));
        let object = match symbol.binary.code(gpus, gpu) {
            Code::Refused(rule) => return refused(*rule),
            Code::LeftToHip => return Kernel::LeftToHip,
            Code::Spirv => {
                attempts.note_spirv(policy, &symbol.binary.source(), gpus.devices[gpu].target());
                return Kernel::LeftToHip;
            }
            Code::Object(object) => object,
        };
        let Some(name) = symbol.name.as_deref().map(Name::from) else { return Kernel::LeftToHip };
        for binary in managed {
            if let Code::Refused(rule) = binary.code(gpus, gpu) {
                return refused(*rule);
            }
        }
        if let Some(kernel) = object.checked.hip_kernel(name) {
            let checker =
                object.checked.hip_launch_checker(&kernel, gpus.devices[gpu].limits(), gpus.release);
            let defect =
                Some(object.checked.check_kernel(&kernel)).filter(|it| !it.is_ok() && !policy.warn_only);
            let id = object.kernel_id(&kernel);
            let checked =
                CheckedKernel { checker, object: object.clone(), id, defect, has_warned: false.into() };
            return Kernel::Checked(Box::new(checked));
        }
        if !symbol.binary.is_registered() {
            return Kernel::LeftToHip;
        }
        let report = policy.validator.explain_missing_kernel(&object.checked, name, KernelLookup::Registered);
        let passes = policy.judge(slice::from_ref(&report), &object.source, Action::Failed);
        first_error(&report).filter(|_| !passes).map_or(Kernel::LeftToHip, refused)
    }
}

impl Call {
    /// What is wrong with the kernel or its binary is reported the first time.
    #[inline(always)]
    pub(super) fn with_kernel<T>(
        &self,
        gpus: &Gpus,
        handle: usize,
        gpu: usize,
        work: impl FnOnce(&Kernel) -> T,
    ) -> T {
        let (kernels, thread) = (&self.hip.kernels, self.thread.state());
        let cache =
            Some(thread.kernel_cache.get()).filter(|it| !it.is_null()).unwrap_or_else(|| new_cache(thread));
        // SAFETY: the cache is this thread's, which is in only one call at a time, and `work` looks up no other kernel.
        let cache = unsafe { &mut *cache.cast::<KernelCache<Place>>() };
        let key = (handle | gpu << GPU_SHIFT) as u64;
        let place = cache.get(EPOCH.load(Ordering::Acquire), key, || kernels.place(handle, gpu));
        work(place.get_or_init(|| kernels.resolve(gpus, &self.hip.attempts, handle, gpu)))
    }
}
