//! A mapped file that another process may cut short. A read past its new end would end this process with SIGBUS, so
//! a handler puts zeros there, and whatever was made of them is thrown away.

#![allow(unsafe_code, reason = "a mapping and a signal handler are calls into the system")]

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use memmap2::Mmap;

use crate::error::{Error, Result};

/// Reading is cheaper than mapping below this size.
const MAPPED_FROM: u64 = 1 << 20;

/// The pages of a file are given back each time that its share of so many bytes has been gone through.
const RESIDENT_BYTES: u64 = 128 << 20;
const LEAST_SHARE: u64 = 4 << 20;

/// How many files share them.
static MAPPED_FILES: AtomicU64 = AtomicU64::new(0);

/// Whatever gets loaded from its bytes is copied first.
pub(crate) struct Mapping {
    /// It is dropped first, since another map may get the same addresses.
    guard: Option<guard::Guard>,
    map: Mmap,
    file: File,
    path: PathBuf,
    stamp: Stamp,
    gone_through: AtomicU64,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPED_FILES.fetch_sub(1, Ordering::Relaxed);
    }
}

type Stamp = (u64, Option<SystemTime>);

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|about| (about.len(), about.modified().ok()))
}

/// Runs `work` on a regular file, of which only the pages that it touches are read. One that `is_loaded` in this process
/// is as safe from being cut short as the program itself, whose signal handlers then stay as they are.
pub(crate) fn with_mapped_file<T>(
    path: &Path,
    is_loaded: bool,
    work: impl FnOnce(&[u8]) -> T,
) -> io::Result<T> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mapping = Mapping::of_open_file(File::open(path)?, path, !is_loaded)?;
    mapping.unless_changed(|| work(mapping.bytes())).map_err(io::Error::other)
}

impl Mapping {
    /// `None` unless the path is that of a large regular file.
    pub(crate) fn of_large_file(path: &Path) -> Option<Result<Self>> {
        Self::new(path, true)
    }

    /// The same for use inside another program, whose signal handlers stay as they are. The file must be as safe from
    /// being cut short as that program's own libraries.
    pub(super) fn of_installed_file(path: &Path) -> Option<Result<Self>> {
        Self::new(path, false)
    }

    /// Of a file that has no name, so that nobody else can change it.
    pub(super) fn of_temporary_file(file: File) -> io::Result<Self> {
        Self::of_open_file(file, Path::new(""), false)
    }

    fn of_open_file(file: File, path: &Path, is_guarded: bool) -> io::Result<Self> {
        let stamp = stamp(&file)?;
        // SAFETY: the map is only read, through checked indexes, and no result from bytes that changed is used.
        let map = unsafe { Mmap::map(&file) }?;
        let guard = is_guarded.then(|| guard::Guard::over(&map)).transpose()?;
        MAPPED_FILES.fetch_add(1, Ordering::Relaxed);
        Ok(Self { guard, map, file, path: path.into(), stamp, gone_through: AtomicU64::new(0) })
    }

    fn new(path: &Path, is_guarded: bool) -> Option<Result<Self>> {
        let map = || Self::of_open_file(File::open(path)?, path, is_guarded);
        let is_large = path.metadata().is_ok_and(|about| about.is_file() && about.len() >= MAPPED_FROM);
        is_large.then(|| map().map_err(|error| Error::io(path, error)))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// A page that was read counts as this process's memory for as long as it is mapped. So now and then all are
    /// unmapped, and those still in use come back from the system's cache.
    pub(super) fn went_through(&self, count: u64) {
        let share = (RESIDENT_BYTES / MAPPED_FILES.load(Ordering::Relaxed).max(1)).max(LEAST_SHARE);
        if self.gone_through.fetch_add(count, Ordering::Relaxed) + count >= share {
            self.gone_through.store(0, Ordering::Relaxed);
            // SAFETY: nothing writes to the map, so each page comes back as it was.
            #[cfg(target_os = "linux")]
            let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    /// Runs `work`, which reads the bytes, and fails if they changed meanwhile.
    pub(crate) fn unless_changed<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        // A value that was checked may be another when it is read again.
        let result = catch_unwind(AssertUnwindSafe(work));
        let error = match stamp(&self.file) {
            Err(error) => error,
            Ok(now) if now != self.stamp => io::Error::other("it changed while it was read"),
            Ok(_) if self.guard.as_ref().is_some_and(guard::Guard::has_lost_pages) => {
                io::Error::other("its storage failed while it was read")
            }
            Ok(_) => return Ok(result.unwrap_or_else(|panic| resume_unwind(panic))),
        };
        Err(Error::io(&self.path, error))
    }
}

/// For memory that is about to be filled. A fault for each 4 KiB would take longer than the filling, so it gets huge
/// pages, and the small ones at either end in one call each.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn prepare_pages(memory: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    {
        #[repr(align(2097152))]
        struct HugePage(#[allow(dead_code, reason = "it gives the size")] MaybeUninit<u8>);
        // SAFETY: any bytes will do for that type. The pages are ours, and the advice does not change a byte of them.
        unsafe {
            let (before, huge, after) = memory.align_to_mut::<HugePage>();
            if huge.is_empty() {
                return;
            }
            libc::madvise(huge.as_mut_ptr().cast(), size_of_val(huge), libc::MADV_HUGEPAGE);
            [before, after].into_iter().for_each(populate_pages);
        }
    }
}

/// For memory that is about to be filled: one call in place of a fault for each 4 KiB.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn populate_pages<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        let (start, size) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
        let skipped = start.align_offset(PAGE).min(size);
        // SAFETY: the pages lie inside the memory, and the advice does not change a byte of them.
        unsafe {
            libc::madvise(
                start.add(skipped).cast(),
                (size - skipped) / PAGE * PAGE,
                libc::MADV_POPULATE_WRITE,
            )
        };
    }
}

