//! One reference to the initialised runtime. Everything that holds a ROCr handle holds one of these.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Mutex, Once, OnceLock};

use hsa_sys::*;

use crate::base::name::Name;
use crate::error::{Error, Missing, Result, Unavailable};
use crate::machine;

/// ROCr makes its own lock in the first `hsa_init`, and is built without guards for that. A second call at that moment
/// resets the lock, and the two break each other's runtime.
static STARTING: Mutex<()> = Mutex::new(());

#[derive(Debug)]
pub(super) struct Session {
    pub(super) api: Api,
    pub(super) library: PathBuf,
    /// Whether ROCr counts this session among its users.
    pub(super) is_counted: bool,
    pub(super) fault_handler: Once,
    ticks_per_second: OnceLock<u64>,
}

impl Session {
    pub(super) fn open() -> Result<Self, Unavailable> {
        // SAFETY: what the system has under ROCr's name is ROCr, as for a program that is linked with it.
        let (api, library) = unsafe { open_first(machine::usual_places_of_rocr()) }
            .map_err(|cause| no_runtime("there is no ROCm runtime", &cause))?;
        Self::start(api, library, |status| {
            Unavailable::unexplained(Missing::Driver, format!("ROCr does not start on this driver: {status}"))
        })
    }

    /// If it does not start although the driver answers, it is the runtime that counts as missing.
    ///
    /// # Safety
    /// As for [`Api::open`].
    pub(super) unsafe fn open_library(library: &Path) -> Result<Self, Unavailable> {
        let unusable = |cause: String| no_runtime("the ROCm runtime that was named cannot be used", &cause);
        // SAFETY: the caller vouches for the library.
        let api = unsafe { Api::open(library) }.map_err(|error| unusable(error.to_string()))?;
        Self::start(api, library.into(), |status| {
            unusable(format!("{} does not start: {status}", library.display()))
        })
    }

    /// `unexplained` is given the name of ROCr's status, if nothing is found to be wrong with the machine.
    fn start(
        api: Api,
        library: PathBuf,
        unexplained: impl FnOnce(String) -> Unavailable,
    ) -> Result<Self, Unavailable> {
        let _alone = STARTING.lock();
        // A runtime that has started does not read its variables again.
        machine::would_crash(&library).filter(|_| !has_started(&api)).map_or(Ok(()), Err)?;
        // SAFETY: takes no arguments. ROCr counts these calls, and `drop` makes the matching one.
        let status = unsafe { api.hsa_init() };
        if status != HSA_STATUS_SUCCESS {
            return Err(machine::cause(&library).unwrap_or_else(|| unexplained(status_text(&api, status))));
        }
        log::debug!("initialised ROCr from {}", library.display());
        Ok(Self {
            api,
            library,
            is_counted: true,
            fault_handler: Once::new(),
            ticks_per_second: OnceLock::new(),
        })
    }

    /// # Safety
    /// The library must be ROCr, and someone else must keep it initialised for as long as its handles are used.
    pub(super) unsafe fn attach(library: &Path) -> Result<Self, Unavailable> {
        // SAFETY: the caller vouches for the library.
        let api = unsafe { Api::open(library) }
            .map_err(|error| no_runtime("there is no ROCm runtime", &error.to_string()))?;
        Ok(Self {
            api,
            library: library.into(),
            is_counted: false,
            fault_handler: Once::new(),
            ticks_per_second: OnceLock::new(),
        })
    }

    /// `doing` is the end of a sentence: "ROCr failed to …".
    pub(super) fn check(&self, status: hsa_status_t, doing: &str) -> Result<()> {
        if status == HSA_STATUS_SUCCESS {
            return Ok(());
        }
        Err(Error::Runtime {
            status: status.0,
            message: format!("ROCr failed to {doing}: {}", status_text(&self.api, status)),
        })
    }

    /// Runs a call that answers through a pointer.
    ///
    /// # Safety
    /// `call` must write nothing but a `T` through the pointer, and all zeros must be a valid `T`.
    pub(super) unsafe fn query<T>(
        &self,
        doing: &str,
        call: impl FnOnce(&Api, *mut T) -> hsa_status_t,
    ) -> Result<T> {
        let mut answer = MaybeUninit::<T>::zeroed();
        self.check(call(&self.api, answer.as_mut_ptr()), doing)?;
        // SAFETY: it was zeroed, and the caller vouches for what was written over it.
        Ok(unsafe { answer.assume_init() })
    }

