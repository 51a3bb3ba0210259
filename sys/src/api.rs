//! The table of entry points.

use core::ffi::*;
use std::ffi::OsStr;
use std::fmt;
use std::mem::ManuallyDrop;

use libloading::Library;

use crate::error::OpenError;
use crate::types::*;

macro_rules! entry_points {
    ($(pub fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// The entry points of one ROCr library, each a method under its C name.
        ///
        /// It holds the core and `hsa_amd_*` functions that ROCr 5.2.3 exports, less the deprecated ones.
        /// ROCr exports no `hsa_ven_amd_loader_*` function: ask for their table with
        /// [`hsa_system_get_major_extension_table`](Self::hsa_system_get_major_extension_table).
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl Api {
            /// Opens `library`, a path or a name for the dynamic loader to find, and looks up every entry
            /// point. It does not call `hsa_init`.
            ///
            /// The library is never unloaded, because ROCr leaves threads and exit handlers behind.
            ///
            /// # Errors
            ///
            /// If the library cannot be loaded, or lacks one of the functions.
            ///
            /// # Safety
            ///
            /// Loading a library runs its initialisers. If it has HSA's functions, they must have HSA's
            /// signatures.
            pub unsafe fn open(library: impl AsRef<OsStr>) -> Result<Self, OpenError> {
                let name = library.as_ref();
                // SAFETY: the caller answers for the initialisers.
                let library = unsafe { Library::new(name) }.map_err(|cause| OpenError::load(name, &cause))?;
                let library = ManuallyDrop::new(library);
                Ok(Self {
                    // SAFETY: the field has the header's type, and the library outlives the pointer.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| OpenError::symbol(name, stringify!($name)))?,)*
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
                    // SAFETY: the caller keeps the contract.
                    unsafe { (self.$name)($($argument),*) }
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
