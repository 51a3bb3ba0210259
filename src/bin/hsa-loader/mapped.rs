//! A mapped file that another process may cut short. A read past its new end would end this process with SIGBUS, so
//! a handler puts zeros there, and whatever was made of them is thrown away.

#![allow(unsafe_code, reason = "a mapping and a signal handler are calls into the system")]

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use memmap2::Mmap;

/// Runs `work` on the file's bytes, and fails if they changed meanwhile. Whatever gets loaded from them is copied
/// first.
pub fn with_bytes<T>(file: &File, work: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
    let stamp = || file.metadata().map(|about| (about.len(), about.modified().ok()));
    let before = stamp()?;
    // SAFETY: the map is only read, through checked indexes, and no result from bytes that changed is used.
    let map = unsafe { Mmap::map(file) }?;
    let guard = guard::Guard::over(&map)?;
    // A value that was checked may be another when it is read again.
    let result = catch_unwind(AssertUnwindSafe(|| work(&map)));
    if stamp()? != before {
        return Err(io::Error::other("it changed while it was read"));
    }
    if guard.has_lost_pages() {
        return Err(io::Error::other("its storage failed while it was read"));
    }
    Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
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

    pub struct Guard(&'static Slot);

    impl Guard {
        pub fn over(map: &[u8]) -> io::Result<Self> {
            PREVIOUS.get_or_init(install);
            let range = map.as_ptr_range();
            let take =
                |slot: &&Slot| slot.start.compare_exchange(0, range.start.addr(), SeqCst, SeqCst).is_ok();
            let slot = SLOTS.iter().find(take).ok_or_else(|| io::Error::other("too many files are open"))?;
            slot.has_lost_pages.store(false, SeqCst);
            slot.end.store(range.end.addr(), SeqCst);
            Ok(Self(slot))
        }

        pub fn has_lost_pages(&self) -> bool {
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
    pub struct Guard;

    impl Guard {
        pub fn over(_: &[u8]) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn has_lost_pages(&self) -> bool {
            false
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::hint::black_box;
    use std::io::Write;

    use super::*;

    fn ones() -> File {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![1; 1 << 20]).unwrap();
        file
    }

    #[test]
    fn a_file_that_is_cut_short_meanwhile_is_an_error_on_every_thread() {
        let file = ones();
        assert_eq!(with_bytes(&file, |bytes| bytes[bytes.len() - 1]).unwrap(), 1);
        let result = with_bytes(&file, |bytes| {
            file.set_len(100).unwrap();
            std::thread::scope(|scope| scope.spawn(|| black_box(bytes)[1 << 19]).join().unwrap())
        });
        assert_eq!(result.unwrap_err().to_string(), "it changed while it was read");
    }

    #[test]
    fn a_panic_is_put_down_to_the_file_only_if_that_changed() {
        let file = ones();
        assert!(catch_unwind(|| with_bytes(&file, |_| panic!("a fault of ours"))).is_err());
        let result = with_bytes(&file, |bytes| {
            file.set_len(0).unwrap();
            assert_eq!(black_box(bytes)[0], 1);
        });
        assert!(result.is_err());
    }
}
