//! What a host function, a host variable or a `hipFunction_t` stands for.
//!
//! Registering one only notes its name. Its binary is opened when it is first used, and each thread keeps the answer, so
//! a later launch takes no lock.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::{ptr, slice};

use foldhash::HashMap;
use hsa_loader::validation::events::Action;
use hsa_loader::validation::{HipLaunchChecker, KernelLookup};
use hsa_loader::{Name, Report};

use super::binary::{Binary, Code, first_error};
use super::gpus::Gpus;
use super::status::{self, Status};
use crate::panics::lock;
use crate::policy::{KernelCache, ProgramObject};
use crate::process::{Segment, Source, segment_at};

/// User space addresses leave these bits free, for the index of a GPU.
const GPU_SHIFT: u32 = 56;

/// Rises whenever an earlier answer may no longer hold. All copies of HIP share it, as they share the threads' caches.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local!(static KNOWN: RefCell<KernelCache<Arc<OnceLock<Kernel>>>> = RefCell::default());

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
    /// An error in the kernel itself, which stops each launch. The check of a packet would find it too, but perhaps on
    /// another thread, or only when a graph is run.
    pub(super) defect: Option<Report>,
    /// A mistake that works is made in every launch, and is worth one warning.
    pub(super) has_warned: AtomicBool,
}

#[derive(Clone)]
enum KernelName {
    /// The address of a string in a library's constants.
    InLibrary(usize),
    Copied(Box<[u8]>),
    /// It is a variable.
    None,
}

impl KernelName {
    fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::InLibrary(at) => {
                // SAFETY: a library takes its kernels back before it is unloaded.
                Some(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(*at)) }.to_bytes())
            }
            Self::Copied(name) => Some(name),
            Self::None => None,
        }
    }
}

#[derive(Clone)]
struct Entry {
    binary: Arc<Binary>,
    name: KernelName,
    /// A `hipFunction_t` belongs to one GPU.
    gpu: Option<u8>,
}

#[derive(Default)]
struct Tables {
    entries: HashMap<usize, Entry>,
    /// The handles that each binary has in `entries`, by its address.
    handles: HashMap<usize, Vec<usize>>,
    /// By the handle, then by the GPU.
    used: HashMap<usize, HashMap<usize, Arc<OnceLock<Kernel>>>>,
    /// HIP loads these at the first launch of any kernel, to set their variables.
    with_managed_variables: Vec<Arc<Binary>>,
    /// Where the last name lay.
    constants: Segment,
}

#[derive(Default)]
pub(super) struct Kernels(Mutex<Tables>);

impl Tables {
    /// As in HIP, a host function that two libraries register stays the first one's.
    fn add(&mut self, handle: usize, entry: Entry) {
        if let std::collections::hash_map::Entry::Vacant(place) = self.entries.entry(handle) {
            self.handles.entry(Arc::as_ptr(&entry.binary).addr()).or_default().push(handle);
            place.insert(entry);
            if self.used.remove(&handle).is_some() {
                EPOCH.fetch_add(1, Ordering::Release);
            }
        }
    }
}

impl Kernels {
    /// A library may have 100,000 names, so those among its constants are neither read nor copied.
    ///
    /// # Safety
    /// The name must be a string.
    pub(super) unsafe fn add_function(&self, handle: usize, binary: &Arc<Binary>, name: *const c_char) {
        let (mut tables, address) = (lock(&self.0), name.expose_provenance());
        if !tables.constants.range.contains(&address) {
            tables.constants = segment_at(address).filter(|it| !it.is_writable).unwrap_or_default();
        }
        let name = match tables.constants.range.contains(&address) {
            true => KernelName::InLibrary(address),
            // SAFETY: the caller vouches for the string.
            false => KernelName::Copied(unsafe { CStr::from_ptr(name) }.to_bytes().into()),
        };
        tables.add(handle, Entry { binary: binary.clone(), name, gpu: None });
    }

    pub(super) fn add_variable(&self, handle: usize, binary: &Arc<Binary>, is_managed: bool) {
        let mut tables = lock(&self.0);
        tables.add(handle, Entry { binary: binary.clone(), name: KernelName::None, gpu: None });
        if is_managed && !tables.with_managed_variables.iter().any(|known| Arc::ptr_eq(known, binary)) {
            tables.with_managed_variables.push(binary.clone());
        }
    }

