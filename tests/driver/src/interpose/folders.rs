//! Listing the topology's nodes and the PCI bus. The handle is a real one, for `/`, so that calls which are not interposed
//! still accept it.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use libc::{DIR, dirent64};

use super::as_str;
use crate::system::Errno;
use crate::{pci, stand_ins, topology};

type Opendir = unsafe extern "C" fn(*const c_char) -> *mut DIR;
type Readdir = unsafe extern "C" fn(*mut DIR) -> *mut dirent64;
type Closedir = unsafe extern "C" fn(*mut DIR) -> c_int;

struct Listing {
    entries: Vec<dirent64>,
    position: usize,
}

/// The open listings, by the address of their handle.
fn listings() -> MutexGuard<'static, BTreeMap<usize, Listing>> {
    static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
    LISTINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn entry(name: &str) -> dirent64 {
    // SAFETY: it is all integers.
    let mut entry: dirent64 = unsafe { mem::zeroed() };
    entry.d_ino = 1;
    entry.d_type = libc::DT_DIR;
    for (place, byte) in entry.d_name.iter_mut().zip(name.bytes()) {
        *place = byte as c_char;
    }
    entry
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    let forward = next!(opendir: Opendir);
    // SAFETY: the caller passes a C string.
    let text = unsafe { as_str(path) }.unwrap_or_default();
    let names = match (stand_ins::for_c(text), text.strip_prefix(topology::ROOT)) {
        (None, Some(below)) => topology::folder(below),
        (None, None) if text == pci::DEVICES => Some(pci::addresses()),
        // SAFETY: as above.
        (other, _) => return unsafe { forward(other.as_ref().map_or(path, |it| it.as_ptr())) },
    };
    let Some(names) = names else { return Errno::NOT_FOUND.report(ptr::null_mut()) };
    // SAFETY: the path is a C string.
    let handle = unsafe { forward(c"/".as_ptr()) };
    if !handle.is_null() {
        let entries = names.iter().map(|name| entry(name)).collect();
        listings().insert(handle.addr(), Listing { entries, position: 0 });
    }
    handle
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(handle: *mut DIR) -> *mut dirent64 {
    // The caller tells the end from an error by `errno`, which waiting for a lock can change.
    let errno = Errno::current();
    let forward = next!(readdir64: Readdir);
    let simulated = listings().get_mut(&handle.addr()).map(|listing| {
        listing.position += 1;
        listing.entries.get_mut(listing.position - 1).map_or(ptr::null_mut(), ptr::from_mut)
    });
    errno.report(());
    // SAFETY: the caller passes an open handle.
    simulated.unwrap_or_else(|| unsafe { forward(handle) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(handle: *mut DIR) -> *mut dirent64 {
    // SAFETY: on a 64-bit system the two are one function.
    unsafe { readdir64(handle) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(handle: *mut DIR) -> c_int {
    listings().remove(&handle.addr());
    // SAFETY: the caller passes an open handle.
    unsafe { next!(closedir: Closedir)(handle) }
}
