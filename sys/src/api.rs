//! The table of entry points.

use core::ffi::*;
use std::ffi::OsStr;
use std::fmt;
use std::mem::ManuallyDrop;

use libloading::Library;

use crate::error::OpenError;
use crate::types::*;

/// What an entry point returns.
trait Answer: Sized {
    /// The answer in place of a function that the library lacks, if the type can tell of a failure.
    const IF_MISSING: Option<Self> = None;
}

impl Answer for hsa_status_t {
    const IF_MISSING: Option<Self> = Some(HSA_STATUS_ERROR_NOT_SUPPORTED);
}

impl Answer for () {}
impl Answer for u32 {}
impl Answer for u64 {}
impl Answer for i64 {}

/// A library is no HSA runtime without these: the calls that start it and name its errors, and the standard's
/// operations on signals and queues, which have no status to fail with.
fn is_required(name: &str, has_status: bool) -> bool {
    ["hsa_status_string", "hsa_init"].contains(&name) || !has_status && !name.starts_with("hsa_amd_")
}

#[cold]
fn missing<T: Answer>(name: &str) -> T {
    T::IF_MISSING.unwrap_or_else(|| panic!("this ROCr has no function `{name}`"))
}

macro_rules! entry_points {
    (@answer) => { () };
    (@answer $result:ty) => { $result };
    ($(pub fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// The entry points of one ROCr library: the core and `hsa_amd_*` functions, less the deprecated ones.
        ///
        /// Each is a method under its C name, and also a field, which is `None` if this release lacks the function.
        /// The method then returns [`HSA_STATUS_ERROR_NOT_SUPPORTED`]. The two that may be missing and return no
        /// status, `hsa_amd_signal_wait_any` and `hsa_amd_signal_wait_all`, panic instead.
        ///
        /// ```no_run
        /// // SAFETY: this is ROCr's library.
        /// let api = unsafe { hsa_sys::Api::open("libhsa-runtime64.so.1") }?;
        /// let has_virtual_memory = api.hsa_amd_vmem_map.is_some();
        /// # Ok::<(), hsa_sys::OpenError>(())
        /// ```
        ///
        /// ROCr exports no `hsa_ven_amd_loader_*` function: ask for their table with
        /// [`hsa_system_get_major_extension_table`](Self::hsa_system_get_major_extension_table()).
        #[non_exhaustive]
        pub struct Api {
            $(
                #[doc = concat!("`", stringify!($name), "`, if the library has it.")]
                pub $name: Option<unsafe extern "C" fn($($type),*) $(-> $result)?>,
            )*
        }

        impl Api {
            /// Opens `library`, a path or a name for the dynamic loader to find, and looks up every entry
            /// point. It does not call `hsa_init`.
            ///
            /// The library is never unloaded, because ROCr leaves threads and exit handlers behind.
            ///
            /// # Errors
            ///
            /// If the library cannot be loaded, or is no HSA runtime: it lacks `hsa_status_string`, `hsa_init`, or
            /// one of the standard's operations on signals and queues.
            ///
            /// # Safety
            ///
            /// Loading a library runs its initialisers. If it has HSA's functions, they must have HSA's
            /// signatures.
            pub unsafe fn open(library: impl AsRef<OsStr>) -> Result<Self, OpenError> {
                // SAFETY: the caller vouches for the library.
                unsafe { Self::open_path(library.as_ref()) }
            }

            /// Not generic, so that it is compiled once.
            unsafe fn open_path(path: &OsStr) -> Result<Self, OpenError> {
                // SAFETY: the caller answers for the initialisers.
                let library = unsafe { Library::new(path) }.map_err(|cause| OpenError::load(path, &cause))?;
                let library = ManuallyDrop::new(library);
                let find = |name, has_status| {
                    // SAFETY: a function's address is a pointer.
                    match unsafe { library.get::<*const c_void>(name) } {
                        Ok(address) => Ok(*address),
                        Err(_) if is_required(name, has_status) => Err(OpenError::symbol(path, name)),
                        Err(_) => Ok(std::ptr::null()),
                    }
                };
                Ok(Self {
                    $($name: {
                        let has_status = <entry_points!(@answer $($result)?)>::IF_MISSING.is_some();
                        let address = find(stringify!($name), has_status)?;
                        // SAFETY: the field has the header's type, null is `None`, and the library is never unloaded.
                        unsafe { std::mem::transmute_copy(&address) }
                    },)*
                })
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The caller must keep the C function's contract, which ROCr's header states.
                #[inline]
                #[allow(non_snake_case, clippy::too_many_arguments)]
                pub unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? {
                    match self.$name {
                        // SAFETY: the caller keeps the contract.
                        Some(function) => unsafe { function($($argument),*) },
                        None => missing(stringify!($name)),
                    }
                }
            )*
        }
    };
}

include!("generated/functions.rs");

impl fmt::Debug for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Api").finish_non_exhaustive()
    }
}