    pub(super) fn add_from_module(&self, handle: usize, binary: &Arc<Binary>, name: &[u8], gpu: usize) {
        let name = KernelName::Copied(name.into());
        lock(&self.0).add(handle, Entry { binary: binary.clone(), name, gpu: gpu.try_into().ok() });
    }

    /// For the `hipFunction_t` of a host function.
    pub(super) fn add_alias(&self, handle: usize, of: usize, gpu: usize) {
        let mut tables = lock(&self.0);
        if let Some(entry) = tables.entries.get(&of).cloned() {
            tables.add(handle, Entry { gpu: gpu.try_into().ok(), ..entry });
        }
    }

    pub(super) fn remove(&self, binary: &Arc<Binary>) {
        let tables = &mut *lock(&self.0);
        let mut was_used = false;
        for handle in tables.handles.remove(&Arc::as_ptr(binary).addr()).unwrap_or_default() {
            tables.entries.remove(&handle);
            was_used |= tables.used.remove(&handle).is_some();
        }
        tables.with_managed_variables.retain(|known| !Arc::ptr_eq(known, binary));
        tables.constants = Segment::default();
        EPOCH.fetch_add(was_used.into(), Ordering::Release);
    }

    /// A kernel's name, and where its code is from.
    pub(super) fn describe(&self, handle: usize) -> Option<(Vec<u8>, Source)> {
        let entry = lock(&self.0).entries.get(&handle)?.clone();
        Some((entry.name.bytes()?.into(), entry.binary.source()))
    }

    /// What is wrong with the kernel or its binary is reported the first time.
    #[inline(always)]
    pub(super) fn with<T>(&self, gpus: &Gpus, handle: usize, gpu: usize, work: impl Fn(&Kernel) -> T) -> T {
        let use_it = |known: &OnceLock<Kernel>| work(known.get_or_init(|| self.resolve(gpus, handle, gpu)));
        let key = (handle | gpu << GPU_SHIFT) as u64;
        let from_cache = |cache: &RefCell<KernelCache<_>>| {
            use_it(cache.borrow_mut().get(EPOCH.load(Ordering::Acquire), key, || self.place(handle, gpu)))
        };
        // An exit handler may launch after its thread's cache is gone.
        KNOWN.try_with(from_cache).unwrap_or_else(|_| use_it(&self.place(handle, gpu)))
    }

    #[cold]
    fn place(&self, handle: usize, gpu: usize) -> Arc<OnceLock<Kernel>> {
        lock(&self.0).used.entry(handle).or_default().entry(gpu).or_default().clone()
    }

    #[cold]
    fn resolve(&self, gpus: &Gpus, handle: usize, gpu: usize) -> Kernel {
        let tables = lock(&self.0);
        let Some(entry) = tables.entries.get(&handle).cloned() else { return Kernel::LeftToHip };
        let managed = tables.with_managed_variables.clone();
        drop(tables);
        let (policy, gpu) = (gpus.policy(), entry.gpu.map_or(gpu, usize::from));
        let refused = |rule| Kernel::Refused(status::of_fat_binary(rule, gpus.release));
        let object = match entry.binary.code(gpus, gpu) {
            Code::Refused(rule) => return refused(*rule),
            Code::LeftToHip => return Kernel::LeftToHip,
            Code::Object(object) => object,
        };
        let Some(name) = entry.name.bytes().map(Name::from) else { return Kernel::LeftToHip };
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
            let checked = CheckedKernel { checker, object: object.clone(), defect, has_warned: false.into() };
            return Kernel::Checked(Box::new(checked));
        }
        if !entry.binary.is_registered() {
            return Kernel::LeftToHip;
        }
        let report = policy.validator.explain_missing_kernel(&object.checked, name, KernelLookup::Registered);
        let passes = policy.judge(slice::from_ref(&report), &object.source, Action::Failed);
        first_error(&report).filter(|_| !passes).map_or(Kernel::LeftToHip, refused)
    }
}
