//! Questions to the dynamic loader.
//!
//! It has two locks. `dlopen` and `dlsym` take the one that is held while constructors run, and a constructor may be
//! waiting for the thread that asks. `dl_iterate_phdr` takes one that is held only while the list of libraries changes.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, slice};

use libc::{Elf64_Phdr, PF_X, PT_DYNAMIC, PT_LOAD, RTLD_DEFAULT, dl_phdr_info};

use crate::elf::Dynamic;
use crate::link_map::later_libraries;

pub(crate) type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

fn dlsym_in(cache: &AtomicUsize, is_wanted: impl Fn(&Dynamic) -> bool) -> Option<Dlsym> {
    if cache.load(Relaxed) == 0 {
        cache.store(
            later_libraries().filter(is_wanted).find_map(|library| library.definition(c"dlsym"))?,
            Relaxed,
        );
    }
    // SAFETY: it is the address of a `dlsym`.
    Some(unsafe { mem::transmute::<usize, Dlsym>(cache.load(Relaxed)) })
}

/// The `dlsym` that the program would have called, which may be another tool's.
pub(crate) fn next_dlsym() -> Option<Dlsym> {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    dlsym_in(&ADDRESS, |_| true)
}

/// Asks libc's own `dlsym`. With `RTLD_NEXT`, that gives the first global definition after this library.
pub(crate) fn symbol(handle: *mut c_void, name: &CStr) -> Option<usize> {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    let dlsym = dlsym_in(&ADDRESS, |library| library.definition(c"dlinfo").is_some())?;
    // SAFETY: the callers pass handles that are open. `black_box` rules out a tail call.
    let address = std::hint::black_box(unsafe { dlsym(handle, name.as_ptr()) });
    (address != 0).then_some(address)
}

/// `dlopen` and `dlerror` are looked up rather than imported, since glibc had them in another library before 2.34.
pub(crate) fn open(path: &CStr, flags: c_int) -> Option<*mut c_void> {
    type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    // SAFETY: that is its type, and the path is a C string.
    let handle =
        unsafe { mem::transmute::<usize, Dlopen>(symbol(RTLD_DEFAULT, c"dlopen")?)(path.as_ptr(), flags) };
    (!handle.is_null()).then_some(handle)
}

/// Leaves no error for the program's next `dlerror`.
pub(crate) fn clear_error() {
    if let Some(dlerror) = symbol(RTLD_DEFAULT, c"dlerror") {
        // SAFETY: that is its type.
        unsafe { mem::transmute::<usize, unsafe extern "C" fn() -> *const c_char>(dlerror)() };
    }
}

pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the address is this thread's `errno`.
    unsafe {
        let errno = libc::__errno_location();
        let (before, result) = (*errno, work());
        *errno = before;
        result
    }
}

/// The program, or one of its libraries.
pub(crate) struct Library {
    base: usize,
    path: *const c_char,
    segments: *const [Elf64_Phdr],
    pub(crate) dynamic: Dynamic,
}

impl Library {
    pub(crate) fn path(&self) -> &CStr {
        // SAFETY: a `Library` is only lent out while nothing can be unloaded.
        unsafe { CStr::from_ptr(self.path) }
    }

    /// Wheels add a hash to the name.
    pub(crate) fn is_hip(&self) -> bool {
        self.dynamic.soname().is_some_and(|name| name.to_bytes().starts_with(b"libamdhip64"))
    }

    /// Its segment of code that has this address.
    pub(crate) fn code_around(&self, address: usize) -> Option<Range<usize>> {
        // SAFETY: as above.
        let code =
            unsafe { &*self.segments }.iter().filter(|it| it.p_type == PT_LOAD && it.p_flags & PF_X != 0);
        code.map(|it| (self.base.wrapping_add(it.p_vaddr as usize), it.p_memsz as usize))
            .map(|(start, size)| start..start + size)
            .find(|range| range.contains(&address))
    }

    pub(crate) fn has(&self, address: usize) -> bool {
        self.code_around(address).is_some()
    }

    /// # Safety
    /// The result must not outlive the loader's lock.
    unsafe fn from(info: &dl_phdr_info) -> Option<Self> {
        let base = info.dlpi_addr as usize;
        // SAFETY: the loader describes a library that is mapped.
        unsafe {
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let section = segments.iter().find(|it| it.p_type == PT_DYNAMIC)?.p_vaddr as usize;
            let dynamic = Dynamic::at(base, base.wrapping_add(section));
            Some(Self { base, path: info.dlpi_name, segments, dynamic })
        }
    }
}

/// The first answer that `ask` gives, in the order of loading. It must not call `dlopen` or `dlsym`.
fn first_answer<T>(mut ask: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    unsafe extern "C" fn step(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: `visit` is the one below.
        unsafe { (*visit.cast::<Visit>())(&*info).into() }
    }
    let mut answer = None;
    let mut visit: Visit = &mut |info| {
        answer = ask(info);
        answer.is_some()
    };
    // SAFETY: `step` takes what it is given here.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
    answer
}

/// As [`first_answer`]. It allocates nothing.
pub(crate) fn ask_libraries<T>(mut ask: impl FnMut(&Library) -> Option<T>) -> Option<T> {
    // SAFETY: the library is only lent.
    first_answer(|info| ask(&unsafe { Library::from(info) }?))
}

/// Lends all that is loaded, in the order of loading, to `work`, which must not call `dlopen` or `dlsym`.
pub(crate) fn with_libraries<T>(mut work: impl FnMut(&[Library]) -> Option<T>) -> Option<T> {
    // The outer call holds the lock, which is recursive.
    first_answer(|_| {
        let mut libraries = Vec::new();
        first_answer(|info| {
            // SAFETY: the libraries are dropped within the outer call.
            libraries.extend(unsafe { Library::from(info) });
            None::<()>
        });
        Some(work(&libraries))
    })?
}

/// A number that changes whenever a library is loaded or unloaded.
pub(crate) fn generation() -> u64 {
    first_answer(|info| Some(info.dlpi_adds.wrapping_add(info.dlpi_subs))).unwrap_or(0)
}
