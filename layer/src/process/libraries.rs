//! The libraries that are loaded in the process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

/// The file of the loaded library that holds this address.
pub(crate) fn library_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only compared, and the name is null or a string of the dynamic loader's.
    unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        (!name.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}

/// A readable part of a loaded library.
#[derive(Clone, Default)]
pub(crate) struct Segment {
    pub(crate) range: Range<usize>,
    pub(crate) is_writable: bool,
}

type Search<'a> = (&'a dyn Fn(&[u8], &Segment) -> bool, Option<Segment>);

unsafe extern "C" fn search_library(
    library: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the dynamic loader describes a library with its name and its segments, and the data are those of
    // `find_segment`.
    let (base, path, headers, (is_wanted, found)) = unsafe {
        let library = &*library;
        let headers = slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        (library.dlpi_addr, CStr::from_ptr(library.dlpi_name), headers, &mut *search.cast::<Search>())
    };
    let loaded = headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0);
    let mut segments = loaded.map(|header| {
        let start = base.wrapping_add(header.p_vaddr) as usize;
        Segment {
            range: start..start + header.p_memsz as usize,
            is_writable: header.p_flags & libc::PF_W != 0,
        }
    });
    *found = segments.find(|segment| is_wanted(path.to_bytes(), segment));
    found.is_some().into()
}

/// `is_wanted` also gets the library's path. Unlike `dladdr`, this takes no lock that is held while constructors run.
pub(super) fn find_segment(is_wanted: impl Fn(&[u8], &Segment) -> bool) -> Option<Segment> {
    let mut search: Search = (&is_wanted, None);
    // SAFETY: the callback takes the data for what they are, and keeps nothing.
    unsafe { libc::dl_iterate_phdr(Some(search_library), (&raw mut search).cast()) };
    search.1
}

pub(crate) fn has_library(name: &str) -> bool {
    find_segment(|path, _| path.ends_with(name.as_bytes())).is_some()
}

pub(crate) fn segment_at(address: usize) -> Option<Segment> {
    find_segment(|_, segment| segment.range.contains(&address))
}
