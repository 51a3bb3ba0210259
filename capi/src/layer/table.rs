//! ROCr's tables of entry points, as `hsa_api_trace.h` lays them out.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The head of every table.
#[repr(C)]
#[derive(Clone, Copy)]
struct Version {
    major: u32,
    /// ROCr calls it the minor version.
    bytes: u32,
    step_and_padding: [u32; 2],
}

/// The start of `HsaApiTable`.
#[repr(C)]
pub struct RootTable {
    version: Version,
    core: *mut Version,
    extension: *mut Version,
}

/// A table whose layout is known.
pub struct Table(*mut Version);

/// The table of AMD's extensions.
pub struct Extension {
    pub table: Table,
    /// The offset of `hsa_amd_queue_intercept_create`, which `hsa_amd_queue_intercept_register` follows.
    pub intercept_at: usize,
    /// Whether it goes on past that of ROCm 7.2. What follows makes queues without `hsa_queue_create`.
    pub has_other_queues: bool,
}

pub struct Tables {
    pub core: Table,
    pub extension: Result<Extension, String>,
    pub is_rocm_5: bool,
}

/// Within a major version entries are only appended, with one exception: ROCm 5.6 inserted two.
fn intercept_at(extension: Version) -> Option<usize> {
    match (extension.major, extension.bytes) {
        (1, 400 | 424) => Some(296),
        (1, 456) | (2, 552..) => Some(312),
        _ => None,
    }
}

fn unknown(name: &str, Version { major, bytes, .. }: Version) -> String {
    format!(
        "this ROCr's {name} table (version {major}, {bytes} bytes) has an unknown layout; update hsa-loader"
    )
}

impl Tables {
    /// # Safety
    /// `root` must be ROCr's table, and the result must not outlive the call in which ROCr passed it.
    pub unsafe fn find(root: *const RootTable) -> Result<Self, String> {
        // SAFETY: every release's tables begin with a version, and the rest is read only where that is known.
        unsafe {
            let version = (*root).version;
            if !matches!(version.major, 1..=3) {
                return Err(unknown("root", version));
            }
            let (core, extension) = ((*root).core, (*root).extension);
            if !matches!(*core, Version { major: 1 | 2, bytes: 1016.., .. }) {
                return Err(unknown("core", *core));
            }
            let has_other_queues = (*extension).bytes > 624;
            let known = intercept_at(*extension).map(|intercept_at| Extension {
                table: Table(extension),
                intercept_at,
                has_other_queues,
            });
            let extension = known.ok_or_else(|| unknown("extension", *extension));
            Ok(Self { core: Table(core), extension, is_rocm_5: version.major == 1 })
        }
    }
}

impl Table {
    /// # Safety
    /// The table must have an entry of the type `F` at this offset.
    pub unsafe fn get<F: Copy>(&self, offset: usize) -> F {
        // SAFETY: the caller vouches for the entry.
        unsafe { self.0.byte_add(offset).cast::<F>().read() }
    }

    /// Gives the entry that was there, which is ROCr's or an earlier tool's.
    ///
    /// # Safety
    /// As for [`get`](Self::get).
    pub unsafe fn replace<F: Copy>(&self, offset: usize, hook: F) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>(), "a hook must be a function pointer") };
        // SAFETY: the caller vouches for the entry, and ROCr passes the table for tools to change.
        unsafe { self.0.byte_add(offset).cast::<F>().replace(hook) }
    }
}

/// The file of the loaded library that holds this address.
pub fn library_at(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only compared, and the name is null or a string of the dynamic loader's.
    unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        (!name.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes and offsets are `sizeof` and `offsetof` in each release's own header.
    #[test]
    fn each_release_has_its_intercept_entries_found() {
        let at = |major, bytes| intercept_at(Version { major, bytes, step_and_padding: [0; 2] });
        assert_eq!([at(1, 400), at(1, 424)], [Some(296); 2], "5.0 to 5.4, and 5.5");
        assert_eq!(at(1, 456), Some(312), "5.6 and 5.7");
        assert_eq!([552, 560, 576, 584, 624].map(|bytes| at(2, bytes)), [Some(312); 5], "6.0 to 7.2");
        assert_eq!([at(1, 440), at(2, 400), at(3, 624)], [None; 3]);
    }
}