#[cfg(unix)]
mod guard {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    use std::{io, mem, ptr};

    /// A handler can take no lock, so the maps are in a fixed table. A thread holds only a few at a time.
    static SLOTS: [Slot; 4096] = [const {
        Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), has_lost_pages: AtomicBool::new(false) }
    }; _];
    static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

    struct Slot {
        /// 0 while the slot is free.
        start: AtomicUsize,
        end: AtomicUsize,
        has_lost_pages: AtomicBool,
    }

    pub(super) struct Guard(&'static Slot);

    impl Guard {
        pub(super) fn over(map: &[u8]) -> io::Result<Self> {
            PREVIOUS.get_or_init(install);
            let range = map.as_ptr_range();
            let take =
                |slot: &&Slot| slot.start.compare_exchange(0, range.start.addr(), SeqCst, SeqCst).is_ok();
            let slot = SLOTS.iter().find(take).ok_or_else(|| io::Error::other("too many files are open"))?;
            slot.has_lost_pages.store(false, SeqCst);
            slot.end.store(range.end.addr(), SeqCst);
            Ok(Self(slot))
        }

        pub(super) fn has_lost_pages(&self) -> bool {
            self.0.has_lost_pages.load(SeqCst)
        }
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.end.store(0, SeqCst);
            self.0.start.store(0, SeqCst);
        }
    }

    fn install() -> libc::sigaction {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type that SA_SIGINFO asks for.
        unsafe {
            let (mut action, mut previous): (libc::sigaction, _) = mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &raw const action, &raw mut previous);
            previous
        }
    }

    extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `info`. The pages that are replaced are those of a map that a live guard
        // names, which nothing writes. All three calls are plain system calls.
        unsafe {
            let address = (*info).si_addr().addr();
            for slot in &SLOTS {
                let (start, end) = (slot.start.load(SeqCst), slot.end.load(SeqCst));
                if start != 0 && (start..end).contains(&address) && slot.start.load(SeqCst) == start {
                    slot.has_lost_pages.store(true, SeqCst);
                    let (at, flags) = (
                        ptr::without_provenance_mut(start),
                        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED,
                    );
                    if libc::mmap(at, end - start, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                        return;
                    }
                }
            }
            // It is not ours, so it goes where it would have gone.
            libc::sigaction(signal, PREVIOUS.get().unwrap_or(&mem::zeroed()), ptr::null_mut());
            libc::raise(signal);
        }
    }
}

/// Windows lets nobody cut a mapped file short.
#[cfg(not(unix))]
mod guard {
    pub(super) struct Guard;

    impl Guard {
        pub(super) fn over(_: &[u8]) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub(super) fn has_lost_pages(&self) -> bool {
            false
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::hint::black_box;
    use std::io::Write;

    use super::*;

    fn ones() -> (tempfile::NamedTempFile, Mapping) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&vec![1; 1 << 20]).unwrap();
        let mapping = Mapping::of_large_file(file.path()).unwrap().unwrap();
        (file, mapping)
    }

    #[test]
    fn a_file_that_is_cut_short_meanwhile_is_an_error_on_every_thread() {
        let (file, mapping) = ones();
        let bytes = mapping.bytes();
        assert_eq!(mapping.unless_changed(|| bytes[bytes.len() - 1]).unwrap(), 1);
        let result = mapping.unless_changed(|| {
            file.as_file().set_len(100).unwrap();
            std::thread::scope(|scope| scope.spawn(|| black_box(bytes)[1 << 19]).join().unwrap())
        });
        assert!(result.unwrap_err().to_string().ends_with(": it changed while it was read"));
    }

    #[test]
    fn a_panic_is_put_down_to_the_file_only_if_that_changed() {
        let (file, mapping) = ones();
        let bytes = mapping.bytes();
        assert!(catch_unwind(|| mapping.unless_changed(|| panic!("a fault of ours"))).is_err());
        let result = mapping.unless_changed(|| {
            file.as_file().set_len(0).unwrap();
            assert_eq!(black_box(bytes)[0], 1);
        });
        assert!(result.is_err());
    }
}