    /// Runs one of the `iterate` calls, which pass each item to a callback.
    ///
    /// # Safety
    /// `call` must pass the callback only the data pointer that it was given, and only before it returns.
    pub(super) unsafe fn list<T>(
        &self,
        doing: &str,
        call: impl FnOnce(
            &Api,
            Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>,
            *mut c_void,
        ) -> hsa_status_t,
    ) -> Result<Vec<T>> {
        unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
            // SAFETY: the pointer is the one below, and nothing else uses the vector meanwhile.
            unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
            HSA_STATUS_SUCCESS
        }
        let mut items = Vec::new();
        self.check(call(&self.api, Some(push::<T>), (&raw mut items).cast()), doing)?;
        Ok(items)
    }

    /// # Safety
    /// `T` must be the attribute's type.
    pub(super) unsafe fn system_info<T>(&self, attribute: hsa_system_info_t) -> Result<T> {
        // SAFETY: the caller vouches for the type.
        unsafe {
            self.query("describe itself", |api, answer: *mut T| {
                api.hsa_system_get_info(attribute, answer.cast())
            })
        }
    }

    /// The rate of the clock that time stamps and timeouts count in.
    pub(super) fn ticks_per_second(&self) -> u64 {
        // SAFETY: the attribute is a 64-bit number.
        *self
            .ticks_per_second
            .get_or_init(|| unsafe { self.system_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) }.unwrap_or(0))
    }

    /// The version of AMD's extensions, which rises with ROCm's. Before ROCm 5.5 nothing tells it.
    pub(super) fn interface_version(&self) -> Option<[u16; 2]> {
        // SAFETY: both attributes are 16-bit numbers.
        let number = |attribute| unsafe { self.system_info(attribute) }.ok();
        Some([number(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR)?, number(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR)?])
    }

    pub(super) fn build_version(&self) -> Result<String> {
        // SAFETY: the attribute is a pointer to a static string.
        Ok(unsafe { static_text(self.system_info(HSA_AMD_SYSTEM_INFO_BUILD_VERSION)?) }
            .unwrap_or_default()
            .replace('"', ""))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_counted {
            // SAFETY: matches the call in `open`. Whatever holds a handle also holds this session, so none is left.
            unsafe { self.api.hsa_shut_down() };
        }
    }
}

/// # Safety
/// As for [`Api::open`], of each place.
unsafe fn open_first(places: Vec<PathBuf>) -> Result<(Api, PathBuf), String> {
    let mut cause = None;
    for place in places {
        // SAFETY: the caller vouches for the library.
        match unsafe { Api::open(&place) } {
            Ok(api) => return Ok((api, place)),
            // A library that is there but unusable says more than one that is not there.
            Err(error) if cause.is_none() || place.exists() => cause = Some(error.to_string()),
            Err(_) => {}
        }
    }
    Err(cause.unwrap_or_default())
}

fn no_runtime(what: &str, cause: &str) -> Unavailable {
    Unavailable::no_runtime(format!("{what}: {}", Name::from(cause)))
}

fn has_started(api: &Api) -> bool {
    let mut major = 0_u16;
    // SAFETY: the attribute is a 16-bit number. Before `hsa_init` the call only fails.
    unsafe {
        api.hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, (&raw mut major).cast()) == HSA_STATUS_SUCCESS
    }
}

/// The status's name, a colon and a sentence.
pub(super) fn status_description(api: &Api, status: hsa_status_t) -> Option<String> {
    let mut text = ptr::null();
    // SAFETY: the call needs no initialised runtime, and gives a static string or leaves the pointer null.
    unsafe {
        api.hsa_status_string(status, &raw mut text);
        static_text(text)
    }
}

pub(super) fn status_text(api: &Api, status: hsa_status_t) -> String {
    // What follows the status's name is a general description, and often misleads.
    status_description(api, status)
        .and_then(|text| text.split(':').next().map(String::from))
        .unwrap_or_else(|| format!("status {:#x}", status.0))
}

/// # Safety
/// The pointer must be null, or point to a string that ends in a NUL.
unsafe fn static_text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for the string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
}
